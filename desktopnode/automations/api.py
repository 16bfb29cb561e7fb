"""`desk.automations`. Cron and time zones are imported only where they are needed."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from stead._locking import discard_lock
from stead.desktopnode.automations.presence import announce, firing_pids
from stead.desktopnode.automations.runs import KEPT_RUNS, Run
from stead.desktopnode.automations.table import Automation, AutomationTable
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.naming.names import checked_name
from stead.desktopnode.naming.resolver import by_id_prefix, narrowed, only, qualified, resolve
from stead.desktopnode.storage.commands import encode_command
from stead.desktopnode.tasks.api import Tasks
from stead.messages.errors import InvalidInput, NameTaken, NotFound, UnknownPath
from stead.messages.hints import pasteable
from stead.messages.workspace import WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.agents.api import Agents
    from stead.desktopnode.automations.firing import Firing
    from stead.desktopnode.automations.scheduler import AutomationScheduler


class Automations(Feature):
    def __init__(
        self,
        foundation: Foundation,
        tasks: Tasks,
        table: AutomationTable,
        new_firing: Callable[[], Firing],
        agents: Callable[[], Agents],
    ) -> None:
        super().__init__(foundation)
        self._tasks = tasks
        self._table = table
        self._new_firing = new_firing
        self._agents = agents
        self._runs = table.runs
        self._scheduler: AutomationScheduler | None = None
        self._lock = threading.Lock()
        self._presence: BinaryIO | None = None
        self._core.on_stop.append(self.stop)

    def list(self, project_id: str | None = None) -> builtins.list[Automation]:
        """Lists the automations, by project and name."""
        return self._table.of(project_id)

    def get(self, automation_id: str) -> Automation | None:
        """Returns the automation with this id, or None."""
        return self._table.get(automation_id)

    def find(self, name: str) -> Automation:
        """Finds an automation by name, id or id prefix, optionally narrowed as `host:project/name`."""
        if found := resolve(name, narrowed(self._table.named), by_id_prefix(self._table.with_id_prefix)):
            return only(name, found, lambda each: f"{qualified(None, each.project, each.name)}  {each.id[:8]}")
        raise NotFound(f"No automation matches {name!r}.", hint="stead automation ls")

    def create(
        self,
        project_id: str,
        name: str,
        schedule: str,
        command: Sequence[str] = (),
        *,
        agent: str | None = None,
        prompt: str | None = None,
        host: str | None = None,
        time_zone: str | None = None,
        base: str | None = None,
        paused: bool = False,
    ) -> Automation:
        """Adds an automation, which needs no host. The time zone defaults to the one that this machine has now.

        Each run starts the command, or the named `agent`, as `desk.agents.start` does with `unattended`.
        """
        from stead.desktopnode.automations.schedule import checked_time_zone

        zone = checked_time_zone(time_zone)
        with self._core.store.write():
            automation_id = self._table.insert(
                project_id=project_id,
                name=self._free_name(project_id, name),
                host=self._host(project_id, host),
                schedule=" ".join(schedule.split()),
                time_zone=zone,
                **self._work(command, agent, prompt),
                base=base or None,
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
        agent: str | None = None,
        prompt: str | None = None,
        host: str | None = None,
        time_zone: str | None = None,
        base: str | None = None,
    ) -> Automation:
        """Changes the fields that are not None, and touches no open run. An empty `base` means the default.

        A command takes the place of a named agent, and the other way round. An empty `prompt` means none.
        """
        from stead.desktopnode.automations.schedule import checked_time_zone

        zone = None if time_zone is None else checked_time_zone(time_zone)
        with self._core.store.write():
            old = self._table.require(automation_id)
            work = {}
            if (command, agent, prompt) != (None, None, None):
                is_same = command is None and agent is None
                command, agent = (old.command, old.agent) if is_same else (command or (), agent)
                work = self._work(command, agent, old.prompt if prompt is None else prompt or None)
            new = self._table.update(
                automation_id,
                name=old.name if name is None or name == old.name else self._free_name(old.project_id, name),
                schedule=old.schedule if schedule is None else " ".join(schedule.split()),
                **work,
                host=old.host if host is None else self._host(old.project_id, host),
                time_zone=zone or old.time_zone,
                base=old.base if base is None else base or None,
            )
            if (new.schedule, new.time_zone) != (old.schedule, old.time_zone):
                self._table.schedule_from_now(automation_id)
            return self.pause(automation_id) if old.paused else self._table.require(automation_id)

    def pause(self, automation_id: str) -> Automation:
        """Keeps the automation from falling due until `resume`."""
        return self._table.update(automation_id, next_run_at=None)

    def resume(self, automation_id: str) -> Automation:
        """Schedules the automation again. What fell due while it was paused is not caught up."""
        with self._core.store.write():
            if self._table.require(automation_id).paused:
                self._table.schedule_from_now(automation_id)
            return self._table.require(automation_id)

    def delete(self, automation_id: str) -> None:
        """Deletes the automation and its history. Its tasks stay, and a command that is running goes on."""
        with self._core.store.write():
            if run := self._runs.open_one(self._table.require(automation_id).id):
                self._runs.let_go(run)
            self._table.erase(automation_id)

    def run_now(self, automation_id: str) -> Run:
        """Runs it now, even if paused. Returns once the command has started, or the run failed or was skipped."""
        run_id = self._firing.claim_now(automation_id)
        self._running_scheduler()
        self._firing.launch(run_id)
        return self._require_run(run_id)

    def history(self, automation_id: str, *, limit: int = KEPT_RUNS) -> builtins.list[Run]:
        """Lists its runs, newest first."""
        if limit < 1:
            raise InvalidInput(f"The limit must be 1 or more, and not {limit}.")
        self._runs.settle()
        return self._runs.latest(self._table.require(automation_id).id, min(limit, KEPT_RUNS + 1))

    def get_run(self, run_id: str) -> Run | None:
        """Returns the run with this id, or None."""
        return self._runs.get(run_id)

    def wait_run(self, run_id: str, timeout_s: float | None = None) -> Run:
        """Waits until the run has ended, and returns it. A host that is away is waited for."""
        if (run := self._require_run(run_id)).ended_at is None:
            self._running_scheduler()
            self._hosts.wake(run.host)
            self._core.journal.wait_until(lambda: self._require_run(run_id).ended_at, timeout_s)
        self._runs.settle()
        return self._require_run(run_id)

    def start(self) -> None:
        """Fires automations from this process, until `stop` or the node's close. Other processes may do so too."""
        scheduler = self._running_scheduler()
        with self._lock:
            self._presence = self._presence or announce(self._core.home)
            scheduler.is_firing = True
        scheduler.tick()

    def stop(self) -> None:
        """Stops firing automations from this process. Runs that have begun go on."""
        with self._lock:
            if self._scheduler and self._presence:
                self._scheduler.is_firing = False
                discard_lock(self._presence)
                self._presence = None

    def is_firing(self) -> bool:
        """Says whether any process fires this desktop's automations now. One that was killed or suspended does not."""
        return bool(firing_pids(self._core.home))

    def install_service(self) -> Path:
        """Has systemd or launchd fire them from now on. Returns the service's file, once the service is firing."""
        from stead.desktopnode.automations import service

        return service.install(self._core.home)

    def uninstall_service(self) -> Path | None:
        """Stops and removes that service. Returns its file, or None if there was none. Runs that have begun go on."""
        from stead.desktopnode.automations import service

        return service.uninstall(self._core.home)

    @cached_property
    def _firing(self) -> Firing:
        return self._new_firing()

    def _running_scheduler(self) -> AutomationScheduler:
        from stead.desktopnode.automations.scheduler import AutomationScheduler

        with self._lock:
            self._scheduler = self._scheduler or AutomationScheduler(self._core, self._table, self._firing)
            return self._scheduler

    def _require_run(self, run_id: str) -> Run:
        if run := self._runs.get(run_id):
            return run
        raise NotFound(f"There is no run with the id {run_id!r}.", hint="stead automation ls")

    def _work(self, command: Sequence[str], agent: str | None, prompt: str | None) -> dict[str, object]:
        encoded = encode_command(command, required=agent is None and prompt is None)
        return {
            "command": encoded,
            "agent": self._agents().check(command, agent=agent, prompt=prompt),
            "prompt": prompt,
        }

    def _free_name(self, project_id: str, name: str) -> str:
        if any(each.project_id == project_id for each in self._table.named(checked_name(name, "automation"))):
            raise NameTaken(
                f"The project already has an automation called {name!r}.",
                hint=pasteable("stead automation show", name),
            )
        return name

    def _host(self, project_id: str, host: str | None) -> str:
        repository = self._tasks.repository_for(self._catalog.projects.require(project_id), host)
        root = self._catalog.workspaces.get(repository.workspace_id, host=repository.host)
        if root and root.kind is WorkspaceKind.DIRECTORY:
            raise UnknownPath(
                f"{root.path} is not a git repository, and each run needs a worktree.", hint="stead project ls"
            )
        return repository.host
