"""The automations table, and the struct that callers get for a row of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime

import msgspec

from stead.actors.state.store import Store
from stead.desktopnode.automations.runs import Run, Runs
from stead.desktopnode.storage.commands import decode_command
from stead.desktopnode.storage.moments import moment
from stead.messages.errors import NotFound


class Automation(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str
    project_id: str
    project: str
    host: str
    schedule: str
    time_zone: str
    command: tuple[str, ...]
    base: str | None
    paused: bool
    next_run_at: datetime | None
    last_run: Run | None
    created_at: datetime


_SELECT = """
    SELECT a.id, a.name, a.project_id, p.name, a.host, a.schedule, a.time_zone, a.command, a.base, a.next_run_at,
        a.created_at
    FROM automations a JOIN projects p ON p.id = a.project_id WHERE a.deleted_at IS NULL
"""


class AutomationTable:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store = store
        self._runs = runs
        self.wall_clock: Callable[[], float] = time.time  # what schedules are read against

    def select(self, condition: str, *bindings: object) -> list[Automation]:
        """The condition names automations `a` and projects `p`."""
        return [
            Automation(
                id=row[0],
                name=row[1],
                project_id=row[2],
                project=row[3],
                host=row[4],
                schedule=row[5],
                time_zone=row[6],
                command=decode_command(row[7]),
                base=row[8],
                paused=row[9] is None,
                next_run_at=moment(row[9]),
                last_run=next(iter(self._runs.latest(row[0], 1)), None),
                created_at=moment(row[10]),
            )
            for row in self._store.rows(f"{_SELECT} AND {condition}", *bindings)
        ]

    def get(self, automation_id: str) -> Automation | None:
        return next(iter(self.select("a.id = ?", automation_id)), None)

    def require(self, automation_id: str) -> Automation:
        if automation := self.get(automation_id):
            return automation
        raise NotFound(f"There is no automation with the id {automation_id!r}.", hint="stead automation ls")

    def due(self) -> list[str]:
        sql = "SELECT id FROM automations WHERE next_run_at <= ? AND deleted_at IS NULL"
        return [automation_id for (automation_id,) in self._store.rows(sql, self.wall_clock())]

    def set(self, automation_id: str, **values: object) -> None:
        if values:
            assignments = ", ".join(f"{column} = ?" for column in values)
            self._store.change(f"UPDATE automations SET {assignments} WHERE id = ?", *values.values(), automation_id)

    def schedule_from_now(self, automation_id: str) -> None:
        """Occurrences that have passed are dropped, however many."""
        from stead.desktopnode.automations.schedule import next_occurrence

        automation = self.require(automation_id)
        self.set(
            automation_id, next_run_at=next_occurrence(automation.schedule, automation.time_zone, self.wall_clock())
        )
