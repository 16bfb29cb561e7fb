"""The records of runs. An open one is read with its process in the mirror, so any desktop sees how it ended."""

import time
import uuid
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec
from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.sync.rows import ListingState
from stead.messages import codec
from stead.messages.errors import Closed, Failure, ProcessFailed, SteadError
from stead.messages.status import RUN_STATUSES, ProcessStatus, RunStatus

#: Limit: Runs in an automation's history, besides those whose task still exists.
KEPT_RUNS = 200
# Far longer than a request's deadline: once it has run out, no start of the run's process can still be on its way.
LEASE_S = 60.0


class RunCause(StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch_up"  # it fell due while the machine slept or no desktop ran
    MANUAL = "manual"


class Run(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    automation_id: str
    number: int
    cause: RunCause
    status: RunStatus
    host: str
    due_at: datetime | None  # None for one that was asked for
    started_at: datetime
    ended_at: datetime | None
    task_name: str | None
    task_id: str | None
    process_id: str | None
    exit_code: int | None
    error: Failure | None  # why it failed or was skipped, where no exit code tells


class Runs(Feature):
    def __init__(self, foundation: Foundation, resources: Resources, processes: Processes) -> None:
        super().__init__(foundation)
        self._resources = resources
        self._processes = processes
        self._store = self._core.store

    def get(self, run_id: str) -> Run | None:
        return next(map(self._current, self._stored("id = ?", run_id)), None)

    def latest(self, automation_id: str, limit: int) -> list[Run]:
        return [
            *map(self._current, self._stored("automation_id = ? ORDER BY number DESC LIMIT ?", automation_id, limit))
        ]

    def open_one(self, automation_id: str) -> Run | None:
        return next(iter(self._stored("automation_id = ? AND ended_at IS NULL", automation_id)), None)

    def ids_in(self, project_id: str | None = None) -> list[str]:
        sql = (
            "SELECT r.id FROM runs r JOIN automations a ON a.id = r.automation_id WHERE ifnull(a.project_id = ?, true)"
        )
        return [run_id for (run_id,) in self._store.rows(sql, project_id)]

    def tasks_of_ended(self) -> set[str]:
        runs = map(self._current, self._stored("task_id IS NOT NULL"))
        return {run.task_id for run in runs if run.task_id and run.ended_at}

    def has_task_name(self, automation_id: str, name: str) -> bool:
        return bool(self._stored("automation_id = ? AND task_name = ?", automation_id, name))

    def begin(self, automation_id: str, host: str, cause: RunCause, due_at: float | None, now: float) -> str:
        """Adds a run that is starting, leased to the caller, and returns its id."""
        run_id = str(uuid.uuid4())
        with self._store.write():
            number = (self._store.value("SELECT max(number) FROM runs WHERE automation_id = ?", automation_id) or 0) + 1
            self._store.change(
                "INSERT INTO runs (id, automation_id, number, cause, status, host, due_at, started_at)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(run_id, automation_id, number, cause.value, RunStatus.STARTING.value, host, due_at, now),
            )
            self._store.change("INSERT INTO run_leases VALUES (?, ?)", run_id, time.time() + LEASE_S)
            too_old = (  # one whose task is still there stays, since `clean` knows that task by it
                "DELETE FROM runs WHERE automation_id = ? AND number <= ? AND ended_at IS NOT NULL"
                " AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = runs.task_id AND tasks.deleted_at IS NULL)"
            )
            self._store.change(too_old, automation_id, number - KEPT_RUNS)
        return run_id

    def mark_skipped(self, run_id: str, why: SteadError) -> None:
        """Inside the transaction that began it, so that it was never anything else."""
        sql = "UPDATE runs SET status = ?, ended_at = started_at, error = ? WHERE id = ?"
        self._store.change(sql, RunStatus.SKIPPED.value, codec.encode(why.to_failure()), run_id)
        self._store.change("DELETE FROM run_leases WHERE run_id = ?", run_id)

    def renew_lease(self, run_id: str) -> bool:
        """One that has run out stays so, since others may have seen the run as failed."""
        with self._store.write(durable=False):
            sql = "UPDATE run_leases SET until = ?1 + ?2 WHERE run_id = ?3 AND until > ?1"
            return bool(self._store.change(sql, time.time(), LEASE_S, run_id))

    def update(self, run_id: str, **fields: Any) -> None:
        with self._store.write():
            for run in self._stored("id = ? AND ended_at IS NULL", run_id):
                self._save(run, replace(run, **fields))

    def fail(self, run_id: str, error: SteadError) -> None:
        with self._store.write():
            for run in self._stored("id = ? AND ended_at IS NULL", run_id):
                self._save(run, self._failed(run, error, time.time()))

    def settle(self) -> None:
        """Stores what the mirror says of the open runs. It takes the write lock only if that is news."""
        if any(self._current(run) != run for run in self._stored("ended_at IS NULL")):
            with self._store.write():
                for run in self._stored("ended_at IS NULL"):
                    self._save(run, self._current(run))

    def _current(self, run: Run) -> Run:
        if run.ended_at:
            return run
        row = self._core.rows.get(run.host, run.id)
        if row and row.listing != ListingState.INTENDED and (process := self._processes.get(run.id)):
            return _following(run, process)
        if run.process_id:
            return self._failed(run, ProcessFailed("Its process is no longer tracked."), time.time())
        until = self._store.value("SELECT until FROM run_leases WHERE run_id = ?", run.id)
        if until is None or time.time() < until or (row and not self._has_heard_since(run.host, until)):
            return run
        error = Closed("The desktop that began it stopped or lost its host before the command started.")
        return self._failed(run, error, until)

    def _has_heard_since(self, host_name: str, since: float) -> bool:
        host = self._hosts.get(host_name)
        return bool(host and host.observed_at and host.observed_at.timestamp() > since)

    def _failed(self, run: Run, error: SteadError, at: float) -> Run:
        """A create that failed may have left its task, to show why."""
        task_id = run.task_id or self._store.value(
            "SELECT t.id FROM tasks t JOIN automations a ON a.project_id = t.project_id"
            " WHERE a.id = ? AND t.name = ? AND t.deleted_at IS NULL",
            run.automation_id,
            run.task_name,
        )
        return replace(
            run,
            status=RunStatus.FAILED,
            ended_at=moment(at),
            error=error.to_failure(),
            task_id=task_id,
            task_name=task_id and run.task_name,
        )

    def _save(self, old: Run, new: Run) -> None:
        if new == old:
            return
        self._store.change(
            "UPDATE runs SET status = ?, ended_at = ?, task_name = ?, task_id = ?, process_id = ?, exit_code = ?,"
            " error = ? WHERE id = ?",
            RUN_STATUSES.move(old.status, new.status).value,
            new.ended_at and new.ended_at.timestamp(),
            *(new.task_name, new.task_id, new.process_id, new.exit_code, new.error and codec.encode(new.error), new.id),
        )
        if new.ended_at:
            self._store.change("DELETE FROM run_leases WHERE run_id = ?", new.id)
            self.let_go(new)

    def let_go(self, run: Run) -> None:
        """Its process is left alone, unless it was asked for and the host never listed it."""
        if (
            (row := self._core.rows.get(run.host, run.id))
            and row.listing == ListingState.INTENDED
            and not row.is_tombstone
        ):
            self._resources.delete(run.id, host=run.host)
            for owner_id in self._core.bindings.owners(run.host, run.id):
                self._core.bindings.unbind(owner_id, run.host, run.id)
        self._core.bindings.unbind(run.id, run.host, run.id)

    def _stored(self, condition: str, *bindings: object) -> list[Run]:
        return [
            Run(
                id=row[0],
                automation_id=row[1],
                number=row[2],
                cause=RunCause(row[3]),
                status=RunStatus(row[4]),
                host=row[5],
                due_at=moment(row[6]),
                started_at=moment(row[7]),
                ended_at=moment(row[8]),
                task_name=row[9],
                task_id=row[10],
                process_id=row[11],
                exit_code=row[12],
                error=row[13] and codec.decode(row[13], Failure),
            )
            for row in self._store.rows(f"SELECT * FROM runs WHERE {condition}", *bindings)
        ]


def _following(run: Run, process: Process) -> Run:
    run = replace(run, process_id=process.id)
    if process.is_live:
        return replace(run, status=RunStatus.RUNNING) if process.status is ProcessStatus.RUNNING else run
    problem = process.problem or ("It was stopped." if process.status is ProcessStatus.STOPPED else "")
    return replace(
        run,
        status=RunStatus.SUCCEEDED if process.status is ProcessStatus.EXITED else RunStatus.FAILED,
        ended_at=process.ended_at or moment(time.time()),
        exit_code=process.exit_code,
        error=ProcessFailed(problem).to_failure() if problem else None,
    )
