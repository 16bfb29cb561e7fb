"""The automations table. Every delete loads this, so cron and time zones are imported only where they are needed."""

import time
import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from stead.actors.state.store import Store
from stead.desktopnode.automations.runs import Run, Runs
from stead.desktopnode.storage.commands import decode_command
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.storage.table import EntityTable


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
    agent: str | None = None  # a named one, in place of a command
    prompt: str | None = None


class AutomationTable(EntityTable[Automation]):
    noun = "automation"
    query = """
        SELECT e.id, e.name, e.project_id, p.name, e.host, e.schedule, e.time_zone, e.command, e.base, e.next_run_at,
            e.created_at, e.agent, e.prompt
        FROM automations e JOIN projects p ON p.id = e.project_id
    """

    def __init__(self, store: Store, runs: Runs) -> None:
        super().__init__(store)
        self.runs = runs
        self.wall_clock: Callable[[], float] = time.time  # what schedules are read against

    def of(self, project_id: str | None = None) -> list[Automation]:
        self.runs.settle()
        return self._select("e.project_id = coalesce(?, e.project_id) ORDER BY p.name, e.name", project_id)

    def named(self, name: str) -> list[Automation]:
        return self._select("e.name = ?", name)

    def due(self) -> list[str]:
        sql = "SELECT id FROM automations WHERE next_run_at <= ? AND deleted_at IS NULL"
        return [automation_id for (automation_id,) in self._store.rows(sql, self.wall_clock())]

    def insert(self, **values: object) -> str:
        """It is paused until it is scheduled."""
        values |= {"id": (automation_id := str(uuid.uuid4())), "created_at": self.wall_clock()}
        sql = f"INSERT INTO automations ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        self._store.change(sql, *values.values())
        return automation_id

    def schedule_from_now(self, automation_id: str) -> None:
        """Occurrences that have passed are dropped, however many."""
        from stead.desktopnode.automations.schedule import next_occurrence

        automation = self.require(automation_id)
        due_at = next_occurrence(automation.schedule, automation.time_zone, self.wall_clock())
        self.set(automation_id, next_run_at=due_at)

    def owner_of(self, entity_id: str) -> str | None:
        return automation.project_id if (automation := self.get(entity_id)) else None

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        sql = "UPDATE automations SET deleted_at = ? WHERE project_id = ? AND deleted_at IS NULL"
        self._store.change(sql, deleted_at, owner_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        """What fell due meanwhile is not caught up."""
        sql = "UPDATE automations SET deleted_at = NULL WHERE project_id = ? AND deleted_at = ?"
        if self._store.change(sql, owner_id, deleted_at):
            for automation in self._select("e.project_id = ? AND e.next_run_at IS NOT NULL", owner_id):
                self.schedule_from_now(automation.id)

    def _entity(self, row: tuple[Any, ...]) -> Automation:
        return Automation(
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
            last_run=next(iter(self.runs.latest(row[0], 1)), None),
            created_at=moment(row[10]),
            agent=row[11],
            prompt=row[12],
        )
