"""Activating and deactivating a workspace. The caller holds that workspace's key; a running script holds none.

The setup state covers both prepare and the setup that follows it.
"""

import logging
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.activation.approvals import Approvals
from stead.hostnode.activation.backups import ActivationBackups
from stead.hostnode.activation.furnishing import furnish, reason_to_wait
from stead.hostnode.activation.located import LocatedWorkspace, locate
from stead.hostnode.activation.ports import Ports
from stead.hostnode.activation.stand_in import fill, stand_in_for
from stead.hostnode.callers.acting import current_caller
from stead.hostnode.callers.terminal import Terminal
from stead.hostnode.machine.scripts import script_command
from stead.hostnode.processes.environment import compose
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.other_checkouts import turned_to
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.spares.preparation import changes, pathspecs
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.prepared import mark_prepared, prepared_by, unmark_prepared
from stead.messages.activation import PREPARE, SETUP, TEARDOWN, Script
from stead.messages.errors import SteadError
from stead.messages.process import ProcessRecord, ProcessSpec
from stead.messages.status import SETUP_STATES, ProcessStatus, SetupState
from stead.messages.workspace import Activation, WorkspaceKind

log = logging.getLogger(__name__)

Environment = Mapping[str, str]
_KNOWN_TO_PREPARE = ("STEAD_HOME", "STEAD_REPO_PATH", "STEAD_WORKSPACE_PATH")


class Lifecycle:
    def __init__(self, catalog: Catalog, table: ProcessTable, backups: Path, terminal: Terminal) -> None:
        self._catalog = catalog
        self._table = table
        self.approvals = Approvals(catalog.registry)
        self._ports = Ports(catalog.records)
        self.terminal = terminal
        self._backups = ActivationBackups(backups)
        self._unrecorded = {each for each in self._backups.workspace_ids() if not self.state(each).activated}

    def state(self, workspace_id: str) -> Activation:
        record = self._catalog.records.get(workspace_id)
        return (record and record.activation) or Activation()

    def scripts(self, workspace: LocatedWorkspace) -> dict[str, Script]:
        return self.approvals.review_in(workspace, workspace.settings().scripts)

    def give_ports(self, workspace_id: str) -> None:
        self._save(workspace_id, port=self.state(workspace_id).port or self._ports.assign(workspace_id), durable=False)

    def to_recall(self) -> list[str]:
        """The workspaces that have come back without their activation. `settle` returns it to them."""
        return [each for each in list(self._unrecorded) if self._catalog.records.get(each)]

    def awaits_approval(self, workspace_id: str) -> bool:
        state = self.state(workspace_id)
        return state.setup is SetupState.NEEDS_TRUST or bool(state.teardown_needs_trust)

    def take_up_approvals(self, workspace: LocatedWorkspace) -> None:
        state = self.state(workspace.id)
        if state.setup is SetupState.NEEDS_TRUST:
            self.activate(workspace)
        elif state.teardown_needs_trust:
            notice = _teardown_notice(workspace, self.scripts(workspace))
            problem = state.problem if state.setup is SetupState.FAILED else notice
            self._save(workspace.id, teardown_needs_trust=bool(notice), problem=problem)

    def environment(self, workspace: LocatedWorkspace, added: Environment) -> dict[str, str]:
        if (inherited := current_caller().environment) is None:
            inherited = self.terminal.caller().environment or {}
        checkouts = (record.path for record in self._catalog.records.all(workspace.repository_id).values())
        own = workspace.variables(self.state(workspace.id).port)
        # Outside code could bring its own `bin/git`. Below `.git`, which is a file, nothing is found.
        place = workspace.path / ".git" if self.approvals.outside_code(workspace) else workspace.path
        return compose(turned_to(place, checkouts, inherited), own, added)

    def prepare_environment(self, workspace: LocatedWorkspace) -> dict[str, str]:
        """Without what belongs to one task, which a spare cannot know."""
        variables = self.environment(workspace, {}).items()
        return {name: value for name, value in variables if name in _KNOWN_TO_PREPARE or not name.startswith("STEAD_")}

    def activate(self, workspace: LocatedWorkspace, *, start_setup: bool = True, durable: bool = True) -> None:
        """Does what is still to do. A failure is recorded on the workspace, and raised."""
        if (state := self.settle(workspace.id)).setup in (SetupState.RUNNING, SetupState.DONE):
            return
        try:
            self.give_ports(workspace.id)
            settings = workspace.settings()
            if held_back := reason_to_wait(self._catalog, self.approvals, workspace, settings):
                self._save(workspace.id, setup=SetupState.NEEDS_TRUST, problem=held_back, durable=durable)
                return
            if not state.activated:
                furnish(self._catalog, workspace, settings.copy)
            scripts = self.approvals.review(workspace.repository_id, settings.scripts)
            steps = [scripts[name] for name in (PREPARE, SETUP) if name in scripts]
            steps = [step for step in steps if settings.prepare or step.name != PREPARE]
            due = [step for step in steps if step.digest != _prepared_by(workspace)]
            notice = _teardown_notice(workspace, scripts)
            save = partial(
                self._save, workspace.id, activated=True, teardown_needs_trust=bool(notice), teardown_problem=""
            )
            if not all(step.trusted for step in due):
                save(setup=SetupState.NEEDS_TRUST, problem="", durable=durable)
            elif due and start_setup:
                kept = {step.name for step in steps if step not in due}
                earlier = [
                    run for run in self.setup_runs(workspace.id) if run.spec.script not in kept or _trouble(run.record)
                ]
                self._table.discard(earlier)  # first, or after a crash they pass for these
                save(setup=SetupState.RUNNING, problem=notice)
                # Setup is held by its keeper, and so has this caller's environment however long prepare takes.
                for step in reversed(due):
                    self._launch(workspace, step, is_held=step is not due[0])
            else:
                save(setup=SetupState.DONE if steps and not due else SetupState.NONE, problem=notice, durable=durable)
        except (SteadError, OSError) as error:
            self._save(workspace.id, setup=SetupState.FAILED, problem=SteadError.wrap(error).to_failure().message)
            raise

    def renew(self, workspace_id: str, old_commit: str, new_commit: str) -> list[str]:
        """Runs prepare again, and not setup, if its inputs differ between the two. Returns notes."""
        try:
            workspace = locate(self._catalog, workspace_id)
            prepare, checkout, state = workspace.settings().prepare, workspace.checkout, self.settle(workspace_id)
            if not (prepare and checkout and state.activated) or workspace.is_users_own():
                return []
            script = self.scripts(workspace)[PREPARE]
            is_same_script = prepared_by(checkout.admin_dir) == script.digest
            if is_same_script and not changes(checkout.common_dir, old_commit, new_commit, pathspecs(prepare.inputs)):
                return []
            if state.setup is SetupState.RUNNING:
                return ["It was still being set up while its files changed."]
            unmark_prepared(checkout.admin_dir)
            if state.setup not in (SetupState.DONE, SetupState.NONE):
                return []  # the next activation runs it anyway
            self._save(workspace_id, setup=SetupState.NONE)
            if not script.trusted:
                self._save(workspace_id, setup=SetupState.NEEDS_TRUST, problem="")
                return [f"Its new prepare script awaits approval: stead trust {workspace_id[:8]}"]
            self._table.discard(self.runs_of(workspace_id, PREPARE))
            self._save(workspace_id, setup=SetupState.RUNNING)
            self._launch(workspace, script)
        except (SteadError, OSError) as error:
            self.settle(workspace_id)
            return [f"It could not be prepared again. {SteadError.wrap(error).message}"]
        return ["What it is prepared from has changed, so prepare is running again."]

    def settle(self, workspace_id: str) -> Activation:
        """Records how setup ended, if it has, and lets go or fails the commands that waited for it."""
        self._recall(workspace_id)
        if self.state(workspace_id).setup is SetupState.RUNNING:
            if (problem := self._advance(workspace_id)) is None:
                return self.state(workspace_id)
            if problem:
                self._save(workspace_id, setup=SetupState.FAILED, problem=problem)
            else:
                self._save(workspace_id, setup=SetupState.DONE)
        state = self.state(workspace_id)
        order = (wire.GO,) if state.setup is SetupState.DONE else (wire.CANCEL, state.problem or "No setup ran.")
        for process in self._table.of(workspace_id):
            if process.record.status is ProcessStatus.STARTING:
                process.channel.send(*order)
        return state

    def deactivate(self, workspace_id: str) -> None:
        """Whatever goes wrong with teardown is only recorded, so that nothing can make a workspace undeletable."""
        self._table.stop(self._table.of(workspace_id))
        self._recall(workspace_id)
        if not self.state(workspace_id).activated:
            return
        try:
            problem = self._tear_down(workspace_id)
        except (SteadError, OSError) as error:
            problem = f"teardown was skipped. {SteadError.wrap(error).to_failure().message}"
        if problem:
            log.info("In the workspace %s, %s", workspace_id, problem)
        ran_something = bool(self._table.of(workspace_id))  # a plain delete need not wait for the disk
        ended = Activation(port=self.state(workspace_id).port, problem=problem, teardown_problem=problem)
        self._write(workspace_id, ended, ran_something)

    def forget(self, workspace_id: str) -> None:
        self._unrecorded.discard(workspace_id)
        self._backups.write(workspace_id, Activation())

    def runs_of(self, workspace_id: str, script: str) -> list[TrackedProcess]:
        """At most one, since each run replaces the last. One that a user starts gets its name from the table."""
        return [run for run in self._table.of(workspace_id) if run.spec.script == run.spec.name == script]

    def setup_runs(self, workspace_id: str) -> list[TrackedProcess]:
        return [*self.runs_of(workspace_id, PREPARE), *self.runs_of(workspace_id, SETUP)]

    def _advance(self, workspace_id: str) -> str | None:
        """Lets setup follow prepare. None while either runs, and then what went wrong."""
        prepare, setup = (next(iter(self.runs_of(workspace_id, name)), None) for name in (PREPARE, SETUP))
        is_held = setup and setup.record.status is ProcessStatus.STARTING
        if prepare is None and (setup is None or is_held):
            return "The host stopped before setup could start."
        if prepare and prepare.record.is_live:
            return None
        if prepare and (problem := _trouble(prepare.record)):
            self._table.discard([setup] if setup else [])
            return problem
        if prepare and (is_held or not (setup and setup.record.is_live)):
            self._note_prepared(workspace_id, prepare)
        if setup and is_held:
            setup.channel.send(wire.GO)
        return None if setup and setup.record.is_live else _trouble(setup.record) if setup else ""

    def _note_prepared(self, workspace_id: str, run: TrackedProcess) -> None:
        with suppress(SteadError, OSError):  # without the mark, prepare only runs once more
            workspace = locate(self._catalog, workspace_id)
            script = self.scripts(workspace).get(PREPARE)
            is_current = script and script_command(script.text, self._catalog.home) == run.record.command
            if script and is_current and workspace.checkout and workspace.checkout.is_linked:
                mark_prepared(workspace.checkout.admin_dir, script.digest)

    def _recall(self, workspace_id: str) -> None:
        if workspace_id in self._unrecorded and self._catalog.records.get(workspace_id):
            if backup := self._backups.read(workspace_id):
                port = self._ports.assign(workspace_id, earlier=backup.port)
                self._write(workspace_id, replace(backup, port=port), durable=True)
            self._unrecorded.discard(workspace_id)

    def _tear_down(self, workspace_id: str) -> str:
        """Returns what went wrong."""
        record = self._catalog.record(workspace_id)
        if record.kind is not WorkspaceKind.WORKTREE or os.path.lexists(record.path):
            return self._run_teardown(locate(self._catalog, workspace_id))
        with stand_in_for(self._catalog, workspace_id) as stand_in:
            return self._run_teardown(stand_in)

    def _run_teardown(self, workspace: LocatedWorkspace) -> str:
        workspace_id, settings = workspace.id, workspace.settings()
        teardown = self.approvals.review_in(workspace, settings.scripts).get(TEARDOWN)
        if not (teardown and teardown.trusted):
            return "teardown was skipped, because its text is not approved." if teardown else ""
        if workspace.stands_in_for:
            fill(workspace)
        self._table.discard(self.runs_of(workspace_id, TEARDOWN))
        process = self._launch(workspace, teardown)
        in_time = process.wait_for(lambda: not process.record.is_live, settings.teardown_timeout_s)
        self._table.stop([process])
        return _trouble(process.record) if in_time else f"teardown was stopped after {settings.teardown_timeout_s:g} s."

    def _launch(self, workspace: LocatedWorkspace, script: Script, *, is_held: bool = False) -> TrackedProcess:
        spec = ProcessSpec(workspace.id, script=script.name, name=script.name)
        variables = self.prepare_environment(workspace) if script.name == PREPARE else self.environment(workspace, {})
        command = script_command(script.text, self._catalog.home)
        return self._table.launch(str(uuid.uuid4()), spec, command, workspace.path, variables, wait_for_go=is_held)

    def _save(self, workspace_id: str, *, durable: bool = True, **fields: object) -> None:
        new = replace(old := self.state(workspace_id), **fields)
        if self._catalog.records.get(workspace_id):  # a survey may have dropped it, and its state with it
            SETUP_STATES.move(old.setup, new.setup)
        self._write(workspace_id, new, durable)

    def _write(self, workspace_id: str, new: Activation, durable: bool) -> None:
        """Directly only to start over or to restore a backup, which any state allows."""
        if new != (old := self.state(workspace_id)):
            if new.activated or old.activated:
                self._backups.write(workspace_id, new)
            self._catalog.records.update(workspace_id, durable=durable, activation=new)


def _prepared_by(workspace: LocatedWorkspace) -> str:
    return prepared_by(workspace.checkout.admin_dir) if workspace.checkout else ""


def _teardown_notice(workspace: LocatedWorkspace, scripts: Mapping[str, Script]) -> str:
    """No command waits for teardown, so nothing else would bring up its approval before the delete."""
    waits = TEARDOWN in scripts and not scripts[TEARDOWN].trusted
    return f"Its teardown script is skipped until you approve it: stead trust {workspace.id[:8]}" if waits else ""


def _trouble(script: ProcessRecord) -> str:
    if script.status is ProcessStatus.EXITED:
        return ""
    if script.status is ProcessStatus.FAILED:
        return f"{script.name} failed with exit code {script.exit_code}. {script.problem}".rstrip()
    return f"{script.name} was {script.status}. {script.problem}".rstrip()
