"""What a delete takes, forgets, keeps and stops."""

import msgspec

from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.catalog.views import Workspace
from stead.messages.workspace import FrozenBranch


class Removal(msgspec.Struct, frozen=True):
    """A worktree that goes to the trash."""

    workspace: Workspace
    branch: FrozenBranch | None
    risks: tuple[str, ...]  # what a person should hear of first
    note: str = ""  # why no branch goes, though that was asked for


class Kept(msgspec.Struct, frozen=True):
    workspace: Workspace
    reason: str
    stopped: tuple[str, ...]  # the running processes that end even so, with the conversations that they carry


class Stop(msgspec.Struct, frozen=True):
    """The processes that end in a folder that stays, because its repository or the folder itself is unregistered."""

    host: str
    workspace_id: str
    path: str
    stopped: tuple[str, ...]


class DeletePlan(msgspec.Struct, frozen=True):
    projects: tuple[Project, ...]
    tasks: tuple[Task, ...]
    removals: tuple[Removal, ...]
    unregistered: tuple[Workspace, ...]  # forgotten, and left on disk
    kept: tuple[Kept, ...]
    stops: tuple[Stop, ...] = ()
    doubts: tuple[str, ...] = ()  # why more may be stopped than `stops` has

    @property
    def needs_confirmation(self) -> bool:
        is_risky = any(removal.risks for removal in self.removals) or any(kept.stopped for kept in self.kept)
        return is_risky or bool(self.stops or self.doubts)

    @property
    def tombstoned(self) -> tuple[Workspace, ...]:
        return (*(removal.workspace for removal in self.removals), *self.unregistered)
