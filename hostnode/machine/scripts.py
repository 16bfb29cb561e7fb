"""The command that runs a script's text."""

import hashlib
import os
import textwrap
from pathlib import Path

from stead.actors.state.home import write_atomically

_SHELLS = {"ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"}


def script_command(text: str, home: Path) -> list[str]:
    """A shell stops at the first line that fails. A `#!` line names another program than `/bin/sh`."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not text.lstrip().startswith("#!"):
        return ["/bin/sh", "-ec" if "\n" in text.strip() else "-c", text]
    first_line, _, rest = text.lstrip().partition("\n")
    is_indented = text.lstrip("\n")[0] in " \t"
    program = first_line.removeprefix("#!").split() or ["/bin/sh"]
    if any(os.path.basename(word) in _SHELLS for word in program):
        first_line = "set -e"  # in its place, so that the lines keep their numbers
    return [*program, str(_saved(f"{first_line}\n{textwrap.dedent(rest) if is_indented else rest}\n", home))]


def _saved(text: str, home: Path) -> Path:
    """A file is the one way to take a script that every interpreter has, and it leaves standard input free."""
    content = text.encode()
    file = home / "host" / "scripts" / hashlib.sha256(content).hexdigest()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, content, durable=False)
    return file
