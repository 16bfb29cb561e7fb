"""`desk.landing`: a merge queue of one task at a time. The host takes each step, and the desktop deletes at the end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.catalog.workspaces import require_staying
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.deletion.risks import risks
from stead.desktopnode.hosts.asking import asker
from stead.desktopnode.landing.finding import LandingFinder, PastLanding
from stead.desktopnode.landing.results import Landed, LandPreview, Unlanded
from stead.desktopnode.landing.sides import OtherTarget, OwnTarget
from stead.desktopnode.tasks.api import Tasks
from stead.desktopnode.transfers.crossing import Crossings, owner_ids
from stead.messages.activation import LAND_CHECK
from stead.messages.errors import (
    Busy,
    CheckFailed,
    HostUnreachable,
    InvalidInput,
    NotFound,
    OutcomeUnknown,
    SteadError,
)
from stead.messages.hints import pasteable
from stead.messages.landing import (
    FinishUnlanding,
    ForgetLanding,
    KeepTask,
    LandingRecord,
    LandingSpec,
    LandStrategy,
    MoveTarget,
    MoveTargetBack,
    PrepareLanding,
    StartCheck,
)
from stead.messages.preview import Loss, PreviewDelete
from stead.messages.process import Output
from stead.messages.status import ProcessStatus, TaskStatus
from stead.messages.workspace import FrozenBranch, GitState, WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.processes.api import Processes
    from stead.desktopnode.trash.api import Trash

# A target that moves is somebody else's progress. A task that keeps changing has an agent at work.
_MAX_ROUNDS, _MAX_TASK_CHANGES = 12, 3


class Landings(Feature):
    """`name` is any name or id of a task or its workspace, also once it has landed and is in the trash."""

    def __init__(
        self,
        foundation: Foundation,
        finder: LandingFinder,
        crossings: Crossings,
        tasks: Tasks,
        deletions: Deletions,
        processes: Callable[[], Processes],
        trash: Callable[[], Trash],
    ) -> None:
        super().__init__(foundation)
        self._finder = finder
        self._crossings = crossings
        self._tasks = tasks
        self._deletions = deletions
        self._processes = processes
        self._trash = trash

    def preview(
        self,
        name: str,
        *,
        strategy: LandStrategy | str | None = None,
        into: str | None = None,
        on: str | None = None,
        keep: bool = False,
    ) -> LandPreview:
        """Returns what a person should hear of before `land`, and changes nothing."""
        subject = self._finder.to_land(name)
        if isinstance(subject, PastLanding):
            record = subject.record
            return LandPreview(
                name=record.name,
                workspace_id=record.workspace_id,
                on=subject.on,
                target=record.target,
                strategy=record.strategy,
            )
        on, into = self._target_meant(subject, on, into)
        side = self._side(subject, on, into, _ignore)
        plan = side.plan(_spec(subject, strategy, into))
        found = () if keep else self._risks(subject)
        return LandPreview(
            name=subject.name,
            workspace_id=subject.id,
            on=side.host,
            target=plan.target,
            strategy=plan.strategy,
            check=plan.check,
            uncommitted=tuple(plan.uncommitted),
            uncommitted_count=plan.uncommitted_count,
            risks=found,
            running=tuple(_running(self._current(subject))),
        )

    def land(
        self,
        name: str,
        *,
        strategy: LandStrategy | str | None = None,
        message: str | None = None,
        commit: bool = False,
        into: str | None = None,
        on: str | None = None,
        keep: bool = False,
        agreed: LandPreview | None = None,
        on_stage: Callable[[str], None] | None = None,
        on_output: Callable[[Output], None] | None = None,
    ) -> Landed:
        """Updates the task, runs the check, moves the target, and deletes the task with its branch unless `keep`.

        If it is cut short, call it again. `on_output` gets the check's output. With `agreed`, the files of that preview
        are committed, and a process that has started since keeps the task. `desk.resources.wait_deleted` follows the
        delete. The target is in the project's repository on the host `on`: by default this machine's if there is one,
        and else the task's own.
        """
        subject = self._finder.to_land(name)
        if isinstance(subject, PastLanding):
            return _landed(subject.host, subject.on, subject.record, deleted=True, already_landed=True)
        require_staying(subject)
        if message is not None and (not message.strip() or "\0" in message):
            raise InvalidInput("A commit's message cannot be empty, or hold a NUL.", hint="stead land --help")
        files = [*agreed.uncommitted] if agreed else []
        unlisted = agreed.uncommitted_count - len(files) if agreed else 0
        will_go = not keep and bool(subject.tasks or subject.kind is WorkspaceKind.WORKTREE)
        on, into = self._target_meant(subject, on, into)
        spec = _spec(subject, strategy, into)
        prepare = PrepareLanding(subject.id, spec, subject.name, message, commit, files, unlisted, will_go)
        on_stage = on_stage or _ignore
        side = self._side(subject, on, into, on_stage)
        try:
            record, has_more, already_landed = self._move_target(subject, side, prepare, on_stage, on_output)
        except SteadError as error:
            if not isinstance(error, HostUnreachable | OutcomeUnknown):
                self._keep(subject)
            if on and error.hint.startswith(("stead land ", "stead update ")) and " -- " not in error.hint:
                error.hint = pasteable(error.hint, on=on)
            raise
        record = replace(record, notes=[*map(self._hosts.with_names, record.notes)])
        landed = partial(_landed, subject.host, side.host, record, already_landed=already_landed)
        self._catalog.seen.mark_workspace(subject.host, subject.id)
        workspace = self._current(subject)
        started = [name for key, name in _running(workspace).items() if agreed and key not in agreed.running]
        if has_more or (started and not keep):
            why = "it has changed since it landed" if has_more else f"{', '.join(started)} started there meanwhile"
            return landed(f"The task stays, because {why}.", *self._keep(subject), deleted=False)
        with self._core.store.write():
            for task in workspace.tasks:
                self._set_status(task.id, TaskStatus.DONE)
        if not will_go:
            return landed(*self._keep(subject), deleted=False)
        return landed(*self._delete(workspace, record), deleted=True)

    def unland(self, name: str, *, on_stage: Callable[[str], None] | None = None) -> Unlanded:
        """Moves the target back and restores the task as it was, unless the target has moved on or been pushed.

        If it is cut short, call it again.
        """
        _, on, record, workspace = self._finder.to_unland(name)
        self._hosts.call(on, MoveTargetBack(record.owner_id), on_stage=on_stage)
        notes: tuple[str, ...] = ()
        if workspace is None:
            restored = self._trash().restore(record.owner_id, on_stage=on_stage)
            workspace, notes = restored.workspace, restored.notes
        if workspace is None:
            raise NotFound(" ".join([f"{record.target} is back, but the task is not.", *notes]), hint="stead trash")
        with self._core.store.write():
            for task_id, status in record.task_statuses.items():
                if (task := self._tasks.get(task_id)) and task.status is TaskStatus.DONE:
                    self._set_status(task_id, TaskStatus(status))
        elsewhere = None if on == workspace.host else replace(record, is_undone=True)
        finish = FinishUnlanding(workspace.id, record.owner_id, elsewhere)
        notes += tuple(map(self._hosts.with_names, self._hosts.call(workspace.host, finish, on_stage=on_stage)))
        if elsewhere:
            self._hosts.call(on, ForgetLanding(record.owner_id))
        workspace = self._current(workspace)
        return Unlanded(name=workspace.name, target=record.target, head=record.before, workspace=workspace, notes=notes)

    def _target_meant(self, workspace: Workspace, on: str | None, into: str | None) -> tuple[str | None, str | None]:
        base = self._crossings.renumbered_base(workspace) if into is None else None
        return (base.place.host, base.branch) if base and on in (None, base.place.host) else (on, into)

    def _side(
        self, workspace: Workspace, on: str | None, into: str | None, on_stage: Callable[[str], None]
    ) -> OwnTarget:
        if crossing := self._crossings.to_base(workspace, on, into):
            return OtherTarget(self._foundation, workspace, on_stage, crossing)
        return OwnTarget(self._foundation, workspace, on_stage)

    def _move_target(
        self,
        workspace: Workspace,
        side: OwnTarget,
        prepare: PrepareLanding,
        on_stage: Callable[[str], None],
        on_output: Callable[[Output], None] | None,
    ) -> tuple[LandingRecord, bool, bool]:
        """The landing, whether the task has changed since, and whether an earlier call made it."""
        task_changes = 0
        statuses = {task.id: self._tasks.require(task.id).status.value for task in workspace.tasks}
        for _ in range(_MAX_ROUNDS):
            candidate = side.prepare(prepare)
            if candidate.landed:
                return side.conclude(candidate.landed), False, True
            if not candidate.needs_check or self._check(workspace, candidate.head, on_stage, on_output):
                moved = side.move(MoveTarget(workspace.id, candidate.head, statuses))
                if moved.landed:
                    return moved.landed, moved.task_changed, False
                if not moved.task_changed:
                    continue
            if (task_changes := task_changes + 1) == _MAX_TASK_CHANGES:
                raise Busy(
                    f"{workspace.name} changed {task_changes} times while it was landing, so nothing landed. An agent "
                    "may be at work there, or the check may rewrite tracked files.",
                    hint=pasteable("stead ps", workspace.name),
                )
        raise Busy(f"The target moved {_MAX_ROUNDS} times while {workspace.name} was landing, so nothing landed.")

    def _keep(self, workspace: Workspace) -> list[str]:
        """A failure must not hide how the landing went. The next landing makes up for it."""
        with suppress(SteadError):
            return [*map(self._hosts.with_names, self._hosts.call(workspace.host, KeepTask(workspace.id)))]
        return []

    def _check(
        self,
        workspace: Workspace,
        head: str,
        on_stage: Callable[[str], None],
        on_output: Callable[[Output], None] | None,
    ) -> bool:
        """False if the task changed before it could start. Raises if it fails."""
        if (process_id := self._hosts.call(workspace.host, StartCheck(workspace.id, head))) is None:
            return False
        processes = self._processes()
        try:
            on_stage("checking")
            for stretch in processes.follow(process_id, pace=True):
                if on_output and (stretch.chunks or stretch.dropped or stretch.ended):
                    on_output(stretch)
            ended = processes.wait(process_id)
        except BaseException:
            with suppress(SteadError):
                processes.stop(process_id)
            raise
        if ended.status is ProcessStatus.EXITED:
            return True
        how = (
            f"failed with exit code {ended.exit_code}"
            if ended.status is ProcessStatus.FAILED
            else f"was {ended.status}"
        )
        raise CheckFailed(
            f"The check of {workspace.name} {how}, so nothing landed. {ended.problem}".rstrip(),
            hint=pasteable("stead logs", workspace.name, LAND_CHECK),
        )

    def _delete(self, workspace: Workspace, record: LandingRecord) -> list[str]:
        """Returns notes. Only the branch that landed goes, and only while it is at the commit that landed."""
        tasks = [task.id for task in workspace.tasks]
        plan = self._deletions.preview(
            tasks=tasks, workspaces=[] if tasks else [workspace], delete_branch=True, cached=True
        )
        notes, removals = [f"{kept.workspace.path} stays: {kept.reason}." for kept in plan.kept], []
        for removal in plan.removals:
            branch = removal.branch and FrozenBranch(removal.branch.name, record.head)
            if branch and branch.name != record.branch:
                notes.append(f"The branch {branch.name} stays, because it is not the one that landed.")
                branch = None
            notes += filter(None, [removal.note])
            as_landed = replace(removal.workspace, git=GitState(record.branch, record.head))
            removals.append(replace(removal, workspace=as_landed, branch=branch))
        self._deletions.carry_out(replace(plan, removals=tuple(removals)))
        return notes

    def _risks(self, workspace: Workspace) -> tuple[str, ...]:
        """Those of its delete, less its commits and changes, which will have landed by then."""
        if workspace.kind is not WorkspaceKind.WORKTREE:
            return ()
        question = PreviewDelete([workspace.id], asker=asker(), lands=True)
        answer = self._hosts.call(workspace.host, question)
        loss, stopped = replace(answer.losses.get(workspace.id, Loss()), commits=0), answer.stopped.get(workspace.id)
        now = self._current(workspace)
        others = tuple(process for process in now.processes if process.name != LAND_CHECK)
        stopped = stopped and replace(stopped, running=[name for name in stopped.running if name != LAND_CHECK])
        return risks(replace(now, git=GitState(None, None), processes=others), loss, stopped, "")

    def _set_status(self, task_id: str, status: TaskStatus) -> None:
        """Every status leads to this one, and this one to every other."""
        self._tasks.set_status(task_id, TaskStatus.IN_PROGRESS)
        self._tasks.set_status(task_id, status)

    def _current(self, workspace: Workspace) -> Workspace:
        return self._catalog.workspaces.require(workspace.id, workspace.host)


def _spec(workspace: Workspace, strategy: LandStrategy | str | None, into: str | None) -> LandingSpec:
    if strategy not in (None, *LandStrategy):
        raise InvalidInput(f"A strategy is one of {', '.join(LandStrategy)}, and not {strategy!r}.")
    return LandingSpec(owner_ids(workspace)[0], into, LandStrategy(strategy) if strategy else None)


def _running(workspace: Workspace) -> dict[str, str]:
    return {each.id: each.name for each in workspace.processes if each.is_live and each.name != LAND_CHECK}


def _ignore(stage: str) -> None:
    pass


def _landed(host: str, on: str, record: LandingRecord, *notes: str, deleted: bool, already_landed: bool) -> Landed:
    return Landed(
        name=record.name,
        host=host,
        on=on,
        workspace_id=record.workspace_id,
        target=record.target,
        strategy=record.strategy,
        before=record.before,
        head=record.head,
        commits=record.commits,
        checked=record.was_checked,
        deleted=deleted,
        already_landed=already_landed,
        left_behind=tuple(record.left_behind),
        notes=(*record.notes, *notes),
    )
