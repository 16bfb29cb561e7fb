"""A task beside its base, and all that an update which fails must leave as it was."""

import os
from pathlib import Path

from stead.hostnode.runtime.definition import Call
from stead.messages.pushing import Push
from stead.messages.updating import FetchBases, Update
from tests.support.git import git
from tests.support.workspace_host import write_script


def lines(**changed):
    """Twelve lines, far enough apart to merge. `lines(l1="x")` changes the first."""
    return "".join(changed.get(f"l{number}", f"line {number}") + "\n" for number in range(1, 13))


class BasedTask:
    def __init__(self, host, repo, name="task", **spec):
        self.host, self.repo = host, repo
        self.repository_id = host.register(repo)
        self.id = host.create(self.repository_id, name, **spec)
        self.path = host.path(self.id)

    def git(self, *args, **options):
        return git(self.path, *args, **options)

    def read(self, name):
        return (self.path / name).read_text()

    def subjects(self, span="main..HEAD"):
        return self.git("log", "--reverse", "--format=%s", span).splitlines()

    def status(self):
        return sorted(self.git("status", "--porcelain", "-uall", "--no-renames").splitlines())

    def hook(self, event, body):
        return write_script(self.repo / ".git/hooks" / event, body)

    def update(self, **options):
        return self.host.call(Update(self.id, "task", **options))

    def fetch(self):
        return self.host.call(FetchBases(self.repository_id, [self.id]))

    def push(self, **options):
        return self.host.call(Push(self.id, **options))

    def integrate(self, strategy, message=None, onto="main"):
        tip = self.git("rev-parse", onto)
        return self.host.workspaces.integration.integrate(self.id, tip, "its base", strategy, message, Call()).head

    def state(self):
        files = {
            str(path): (os.readlink(path) if path.is_symlink() else path.read_bytes(), path.lstat().st_mode)
            for path in self.path.rglob("*")
            if path.is_symlink() or path.is_file()
        }
        admin_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        leftovers = {"index.lock", "rebase-merge", "MERGE_HEAD", "stead-rewinding"} & set(os.listdir(admin_dir))
        refs = (
            self.git("for-each-ref", "refs/heads", "refs/stash", "refs/tags"),
            self.git("symbolic-ref", "-q", "HEAD", check=False),
        )
        return files, leftovers, refs, self.git("rev-parse", "HEAD"), self.git("ls-files", "--stage", "-v")
