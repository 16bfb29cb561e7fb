"""The tools that change something. Each docstring is what the agent is told."""

import time
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from stead import (
    DeletedTask,
    DesktopNode,
    LandStrategy,
    NotAllowed,
    NotFound,
    ProcessFailed,
    Project,
    SteadError,
    Task,
    UnknownPath,
)
from stead._locking import locked
from stead.desktopnode.apps.mcp.arguments import TaskName
from stead.desktopnode.apps.mcp.failures import GO_ON
from stead.desktopnode.apps.mcp.results import Answered, DeleteResult, LandResult, Started, UpdateResult
from stead.desktopnode.apps.mcp.scope import Scope
from stead.desktopnode.apps.mcp.seat import Seat
from stead.desktopnode.apps.mcp.summaries import summary

_LOCK_POLL_S = 0.1


class Changing:
    def __init__(self, desk: DesktopNode, seat: Seat) -> None:
        self._desk = desk
        self._seat = seat

    def start_subtask(
        self,
        name: Annotated[str, Field(description="A short name, new in the project. Its branch is named after it.")],
        prompt: Annotated[str | None, Field(description="The whole job. Its agent knows nothing else.")] = None,
        agent: Annotated[str | None, Field(description="Such as `claude` or `codex`. By default your own.")] = None,
        command: Annotated[
            tuple[str, ...], Field(description="A program and its arguments, run with no shell, in place of an agent.")
        ] = (),
        project: Annotated[str | None, Field(description="Only for a server that runs in no task.")] = None,
    ) -> Started:
        """Start an agent or a command in a new git worktree, and return while it runs.

        It starts from your last commit, so first commit what it needs. It will land on your branch. If this call
        fails or times out, repeat it unchanged: you get the same task, and nothing starts twice. There can be 20
        sub-tasks at a time, counting those that they start, and 100 in an hour.
        """
        scope = Scope(self._desk, self._seat)
        project_id = self._project(scope, project).id
        started = self._desk.subtasks.start(
            project_id, name, command, parent_id=scope.own_id, agent=agent, prompt=prompt
        )
        workspace = scope.workspace_of(started.task)
        notes = [*(workspace.start_notes or ())]
        if scope.own_id and (own := scope.place) and own.git and own.git.dirty:
            notes.append("It does not have your uncommitted work. If it needs that, commit, then call update_task.")
        return Started(task=summary(scope, started.task, workspace), already_started=started.is_repeat, notes=notes)

    def answer_agent(
        self,
        task: TaskName,
        request_id: Annotated[
            str, Field(min_length=1, description="Any text that is new for each answer. Keep it only to repeat one.")
        ],
        text: str = "",
        keys: Annotated[
            tuple[str, ...], Field(max_length=100, description="Pressed after the text: `down`, `escape`, `ctrl-c`...")
        ] = (),
        enter: Annotated[bool, Field(description="Press Enter at the end.")] = True,
    ) -> Answered:
        """Type into the terminal of a sub-task's agent. Read its screen first, to see what it asks."""
        scope = Scope(self._desk, self._seat)
        scope.require_other(found := scope.find(task), "answer")
        if found.host:
            self._desk.hosts.catch_up(found.host)
        try:
            is_new = self._desk.subtasks.answer(found.id, request_id, text, enter=enter, keys=keys)
        except ProcessFailed as error:
            error.hint = "Do what is left yourself, in the task's `path`, or start another sub-task."
            raise
        return Answered(already_typed=not is_new)

    def update_task(
        self,
        task: TaskName,
        merge: Annotated[bool, Field(description="Merge the base in, and rewrite no commit.")] = False,
        resolve: Annotated[bool, Field(description="Leave a conflict in the worktree. Once solved, go on.")] = False,
    ) -> UpdateResult:
        """Rebase a task onto the latest of its base. Uncommitted work stays, and a conflict changes nothing."""
        scope = Scope(self._desk, self._seat)
        workspace = scope.require_worktree(scope.find(task))
        updated = self._desk.updating.update(workspace.id, merge=merge, resolve=resolve)
        return UpdateResult(
            base=updated.base,
            head=updated.head,
            new_commits=updated.commits,
            conflicts=updated.conflicts,
            notes=[*updated.notes, *updated.next_steps, *([GO_ON] if updated.next_steps else [])],
        )

    def land_task(
        self,
        task: TaskName,
        commit: Annotated[bool, Field(description="Commit its uncommitted files first, with `message`.")] = False,
        message: Annotated[str | None, Field(description="For that commit, a squash or a merge.")] = None,
        strategy: Annotated[LandStrategy | None, Field(description="By default the repository's.")] = None,
        into: Annotated[str | None, Field(description="The branch of another task of yours, not its base.")] = None,
        keep: Annotated[bool, Field(description="Do not delete the task afterwards.")] = False,
    ) -> LandResult:
        """Run the repository's check on a task, bring its commits onto its base, then stop and delete the task.

        A sub-task's base is the branch of the task that started it, whose files change with it. Your own task is
        always kept. The check may take long and goes on if this call times out: repeat it, and nothing lands twice.
        """
        scope = Scope(self._desk, self._seat)
        scope.require(found := scope.find_even_deleted(task))
        with locked(self._desk.home / "claims" / f"land-{found.id}", lambda: time.sleep(_LOCK_POLL_S)):
            found = scope.find_even_deleted(found.id)
            keep = keep or found.id == scope.own_id
            name, into = self._checked_landing(scope, found, into)
            landed = self._desk.landing.land(
                name, strategy=strategy, message=message, commit=commit, into=into, keep=keep
            )
        return LandResult(
            target=landed.target,
            head=landed.head,
            commits=landed.commits,
            checked=landed.checked,
            deleted=landed.deleted,
            already_landed=landed.already_landed,
            notes=[
                *landed.notes,
                *(f"Did not land: {path}" for path in landed.left_behind[:20]),
                *(self._await_delete(landed.workspace_id) if landed.deleted else ()),
            ],
        )

    def delete_task(self, task: TaskName) -> DeleteResult:
        """Stop a sub-task, and move its worktree and branch to the trash, from which the user can restore them.

        Sub-tasks that it started stay.
        """
        scope = Scope(self._desk, self._seat)
        scope.require_other(found := scope.find_even_deleted(task), "delete")
        try:
            plan = self._desk.tasks.delete(found.id, delete_branch=True)
        except NotFound:
            return DeleteResult(task_id=found.id, already_deleted=True, notes=[])
        notes = [f"{kept.workspace.path} stays: {kept.reason}." for kept in plan.kept]
        for removal in plan.removals:
            notes += [*filter(None, [removal.note]), *self._await_delete(removal.workspace.id)]
        return DeleteResult(task_id=found.id, already_deleted=False, notes=notes)

    def _project(self, scope: Scope, name: str | None) -> Project:
        if name is not None:
            return self._desk.projects.find(name)
        if scope.own_id:
            return self._desk.projects.require(self._desk.tasks.require(scope.own_id).project_id)
        with suppress(UnknownPath):
            here = self._desk.workspaces.register(self._seat.folder, require_git=True, keep_listed=False)
            return self._desk.projects.adopt(here)
        names = ", ".join(each.name for each in self._desk.projects.list())
        raise NotFound(
            "This server was not started in a repository.",
            hint=f"Pass one of these as `project`: {names}." if names else "stead project add PATH",
        )

    def _checked_landing(self, scope: Scope, task: Task | DeletedTask, into: str | None) -> tuple[str, str | None]:
        """What to call it and its target, so that the landing can mean no others than those that were checked."""
        if isinstance(task, DeletedTask):
            name = task.id
        else:
            self._desk.refresh([task.host] if task.host else [])
            name = scope.require_worktree(task).id
        if [each.id for each in self._desk.tasks.matching(name, by_id_prefix=False)] not in ([], [task.id]):
            raise NotAllowed(f"Another task is named after the id of {task.name!r}.", hint="Delete that one first.")
        try:
            preview = self._desk.landing.preview(name, into=into, keep=True)
        except NotFound:
            if isinstance(task, Task):
                raise
            raise NotFound(f"{task.name!r} was deleted without landing.", hint="stead trash") from None
        if isinstance(task, Task):
            scope.require_target(task, preview.target, is_its_base=into is None)
        return name, preview.target if scope.own_id not in (None, task.id) else into

    def _await_delete(self, workspace_id: str) -> list[str]:
        """Its name is free only then."""
        try:
            pending = self._desk.resources.wait_deleted(workspace_id)
        except SteadError as error:
            return [f"Its worktree could not be removed: {error.message}"]
        return ["Its worktree goes once its host can remove it."] if pending else []
