"""`desk.automations`. Every delete loads this, so cron and time zones are imported only where they are needed."""

from __future__ import annotations

import builtins
import shlex
import threading
import uuid
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from stead.desktopnode.automations.runs import KEPT_RUNS, Run, Runs
from stead.desktopnode.automations.table import Automation, AutomationTable
from stead.desktopnode.naming.names import checked_name, is_id_prefix, only, qualified, readings
from stead.desktopnode.storage.commands import encode_command
from stead.messages.errors import InvalidInput, NameTaken, NotFound, UnknownPath
from stead.messages.workspace import WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.automations.firing import Firing
    from stead.desktopnode.automations.scheduler import Scheduler
    from stead.desktopnode.node import DesktopNode


class Automations:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._store = desk.core.store
        self._runs = Runs(desk)
        self._table = AutomationTable(desk.core.store, self._runs)
        self._scheduler: Scheduler | None = None
        self._lock = threading.Lock()

    def list(self, project_id: str | None = None) -> builtins.list[Automation]:
        self._runs.settle()
        return self._table.select("a.project_id = coalesce(?, a.project_id) ORDER BY p.name, a.name", project_id)

    def get(self, automation_id: str) -> Automation | None:
        return self._table.get(automation_id)

    def find(self, name: str) -> Automation:
        """By name, id or id prefix, optionally narrowed as `host:project/name`."""
        for reading in readings(name):
            named = self._table.select("a.name = ?", reading.name)
            if found := [each for each in named if reading.admits(each.host, each.project)]:
                return only(name, found, _describe)
        if found := [each for each in self._table.select("instr(a.id, ?) = 1", name) if is_id_prefix(name, each.id)]:
            return only(name, found, _describe)
        raise NotFound(f"No automation matches {name!r}.", hint="stead automation ls")

    def create(
        self,
        project_id: str,
        name: str,
        schedule: str,
        command: Sequence[str],
        *,
        host: str | None = None,
        time_zone: str | None = None,
        base: str | None = None,
        paused: bool = False,
    ) -> Automation:
        """Needs no host. The time zone defaults to this machine's, and stays what it is if the machine moves."""
        from stead.desktopnode.automations.schedule import checked_time_zone

        automation_id, zone = str(uuid.uuid4()), checked_time_zone(time_zone)
        with self._store.write():
            self._store.change(
                "INSERT INTO automations VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)",
                *(automation_id, project_id, self._free_name(project_id, name), self._host(project_id, host)),
                *(" ".join(schedule.split()), zone, encode_command(command, required=True), base or None),
                self._table.wall_clock(),
            )
            self._table.schedule_from_now(automation_id)
            return self.pause(automation_id) if paused else self._table.require(automation_id)

    def edit(
        self,
        automation_id: str,
        *,
        name: str | None = None,
        schedule: str | None = None,
        command: Sequence[str] | None = None,
        host: str | None = None,
        time_zone: str | None = None,
        base: str | None = None,
    ) -> Automation:
        """None leaves a field as it is, and an empty `base` goes back to the default. An open run is not touched."""
        from stead.desktopnode.automations.schedule import checked_time_zone

        zone = None if time_zone is None else checked_time_zone(time_zone)
        with self._store.write():
            old = self._table.require(automation_id)
            self._table.set(
                automation_id,
                name=old.name if name is None or name == old.name else self._free_name(old.project_id, name),
                schedule=old.schedule if schedule is None else " ".join(schedule.split()),
                command=encode_command(old.command if command is None else command, required=True),
                host=old.host if host is None else self._host(old.project_id, host),
                time_zone=zone or old.time_zone,
                base=old.base if base is None else base or None,
            )
            new = self._table.require(automation_id)
            if (new.schedule, new.time_zone) != (old.schedule, old.time_zone):
                self._table.schedule_from_now(automation_id)
            return self.pause(automation_id) if old.paused else self._table.require(automation_id)

    def pause(self, automation_id: str) -> Automation:
        with self._store.write():
            self._table.set(automation_id, next_run_at=None)
            return self._table.require(automation_id)

    def resume(self, automation_id: str) -> Automation:
        """What fell due while it was paused is not caught up."""
        with self._store.write():
            if self._table.require(automation_id).paused:
                self._table.schedule_from_now(automation_id)
            return self._table.require(automation_id)

    def delete(self, automation_id: str) -> None:
        """Takes its history. The tasks that it made stay, and a command that is running goes on."""
        with self._store.write():
            if run := self._runs.open_one(self._table.require(automation_id).id):
                self._runs.let_go(run)
            self._store.change("DELETE FROM automations WHERE id = ?", automation_id)

    def run_now(self, automation_id: str) -> Run:
        """Also while it is paused. Returns once the command has started, or the run has failed or been skipped."""
        run_id = self._firing.claim_now(automation_id)
        self._running_scheduler()
        self._firing.launch(run_id)
        return self._require_run(run_id)

    def history(self, automation_id: str, *, limit: int = KEPT_RUNS) -> builtins.list[Run]:
        """Newest first."""
        if limit < 1:
            raise InvalidInput(f"The limit must be 1 or more, and not {limit}.")
        self._runs.settle()
        return self._runs.latest(self._table.require(automation_id).id, min(limit, KEPT_RUNS + 1))

    def get_run(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    def wait_run(self, run_id: str, timeout_s: float | None = None) -> Run:
        """Returns it once it has ended. A host that is away is waited for."""
        if (run := self._require_run(run_id)).ended_at is None:
            self._running_scheduler()
            self._desk.hosts.wake(run.host)
            self._desk.core.journal.wait_until(lambda: self._require_run(run_id).ended_at, timeout_s)
        self._runs.settle()
        return self._require_run(run_id)

    def start(self) -> None:
        """Fires automations from this process, until `stop` or the node's close. Other processes may do so too."""
        scheduler = self._running_scheduler()
        scheduler.is_firing = True
        scheduler.tick()

    def stop(self) -> None:
        """Runs that have begun go on."""
        if self._scheduler:
            self._scheduler.is_firing = False

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        sql = "UPDATE automations SET deleted_at = ? WHERE project_id = ? AND deleted_at IS NULL"
        self._store.change(sql, deleted_at, owner_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        """What fell due meanwhile is not caught up."""
        sql = "UPDATE automations SET deleted_at = NULL WHERE project_id = ? AND deleted_at = ?"
        if self._store.change(sql, owner_id, deleted_at):
            for automation in self._table.select("a.project_id = ? AND a.next_run_at IS NOT NULL", owner_id):
                self._table.schedule_from_now(automation.id)

    @cached_property
    def _firing(self) -> Firing:
        from stead.desktopnode.automations.firing import Firing

        return Firing(self._desk, self._table, self._runs)

    def _running_scheduler(self) -> Scheduler:
        from stead.desktopnode.automations.scheduler import Scheduler

        with self._lock:
            self._scheduler = self._scheduler or Scheduler(self._desk.core, self._table, self._runs, self._firing)
            return self._scheduler

    def _require_run(self, run_id: str) -> Run:
        if run := self._runs.get(run_id):
            return run
        raise NotFound(f"There is no run with the id {run_id!r}.", hint="stead automation ls")

    def _free_name(self, project_id: str, name: str) -> str:
        if self._table.select("a.project_id = ? AND a.name = ?", project_id, checked_name(name, "automation")):
            raise NameTaken(
                f"The project already has an automation called {name!r}.",
                hint=f"stead automation show {shlex.quote(name)}",
            )
        return name

    def _host(self, project_id: str, host: str | None) -> str:
        repository = self._desk.tasks.repository_for(self._desk.projects.require(project_id), host)
        root = self._desk.workspaces.get(repository.workspace_id, host=repository.host)
        if root and root.kind is WorkspaceKind.DIRECTORY:
            raise UnknownPath(
                f"{root.path} is not a git repository, and each run needs a worktree.", hint="stead project ls"
            )
        return repository.host


def _describe(automation: Automation) -> str:
    return f"{qualified(None, automation.project, automation.name)}  {automation.id[:8]}"
