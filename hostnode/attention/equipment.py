"""What a process needs in order to report: its folder, and a `stead` command that is there on any host."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import stead
from stead._reporting import FOLDER_VARIABLE
from stead.actors.state.home import write_atomically

#: Sets STEAD_COMMAND: The full path of the `stead` command, for a hook that sets its own `PATH`.
COMMAND_VARIABLE = "STEAD_COMMAND"

# Isolated, since the Python settings of the process are its project's. Stead may be installed for the user alone.
_BOOT = "import sys; sys.path.append(sys.argv.pop(1)); from stead.desktopnode.apps.cli.main import main; main()"


class Equipment:
    def __init__(self, folder: Path) -> None:
        self._command = folder / "stead"

    def install(self) -> None:
        """At each start, since an upgrade may have moved the host's Python."""
        words = [sys.executable, "-I", "-X", "utf8", "-c", _BOOT, str(Path(stead.__file__).parents[1])]
        content = os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        if not (os.access(self._command, os.X_OK) and self._command.read_bytes() == content):
            self._command.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._command, content, durable=False)
            self._command.chmod(0o700)

    def variables(self, process_folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
        variables = {FOLDER_VARIABLE: str(process_folder), COMMAND_VARIABLE: str(self._command)}
        path, own = environment.get("PATH", os.defpath), str(self._command.parent)
        if not shutil.which("stead", path=path) and os.pathsep not in own:
            variables["PATH"] = f"{path}{os.pathsep}{own}"
        return variables
