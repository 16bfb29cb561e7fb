"""`desk.moving`. A move is a create on the target, and then one transaction that rebinds the task."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import ProjectRepository
from stead.desktopnode.catalog.tasks import Task
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.bases import BasesInUse
from stead.desktopnode.hosts.asking import asker
from stead.desktopnode.hosts.streams import OnProgress
from stead.desktopnode.moving.arrivals import Arrivals
from stead.desktopnode.preferences.reading import UserSettings
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.tasks.api import Tasks, parent_folder
from stead.desktopnode.tasks.notices import TaskNotices
from stead.desktopnode.transfers.commits import CommitSender
from stead.desktopnode.transfers.crossing import Crossings
from stead.desktopnode.transfers.starts import StartSender
from stead.desktopnode.transfers.worktrees import SentWorktree, send_worktree
from stead.messages.errors import (
    Busy,
    HostUnreachable,
    InvalidInput,
    NeedsConfirmation,
    NotFound,
    NotReady,
    OutcomeUnknown,
    SteadError,
)
from stead.messages.hints import pasteable
from stead.messages.moving import Departure, PackWorktree, PreviewArrival
from stead.messages.preview import PreviewDelete
from stead.messages.process import StopProcess
from stead.messages.rewinding import LeftAlone
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.trash import TRASH
from stead.messages.updating import AskedRefs
from stead.messages.workspace import (
    WORKSPACE,
    CopySource,
    CreateFromParcel,
    DeleteWorktree,
    FrozenBranch,
    MovedAway,
    Origin,
    WorkspaceKind,
    WorktreeSpec,
)


class MovePreview(msgspec.Struct, frozen=True):
    task: Task
    source: Workspace
    needs_clone: bool  # the target lacks the project's repository
    stopped: tuple[str, ...]  # the processes that end


class Moved(msgspec.Struct, frozen=True):
    task: Task
    workspace: Workspace  # the one that the task has now
    from_host: str | None  # None if it was there already
    left_behind: tuple[LeftAlone, ...] = ()  # only in the old worktree
    notes: tuple[str, ...] = ()  # on the old worktree, such as what was written there meanwhile


class Moving(Feature):
    def __init__(
        self,
        foundation: Foundation,
        tasks: Tasks,
        resources: Resources,
        notices: TaskNotices,
        import_said: Callable[[str], object],
        settings: Callable[[], UserSettings | None],
    ) -> None:
        super().__init__(foundation)
        self._tasks, self._resources, self._notices = tasks, resources, notices
        self._import_said, self._settings = import_said, settings
        self._arrivals = Arrivals(foundation)

    def preview(self, task_id: str, host: str) -> MovePreview:
        """Returns what `move` would need and stop, or raises its refusal. It changes nothing."""
        task = self._catalog.tasks.require(task_id)
        self._hosts.require(host)
        source = self._catalog.workspaces.of_task(task)
        if source.host == host:
            return MovePreview(task, source, False, ())
        self._hosts.reachable([source.host, host])
        self._hosts.reach(host)
        self._hosts.catch_up(source.host)
        source = self._catalog.workspaces.require(source.id, source.host)
        _require_movable(task, source, host)
        stopped: Sequence[str] = ()
        if source.processes:  # one that has ended may have left another running
            question = PreviewDelete(processes=[each.id for each in source.processes], asker=asker())
            if found := self._hosts.call(source.host, question).stopped.get(source.id):
                stopped = (*found.running, *found.left_running)
        needs_clone = self._catalog.projects.require(task.project_id).repository_on(host) is None
        return MovePreview(task, source, needs_clone, tuple(stopped))

    def move(
        self,
        task_id: str,
        host: str,
        *,
        stop_processes: bool = False,
        activate: bool = True,
        on_stage: Callable[[str], None] | None = None,
        on_progress: OnProgress | None = None,
    ) -> Moved:
        """Moves the task to a host that has its project, with its commits, index, files and checkpoints.

        The old worktree goes to its host's trash. While a process runs there it raises `NeedsConfirmation`, unless
        `stop_processes` is set. Called again, it finishes a move that was cut short. A move to where the task is calls
        off an unfinished one. `on_progress` gets the bytes that have arrived, and all that are known of.
        """
        with self._arrivals.in_turn(self._catalog.tasks.require(task_id).id):
            plan = self.preview(task_id, host)
            return self._move(plan, host, stop_processes, activate, on_stage, on_progress)

    def _move(
        self,
        plan: MovePreview,
        host: str,
        stop_processes: bool,
        activate: bool,
        on_stage: Callable[[str], None] | None,
        on_progress: OnProgress | None,
    ) -> Moved:
        task_id, stage = plan.task.id, on_stage or (lambda name: None)
        task, source = plan.task, plan.source
        if source.host == host:
            self._call_off(task_id)
            return Moved(task, source, None, notes=self._notes_on_last_move(source))
        target = self._tasks.repository_for(self._catalog.projects.require(task.project_id), host)
        if plan.stopped and not stop_processes:
            raise NeedsConfirmation(f"The move would stop what is running there: {', '.join(plan.stopped)}.")
        try:
            if plan.stopped:
                stage("send")
                self._meet_refusals(task, source, target, on_progress)
                stage("stop")
                self._stop(source)
            self._import_said(task_id)
            stage("send")
            sent = send_worktree(self._hosts, source, target, PackWorktree(source.id, task_id), on_progress)
            arrival_id = self._arrive(task, source, target, sent, activate, on_stage)
            stage("switch")
            self._switch(task, source, host, arrival_id, sent.departure, stop_processes)
        except SteadError as error:
            if isinstance(error, HostUnreachable | OutcomeUnknown):
                error.hint = pasteable("stead move", task.name, to=host)
            raise
        stage("trash")
        notes = self._leave(task, source)
        workspace = self._catalog.workspaces.require(arrival_id, host)
        return Moved(
            self._catalog.tasks.require(task_id), workspace, source.host, tuple(sent.departure.left_behind), notes
        )

    def _meet_refusals(
        self, task: Task, source: Workspace, target: ProjectRepository, on_progress: OnProgress | None
    ) -> None:
        """While the processes still run. They also run for as long as the commits travel."""
        if not (head := source.git and source.git.head):
            raise NotReady(
                f"{task.name!r} cannot move: it has no commit, or git cannot read it.",
                hint=pasteable("stead show", task.name),
            )
        ends = (source.host, source.repository_id or ""), (target.host, target.workspace_id)
        CommitSender(self._foundation).send_commits(*ends, [head], on_progress)
        self._hosts.call(target.host, PreviewArrival(target.workspace_id, self._folder(task, target), head))

    def _folder(self, task: Task, target: ProjectRepository) -> str | None:
        project = self._catalog.projects.require(task.project_id)
        return parent_folder(self._settings(), project, target)

    def _stop(self, source: Workspace) -> None:
        """Before the checkpoint, which then has their last writes. Teardown waits until the task has left."""
        for stopping in [self._hosts.send(source.host, StopProcess(process.id)) for process in source.processes]:
            with suppress(NotFound):
                stopping.result()

    def _arrive(
        self,
        task: Task,
        source: Workspace,
        target: ProjectRepository,
        sent: SentWorktree,
        activate: bool,
        on_stage: Callable[[str], None] | None,
    ) -> str:
        copied = CopySource(source.id, sent.departure.checkpoint)
        project = self._catalog.projects.require(task.project_id)
        spec = WorktreeSpec(target.workspace_id, task.name, parent_folder=self._folder(task, target), copy_of=copied)
        if not self._replayable(task.id, target.host, spec):
            self._call_off(task.id, waits_on=target.host)
        self._finish_leaving(task, target)
        notes = (
            StartSender(self._foundation).send_files(project, target.host, None) if target.host != LOCAL_HOST else []
        )
        with self._core.store.write():
            self._require_still_on(task, source)
            if (earlier := self._replayable(task.id, target.host, spec)) is None:
                self._arrivals.discard(task.id)
            arrival_id = self._arrivals.intend(task.id, target.host, spec, earlier)
        reserved = [each.own_branch for each in self._leaving(target) if each.own_branch]
        verb = CreateFromParcel(
            arrival_id,
            spec,
            reserved,
            activate,
            callers_notes=notes,
            parcel=sent.parcel,
            task_id=task.id,
            copies_base=target.host != LOCAL_HOST,
        )
        try:
            self._hosts.call(target.host, verb, on_stage=on_stage)
        except SteadError as error:
            if not isinstance(error, OutcomeUnknown):
                self._give_up(task.id, arrival_id)
            self._catalog.tasks.require(task.id)  # its delete ends the create too
            raise
        return arrival_id

    def _replayable(self, task_id: str, host: str, spec: WorktreeSpec) -> str | None:
        """The id of an earlier attempt at this same state."""
        row = self._arrivals.of(task_id)
        record = row.body(WORKSPACE) if row else None
        return row.id if row and record and (row.host, record.spec) == (host, spec) else None

    def _call_off(self, task_id: str, waits_on: str | None = None) -> None:
        if (row := self._arrivals.discard(task_id)) and waits_on in (None, row.host):
            self._await_delete(row.host, row.id)

    def _give_up(self, task_id: str, arrival_id: str) -> None:
        with self._core.store.write():
            if (row := self._arrivals.of(task_id)) and row.id == arrival_id:
                self._arrivals.discard(task_id)
        if row:
            self._await_delete(row.host, arrival_id)

    def _await_delete(self, host: str, workspace_id: str) -> None:
        with suppress(SteadError):  # it stays in view as a delete that failed
            self._resources.wait_deleted(workspace_id, host=host)

    def _leaving(self, target: ProjectRepository) -> list[Workspace]:
        rows = self._core.rows.tombstones_in(target.host, target.workspace_id)
        return self._catalog.workspaces.get_many((row.host, row.id) for row in rows)

    def _finish_leaving(self, task: Task, target: ProjectRepository) -> None:
        """A worktree that the task left there, or never got to use, may still hold its branch."""
        for row in self._core.rows.tombstones_in(target.host, target.workspace_id):
            if (asked := row.deletion(DeleteWorktree)) and asked.moved and asked.moved.task_id == task.id:
                self._await_delete(row.host, row.id)

    def _switch(self, task: Task, source: Workspace, host: str, arrival_id: str, left: Departure, stops: bool) -> None:
        try:
            with self._core.store.write():
                self._require_still_on(task, source)
                row, source = self._arrivals.of(task.id), self._catalog.workspaces.require(source.id, source.host)
                arrival = self._catalog.workspaces.get(arrival_id, host=host)
                if not (row and row.id == arrival_id and arrival and arrival.status is WorkspaceStatus.READY):
                    raise Busy(f"{task.name!r} stays on {source.host}: another command took back its new worktree.")
                _require_alone(task, source, host)
                if source.active and not stops:
                    raise Busy(f"{task.name!r} stays on {source.host}: a process has started there meanwhile.")
                crossings = Crossings(self._foundation)
                is_its_own = source.own_branch == left.branch and crossings.has_derived_branch(source)
                if arrival.own_branch != left.branch or is_its_own:
                    crossings.note_children(task.id, source, left.branch)
                self._arrivals.forget(task.id)
                self._catalog.seen.mark_workspace(source.host, source.id, task.id)
                self._core.bindings.release(task.id)
                self._core.bindings.bind(task.id, host, arrival_id)
                if source.host == LOCAL_HOST:
                    earlier = self._catalog.tasks.asked_refs(task.id) or AskedRefs()
                    asked = AskedRefs(left.branch, source.base, parent_id=earlier.parent_id)
                    self._catalog.tasks.note_asked_refs(task.id, asked)
                if source.origin is Origin.MADE and (old := self._core.rows.get(source.host, source.id)):
                    is_base = left.branch in BasesInUse(self._core.rows, [source]).beside(source)
                    branch = (
                        FrozenBranch(left.branch, left.tip)
                        if left.branch == source.own_branch and not is_base
                        else None
                    )
                    self._core.write_tombstone(
                        old, branch=branch, name=task.name, moved=MovedAway(task.id, left.checkpoint)
                    )
        except SteadError:
            self._give_up(task.id, arrival_id)
            raise

    def _require_still_on(self, task: Task, source: Workspace) -> None:
        if (now := self._catalog.tasks.require(task.id)).workspace_id != source.id:
            raise Busy(
                f"Another command has moved {task.name!r} to {now.host} meanwhile.",
                hint=pasteable("stead show", task.name),
            )

    def _leave(self, task: Task, source: Workspace) -> tuple[str, ...]:
        if source.origin is not Origin.MADE:
            self._notices.tell()
            return (f"Its old worktree stays at {source.path}, because Stead did not make it.",)
        return self._notes_on_deleted(source.id, task.name)

    def _notes_on_last_move(self, workspace: Workspace) -> tuple[str, ...]:
        """For a move that was cut short after the task had been switched."""
        row = self._core.rows.get(workspace.host, workspace.id)
        spec = record.spec if row and (record := row.body(WORKSPACE)) else None
        return self._notes_on_deleted(spec.copy_of.workspace_id, spec.name) if spec and spec.copy_of else ()

    def _notes_on_deleted(self, workspace_id: str, name: str) -> tuple[str, ...]:
        if (old := self._core.rows.find(workspace_id)) and old.is_tombstone:
            try:
                if self._resources.wait_deleted(workspace_id, host=old.host):
                    return (
                        f"Its old worktree goes to the trash once {old.host} is back. "
                        "`stead trash` then shows what was written there meanwhile.",
                    )
            except SteadError as error:
                return (f"Its old worktree could not go to the trash: {error.message}",)
        rows = (
            row
            for host in self._core.mirror.hosts()
            for row in self._core.rows.mentioning(TRASH.name, host, workspace_id)
        )
        return tuple(
            f"{record.note} To get the old worktree back beside the task: {pasteable('stead restore', row.id[:8])}"
            for row in rows
            if (record := row.body(TRASH))
            and (record.workspace_id, record.name) == (workspace_id, name)
            and record.note
        )


def _require_movable(task: Task, source: Workspace, host: str) -> None:
    if source.kind is WorkspaceKind.DIRECTORY:
        raise InvalidInput(
            f"{task.name!r} works in {source.path}, which is no git repository, so it cannot move.", hint=""
        )
    if source.kind is not WorkspaceKind.WORKTREE:
        raise InvalidInput(
            f"{task.name!r} works in the project's own checkout, which stays where it is. Copy its work instead.",
            hint=_copy_hint(task, host),
        )
    _require_alone(task, source, host)
    if source.status is not WorkspaceStatus.READY:
        raise NotReady(
            f"{task.name!r} cannot move: its status is {source.status}.", hint=pasteable("stead show", task.name)
        )
    if source.locked is not None and source.origin is Origin.MADE:
        raise NotReady(
            f"{task.name!r} cannot move: its worktree is locked.", hint=pasteable("git worktree unlock", source.path)
        )


def _require_alone(task: Task, source: Workspace, host: str) -> None:
    if others := [repr(each.name) for each in source.tasks if each.id != task.id]:
        raise InvalidInput(
            f"{task.name!r} shares its worktree with {', '.join(others)}, so it cannot move. Copy its work instead.",
            hint=_copy_hint(task, host),
        )


def _copy_hint(task: Task, host: str) -> str:
    return pasteable("stead new NAME", **{"from": task.name, "host": host})
