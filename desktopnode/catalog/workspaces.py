"""Joins mirror rows with what the desktop knows, in a fixed number of queries however many rows there are."""

from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from stead.desktopnode.catalog.attention import most_pressing, severity_of, unseen
from stead.desktopnode.catalog.seen import SeenTable
from stead.desktopnode.catalog.tasks import Task, TaskTable, WorkspaceOwner, lacks_workspace
from stead.desktopnode.catalog.views import Outcome, ProcessSummary, TaskRef, Workspace
from stead.desktopnode.hosts.connector import Host, HostConnector
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.storage.table import name_is_no_id
from stead.desktopnode.sync.rows import ListingState, MirrorRow
from stead.messages.errors import DeletePending, NotFound
from stead.messages.hints import pasteable
from stead.messages.process import PROCESS
from stead.messages.protocol import SILENCE_LIMIT_S
from stead.messages.status import (
    SETUP_STATES,
    WORKSPACE_STATUSES,
    Presence,
    SetupState,
    Severity,
    WorkspaceStatus,
    worst,
)
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import WORKSPACE, Activation, GitState, Origin, WorkspaceKind, WorkspaceRecord

_UNREADABLE = WorkspaceRecord(
    WorkspaceKind.DIRECTORY,
    "",
    WorkspaceStatus.BROKEN,
    Origin.ADOPTED,
    problem="The host's record of it is unreadable.",
)
_FEW = 20
_NO_ACTIVATION = Activation()
_LISTING_PROBLEMS: dict[str, str] = {
    ListingState.UNLISTED: "The host does not list it, and has not looked for it since.",
    ListingState.ABSENT: "The host no longer has it.",
}


class WorkspaceViews:
    def __init__(self, core: DesktopCore, hosts: HostConnector, tasks: TaskTable, seen: SeenTable) -> None:
        self._core = core
        self._hosts = hosts
        self._tasks = tasks
        self._seen = seen

    def all(self, host: str | None = None, project_id: str | None = None) -> list[Workspace]:
        found = self._assemble(self._core.rows.of_kind(WORKSPACE.name, host))
        return sorted((each for each in found if project_id in (None, each.project_id)), key=_listing_order)

    def get(self, workspace_id: str | None, host: str | None = None) -> Workspace | None:
        row = None if workspace_id is None else self._core.rows.find(workspace_id, host)
        return self._assemble([row])[0] if row and row.kind == WORKSPACE.name else None

    def require(self, workspace_id: str, host: str | None = None) -> Workspace:
        if workspace := self.get(workspace_id, host):
            return workspace
        if task := self._tasks.get(workspace_id):
            raise NotFound(f"That is the id of the task {task.name!r}. Give its `workspace_id`.", hint="")
        if deleted := self._tasks.refusal_of_deleted(workspace_id):
            raise deleted
        raise NotFound(f"There is no workspace with the id {workspace_id!r}.{name_is_no_id(workspace_id, 'workspace')}")

    def meant_by(self, given_id: str, host: str | None = None) -> Workspace:
        """For an id that a caller gave, which may be a task's."""
        if task := self._tasks.get(given_id):
            return self.of_task(task)
        return self.require(given_id, host)

    def id_meant_by(self, given_id: str | None) -> str | None:
        """The same, for a workspace that need not be there."""
        task = self._tasks.get(given_id) if given_id else None
        return (task and task.workspace_id) or given_id

    def of_task(self, task: Task) -> Workspace:
        if workspace := self.get(task.workspace_id, task.host):
            return workspace
        raise lacks_workspace(task)

    def get_many(self, keys: Iterable[tuple[str, str]]) -> list[Workspace]:
        return self._assemble(
            [row for key in keys if (row := self._core.rows.get(*key)) and row.kind == WORKSPACE.name]
        )

    def _assemble(self, rows: Sequence[MirrorRow]) -> list[Workspace]:
        if not rows:
            return []
        owners = self._tasks.owners({row.id for row in rows} | {row.scope for row in rows})
        names = {row.host for row in rows}
        hosts = {name: self._hosts.get(name) or Host(name, Presence.UNKNOWN, False, None) for name in names}
        processes, seen = _processes(self._core, self._seen, rows)
        return [
            _workspace(
                self._core,
                row,
                hosts[row.host],
                [owner for owner in owners[row.host, row.id] if owner.active or row.is_tombstone],
                [owner for owner in owners[row.host, row.scope] if owner.task_id is None and owner.active],
                tuple(processes.get((row.host, row.id), ())),
                seen,
            )
            for row in rows
        ]


def require_staying(workspace: Workspace) -> Workspace:
    if workspace.delete_pending:
        raise DeletePending(
            f"{workspace.name} is waiting to be deleted.", hint=pasteable("stead restore", workspace.id[:8])
        )
    return workspace


def for_task(workspace: Workspace, task_id: str) -> Workspace:
    """Its attention and severity leave out the agents of the other tasks that share it."""
    others = {task.id for task in workspace.tasks} - {task_id}
    if workspace.delete_pending or not any(each.agent_of in others for each in workspace.processes):
        return workspace
    processes = [replace(each, attention=None) if each.agent_of in others else each for each in workspace.processes]
    attention = most_pressing(processes)
    own = _own_severity(workspace.status, workspace.setup, workspace.git, workspace.checkpoint_problem)
    return replace(workspace, attention=attention, severity=worst((own, severity_of(processes, attention, False))))


def _listing_order(workspace: Workspace) -> tuple[object, ...]:
    return (
        workspace.project is None,
        workspace.project or "",
        workspace.host != LOCAL_HOST,
        workspace.host,
        workspace.kind is WorkspaceKind.WORKTREE,
        workspace.name.casefold(),
        workspace.id,
    )


def _processes(
    core: DesktopCore, table: SeenTable, workspaces: Sequence[MirrorRow]
) -> tuple[dict[tuple[str, str], list[ProcessSummary]], Container[str]]:
    """By host and workspace, and the ids of those whose end was seen."""
    if len(workspaces) <= _FEW:  # SQLite finds theirs faster than all can be decoded
        rows = {row for each in workspaces for row in core.rows.mentioning(PROCESS.name, each.host, each.id)}
    else:
        rows = set(core.rows.of_kind(PROCESS.name))
    listed = [(row, record) for row in rows if row.is_listed and (record := row.body(PROCESS))]
    seen = table.among(row.id for row, record in listed if record.attention)
    found: dict[tuple[str, str], list[ProcessSummary]] = {}
    for row, record in sorted(listed, key=lambda each: (each[1].started_at, each[0].id)):
        found.setdefault((row.host, record.workspace_id), []).append(
            ProcessSummary(
                row.id,
                record.name,
                record.status,
                record.exit_code,
                moment(record.last_output_at),
                record.agent_of,
                None if row.is_tombstone else unseen(row.id, record, seen.get(row.id)),
                record.listening_ports,
            )
        )
    return found, seen


def _workspace(
    core: DesktopCore,
    row: MirrorRow,
    host: Host,
    owners: list[WorkspaceOwner],
    scope_owners: list[WorkspaceOwner],
    processes: tuple[ProcessSummary, ...],
    seen: Container[str],
) -> Workspace:
    record = row.body(WORKSPACE) or _UNREADABLE
    activation = record.activation or _NO_ACTIVATION
    status = _status(row, record, host)
    project = next(iter(owners or scope_owners), None)
    task_name = next((owner.task_name for owner in owners if owner.task_name), None)
    git = record.git if row.is_listed else None
    severities = [_own_severity(status, activation.setup, git, record.checkpoint_problem)]
    attention = None
    if processes and not row.is_tombstone:
        attention = most_pressing(processes)
        severities.append(severity_of(processes, attention, processes[-1].id in seen))
    return Workspace(
        id=row.id,
        name=task_name or core.label(row, record) or row.id,
        host=row.host,
        reachable=host.reachable,
        observed_at=host.observed_at,
        kind=record.kind,
        path=record.path,
        status=status,
        severity=worst(severities),
        active=any(process.is_live for process in processes),
        project=project.project_name if project else None,
        project_id=project.project_id if project else None,
        tasks=tuple(TaskRef(each.task_id, each.task_name or "") for each in owners if each.task_id and each.active),
        git=git,
        outcome=Outcome.of(row.outcome, row.host),
        origin=record.origin,
        repository_id=record.repository_id,
        base=record.base,
        own_branch=record.own_branch,
        stage=record.stage,
        locked=record.locked,
        problem=_LISTING_PROBLEMS.get(row.listing) or record.problem or activation.problem,
        port=activation.port,
        setup=activation.setup,
        processes=processes,
        listening_ports=tuple(sorted({port for process in processes for port in process.listening_ports})),
        attention=attention,
        delete_pending=row.is_tombstone,
        start_notes=None if record.start_notes is None else tuple(record.start_notes),
        conflicts=record.conflicts if git else None,
        checkpoint_problem=record.checkpoint_problem,
        review_problem=record.review_problem if git else "",
    )


def _own_severity(
    status: WorkspaceStatus, setup: SetupState, git: GitState | None, checkpoint_problem: str
) -> Severity:
    """Whatever its processes do."""
    severities = [WORKSPACE_STATUSES.severity(status), SETUP_STATES.severity(setup)]
    if git and (git.operation or git.unmerged_files):
        severities.append(Severity.WARNING if git.unmerged_files else Severity.BUSY)
    if checkpoint_problem:
        severities.append(Severity.WARNING)
    return worst(severities)


def _status(row: MirrorRow, record: WorkspaceRecord, host: Host) -> WorkspaceStatus:
    if row.is_tombstone:
        outcome = row.outcome
        return WorkspaceStatus.DELETE_FAILED if outcome and outcome.is_terminal else WorkspaceStatus.DELETING
    if row.listing == ListingState.ABSENT:
        return WorkspaceStatus.MISSING
    if row.listing == ListingState.INTENDED:
        # By then any request for it has expired, and a current mirror would list one that had begun.
        given_up_at = (row.wanted_at or 0) + 4 * SILENCE_LIMIT_S
        if row.outcome or (host.observed_at and host.observed_at.timestamp() > given_up_at):
            return WorkspaceStatus.CREATE_FAILED
    return record.status
