"""Undoing a delete, wherever it has got to: still pending, under way on the host, or in its trash."""

import uuid
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import DeletedProject
from stead.desktopnode.catalog.tasks import DeletedTaskRow
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.projects.api import Projects
from stead.desktopnode.trash.finding import Aliases, best_match
from stead.desktopnode.trash.item import TrashItem
from stead.desktopnode.trash.undeleting import Undeleter
from stead.desktopnode.workspaces.api import Workspaces
from stead.messages.errors import HostUnreachable, InvalidInput, NotFound, OutcomeUnknown, SteadError
from stead.messages.hints import pasteable
from stead.messages.protocol import Withdraw
from stead.messages.trash import Held, Restore


class Restoration(msgspec.Struct, frozen=True):
    name: str  # what it is called now
    host: str | None
    workspace: Workspace | None = None  # None for a branch or a project
    branch: str | None = None
    withdrawn: bool = False  # the delete was still pending, so nothing on the host has changed
    notes: tuple[str, ...] = ()  # a sentence for each way in which it is not as it was


_Candidate = Aliases[Callable[[], Restoration]]


def successor(workspace_id: str) -> str:
    """The id that a worktree comes back under. Any desktop can derive it, so a restore needs no saved intent."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"stead restored {workspace_id}"))


class Restorer(Feature):
    """One restore."""

    def __init__(
        self,
        foundation: Foundation,
        projects: Projects,
        undeleter: Undeleter,
        workspaces: Workspaces,
        list_trash: Callable[..., list[TrashItem]],
    ) -> None:
        super().__init__(foundation)
        self._projects = projects
        self._undeleter = undeleter
        self._workspaces = workspaces
        self._list_trash = list_trash
        self._on_stage: Callable[[str], None] | None = None
        self._notes = undeleter.notes
        self._withdrawn: list[tuple[str, Withdraw]] = []

    def restore(self, name: str, on_stage: Callable[[str], None] | None) -> Restoration:
        """A pending delete is withdrawn before any host is contacted, since contact would carry it out."""
        self._on_stage = on_stage
        undo = best_match(name, self._candidates()) if self._core.rows.tombstones() else None
        if undo is None:
            self._hosts.refresh()
            undo = best_match(name, self._candidates())
        if undo is None:
            raise NotFound(f"Nothing that was deleted and can be restored matches {name!r}.", hint="stead trash")
        return msgspec.structs.replace(undo(), notes=tuple(self._notes))

    def _candidates(self) -> list[_Candidate]:
        items = self._list_trash()
        held: list[_Candidate] = [Aliases.of(item, partial(self._item, item)) for item in items if item.is_on_host]
        return [*held, *self._deleted_tasks(), *self._deleted_projects(), *self._parted_tasks()]

    def _deleted_tasks(self) -> Iterator[_Candidate]:
        """Also one whose worktree is gone for good, since its conversations are not."""
        for task in self._catalog.tasks.deleted():
            ids = (task.id, task.workspace_id)
            yield Aliases(partial(self._task, task), task.host, task.project, task.deleted_at, ids, (task.name,))

    def _deleted_projects(self) -> Iterator[_Candidate]:
        """While its repository's tombstone is pending, a project also goes by what that is called."""
        for project in self._catalog.projects.deleted().values():
            bound = self._catalog.workspaces.get_many(self._core.bindings.of(project.id))
            roots = [each for each in bound if each.delete_pending]
            ids, names = (project.id, *(root.id for root in roots)), (project.name, *(root.name for root in roots))
            yield Aliases(partial(self._project, project), None, None, project.deleted_at, ids, names)

    def _parted_tasks(self) -> Iterator[_Candidate]:
        """Those whose worktree came back without them, as when another desktop deleted and restored it."""
        for task in self._catalog.tasks.of():
            if task.host and task.workspace_id and self._core.rows.is_listed(task.host, successor(task.workspace_id)):
                undo = partial(self._reunite, task.host, task.workspace_id, None)
                yield Aliases(undo, task.host, task.project, 0, (task.id, task.workspace_id), (task.name,))

    def _can_return(self, task: DeletedTaskRow, item: TrashItem | None) -> bool:
        ids = (task.workspace_id, successor(task.workspace_id))
        if item or any(self._core.rows.get(task.host, each) for each in ids):
            return True
        return not self._catalog.projects.get(task.project_id)  # its workspace is not known until that is back

    def _item(self, item: TrashItem, task_id: str | None = None) -> Restoration:
        if item.pending:
            return self._withdraw_delete(item, task_id)
        if item.partly_emptied:
            raise NotFound(f"{item.name} cannot be restored. {item.problem}", hint="stead trash")
        if item.emptying:
            self._withdraw(item.host, item.id)
            self._notes.append("Emptying it was called off.")
        try:
            self._hosts.reach(item.host)
        except HostUnreachable as error:
            message = " ".join([*self._notes, error.message])
            raise HostUnreachable(message, hint=pasteable("stead restore", item.id)) from None
        self._fence()
        return self._take_out(item, task_id)

    def _withdraw_delete(self, item: TrashItem, task_id: str | None) -> Restoration:
        with self._core.store.write():
            self._withdraw(item.host, item.id)
            self._revive(item, item.workspace_id, task_id)
        if not self._fence():
            self._notes.append(f"Host {item.host} is away. If it had already begun the delete, restore this again.")
        elif not self._core.rows.is_listed(item.host, item.id):
            for held in self._list_trash(host=item.host):
                if held.is_on_host and _subject(held) == _subject(item):
                    return self._take_out(held, task_id)
            self._notes.append("Its host no longer has it, and it is not in the trash.")
        self._register_roots(item.host)
        return self._outcome(item, item.workspace_id, item.branch, withdrawn=True)

    def _take_out(self, item: TrashItem, task_id: str | None) -> Restoration:
        if item.repository_id and not self._core.rows.is_listed(item.host, item.repository_id) and not item.problem:
            self._workspaces.register(item.repository_path, host=item.host)
        call = partial(self._hosts.call, item.host, on_stage=self._on_stage)
        try:
            restored = call(Restore(item.id, successor(item.workspace_id or item.id)))
        except InvalidInput:  # a backup brought back an entry that has been restored before
            restored = call(Restore(item.id, str(uuid.uuid4())))
        self._notes += restored.notes
        with self._core.store.write():
            if item.workspace_id and restored.workspace_id:
                self._core.bindings.rebind(item.host, item.workspace_id, restored.workspace_id)
            self._revive(item, restored.workspace_id, task_id)
        self._fence()
        if item.deleted_branch or restored.branch_differs:  # a branch reaches the mirror by observation
            self._hosts.refresh([item.host])
        self._register_roots(item.host)
        return self._outcome(item, restored.workspace_id, restored.branch, withdrawn=False)

    def _task(self, task: DeletedTaskRow) -> Restoration:
        items = self._list_trash(host=task.host)
        whole = (item for item in items if not item.partly_emptied)
        if item := next((item for item in whole if item.workspace_id == task.workspace_id), None):
            return self._item(item, task.id)
        return self._reunite(task.host, task.workspace_id, task.id)

    def _reunite(self, host: str, workspace_id: str, task_id: str | None) -> Restoration:
        """For a task whose workspace never left, or is back already."""
        with self._core.store.write():
            if task_id:
                self._undeleter.revive_task(task_id)
            self._withdraw_unregistering()
        self._fence()
        self._register_roots(host)
        if self._core.rows.is_listed(host, successor(workspace_id)):
            self._core.bindings.rebind(host, workspace_id, workspace_id := successor(workspace_id))
        workspace = self._catalog.workspaces.get(workspace_id, host=host)
        if workspace is None:
            self._notes.append("Its workspace is not known on its host, and is not in the trash.")
        name = self._catalog.tasks.require(task_id).name if task_id else workspace.name if workspace else workspace_id
        return Restoration(name, host, workspace, workspace.git.branch if workspace and workspace.git else None)

    def _project(self, project: DeletedProject) -> Restoration:
        """With the tasks that went with it. One that cannot come back holds up no other."""
        tasks = self._catalog.tasks.deleted(project_id=project.id, deleted_at=project.deleted_at)
        items = {(item.host, item.workspace_id): item for item in self._list_trash()}
        with self._core.store.write():
            project_id = self._undeleter.revive_project(project.id)
            self._withdraw_unregistering()
            for task in tasks:
                if (item := items.get((task.host, task.workspace_id))) and item.pending:
                    self._withdraw(item.host, item.id)
                    self._undeleter.revive_task(task.id)
        self._fence()
        self._register_roots(None)
        for task in tasks:
            if self._can_return(task, items.get((task.host, task.workspace_id))):
                try:
                    self._task(task)
                except SteadError as error:
                    self._notes.append(f"The task {task.name} did not come back: {error}")
        return Restoration(self._catalog.projects.require(project_id).name, None)

    def _revive(self, item: TrashItem, workspace_id: str | None, task_id: str | None) -> None:
        if task_id:
            self._undeleter.revive_task(task_id)
        if workspace_id:
            self._undeleter.revive_last_users(item.host, workspace_id)
        if item.repository_id:
            self._undeleter.revive_owner(item.host, item.repository_id)
        self._withdraw_unregistering()

    def _withdraw_unregistering(self) -> None:
        for project in self._catalog.projects.all():
            for root in project.repositories:
                self._withdraw(root.host, root.workspace_id)

    def _withdraw(self, host: str, resource_id: str) -> None:
        if (row := self._core.rows.get(host, resource_id)) and row.attempt:
            self._core.tombstones.withdraw(host, resource_id)
            self._withdrawn.append((host, Withdraw(resource_id, row.attempt)))

    def _fence(self) -> bool:
        """Once this returns true, each withdrawn delete has either ended, as the mirror shows, or will never run."""
        withdrawn, self._withdrawn = self._withdrawn, []
        try:
            for host, verb in withdrawn:
                self._hosts.call(host, verb)
        except (HostUnreachable, OutcomeUnknown):
            return False
        return True

    def _register_roots(self, host: str | None) -> None:
        """A revived project's repositories, where their hosts have already let go of them."""
        for project in self._catalog.projects.all():
            for root in project.repositories:
                is_lost = host in (None, root.host) and not self._core.rows.is_listed(root.host, root.workspace_id)
                if is_lost and (path := self._catalog.projects.unregistered_path(root.host, root.workspace_id)):
                    self._register(project.name, root.host, path)

    def _register(self, project: str, host: str, path: str) -> None:
        try:
            self._projects.adopt(self._workspaces.register(path, host=host), name=project)
        except SteadError as error:
            again = pasteable("stead project add", path, host=host, name=project)
            self._notes.append(f"{error} To give the project its repository back: {again}")

    def _outcome(
        self, item: TrashItem, workspace_id: str | None, branch: str | None, *, withdrawn: bool
    ) -> Restoration:
        workspace = self._catalog.workspaces.get(workspace_id, host=item.host)
        name = workspace.name if workspace else branch if item.holds is Held.BRANCH and branch else item.name
        return Restoration(name, item.host, workspace, branch, withdrawn)


def _subject(item: TrashItem) -> tuple[str | None, ...]:
    """The same for a pending delete and for the entry that it leads to."""
    return (item.workspace_id,) if item.holds is Held.WORKTREE else (item.repository_id, item.branch)
