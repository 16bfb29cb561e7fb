"""One start request: checked, recognised if it is a replay, and held back for setup."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from stead.hostnode.activation.lifecycle import Lifecycle
from stead.hostnode.activation.located import LocatedWorkspace, locate
from stead.hostnode.activation.settings import SETTINGS_FILE
from stead.hostnode.callers.acting import current_caller
from stead.hostnode.machine.scripts import script_command
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.activation import LIFECYCLE_SCRIPTS, PREPARE, SETUP, Script
from stead.messages.errors import InvalidInput, NeedsTrust, NotFound, ProcessFailed, SteadError, TooLarge
from stead.messages.hints import pasteable
from stead.messages.kinds import check_id
from stead.messages.process import ProcessSpec, StartProcess, StartProcessBelow
from stead.messages.status import SetupState

_MAX_COMMAND_BYTES = 200_000  # it is part of the record
_MAX_NAME_CHARS = 200
_DEFAULT_TERMINAL = "xterm-256color"


class Starter:
    def __init__(self, catalog: Catalog, table: ProcessTable, lifecycle: Lifecycle) -> None:
        self._catalog = catalog
        self._table = table
        self._lifecycle = lifecycle

    def start(self, verb: StartProcess, script: Script | None = None) -> None:
        """`script` stands in for the one of that name in the workspace's own settings."""
        spec = verb.spec
        if self._table.has_launched(verb.id, spec):
            return
        workspace = locate(self._catalog, spec.workspace_id, usable=True)
        _check(spec)
        folder = _folder(workspace.path, verb.subfolder if isinstance(verb, StartProcessBelow) else "")
        command = (
            spec.command if spec.script is None else self._script_command(workspace, spec.script, spec.command, script)
        )
        if is_left_alone := self._is_left_alone(workspace):
            self._lifecycle.give_ports(workspace.id)
        elif verb.skip_setup and not self._lifecycle.state(workspace.id).activated:
            with suppress(SteadError, OSError):  # it is recorded on the workspace
                self._lifecycle.activate(workspace, start_setup=False)
        waits = not (verb.skip_setup or is_left_alone) and self._prepare(verb, workspace)
        caller = current_caller()
        if "/" not in command[0] and not shutil.which(command[0], path=(caller.environment or {}).get("PATH")):
            self._lifecycle.terminal.doubt(caller)  # it may have been installed since
        environment = self._lifecycle.environment(workspace, {"PWD": str(folder), **verb.variables})
        if spec.terminal and "TERM" not in verb.variables and environment.get("TERM", "dumb") == "dumb":
            environment["TERM"] = _DEFAULT_TERMINAL
        self._table.launch(verb.id, spec, command, folder, environment, wait_for_go=waits)
        self._catalog.observer.touch(workspace.id)

    def _script_command(
        self, workspace: LocatedWorkspace, name: str, arguments: list[str], given: Script | None
    ) -> list[str]:
        scripts = {name: given} if given else self._lifecycle.scripts(workspace)
        if name not in scripts:
            others = ", ".join(other for other in scripts if other not in LIFECYCLE_SCRIPTS) or "none"
            hint = pasteable("${EDITOR:-vi}", workspace.path / SETTINGS_FILE)
            raise NotFound(f"{SETTINGS_FILE} has no script {name[:80]!r}. It has: {others}.", hint=hint)
        if not scripts[name].trusted:
            raise self._needs_trust(workspace, name)
        return script_command(scripts[name].text, self._catalog.home, arguments)

    def _prepare(self, verb: StartProcess, workspace: LocatedWorkspace) -> bool:
        """Returns whether setup is still running."""
        state = self._lifecycle.settle(workspace.id)
        if state.setup is SetupState.FAILED and state.activated and self._lifecycle.setup_runs(workspace.id):
            raise ProcessFailed(
                f"{state.problem} Run it again, or go ahead with --no-setup.", hint=f"stead activate {workspace.id[:8]}"
            )
        self._lifecycle.activate(workspace)
        setup = self._lifecycle.state(workspace.id).setup
        if setup is SetupState.NEEDS_TRUST:
            waiting = [name for name, script in self._lifecycle.scripts(workspace).items() if not script.trusted]
            raise self._needs_trust(workspace, PREPARE if PREPARE in waiting and SETUP not in waiting else SETUP)
        return setup is SetupState.RUNNING

    def _is_left_alone(self, workspace: LocatedWorkspace) -> bool:
        """Only `activate` sets up the user's own checkout. A command waits for that, and fails with it."""
        if not workspace.is_users_own():
            return False
        setup = self._lifecycle.settle(workspace.id).setup
        has_failed = setup is SetupState.FAILED and self._lifecycle.setup_runs(workspace.id)
        return not (setup is SetupState.RUNNING or has_failed)

    def _needs_trust(self, workspace: LocatedWorkspace, name: str) -> NeedsTrust:
        hint = f"stead trust {workspace.id[:8]}"
        if outside := self._lifecycle.approvals.outside_code(workspace):
            return NeedsTrust(f"The code in {workspace.path} is from {outside.text}, and awaits approval.", hint=hint)
        return NeedsTrust(f"The script {name!r} of {workspace.repository_path} awaits approval.", hint=hint)


def _folder(root: Path, subfolder: str) -> Path:
    if "\0" in subfolder or subfolder.startswith("/") or ".." in subfolder.split("/"):
        raise InvalidInput(f"{subfolder[:80]!r} is not a path below the workspace's root.", hint="stead run --help")
    folder = root / subfolder
    is_there = os.path.isdir(folder) and Path(os.path.realpath(folder)).is_relative_to(root)
    return folder if is_there else root


def _check(spec: ProcessSpec) -> None:
    if not spec.command and spec.script is None:
        raise InvalidInput("Give a command or a script to run.", hint="stead run --help")
    if spec.agent_of is not None:
        check_id(spec.agent_of)
    if {spec.script, spec.name} & set(LIFECYCLE_SCRIPTS):
        raise InvalidInput(
            "setup and teardown are the scripts that activating and deactivating run.", hint="stead activate --help"
        )
    if spec.name is not None and not (spec.name.strip() and len(spec.name) <= _MAX_NAME_CHARS):
        raise InvalidInput(f"A process's name needs 1 to {_MAX_NAME_CHARS} characters.", hint="stead run --help")
    if (spec.script is None and not spec.command[0]) or any("\0" in argument for argument in spec.command):
        raise InvalidInput("A command needs a program's name, and cannot hold a NUL.", hint="stead run --help")
    if (size := sum(len(os.fsencode(argument)) + 8 for argument in spec.command)) > _MAX_COMMAND_BYTES:
        raise TooLarge(f"The command takes {size:,} bytes, and the limit is {_MAX_COMMAND_BYTES:,}.")
