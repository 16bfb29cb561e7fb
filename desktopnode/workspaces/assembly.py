"""Joins mirror rows with what the desktop knows, in a fixed number of queries however many rows there are."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stead.desktopnode.hosts.api import Host, Hosts
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.rows import MirrorRow, RowState
from stead.desktopnode.workspaces.view import Outcome, ProcessSummary, TaskRef, Workspace
from stead.messages.process import PROCESS
from stead.messages.protocol import SILENCE_LIMIT_S
from stead.messages.status import (
    PROCESS_STATUSES,
    SETUP_STATES,
    WORKSPACE_STATUSES,
    Presence,
    WorkspaceStatus,
    worst,
)
from stead.messages.workspace import WORKSPACE, Activation, Origin, WorkspaceKind, WorkspaceRecord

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
    RowState.UNLISTED: "The host does not list it, and has not looked for it since.",
    RowState.ABSENT: "The host no longer has it.",
}

_OWNERS = """
    SELECT b.host, b.resource_id, b.active, t.id, t.name, p.id, p.name
    FROM json_each(?) wanted
    CROSS JOIN hosts h CROSS JOIN bindings b ON b.host = h.name AND b.resource_id = wanted.value
    LEFT JOIN tasks t ON t.id = b.owner_id
    JOIN projects p ON p.id = coalesce(t.project_id, b.owner_id)
    ORDER BY b.active DESC, iif(b.active, b.rowid, -b.rowid)
"""


class _Owner(NamedTuple):
    active: bool
    task_id: str | None  # None where the project itself is bound
    task_name: str | None
    project_id: str
    project_name: str


def assemble(core: DesktopCore, hosts: Hosts, rows: Sequence[MirrorRow]) -> list[Workspace]:
    if not rows:
        return []
    owners: defaultdict[tuple[str, str], list[_Owner]] = defaultdict(list)
    for host, resource_id, *owner in core.store.rows(_OWNERS, json.dumps(_ids_and_scopes(rows))):
        owners[host, resource_id].append(_Owner(*owner))
    views = {name: hosts.get(name) or Host(name, Presence.UNKNOWN, False, None) for name in {row.host for row in rows}}
    processes = _processes(core, rows)
    return [
        _workspace(
            core,
            row,
            views[row.host],
            [owner for owner in owners[row.host, row.id] if owner.active or row.is_tombstone],
            [owner for owner in owners[row.host, row.scope] if owner.task_id is None and owner.active],
            tuple(processes.get((row.host, row.id), ())),
        )
        for row in rows
    ]


def _ids_and_scopes(rows: Sequence[MirrorRow]) -> list[str]:
    return list({row.id for row in rows} | {row.scope for row in rows})


def _processes(core: DesktopCore, workspaces: Sequence[MirrorRow]) -> dict[tuple[str, str], list[ProcessSummary]]:
    if len(workspaces) <= _FEW:  # SQLite finds theirs faster than all can be decoded
        rows = {row for each in workspaces for row in core.rows.mentioning(PROCESS.name, each.host, each.id)}
    else:
        rows = set(core.rows.of_kind(PROCESS.name))
    listed = [(row, record) for row in rows if row.listing == RowState.LISTED and (record := row.body(PROCESS))]
    found: dict[tuple[str, str], list[ProcessSummary]] = {}
    for row, record in sorted(listed, key=lambda each: (each[1].started_at, each[0].id)):
        found.setdefault((row.host, record.workspace_id), []).append(
            ProcessSummary(row.id, record.name, record.status, record.exit_code, moment(record.last_output_at))
        )
    return found


def _workspace(
    core: DesktopCore,
    row: MirrorRow,
    host: Host,
    owners: list[_Owner],
    scope_owners: list[_Owner],
    processes: tuple[ProcessSummary, ...],
) -> Workspace:
    record = row.body(WORKSPACE) or _UNREADABLE
    activation = record.activation or _NO_ACTIVATION
    status = _status(row, record, host)
    project = next(iter(owners or scope_owners), None)
    task_name = next((owner.task_name for owner in owners if owner.task_name), None)
    severities = [WORKSPACE_STATUSES.severity(status), SETUP_STATES.severity(activation.setup)]
    if processes:
        severities.append(PROCESS_STATUSES.severity(processes[-1].status))
    return Workspace(
        id=row.id,
        name=task_name or core.halves[WORKSPACE.name].label(row.id, record) or row.id,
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
        git=record.git if row.listing == RowState.LISTED else None,
        outcome=Outcome.of(row.outcome),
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
        delete_pending=row.is_tombstone,
    )


def _status(row: MirrorRow, record: WorkspaceRecord, host: Host) -> WorkspaceStatus:
    if row.is_tombstone:
        outcome = row.outcome
        return WorkspaceStatus.DELETE_FAILED if outcome and outcome.is_terminal else WorkspaceStatus.DELETING
    if row.listing == RowState.ABSENT:
        return WorkspaceStatus.MISSING
    if row.listing == RowState.INTENDED:
        # By then any request for it has expired, and a current mirror would list one that had begun.
        given_up_at = (row.wanted_at or 0) + 4 * SILENCE_LIMIT_S
        if row.outcome or (host.observed_at and host.observed_at.timestamp() > given_up_at):
            return WorkspaceStatus.CREATE_FAILED
    return record.status
