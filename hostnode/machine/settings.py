"""This host's own settings, from `host.toml` in the state folder."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from stead.actors.state.settings_file import Mistake, read_settings_file
from stead.messages.errors import BadSettings

_SWITCH = {"0": False, "false": False, "no": False, "off": False, "1": True, "true": True, "yes": True, "on": True}

Amount = Annotated[float, msgspec.Meta(ge=0, le=1_000_000)]
WatcherName = Literal["inotify", "watchdog"]
_WANTED = dict.fromkeys(("spares", "checkpoints"), "true or false, without quotes")
_WANTED["watcher"] = '"inotify" or "watchdog"'


class HostSettings(msgspec.Struct, frozen=True):
    #: Whether the host keeps spares. Turning this off removes them, and turning it on may need a restart.
    spares: bool = True
    #: The disk space for all spares, with what was installed in them. The repositories used last come first.
    spare_budget_gb: Amount = 10
    #: How long after a repository's last use its spares are removed.
    spare_expiry_days: Amount = 7
    #: With less free disk space than this, spares are removed and none is built.
    spare_reserve_gb: Amount = 2
    #: How long without a create before a repository goes back to one spare.
    spare_idle_minutes: Amount = 120
    #: How long a prepare script may run in a spare before it counts as hung.
    spare_prepare_minutes: Amount = 30
    #: Whether the host takes checkpoints by itself.
    checkpoints: bool = True
    #: The disk space for each workspace's checkpoints. Once changed files fill it, others over 1 MiB are left out.
    checkpoint_budget_gb: Amount = 2
    #: Checkpoints leave out a file that is larger than this.
    checkpoint_file_mb: Amount = 50
    #: With more untracked files than this, checkpoints leave out those in the fullest folders.
    checkpoint_untracked_files: Amount = 10_000
    #: How the host hears of changed files. `watchdog` uses FSEvents on macOS.
    watcher: WatcherName = "inotify" if sys.platform == "linux" else "watchdog"


def read_host_settings(home: Path) -> HostSettings:
    settings = read_settings_file(home / "host.toml", _interpret) or HostSettings()
    #: Reads STEAD_WATCHER: In a host's environment, it overrides `watcher` in `host.toml`.
    if watcher := os.environ.get("STEAD_WATCHER", "").strip().lower():
        if watcher not in get_args(WatcherName):
            message = f"STEAD_WATCHER is {watcher[:80]!r}, and must be inotify or watchdog."
            raise BadSettings(message, hint="unset STEAD_WATCHER")
        settings = msgspec.structs.replace(settings, watcher=watcher)
    #: Reads STEAD_SPARES: In a host's environment, `0` or `1` overrides `spares` in `host.toml`.
    if not (switch := os.environ.get("STEAD_SPARES", "").strip().lower()):
        return settings
    if switch not in _SWITCH:
        raise BadSettings(f"STEAD_SPARES is {switch[:80]!r}, and must be 0 or 1.", hint="export STEAD_SPARES=0")
    return msgspec.structs.replace(settings, spares=_SWITCH[switch])


def _interpret(document: dict[str, Any]) -> HostSettings:
    known = HostSettings.__struct_fields__
    for key, value in document.items():
        if key not in known:
            raise Mistake(key, f"{key[:80]!r} is not a setting; there are {', '.join(known)}")
        try:
            msgspec.convert({key: value}, HostSettings)
        except msgspec.ValidationError:
            wanted = _WANTED.get(key, "a number from 0 to 1000000, without quotes")
            raise Mistake(key, f"{key} must be {wanted}") from None
    return msgspec.convert(document, HostSettings)
