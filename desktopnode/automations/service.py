"""The service of systemd or launchd that fires a state folder's automations."""

import os
import shlex
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stead.actors.links.nats.access import BROKER_VARIABLES
from stead.actors.state.home import is_default_home, write_atomically
from stead.actors.state.units import Service, Unit, unit_for
from stead.desktopnode.automations.presence import firing_pids
from stead.messages.errors import ProcessFailed, SteadError, TimedOut, Unsupported
from stead.messages.hints import quoted

_COMMAND = ["-m", "stead.desktopnode.apps.cli.main", "sync", "--watch"]
_BY_HAND = "stead sync --watch"
_CONTROL_TIMEOUT_S = 100  # both wait up to 90 s for a service to stop
_SETTLE_TIMEOUT_S = 30.0
_POLL_S = 0.05


def unit_of(home: Path) -> Unit:
    """Each state folder has its own."""
    if sys.platform == "win32":
        raise Unsupported("Stead installs no service on Windows. Keep this command running instead.", hint=_BY_HAND)
    suffix = "" if is_default_home(home) else f"-{zlib.crc32(os.fsencode(home)):08x}"
    return unit_for(Service(f"stead-automations{suffix}", "Stead automations", "stead automation install"))


def install(home: Path) -> Path:
    unit = unit_of(home)
    earlier = unit.path.read_bytes() if unit.is_written() else None
    variables = {name: os.environ.get(name) for name in (*BROKER_VARIABLES, "STEAD_AUTOSTART")}
    for name in BROKER_VARIABLES[1:]:  # files, and a service starts in another folder
        variables[name] = (path := variables[name]) and os.path.abspath(os.path.expanduser(path))
    unit.write(home, _COMMAND, variables)
    try:
        if earlier:
            _stop(unit)
        others = set(firing_pids(home))
        for command in unit.start_commands:
            _control(command)
    except SteadError:
        if earlier:
            write_atomically(unit.path, earlier)
        else:
            with suppress(SteadError):
                _stop(unit)
            unit.path.unlink()
        raise
    if not _comes_true(lambda: not others.issuperset(firing_pids(home))):
        raise TimedOut(f"{unit.path} is installed, but its service has not started.", hint=unit.log_hint)
    return unit.path


def uninstall(home: Path) -> Path | None:
    if not (unit := unit_of(home)).is_written():
        return None
    _stop(unit)
    unit.path.unlink()
    return unit.path


def _stop(unit: Unit) -> None:
    """launchd may answer before the service has gone, and refuses to load it again until then."""
    if (is_loaded := unit.is_loaded_command) is None:
        _control(unit.stop_command)
    elif _run(is_loaded).returncode == 0:
        said = _run(unit.stop_command).stderr.strip()
        if not _comes_true(lambda: _run(is_loaded).returncode != 0):
            raise TimedOut(
                f"The service has not stopped. {said}".rstrip(), hint=" ".join(map(quoted, unit.stop_command))
            )


def _comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _SETTLE_TIMEOUT_S
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return is_true


def _control(command: list[str]) -> None:
    if (done := _run(command)).returncode:
        raise ProcessFailed(f"`{shlex.join(command)}` failed: {done.stderr.strip()}", hint=_BY_HAND)


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_CONTROL_TIMEOUT_S
        )
    except FileNotFoundError:
        raise Unsupported(
            f"This machine has no {command[0]}. Keep this command running by other means.", hint=_BY_HAND
        ) from None
    except subprocess.TimeoutExpired:
        raise TimedOut(f"`{shlex.join(command)}` has not ended in {_CONTROL_TIMEOUT_S} s.") from None
