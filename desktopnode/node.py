"""The desktop node that apps open."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stead.actors.clock import SystemClock
from stead.actors.router import Router
from stead.actors.state.home import SETTINGS_FILE, state_home
from stead.actors.state.reserve import keep_reserve
from stead.actors.sweep import Tombstone
from stead.desktopnode.catalog.feature import Catalog, Foundation
from stead.desktopnode.catalog.projects import ProjectTable
from stead.desktopnode.catalog.seen import SeenTable
from stead.desktopnode.catalog.subtasks import SubtaskOrigin, SubtaskTable
from stead.desktopnode.catalog.tasks import TaskTable
from stead.desktopnode.catalog.workspaces import WorkspaceViews
from stead.desktopnode.conversations.unheard import Unheard
from stead.desktopnode.deletion.api import Deletions, Dependents
from stead.desktopnode.hosts.api import Hosts
from stead.desktopnode.hosts.connector import HostConnector
from stead.desktopnode.hosts.links import Links
from stead.desktopnode.projects.api import Projects
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.runtime.definition import DesktopHalf
from stead.desktopnode.runtime.manifest import BUILT_IN_KINDS
from stead.desktopnode.sync.bindings import MOVE_OWNER
from stead.desktopnode.tasks.api import Tasks
from stead.desktopnode.tasks.notices import TaskNotices
from stead.desktopnode.workspaces.api import Workspaces
from stead.desktopnode.workspaces.hints import with_names
from stead.messages.process import RemoveProcess

if TYPE_CHECKING:
    from stead.desktopnode.agents.api import Agents
    from stead.desktopnode.attention.api import Attentions
    from stead.desktopnode.automations.api import Automations
    from stead.desktopnode.automations.firing import Firing
    from stead.desktopnode.automations.table import AutomationTable
    from stead.desktopnode.branches.api import Branches
    from stead.desktopnode.checkpoints.api import Checkpoints
    from stead.desktopnode.conversations.api import Conversations
    from stead.desktopnode.conversations.cascade import ConversationCascade
    from stead.desktopnode.conversations.processes import ConversationProcesses
    from stead.desktopnode.events.changes import Event
    from stead.desktopnode.events.reading import EventReader
    from stead.desktopnode.events.subscriptions import Subscriptions
    from stead.desktopnode.forwarding.api import Forwarding
    from stead.desktopnode.housekeeping.api import Housekeeping
    from stead.desktopnode.landing.api import Landings
    from stead.desktopnode.moving.api import Moving
    from stead.desktopnode.moving.arrivals import Arrivals
    from stead.desktopnode.preferences.reading import UserSettings
    from stead.desktopnode.processes.activation import Activations
    from stead.desktopnode.processes.api import Process, Processes
    from stead.desktopnode.processes.terminals import Terminals
    from stead.desktopnode.pulling.api import Pulling
    from stead.desktopnode.pushing.api import Pushing
    from stead.desktopnode.review.api import Review
    from stead.desktopnode.settings.api import Settings
    from stead.desktopnode.subtasks.api import Subtasks
    from stead.desktopnode.transfers.crossing import Crossings
    from stead.desktopnode.trash.api import Trash
    from stead.desktopnode.trash.restoring import Restorer
    from stead.desktopnode.updating.api import Updating

# The desktop's actors only get messages that its own bounded work sets off, and none may be dropped.
_MAILBOX_LIMIT = 1_000_000
_DISCOVERY_S = 2.0
_SCRUB_S = 2.0
_STAY_S = 4.0


class DesktopNode:
    """Every call is thread-safe. Reads come from the desktop file and never touch the network.

    The parts that few commands need are built on first use, to keep start-up short.
    """

    def __init__(self, home: Path, core: DesktopCore, connector: HostConnector, shutdown: ExitStack) -> None:
        self.home = home
        self.core = core
        self._settings_file = home / SETTINGS_FILE
        self._connector = connector
        self._shutdown = shutdown
        tasks, seen = TaskTable(core), SeenTable(core)
        views = WorkspaceViews(core, connector, tasks, seen)
        self._catalog = Catalog(ProjectTable(core), tasks, views, seen, SubtaskTable(core.store))
        self._foundation = foundation = Foundation(core, connector, self._catalog)
        self.hosts = Hosts(core, connector)
        self.deletions = Deletions(foundation, self._dependents)
        self.workspaces = Workspaces(foundation, self.deletions)
        connector.with_names = lambda text: with_names(self.workspaces.find, text)
        self.projects = Projects(foundation, self.workspaces, self.deletions)
        self._notices = TaskNotices(core)
        self.tasks = self._new_tasks()
        self._unheard = Unheard(core, lambda: self._conversation_processes.importer.import_announced())
        self.resources = Resources(foundation)
        core.before_deletion = self._before_deletion

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        nats_url: str | None = None,
        local_host: bool | Sequence[str] = True,
        kinds: Sequence[type[DesktopHalf]] = (),
        connect: bool = True,
        run_automations: bool = False,
    ) -> Self:
        """Opens the desktop in a state folder, without waiting for any host.

        `home` defaults to `STEAD_HOME`, else `~/.stead`, and `nats_url` to `STEAD_NATS_URL`, else the joined broker.
        `local_host` is whether this machine's host is started when needed, or the command that starts it: a program
        that calls `stead.serve_on_demand`. Without `connect`, a host is only contacted once a call needs it.
        With `run_automations`, this process fires automations while the node is open.
        """
        folder = state_home(home)
        keep_reserve(folder)
        with ExitStack() as shutdown:
            clock = SystemClock()
            shutdown.callback(clock.close)
            links = Links(folder, nats_url)
            router = Router(clock, mailbox_limit=_MAILBOX_LIMIT)
            core = DesktopCore(folder / "desktop.db", (*BUILT_IN_KINDS, *kinds), clock, router, links.open)
            for close in (core.store.close, core.scrubber.try_to_scrub, router.close, links.close, core.stop):
                shutdown.callback(close)
            desk = cls(folder, core, HostConnector(core, links, folder, local_host), shutdown)
            core.every(_SCRUB_S, "scrub", core.scrubber.try_to_scrub)
            if connect:
                desk._unheard.follow()
                desk._connector.connect_all()
                core.every(_DISCOVERY_S, "discovery", desk._connector.connect_new)
                core.every(_STAY_S, "stay", desk._connector.stay)
                core.every(_STAY_S, "task notices", desk._notices.tell)
            if run_automations:
                desk.automations.start()
            desk._shutdown = shutdown.pop_all()
            return desk

    def refresh(self, hosts: Iterable[str] | None = None) -> None:
        """Brings every earlier change on disk into the mirror, for each host that can be reached."""
        self.hosts.refresh(hosts)
        self._notices.tell()
        self._unheard.collect()

    def sync(self, hosts: Sequence[str] | None = None) -> None:
        """Refreshes, and returns once every tombstone that can be tried now has been."""
        self.refresh(hosts)
        if self.core.bindings.owners_like(MOVE_OWNER):
            self._arrivals.discard_abandoned()
        self.resources.sweep(hosts)

    def subscribe(
        self,
        on_change: Callable[[Event], object],
        *,
        with_current: bool = False,
        dispatch: Callable[[Callable[[], None]], object] | None = None,
    ) -> Callable[[], None]:
        """Calls back after each commit, whichever process made it, and returns the function that unsubscribes."""
        return self._subscriptions.add(on_change, with_current=with_current, dispatch=dispatch)

    def on_close(self, action: Callable[[], object]) -> None:
        """Runs the action at close, after every call and wait has ended and while the file is still open."""
        self.core.on_stop.append(action)

    def close(self) -> None:
        """Ends every call, wait and subscription, and closes the file. Hosts and their processes live on."""
        self._shutdown.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def branches(self) -> Branches:
        from stead.desktopnode.branches.api import Branches

        return Branches(self._foundation, self.resources)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        from stead.desktopnode.checkpoints.api import Checkpoints

        return Checkpoints(self._foundation)

    @cached_property
    def trash(self) -> Trash:
        from stead.desktopnode.trash.api import Trash
        from stead.desktopnode.trash.entities import DeletedEntities

        entities = DeletedEntities(self._foundation, self.resources, lambda: self._conversation_cascade)
        return Trash(self._foundation, self.resources, entities, self._new_restorer)

    @cached_property
    def processes(self) -> Processes:
        from stead.desktopnode.processes.api import Processes

        return Processes(self._foundation, self.resources, self.workspaces)

    @cached_property
    def agents(self) -> Agents:
        from stead.desktopnode.agents.api import Agents

        return Agents(self._foundation, self.processes, self._conversation_processes, self._user_settings)

    @cached_property
    def attention(self) -> Attentions:
        from stead.desktopnode.attention.api import Attentions

        return Attentions(self._foundation)

    @cached_property
    def terminals(self) -> Terminals:
        from stead.desktopnode.processes.terminals import Terminals

        return Terminals(self._foundation, self.processes, self._note_sent)

    @cached_property
    def subtasks(self) -> Subtasks:
        from stead.desktopnode.subtasks.api import Subtasks

        return Subtasks(self._foundation, self._new_tasks, self.agents, self.terminals)

    @cached_property
    def activation(self) -> Activations:
        from stead.desktopnode.processes.activation import Activations

        return Activations(self._foundation)

    @cached_property
    def review(self) -> Review:
        from stead.desktopnode.review.api import Review

        return Review(self._foundation)

    @cached_property
    def forwarding(self) -> Forwarding:
        from stead.desktopnode.forwarding.api import Forwarding

        return Forwarding(self._foundation)

    @cached_property
    def settings(self) -> Settings:
        from stead.desktopnode.settings.api import Settings

        return Settings(self._foundation, self._user_settings)

    @cached_property
    def updating(self) -> Updating:
        from stead.desktopnode.updating.api import Updating

        return Updating(self._foundation, self._crossings)

    @cached_property
    def moving(self) -> Moving:
        from stead.desktopnode.moving.api import Moving

        return Moving(
            self._foundation,
            self.tasks,
            self.resources,
            self._notices,
            self.conversations.collect_all_of,
            self._chosen_settings,
        )

    @cached_property
    def _arrivals(self) -> Arrivals:
        from stead.desktopnode.moving.arrivals import Arrivals

        return Arrivals(self._foundation)

    @cached_property
    def pushing(self) -> Pushing:
        from stead.desktopnode.pushing.api import Pushing

        return Pushing(self._foundation, self._crossings)

    @cached_property
    def pulling(self) -> Pulling:
        from stead.desktopnode.pulling.api import Pulling

        return Pulling(self._foundation, self._crossings)

    @cached_property
    def _crossings(self) -> Crossings:
        from stead.desktopnode.transfers.crossing import Crossings

        return Crossings(self._foundation)

    @cached_property
    def landing(self) -> Landings:
        from stead.desktopnode.landing.api import Landings
        from stead.desktopnode.landing.finding import LandingFinder

        finder = LandingFinder(self._foundation, self.workspaces, lambda: self.trash)
        return Landings(
            self._foundation,
            finder,
            self._crossings,
            self.tasks,
            self.deletions,
            lambda: self.processes,
            lambda: self.trash,
        )

    @cached_property
    def conversations(self) -> Conversations:
        from stead.desktopnode.conversations.api import Conversations

        return Conversations(self._foundation, self._conversation_processes)

    @cached_property
    def automations(self) -> Automations:
        from stead.desktopnode.automations.api import Automations

        return Automations(self._foundation, self.tasks, self._automation_table, self._new_firing, lambda: self.agents)

    @cached_property
    def housekeeping(self) -> Housekeeping:
        from stead.desktopnode.housekeeping.api import Housekeeping

        return Housekeeping(self._foundation, self.resources, self.deletions, self._automation_table)

    @cached_property
    def _conversation_processes(self) -> ConversationProcesses:
        from stead.desktopnode.conversations.processes import ConversationProcesses
        from stead.desktopnode.processes.starting import ProcessStarter

        starter = ProcessStarter(self._foundation, self.resources)
        return ConversationProcesses(
            self._foundation, self._conversation_cascade, self.processes, starter, self._user_settings
        )

    @cached_property
    def _conversation_cascade(self) -> ConversationCascade:
        from stead.desktopnode.conversations.cascade import ConversationCascade

        return ConversationCascade(self._foundation, self.resources)

    @cached_property
    def _automation_table(self) -> AutomationTable:
        from stead.desktopnode.automations.runs import Runs
        from stead.desktopnode.automations.table import AutomationTable

        return AutomationTable(self.core.store, Runs(self._foundation, self.resources, self.processes))

    @cached_property
    def _subscriptions(self) -> Subscriptions:
        from stead.desktopnode.events.subscriptions import Subscriptions

        subscriptions = Subscriptions(self.core.journal, self._new_event_reader)
        self.on_close(subscriptions.close)
        return subscriptions

    def _user_settings(self) -> UserSettings:
        from stead.desktopnode.preferences.reading import read_user_settings

        return read_user_settings(self._settings_file)

    def _chosen_settings(self) -> UserSettings | None:
        """None without a file, which spares most creates the reader's imports."""
        return self._user_settings() if self._settings_file.exists() else None

    def _before_deletion(self, tombstone: Tombstone) -> Callable[[], None] | None:
        if tombstone.verb == RemoveProcess.verb and self.core.bindings.owners(tombstone.host, tombstone.id):
            return lambda: self._conversation_processes.importer.import_last_words(tombstone.host, tombstone.id)
        return None

    def _note_sent(self, process: Process, text: str, request_id: str | None) -> None:
        if self.core.bindings.owners(process.host, process.id):
            self._conversation_processes.importer.note_sent(process.host, process.id, text, request_id)

    def _dependents(self) -> tuple[Dependents, ...]:
        return (self._conversation_cascade, self._automation_table, self._arrivals)

    def _new_tasks(self, origin: SubtaskOrigin | None = None) -> Tasks:
        return Tasks(self._foundation, self.workspaces, self.deletions, self._notices, self._chosen_settings, origin)

    def _new_firing(self) -> Firing:
        from stead.desktopnode.automations.firing import Firing

        return Firing(self._foundation, self._automation_table, self.tasks, self.agents)

    def _new_event_reader(self) -> EventReader:
        from stead.desktopnode.events.dependents import DependentEvents
        from stead.desktopnode.events.reading import EventReader

        dependents = DependentEvents(self._conversation_cascade.table, self._automation_table)
        return EventReader(self._foundation, self.resources, self.processes, dependents)

    def _new_restorer(self) -> Restorer:
        from stead.desktopnode.trash.restoring import Restorer
        from stead.desktopnode.trash.undeleting import Undeleter

        undeleter = Undeleter(self._foundation, self._dependents)
        return Restorer(self._foundation, self.projects, undeleter, self.workspaces, self.trash.list)
