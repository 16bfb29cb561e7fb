"""A project whose tasks are ready to land."""

import json
from pathlib import Path

import pytest

from tests.support.git import commit, git
from tests.support.workspace_host import write_script


class Shop:
    def __init__(self, desk, repo, host="local"):
        self.desk, self.repo = desk, repo
        self.project = desk.projects.add(repo, host=host)

    def task(self, name, *commits, **options):
        """Its folder. By default it has one commit, which adds a file of its name."""
        task = self.desk.tasks.create(self.project.id, name, **options)
        path = Path(self.desk.workspaces.get(task.workspace_id).path)
        for number, files in enumerate(commits or [{f"{name}.txt": name}]):
            if files:
                commit(path, files, f"{name} {number}")
        return path

    def set_check(self, text, *, more="", trust=True):
        commit(self.repo, {".stead.toml": f"[land]\ncheck = {json.dumps(text)}\n{more}"}, "Check")
        if trust:
            self.trust(self.project.repositories[0].workspace_id)

    def trust(self, workspace_id):
        self.desk.activation.trust(workspace_id, self.desk.activation.scripts(workspace_id))

    def hook(self, name, body):
        return write_script(self.repo / ".git/hooks" / name, body)

    def land(self, name, **options):
        landed = self.desk.landing.land(name, **options)
        assert self.desk.resources.wait_deleted(landed.workspace_id) is None
        return landed

    def refuses(self, error_type, name, **options):
        """Returns the error, once it has seen that neither the target's checkout nor the task has gone anywhere."""
        before = state_of(self.repo)
        with pytest.raises(error_type) as caught:
            self.desk.landing.land(name, **options)
        assert state_of(self.repo) == before
        assert self.desk.tasks.find(name).status == "in_progress" and not self.desk.resources.pending()
        return caught.value

    def tip(self, branch="main"):
        return git(self.repo, "rev-parse", branch)

    def subjects(self, span):
        return git(self.repo, "log", "--format=%s", "--reverse", span).splitlines()


def state_of(checkout):
    """Its HEAD, index and files, and anything that a move could leave in its admin folder."""
    admin_dir = Path(git(checkout, "rev-parse", "--absolute-git-dir"))
    files = {
        str(path.relative_to(checkout)): path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in checkout.rglob("*")
        if ".git" not in path.relative_to(checkout).parts
    }
    return git(checkout, "rev-parse", "HEAD"), git(checkout, "ls-files", "--stage"), files, litter_in(admin_dir)


def litter_in(admin_dir):
    return sorted(
        path.name for pattern in ("**/*.lock", "stead-next-*", "stead-index-*") for path in admin_dir.glob(pattern)
    )


def status(checkout):
    return git(checkout, "status", "--porcelain", "--untracked-files=all").splitlines()
