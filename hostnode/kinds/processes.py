"""The host half of the process kind, and what needs processes: activation, ports, and landing with its check."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from stead.actors.keys import KeyType
from stead.hostnode.activation.lifecycle import Lifecycle
from stead.hostnode.activation.located import locate
from stead.hostnode.activation.repository_settings import RepositorySettings
from stead.hostnode.activation.scheduling import LifecycleScheduler
from stead.hostnode.activation.starting import Starter
from stead.hostnode.attention.watcher import AttentionWatcher
from stead.hostnode.forwarding.handlers import PortVerbs
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.landing.checking import Checks
from stead.hostnode.landing.handlers import Lander
from stead.hostnode.landing.ledger import Ledger
from stead.hostnode.landing.pulling import Puller
from stead.hostnode.landing.undoing import Unlander
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.log_stream import send_log
from stead.hostnode.processes.said_verbs import SaidVerbs
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.terminal_verbs import TerminalVerbs
from stead.hostnode.processes.tracked import OUTPUT_KEY
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route, Then, handles, routes_of
from stead.hostnode.workspaces.prepared import unmark_prepared
from stead.messages import activation, forwarding, landing, process, pulling, said, terminal
from stead.messages.errors import SteadError
from stead.messages.kinds import with_verbs_of
from stead.messages.workspace import CreateWorktree

_PROCESS_KEY = KeyType("process")
_INPUT_KEY = KeyType("input")
_STOP_KEY = KeyType("stop")  # with the grace, so that an urgent stop does not wait for a patient one
_SCRIPTS_KEY = KeyType("scripts")
_TRUST_KEY = KeyType("trust")()


class Processes(HostHalf):
    kind = with_verbs_of(process.PROCESS, activation, forwarding, landing, pulling, said, terminal)

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        workspaces = host.definition(Workspaces)
        self._catalog = workspaces.catalog
        self._trash = workspaces.store
        self._table = ProcessTable(host.home / "host" / "processes", host.registry)
        self._attention = AttentionWatcher(host.home / "host", self._table)
        self._lifecycle = Lifecycle(self._catalog, self._table, host.home / "host" / "activated", host.callers.terminal)
        self._starter = Starter(self._catalog, self._table, self._lifecycle)
        self._scheduler = LifecycleScheduler(self._catalog, self._table, self._lifecycle, host.executor)
        self._ports = PortVerbs(host, self._table)
        workspaces.previews.processes_of = self._table.of
        workspaces.integration.after_change.append(self._lifecycle.renew)
        workspaces.after_create.append(self._after_create)
        workspaces.before_removal.append(lambda workspace_id, call: self._lifecycle.deactivate(workspace_id))
        workspaces.before_release.append(self._before_release)
        workspaces.after_removal.append(self._after_removal)
        self._trash.return_logs = self._table.bring_back
        self._trash.on_caches_missed = self._scheduler.prepare_again
        self._spares = workspaces.spares
        self._spares.ahead.preparer = settings = RepositorySettings(self._catalog, self._lifecycle)
        workspaces.usual_base = settings.usual_base
        ledger = Ledger(host.home / "host" / "landing")
        checks = Checks(self._table, self._starter, self._lifecycle.approvals)
        self._lander = Lander(
            workspaces.checkpoints,
            ledger,
            checks,
            workspaces.integration,
            self._scheduler.key,
            workspaces.review.live.put_off,
        )
        self._unlander = Unlander(self._catalog, ledger)
        self._puller = Puller(self._catalog, ledger)
        workspaces.after_removal.append(self._lander.forget)

    def routes(self) -> Sequence[Route[Any]]:
        return routes_of(
            self,
            self._ports,
            self._lander,
            self._lander.receiver,
            self._unlander,
            self._puller,
            TerminalVerbs(self.host, self._table),
            SaidVerbs(self._table),
        )

    def start(self) -> None:
        self._table.load()
        self._attention.start()
        for workspace_id in filter(self.host.registry.is_dead, self._table.workspace_ids()):
            with suppress(OSError):  # a crash came between its delete and this step
                self._after_removal(workspace_id)
        self._scheduler.resume_setups()
        self._ports.watching.start()
        self._lander.recover_all(self.host.executor)

    def observe(self) -> None:
        self._scheduler.pick_up_leftovers()  # keepers report each change as it happens
        self._attention.catch_up()

    def stop(self) -> None:
        self._table.close()
        self._attention.stop()

    @handles(process.StartProcess, lambda verb: ())
    def _start(self, verb: process.StartProcess, call: Call) -> Then[None]:
        keys = [self._scheduler.key(verb.spec.workspace_id), _PROCESS_KEY(verb.id)]
        return Then(keys, lambda: self._starter.start(verb))

    @handles(process.StartProcessBelow, lambda verb: ())
    def _start_below(self, verb: process.StartProcessBelow, call: Call) -> Then[None]:
        return self._start(verb, call)

    @handles(process.ReadOutput, lambda verb: [OUTPUT_KEY(verb.id)])
    def _read(self, verb: process.ReadOutput, call: Call) -> object:
        return self._table.get(verb.id).read(verb, call.max_result_bytes)

    @handles(process.StreamOutput, lambda verb: ())
    def _stream(self, verb: process.StreamOutput, call: Call) -> None:
        self.host.streams.serve(verb, call, lambda stream: send_log(self._table, verb, stream))

    @handles(process.SendInput, lambda verb: [_INPUT_KEY(verb.id)])
    def _send_input(self, verb: process.SendInput, call: Call) -> Future[None]:
        return self._table.get(verb.id).send_input(verb)

    @handles(process.Interrupt, lambda verb: [_INPUT_KEY(verb.id)])
    def _interrupt(self, verb: process.Interrupt, call: Call) -> None:
        self._table.get(verb.id).channel.send(wire.INTERRUPT)

    @handles(process.StopProcess, lambda verb: [_STOP_KEY(f"{verb.id} {verb.grace_s}")])
    def _stop(self, verb: process.StopProcess, call: Call) -> None:
        self._table.stop_or_fail(self._table.get(verb.id), verb.grace_s)

    @handles(process.RemoveProcess, lambda verb: [_PROCESS_KEY(verb.id)])
    def _remove(self, verb: process.RemoveProcess, call: Call) -> None:
        if tracked := self._table.find(verb.id):
            self._table.stop_or_fail(tracked)
            self._table.remove([tracked])
        self.host.registry.of(self.kind).remove(verb.id)
        self.host.registry.scrub()

    @handles(activation.Activate, lambda verb: ())
    def _activate(self, verb: activation.Activate, call: Call) -> Then[None]:
        def activate() -> None:
            self._lifecycle.activate(locate(self._catalog, verb.id, usable=True))

        return Then([self._scheduler.key(verb.id)], activate)

    @handles(activation.Deactivate, lambda verb: ())
    def _deactivate(self, verb: activation.Deactivate, call: Call) -> Then[None]:
        def deactivate() -> None:
            self._catalog.record(verb.id)  # refuses an unknown id
            call.stage("teardown")
            self._lifecycle.deactivate(verb.id)
            with suppress(SteadError):  # unlike a delete, this asks for the next activation to start over
                unmark_prepared(self._catalog.checkout(verb.id).admin_dir)

        return Then([self._scheduler.key(verb.id)], deactivate)

    @handles(activation.ListScripts, lambda verb: [_SCRIPTS_KEY(verb.workspace_id)])
    def _list_scripts(self, verb: activation.ListScripts, call: Call) -> list[activation.Script]:
        return self._lifecycle.approvals.listing(locate(self._catalog, verb.workspace_id))

    @handles(activation.Trust, lambda verb: [_TRUST_KEY])
    def _trust(self, verb: activation.Trust, call: Call) -> None:
        self._scheduler.trust(verb)
        if repository_id := self._catalog.record(verb.workspace_id).repository_id:
            self._spares.note_use(repository_id, sets_caller=True)

    def _after_create(self, verb: CreateWorktree, call: Call) -> None:
        if verb.activate:
            with suppress(SteadError, OSError):  # the worktree is made in any case, and its record has the problem
                self._lifecycle.activate(locate(self._catalog, verb.id), durable=False)

    def _after_removal(self, workspace_id: str) -> None:
        """The logs of one that was only let go stay, since restoring its project registers it again."""
        self._lifecycle.forget(workspace_id)
        if not (processes := self._table.of(workspace_id)):
            return
        if folder := self._trash.logs_folder(workspace_id):
            self._table.put_away(processes, folder)
        elif self.host.registry.is_dead(workspace_id):
            self._table.discard(processes)

    def _before_release(self, scope: str, call: Call) -> None:
        """No teardown: the folders stay, and so should what was set up for them."""
        self._table.stop([tracked for member in self._catalog.records.all(scope) for tracked in self._table.of(member)])
