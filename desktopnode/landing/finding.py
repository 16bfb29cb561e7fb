"""What a name means to a landing: a workspace that is there, or one that went to the trash when it landed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.transfers.crossing import owner_ids
from stead.desktopnode.trash.finding import Aliases, best_match
from stead.desktopnode.trash.item import TrashItem
from stead.desktopnode.workspaces.api import Workspaces
from stead.messages.errors import HostUnreachable, NotFound, Unsupported
from stead.messages.landing import FindLanding, LandingRecord
from stead.messages.subjects import LOCAL_HOST

if TYPE_CHECKING:
    from stead.desktopnode.trash.api import Trash


class PastLanding(NamedTuple):
    host: str
    on: str  # the host of its target, which remembers it
    record: LandingRecord
    workspace: Workspace | None  # None once it is deleted, or waits to be


class LandingFinder(Feature):
    def __init__(self, foundation: Foundation, workspaces: Workspaces, trash: Callable[[], "Trash"]) -> None:
        super().__init__(foundation)
        self._workspaces = workspaces
        self._trash = trash

    def to_land(self, name: str) -> Workspace | PastLanding:
        if workspace := self._present(name):
            return workspace
        self._hosts.refresh()
        past = None if self._present(name) else self._deleted(name)
        return past if past and not past.record.is_undone else self._workspaces.find(name)

    def to_unland(self, name: str) -> PastLanding:
        """A new task may have the name of the one that landed."""
        self._hosts.refresh()
        workspace = self._present(name)
        if workspace and (past := self._ask(workspace.host, workspace.repository_id, owner_ids(workspace))):
            return past._replace(workspace=workspace)
        if past := self._deleted(name):
            return past
        if workspace:
            raise NotFound(f"{workspace.name} has not landed, or that was taken back already.", hint="")
        raise NotFound(f"Nothing that has landed and can be restored matches {name!r}.", hint="stead trash")

    def _present(self, name: str) -> Workspace | None:
        try:
            workspace = self._workspaces.find(name)
        except NotFound:
            return None
        return None if workspace.delete_pending else workspace

    def _deleted(self, name: str) -> PastLanding | None:
        """Only the one that was deleted last, as for a restore."""
        if item := best_match(name, [self._aliases(item) for item in self._trash().list()]):
            for task in self._catalog.tasks.deleted(id=item.id):  # its checkout stayed
                stayed = self._catalog.workspaces.get(task.workspace_id, task.host)
                if stayed and (past := self._ask(task.host, stayed.repository_id, [task.id])):
                    return past
            if item.workspace_id and (past := self._ask(item.host, item.repository_id, self._owners(item))):
                return past
        return None

    def _aliases(self, item: TrashItem) -> Aliases[TrashItem]:
        aliases = Aliases.of(item, item)
        return aliases._replace(ids=(*aliases.ids, *self._owners(item)))

    def _owners(self, item: TrashItem) -> list[str]:
        if item.workspace_id is None:
            return []
        tasks = self._catalog.tasks.deleted(host=item.host, workspace_id=item.workspace_id)
        return [*(task.id for task in tasks), item.workspace_id]

    def _ask(self, host: str, repository_id: str | None, owners: list[str]) -> PastLanding | None:
        """The latest in any of the project's repositories. Only this machine and the task's host must answer."""
        if repository_id is None:
            return None
        project = self._catalog.projects.holding(host, repository_id)
        places = {each.host: each.workspace_id for each in project.repositories} if project else {}
        found = []
        for on, there in (places | {host: repository_id}).items():
            try:
                if record := self._hosts.call(on, FindLanding(there, owners)):
                    found.append(PastLanding(host, on, record, None))
            except (HostUnreachable, NotFound, Unsupported):
                if on in (host, LOCAL_HOST):
                    raise
        return max(found, key=lambda past: past.record.at, default=None)
