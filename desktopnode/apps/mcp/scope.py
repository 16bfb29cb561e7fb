"""Which task a name means, and whether this server may change it. Only ids count, and those are never used again."""

from functools import cached_property

from stead import Ambiguous, DeletedTask, DesktopNode, NotAllowed, NotFound, NotReady, Task, Workspace
from stead.desktopnode.apps.mcp.seat import Seat, workspaces_around

_OWN_TASKS = "list_tasks shows which tasks are yours to change. For another, ask the user."


class Scope:
    """For one call."""

    def __init__(self, desk: DesktopNode, seat: Seat) -> None:
        self._desk = desk
        self._seat = seat
        self.own_id = seat.task_id

    @cached_property
    def ancestors(self) -> dict[str, tuple[str, ...]]:
        return self._desk.subtasks.ancestors()

    @cached_property
    def place(self) -> Workspace | None:
        """The checkout that the server is in."""
        if self.own_id is None:
            return next(iter(workspaces_around(self._desk, self._seat.folder)), None)
        own = self._desk.tasks.get(self.own_id)
        return self._desk.workspaces.get(own.workspace_id, host=own.host) if own else None

    def holds(self, task_id: str) -> bool:
        return self.own_id in (None, task_id, *self.ancestors.get(task_id, ()))

    def find(self, name: str) -> Task:
        """Not by a branch or part of an id, by which a repeated call could reach another task than it did at first."""
        found = self._desk.tasks.matching(name, by_id_prefix=False)
        if by_id := self._desk.tasks.get(name):
            return by_id
        if len(found := [*filter(self._is_near, found)] or found) > 1:
            ids = ", ".join(f"{task.id} in {task.project}" for task in found)
            raise Ambiguous(f"Several tasks are called {name!r}: {ids}.", hint="Give one of those ids.")
        if not found:
            cause = "was deleted, or has landed" if self._desk.tasks.deleted(name) else "does not exist"
            raise NotFound(f"The task {name[:200]!r} {cause}.", hint="list_tasks has the names and ids.")
        return found[0]

    def find_even_deleted(self, name: str) -> Task | DeletedTask:
        """The name of one's own deleted task keeps meaning that one, and not a stranger's of the same name."""
        deleted = self._desk.tasks.deleted(name)
        if deleted and deleted[0].id == name:
            return deleted[0]
        present = self._desk.tasks.matching(name, by_id_prefix=False)
        if not any(map(self._is_near, present)) and (gone := [*filter(self._is_near, deleted)]):
            return gone[0]
        return deleted[0] if deleted and not present else self.find(name)

    def workspace_of(self, task: Task) -> Workspace:
        if workspace := self._desk.workspaces.get(task.workspace_id, host=task.host):
            return workspace
        raise NotReady(f"The task {task.name!r} has no workspace: its host was forgotten.", hint="stead host ls")

    def require(self, task: Task | DeletedTask) -> None:
        if not self.holds(task.id):
            raise NotAllowed(
                f"{task.name!r} is neither this server's task nor one that it started, so it was left alone.",
                hint=_OWN_TASKS,
            )

    def require_other(self, task: Task | DeletedTask, action: str) -> None:
        self.require(task)
        if task.id == self.own_id:
            raise NotAllowed(f"{task.name!r} is your own task, which you cannot {action}.", hint="Ask the user.")

    def require_worktree(self, task: Task) -> Workspace:
        """For what changes its files, and so those of each task that shares them."""
        self.require(task)
        workspace = self.workspace_of(task)
        if others := [each.name for each in workspace.tasks if not self.holds(each.id)]:
            raise NotAllowed(
                f"{task.name!r} shares its worktree with {others[0]!r}, which is not yours.", hint=_OWN_TASKS
            )
        return workspace

    def require_target(self, task: Task, target: str, *, is_its_base: bool) -> None:
        """A landing changes its target. The one exception is the base that a person chose for the server's own task."""
        if self.own_id is None:
            return
        subject = self.workspace_of(task)
        beside = [
            each
            for each in self._desk.workspaces.list(host=subject.host, project_id=subject.project_id)
            if (each.repository_id or each.id) == (subject.repository_id or subject.id) and not each.delete_pending
        ]
        holders = [each for each in beside if each.git and each.git.branch == target]
        owners = [ref.id for each in beside if each in holders or each.own_branch == target for ref in each.tasks]
        if all(map(self.holds, owners)):
            if holders and all(each.tasks for each in holders):
                return
            if is_its_base and task.id == self.own_id and not self.ancestors.get(task.id):
                return
        own_branch = self.place and self.place.git and self.place.git.branch
        raise NotAllowed(
            f"{task.name!r} would land on {target}, which is not the branch of your task or of one that it started.",
            hint=f"Call land_task with into={own_branch!r}."
            if own_branch and task.id != self.own_id
            else "Commit your work and say that it is finished. Whoever started your task lands it.",
        )

    def _is_near(self, task: Task | DeletedTask) -> bool:
        if self.own_id:
            return self.holds(task.id)
        return self.place is not None and task.project_id == self.place.project_id
