"""A host with a trash, and a way to tell whether a worktree came back exactly."""

import os
import stat
from pathlib import Path

from stead.hostnode.kinds.branches import Branches
from stead.hostnode.kinds.trash import Trash
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.trash.upkeep import Policy, tend
from stead.messages.trash import EmptyTrashEntry, Restore
from stead.messages.workspace import FrozenBranch
from tests.support.direct_host import DirectHost, new_id
from tests.support.git import git
from tests.support.workspace_host import WorkspaceHost, worktrees

NOW = Policy(quiet_s=0)


class IdleTrash(Trash):
    """Does no upkeep unless the test asks for it."""

    def start(self):
        self._upkeep.stop()


class TrashHost(WorkspaceHost):
    trash_kind = IdleTrash

    def __init__(self, home, on_stage=lambda verb, stage: None):
        self.home, self.on_stage = home, on_stage
        halves = [Workspaces, Branches, self.trash_kind]
        DirectHost.__init__(self, home, halves, lambda verb, stage: self.on_stage(verb, stage))
        self.workspaces = self.kind(Workspaces)
        self.records = self.workspaces.records
        self.inventory = self.workspaces.store.inventory

    def worktree(self, repository, name="work", **spec):
        return self.path(self.create(self.register(repository), name, **spec))

    def entries(self):
        self.refresh()
        return self.inventory.records.all()

    def record(self, entry_id):
        return self.entries()[entry_id]

    def trash(self, path, *, with_branch=False):
        """Deletes the worktree at that path, and returns its entry's id."""
        workspace_id, branch = self.id_at(path), None
        if with_branch and (name := git(path, "branch", "--show-current")):
            branch = FrozenBranch(name, git(path, "rev-parse", "HEAD"))
        self.delete(workspace_id, branch=branch)
        (entry_id,) = (
            key for key, record in self.inventory.records.all().items() if record.workspace_id == workspace_id
        )
        return entry_id

    def files(self, entry_id):
        return Path(self.record(entry_id).location)

    def compact(self, entry_id, policy=NOW, stage=lambda name: None):
        entry = self.inventory.load(entry_id)
        tend(entry, self.inventory.reach(entry), policy, stage)
        self.inventory.publish(entry_id)

    def restore(self, entry_id, workspace_id=None):
        return self.call(Restore(entry_id, workspace_id or new_id()))

    def empty(self, entry_id):
        self.call(EmptyTrashEntry(entry_id))

    def round_trip(self, path, repository, *, with_branch=False):
        """Delete, compaction, garbage collection and restore."""
        entry_id = self.trash(path, with_branch=with_branch)
        assert not path.exists()
        self.compact(entry_id)
        collect_garbage(repository)
        return self.restore(entry_id)


def collect_garbage(repository):
    git(repository, "reflog", "expire", "--expire-unreachable=now", "--expire=never", "HEAD", check=False)
    git(repository, "gc", "--quiet", "--prune=now")


def rewrite_keeping_time(file, content):
    before = file.stat()
    file.write_text(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def files_of(folder):
    """Type, mode, time and content of all but the `.git` files."""
    return dict(each_file_of(folder))


def each_file_of(folder):
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files, ".") if name != ".git"):
            status = path.lstat()
            content = path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None
            yield str(path.relative_to(folder)), (stat.filemode(status.st_mode), status.st_mtime_ns, content)


def state_of(worktree):
    questions = (
        ("ls-files", "--stage", "-v"),
        ("ls-files", "--resolve-undo"),
        ("rev-parse", "HEAD"),
        ("symbolic-ref", "HEAD"),
        ("log", "--walk-reflogs", "--format=%H", "HEAD"),
        ("for-each-ref", "refs/bisect", "refs/worktree"),
        ("diff", "--cached", "--binary"),
        ("status", "--ignored"),
    )
    answers = {" ".join(args): git(worktree, "--no-optional-locks", *args, check=False) for args in questions}
    return answers | files_of(worktree)


def pins(repository, *, with_checkpoints=False):
    """Those of the trash. Checkpoints have their own for as long as their worktree can come back."""
    refs = git(repository, "for-each-ref", "--format=%(refname)", "refs/stead").split()
    return [ref for ref in refs if with_checkpoints or "/checkpoints-" not in ref]


def publish(repository):
    """Gives it a remote that has its main branch, and returns that."""
    git(
        repository,
        "clone",
        "--bare",
        "--no-local",
        "--single-branch",
        ".",
        remote := repository.with_name("origin.git"),
    )
    git(repository, "remote", "add", "origin", remote)
    git(repository, "fetch", "origin")
    return remote


def assert_sound(repository):
    for checkout in worktrees(repository):
        git(checkout, "fsck", "--no-dangling", "--no-progress")
    git(repository, "log", "--all", "--oneline")
