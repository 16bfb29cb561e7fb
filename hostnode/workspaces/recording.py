"""Writes what is on disk into the records. A record that a create or a delete is working on is left to it."""

import itertools
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec

from stead.hostnode.runtime.registry import Records, Registry
from stead.hostnode.workspaces.probing import Condition, WorktreeProbe, is_creation_lock
from stead.messages.branch import BRANCH, BranchRecord
from stead.messages.errors import OutcomeUnknown
from stead.messages.protocol import RecordedOutcome
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WORKSPACE, CreatePlan, CreateWorktree, Origin, WorkspaceKind, WorkspaceRecord

_UNKNOWN_COMMIT = ""


def belongs_to_a_verb(record: WorkspaceRecord) -> bool:
    return record.plan is not None or record.status is WorkspaceStatus.DELETING


def record_probe(records: Records[WorkspaceRecord], repository_id: str, probe: WorktreeProbe) -> None:
    stamp = probe.stamp
    record = records.get(stamp.id)
    if record and _was_finished_elsewhere(record, probe):
        record = records.update(stamp.id, status=WorkspaceStatus.READY, plan=None)
    if record and belongs_to_a_verb(record):
        return
    # A lock is git's way to say that a worktree is only away.
    if probe.status is WorkspaceStatus.MISSING and stamp.origin is Origin.ADOPTED and probe.locked is None:
        records.remove(stamp.id, for_good=False)
    elif record is None:
        records.put(stamp.id, _first_record(repository_id, probe), scope=repository_id)
    else:
        if record.repository_id != repository_id:
            records.put(stamp.id, msgspec.structs.replace(record, repository_id=repository_id), scope=repository_id)
        record_condition(records, stamp.id, (probe.status, probe.problem), locked=probe.locked, **_identity(probe))


def record_unlisted(records: Records[WorkspaceRecord], workspace_id: str, condition: Condition) -> None:
    record = records.get(workspace_id)
    adopted = record and record.origin is Origin.ADOPTED and not belongs_to_a_verb(record)
    if adopted and condition[0] is WorkspaceStatus.MISSING:
        records.remove(workspace_id, for_good=False)
    else:
        record_condition(records, workspace_id, condition, locked=None)


def record_condition(
    records: Records[WorkspaceRecord], workspace_id: str, condition: Condition, **fields: object
) -> None:
    record = records.get(workspace_id)
    if record is None or belongs_to_a_verb(record):
        return
    status, problem = condition
    if status is not WorkspaceStatus.READY or record.status is not status:  # otherwise both are the observer's
        fields |= {"problem": problem, "git": None}
    fields["status"] = status
    if any(getattr(record, name) != value for name, value in fields.items()):
        records.update(workspace_id, durable=True, **fields)


def record_branches(registry: Registry, repository_id: str, tips: dict[str, str]) -> None:
    records, new = registry.of(BRANCH), dict(tips)
    for branch_id, record in records.all(repository_id).items():
        tip = new.pop(record.name, None)
        if tip is None:
            records.remove(branch_id)
        elif tip != record.tip:
            records.update(branch_id, durable=False, tip=tip)
    for name, tip in new.items():
        # Git has no place for a branch's stamp, so its id is derived: the first for that name that is not dead.
        ids = (str(uuid.uuid5(uuid.UUID(repository_id), f"{name!a} {generation}")) for generation in itertools.count())
        branch_id = next(itertools.filterfalse(registry.is_dead, ids))
        records.put(branch_id, BranchRecord(repository_id, name, tip), scope=repository_id, durable=False)


def forget_last_run(registry: Registry) -> None:
    records = registry.of(WORKSPACE)
    interrupted = OutcomeUnknown("The create was interrupted: the host stopped. Running it again finishes it.")
    with registry.batch():
        for workspace_id, record in records.all().items():
            under_way = record.status in (WorkspaceStatus.CREATING, WorkspaceStatus.DELETING)
            status = status_at_rest(record) if under_way else record.status
            records.update(workspace_id, durable=False, status=status, git=None, stage="")
            if record.status is WorkspaceStatus.CREATING:
                outcome = RecordedOutcome(CreateWorktree.verb, interrupted.to_failure(), time.time())
                registry.set_outcome(workspace_id, outcome, durable=False)


def status_at_rest(record: WorkspaceRecord) -> WorkspaceStatus:
    """Of a worktree whose verb ended without a result, until a survey knows better."""
    if record.plan:
        return WorkspaceStatus.CREATE_FAILED
    return WorkspaceStatus.READY if Path(record.path, ".git").is_file() else WorkspaceStatus.MISSING


def _identity(probe: WorktreeProbe) -> dict[str, Any]:
    stamped = {name: getattr(probe.stamp, name) for name in ("origin", "base", "spec", "own_branch")}
    return {"path": str(probe.checkout.path), **stamped}


def _first_record(repository_id: str, probe: WorktreeProbe) -> WorkspaceRecord:
    unfinished = is_creation_lock(probe.locked)
    return WorkspaceRecord(
        WorkspaceKind.WORKTREE,
        status=WorkspaceStatus.CREATE_FAILED if unfinished else probe.status,
        repository_id=repository_id,
        **_identity(probe),
        locked=None if unfinished else probe.locked,
        problem=probe.problem,
        plan=CreatePlan(probe.stamp.own_branch or "", _UNKNOWN_COMMIT) if unfinished else None,
    )


def _was_finished_elsewhere(record: WorkspaceRecord, probe: WorktreeProbe) -> bool:
    """A create that only its lock told of may have been another host's, working in the same repository."""
    only_seen = record.plan is not None and record.plan.commit == _UNKNOWN_COMMIT
    return only_seen and record.status is WorkspaceStatus.CREATE_FAILED and not is_creation_lock(probe.locked)
