"""Asks a host to start a process, for `desk.processes` and for conversations."""

import os
import time
from collections.abc import Mapping, Sequence

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.workspaces import require_staying
from stead.desktopnode.resources.api import Resources
from stead.messages.errors import Unsupported
from stead.messages.kinds import check_id
from stead.messages.lists import require_command_list
from stead.messages.process import PROCESS, ProcessRecord, ProcessSpec, StartProcess, StartProcessBelow
from stead.messages.status import ProcessStatus
from stead.messages.terminal import TerminalSize


class StartOptions(msgspec.Struct, frozen=True, kw_only=True):
    """As `Processes.start` describes them."""

    process_id: str
    script: str | None = None
    name: str | None = None
    subfolder: str = ""
    env: Mapping[str, str] | None = None
    terminal: TerminalSize | None = None
    open_input: bool = False
    followed: bool = False
    skip_setup: bool = False
    owner_id: str | None = None


class ProcessStarter(Feature):
    def __init__(self, foundation: Foundation, resources: Resources) -> None:
        super().__init__(foundation)
        self._resources = resources

    def start(
        self, workspace_id: str, command: Sequence[str], options: StartOptions, *, agent_of: str | None = None
    ) -> None:
        require_command_list(command)
        workspace = require_staying(self._catalog.workspaces.meant_by(workspace_id))
        host, script, subfolder = workspace.host, options.script, options.subfolder
        spec = ProcessSpec(
            workspace.id,
            [*map(os.fspath, command)],
            script,
            options.name,
            options.terminal,
            options.open_input,
            options.followed,
            agent_of,
        )
        fields = (check_id(options.process_id), spec, None, dict(options.env or {}), options.skip_setup)
        verb = StartProcessBelow(*fields, subfolder) if subfolder else StartProcess(*fields)
        if subfolder and self._hosts.reach(host).is_first_release:
            raise Unsupported(
                f"The Stead on host {host} is too old to start a command in {subfolder}. Upgrade it, or run this from "
                "the root of the checkout."
            )
        if script and command and self._hosts.reach(host).is_first_release:
            raise Unsupported(f"The Stead on host {host} is too old to give a script arguments. Upgrade it.")
        self._catalog.subtasks.pass_on(verb.id)
        if options.owner_id is None:
            self._hosts.call(host, verb)
        else:
            label = options.name or script or "command"
            expected = ProcessRecord(workspace.id, label, spec.command, script, ProcessStatus.STARTING, time.time())
            self._resources.create(host, PROCESS, verb, expected, owner_id=options.owner_id)
