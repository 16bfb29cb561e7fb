"""One run, from claiming its occurrence to starting its command. The mirror tells the rest."""

from stead.actors.keys import KeyType
from stead.desktopnode.agents.api import Agents
from stead.desktopnode.automations.runs import LEASE_S, RunCause
from stead.desktopnode.automations.schedule import local_time
from stead.desktopnode.automations.table import Automation, AutomationTable
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.naming.names import MAX_NAME_CHARS
from stead.desktopnode.tasks.api import Tasks
from stead.messages.errors import Busy, Closed, SteadError
from stead.messages.hints import pasteable
from stead.messages.naming import numbered

_LATE_S = 60.0
_RENEWALS_PER_LEASE = 6
_SUFFIX_CHARS = 30
_LEASES = KeyType("leases")


class Firing(Feature):
    def __init__(self, foundation: Foundation, table: AutomationTable, tasks: Tasks, agents: Agents) -> None:
        super().__init__(foundation)
        self._table = table
        self._tasks = tasks
        self._agents = agents
        self._runs = table.runs

    def claim_due(self, automation_id: str) -> str | None:
        """The id of the run for its occurrence, or None if another desktop has been quicker."""
        absence = self._ask_after_open_run(automation_id)
        with self._core.store.write():
            automation, now = self._table.get(automation_id), self._table.wall_clock()
            if not (automation and automation.next_run_at and (due_at := automation.next_run_at.timestamp()) <= now):
                return None
            try:
                self._table.schedule_from_now(automation_id)
            except SteadError as error:  # as when this machine has lost its time zone
                self._table.set(automation_id, next_run_at=None)
                absence = error
            cause = RunCause.CATCH_UP if now - due_at > _LATE_S else RunCause.SCHEDULE
            return self._record(automation, cause, due_at, absence)

    def claim_now(self, automation_id: str) -> str:
        absence = self._ask_after_open_run(automation_id)
        with self._core.store.write():
            return self._record(self._table.require(automation_id), RunCause.MANUAL, None, absence)

    def launch(self, run_id: str) -> None:
        """Returns once the command has started, or the run has failed."""
        run = self._runs.get(run_id)
        if run is None or run.ended_at:
            return
        try:
            # Tells other desktops, for as long as a create takes, that this one is still at it.
            with self._core.repeating(LEASE_S / _RENEWALS_PER_LEASE, _LEASES(), lambda: self._runs.renew_lease(run_id)):
                self._create_and_start(self._table.require(run.automation_id), run_id, run.host)
        except Exception as error:
            self._give_up(run_id, run.host, SteadError.wrap(error))
        except BaseException:
            self._give_up(run_id, run.host, Closed("It was interrupted before the command started."))
            raise
        self._runs.settle()

    def _ask_after_open_run(self, automation_id: str) -> SteadError | None:
        """A mirror that is behind would show an overlap where there is none. Returns why the host cannot tell."""
        absence = None
        if run := self._runs.open_one(automation_id):
            try:
                self._hosts.catch_up(run.host)
            except Closed:
                raise
            except SteadError as error:
                absence = error
            self._runs.settle()
        return absence

    def _record(self, automation: Automation, cause: RunCause, due_at: float | None, error: SteadError | None) -> str:
        earlier = self._runs.open_one(automation.id)
        run_id = self._runs.begin(automation.id, automation.host, cause, due_at, self._table.wall_clock())
        if error and (earlier is None or earlier.host == automation.host):
            self._runs.fail(run_id, error)
        elif earlier:
            hint = pasteable("stead automation history", automation.name)
            self._runs.mark_skipped(run_id, Busy(f"Run {earlier.number} had not ended.", hint=hint))
        return run_id

    def _create_and_start(self, automation: Automation, run_id: str, host: str) -> None:
        self._agents.check(automation.command, agent=automation.agent, prompt=automation.prompt)
        with self._core.store.write():
            self._runs.update(run_id, task_name=(name := self._free_task_name(automation)))
        task = self._tasks.create(
            automation.project_id, name, host=host, base=automation.base, from_default_branch=True
        )
        self._runs.update(run_id, task_id=task.id)
        # Without its lease the run has been shown as failed, or its automation is deleted: nothing may start.
        if self._runs.renew_lease(run_id):
            #: Sets STEAD_AUTOMATION_ID, STEAD_RUN_ID: For an automation's command, the automation and its run.
            variables = {"STEAD_AUTOMATION_ID": automation.id, "STEAD_RUN_ID": run_id}
            self._agents.start(
                task.id,
                automation.command,
                agent=automation.agent,
                prompt=automation.prompt,
                unattended=True,
                env=variables,
                process_id=run_id,
                owner_id=run_id,
            )

    def _give_up(self, run_id: str, host: str, error: SteadError) -> None:
        """A start that may have reached the host leaves the run open, until the mirror shows what came of it."""
        if self._core.rows.get(host, run_id) is None:
            self._runs.fail(run_id, error)

    def _free_task_name(self, automation: Automation) -> str:
        when = local_time(self._table.wall_clock(), automation.time_zone)
        stem = f"{automation.name[: MAX_NAME_CHARS - _SUFFIX_CHARS]} {when:%Y-%m-%d %H:%M}"
        names = (name for name in numbered(stem, " ({})") if not self._catalog.tasks.named(automation.project_id, name))
        return next(name for name in names if not self._runs.has_task_name(automation.id, name))
