"""A host with the workspace and branch kinds, and short ways to call it."""

from pathlib import Path

from stead.hostnode.kinds.branches import Branches
from stead.hostnode.kinds.trash import Trash
from stead.hostnode.kinds.workspaces import Workspaces
from stead.messages.branch import BRANCH
from stead.messages.trash import TRASH, Restore
from stead.messages.workspace import CreateWorktree, DeleteWorktree, Register, WorktreeSpec
from tests.support.direct_host import DirectHost, new_id
from tests.support.git import commit, git


class WorkspaceHost(DirectHost):
    halves = (Workspaces, Branches)

    def __init__(self, home, on_stage=lambda verb, stage: None):
        self.home = home
        self.on_stage = on_stage
        super().__init__(home, self.halves, lambda verb, stage: self.on_stage(verb, stage))
        self.workspaces = self.kind(Workspaces)
        self.records = self.workspaces.records

    def restart(self, *, lose_registry=False, meanwhile=lambda: None):
        self.close()
        for file in (self.home / "host").glob("registry.db*") if lose_registry else ():
            file.unlink()
        meanwhile()
        self.__init__(self.home)

    def register(self, path, **fields):
        return self.call(Register(str(path), **fields)).id

    def create(self, repository_id, name="fix login", *, id=None, **spec):
        verb = CreateWorktree(id or new_id(), WorktreeSpec(repository_id, name, **spec))
        self.call(verb)
        return verb.id

    def delete(self, workspace_id, repository_id=None, **fields):
        self.call(DeleteWorktree(workspace_id, repository_id or self[workspace_id].repository_id, **fields))

    def __getitem__(self, workspace_id):
        return self.records.get(workspace_id)

    def path(self, workspace_id):
        return Path(self[workspace_id].path)

    def id_at(self, path):
        """After a refresh."""
        self.refresh()
        return next((key for key, record in self.records.all().items() if record.path == str(path)), None)

    def status(self, workspace_id):
        """After a refresh."""
        self.refresh()
        return self[workspace_id] and self[workspace_id].status

    def trash(self):
        return list(self.registry.of(TRASH).all().values())

    def branch_ids(self, repository_id):
        self.refresh()
        return {
            record.name: key for key, record in self.kind(Branches).host.registry.of(BRANCH).all(repository_id).items()
        }


class RestoringHost(WorkspaceHost):
    halves = (*WorkspaceHost.halves, Trash)

    def restore_only_entry(self):
        (entry_id,) = self.registry.of(TRASH).all()
        return self.call(Restore(entry_id, new_id())).workspace_id


def branches(repository):
    return git(repository, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()


def worktrees(repository):
    lines = git(repository, "worktree", "list", "--porcelain").splitlines()
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]


def filter_checkouts(repository, script):
    """Commits a rule that sends each Python file of a checkout through the script, whose failure fails the create."""
    commit(repository, {".gitattributes": "*.py filter=strict\n"})
    program = write_script(repository / ".git/smudge", script)
    for key, value in {"smudge": program, "clean": "cat", "required": "true"}.items():
        git(repository, "config", f"filter.strict.{key}", value)
    return program


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
