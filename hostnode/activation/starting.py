"""One start request: checked, recognised if it is a replay, and held back for setup."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress

from stead.hostnode.activation.approvals import Approvals
from stead.hostnode.activation.lifecycle import Lifecycle, shell_command
from stead.hostnode.activation.settings import SETTINGS_FILE
from stead.hostnode.activation.site import Site
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.activation import LIFECYCLE_SCRIPTS, SETUP
from stead.messages.errors import InvalidInput, NeedsTrust, NotFound, ProcessFailed, SpecMismatch, SteadError, TooLarge
from stead.messages.process import ProcessSpec, StartProcess
from stead.messages.status import SetupState

_MAX_COMMAND_BYTES = 200_000  # it is part of the record
_MAX_NAME_CHARS = 200
_DEFAULT_TERMINAL = "xterm-256color"


class Starter:
    def __init__(self, table: ProcessTable, lifecycle: Lifecycle, approvals: Approvals) -> None:
        self._table = table
        self._lifecycle = lifecycle
        self._approvals = approvals

    def has_started(self, verb: StartProcess) -> bool:
        process = self._table.find(verb.id)
        if process is None:
            return False
        if _essence(process.spec) != _essence(verb.spec):
            raise SpecMismatch(f"The process {verb.id} was started as something else.", hint="stead ps")
        return self._table.confirm_launch(process)

    def start(self, verb: StartProcess, site: Site) -> TrackedProcess:
        spec = verb.spec
        _check(spec)
        command = spec.command if spec.script is None else self._script_command(site, spec.script)
        waits = self._prepare_regardless(verb, site) if verb.skip_setup else self._prepare(verb, site)
        environment = self._lifecycle.environment(site, verb.environment, verb.variables)
        if spec.terminal and "TERM" not in verb.variables and environment.get("TERM", "dumb") == "dumb":
            environment["TERM"] = _DEFAULT_TERMINAL
        return self._table.launch(verb.id, spec, command, site.path, environment, wait_for_go=waits)

    def _script_command(self, site: Site, name: str) -> list[str]:
        scripts = self._approvals.review(site.repository_id, site.settings().scripts)
        if name not in scripts:
            others = ", ".join(other for other in scripts if other not in LIFECYCLE_SCRIPTS) or "none"
            hint = f"$EDITOR {shlex.quote(str(site.path / SETTINGS_FILE))}"
            raise NotFound(f"{SETTINGS_FILE} has no script {name[:80]!r}. It has: {others}.", hint=hint)
        if not scripts[name].trusted:
            raise _needs_trust(site, name)
        return shell_command(scripts[name])

    def _prepare(self, verb: StartProcess, site: Site) -> bool:
        """Returns whether setup is still running."""
        state = self._lifecycle.settle(site.id)
        if state.setup is SetupState.FAILED and state.activated and self._lifecycle.script_process(site.id, SETUP):
            raise ProcessFailed(
                f"{state.problem} Run it again, or go ahead with --no-setup.", hint=f"stead activate {site.id[:8]}"
            )
        self._lifecycle.activate(site, verb.environment)
        setup = self._lifecycle.state(site.id).setup
        if setup is SetupState.NEEDS_TRUST:
            raise _needs_trust(site, SETUP)
        return setup is SetupState.RUNNING

    def _prepare_regardless(self, verb: StartProcess, site: Site) -> bool:
        if not self._lifecycle.state(site.id).activated:
            with suppress(SteadError, OSError):  # it is recorded on the workspace
                self._lifecycle.activate(site, verb.environment, start_setup=False)
        return False


def _essence(spec: ProcessSpec) -> tuple[object, ...]:
    """A replay may come from a window of another size."""
    return spec.workspace_id, spec.command, spec.script, spec.name


def _check(spec: ProcessSpec) -> None:
    if bool(spec.command) == (spec.script is not None):
        raise InvalidInput("Give either a command or a script to run.", hint="stead run --help")
    if {spec.script, spec.name} & set(LIFECYCLE_SCRIPTS):
        raise InvalidInput(
            "setup and teardown are the scripts that activating and deactivating run.", hint="stead activate --help"
        )
    if spec.name is not None and not (spec.name.strip() and len(spec.name) <= _MAX_NAME_CHARS):
        raise InvalidInput(f"A process's name needs 1 to {_MAX_NAME_CHARS} characters.", hint="stead run --help")
    if spec.command[:1] == [""] or any("\0" in argument for argument in spec.command):
        raise InvalidInput("A command needs a program's name, and cannot hold a NUL.", hint="stead run --help")
    if (size := sum(len(os.fsencode(argument)) + 8 for argument in spec.command)) > _MAX_COMMAND_BYTES:
        raise TooLarge(f"The command takes {size:,} bytes, and the limit is {_MAX_COMMAND_BYTES:,}.")


def _needs_trust(site: Site, name: str) -> NeedsTrust:
    return NeedsTrust(
        f"The script {name!r} of {site.repository_path} awaits approval.", hint=f"stead trust {site.id[:8]}"
    )
