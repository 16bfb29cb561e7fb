"""This host's own settings, from `host.toml` in the state folder."""

from __future__ import annotations

import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from stead.messages.errors import BadSettings

_SWITCH = {"0": False, "false": False, "no": False, "off": False, "1": True, "true": True, "yes": True, "on": True}

Amount = Annotated[float, msgspec.Meta(ge=0, le=1_000_000)]


class HostSettings(msgspec.Struct, frozen=True):
    spares: bool = True
    spare_budget_gb: Amount = 10
    spare_expiry_days: Amount = 7
    spare_reserve_gb: Amount = 2  # free space that spares never cut into


def read_host_settings(home: Path) -> HostSettings:
    settings = _from_file(home / "host.toml")
    if not (switch := os.environ.get("STEAD_SPARES", "").strip().lower()):
        return settings
    if switch not in _SWITCH:
        raise BadSettings(f"STEAD_SPARES is {switch[:80]!r}, and must be 0 or 1.", hint="export STEAD_SPARES=0")
    return msgspec.structs.replace(settings, spares=_SWITCH[switch])


def _from_file(path: Path) -> HostSettings:
    def mistake(cause: str, place: str = "") -> BadSettings:
        return BadSettings(f"{path}{place}: {cause}.", hint=f"$EDITOR {shlex.quote(str(path))}")

    try:
        text = path.read_text("utf-8-sig")
        document = tomllib.loads(text)
    except FileNotFoundError:
        return HostSettings()
    except UnicodeDecodeError:
        raise mistake("it is not saved as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise mistake(str(error)) from None
    for key, value in document.items():
        if cause := _objection(key, value):
            line = re.search(rf"""^[ \t\["']*{re.escape(key)}\b""", text, re.MULTILINE)
            number = line and text.count("\n", 0, line.start()) + 1
            raise mistake(cause, f", line {number}" if number else "")
    return msgspec.convert(document, HostSettings)


def _objection(key: str, value: Any) -> str | None:
    if key not in HostSettings.__struct_fields__:
        return f"{key[:80]!r} is not a setting; there are {', '.join(HostSettings.__struct_fields__)}"
    try:
        msgspec.convert({key: value}, HostSettings)
    except msgspec.ValidationError:
        return f"{key} must be {'true or false' if key == 'spares' else 'a number from 0 to 1000000'}, without quotes"
    return None
