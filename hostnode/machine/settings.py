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
    spares: bool = True
    spare_budget_gb: Amount = 10
    spare_expiry_days: Amount = 7
    spare_reserve_gb: Amount = 2  # free space that spares never cut into
    spare_idle_minutes: Amount = 120  # without a create, before a repository goes back to one spare
    spare_prepare_minutes: Amount = 30  # before a prepare script in a spare counts as hung
    checkpoints: bool = True  # the automatic ones
    checkpoint_budget_gb: Amount = 2  # for each workspace
    checkpoint_file_mb: Amount = 50
    checkpoint_untracked_files: Amount = 10_000
    watcher: WatcherName = "inotify" if sys.platform == "linux" else "watchdog"


def read_host_settings(home: Path) -> HostSettings:
    settings = read_settings_file(home / "host.toml", _interpret) or HostSettings()
    if watcher := os.environ.get("STEAD_WATCHER", "").strip().lower():
        if watcher not in get_args(WatcherName):
            message = f"STEAD_WATCHER is {watcher[:80]!r}, and must be inotify or watchdog."
            raise BadSettings(message, hint="unset STEAD_WATCHER")
        settings = msgspec.structs.replace(settings, watcher=watcher)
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
