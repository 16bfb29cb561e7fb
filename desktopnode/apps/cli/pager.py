"""Shows a patch at a terminal, with the pager and the colours that this machine's git would use."""

import codecs
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from stead import InvalidInput
from stead.desktopnode.apps.shared.output import printable

_COLOURS = {"meta": "\x1b[1m", "frag": "\x1b[36m", "old": "\x1b[31m", "new": "\x1b[32m", "context": ""}
_SLOTS_BY_MARK = {"-": "old", "+": "new", "@": "frag"}
_PLAIN = "\x1b[m"
_PAGER_DEFAULTS = {"LESS": "FRX", "LV": "-c"}  # git's
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0", "")
_NOT_RUNNABLE, _NOT_FOUND = 126, 127  # the shell's exit codes

AskGit = Callable[..., str | None]


def page_patch(patch: Iterable[bytes], folder: str | None) -> None:
    """The settings are those of the repository in `folder`, if it is on this machine."""
    ask = partial(_ask_git, folder)
    listing = ask("config", "--null", "--get-regexp", r"^(color\.(diff\..*|pager)|pager\.diff)$") or ""
    entries = (entry.partition("\n") for entry in listing.split("\0")[:-1])
    settings = {key: value if has_value else "true" for key, has_value, value in entries}
    pager = _pager(ask, settings.get("pager.diff", "true"))
    is_plain = bool(os.environ.get("NO_COLOR")) or (pager and settings.get("color.pager", "true").lower() in _NO)
    colours = {} if is_plain else _colours(ask, settings)
    with _paged(pager) as screen:
        screen.writelines(painted(patch, colours))


def painted(patch: Iterable[bytes], colours: dict[str, str]) -> Iterator[str]:
    """No character of the patch can act on the terminal. A line may span chunks, so none is ever held whole."""
    slot, begins_line = "meta", True
    for text in codecs.iterdecode(patch, "utf-8", "surrogateescape"):
        parts = []
        for number, line in enumerate(text.split("\n")):
            if number:
                parts.append("\n")
                begins_line = True
            if line and begins_line:
                # Each line of a hunk begins with a mark, so only the next file's header begins with a d.
                is_header = line[0] == "d" or (slot == "meta" and line[0] != "@")
                slot, begins_line = "meta" if is_header else _SLOTS_BY_MARK.get(line[0], "context"), False
            shown = "\t".join(map(printable, line.split("\t")))
            parts.append(f"{colours[slot]}{shown}{_PLAIN}" if shown and colours.get(slot) else shown)
        yield "".join(parts)


def _pager(ask: AskGit, for_diff: str) -> str:
    if for_diff.lower() in _NO:
        return ""
    if for_diff.lower() not in _YES and "GIT_PAGER" not in os.environ:
        return for_diff
    pager = ask("var", "GIT_PAGER")
    pager = os.environ.get("GIT_PAGER", os.environ.get("PAGER", "")) if pager is None else pager.removesuffix("\n")
    return "" if pager == "cat" else pager


def _colours(ask: AskGit, settings: dict[str, str]) -> dict[str, str]:
    if ask("config", "--get-colorbool", "color.diff", "true") == "false\n":
        return {}
    chosen = (slot for slot in _COLOURS if f"color.diff.{slot}" in settings)
    return _COLOURS | {slot: ask("config", "--get-color", f"color.diff.{slot}") or "" for slot in chosen}


@contextmanager
def _paged(command: str) -> Iterator[IO[str]]:
    if not command:
        yield sys.stdout
        return
    pager = subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.PIPE,
        env={**_PAGER_DEFAULTS, **os.environ, "GIT_PAGER_IN_USE": "true"},
        encoding=sys.stdout.encoding,
        errors="backslashreplace",
    )
    assert pager.stdin
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's while it has the terminal
    try:
        with suppress(BrokenPipeError), pager.stdin:  # the reader has seen enough
            yield pager.stdin
    finally:
        pager.wait()
        signal.signal(signal.SIGINT, on_interrupt)
    if pager.returncode in (_NOT_RUNNABLE, _NOT_FOUND):
        raise InvalidInput(f"The pager {command!r} could not be started.", hint="git var GIT_PAGER")


def _ask_git(folder: str | None, *arguments: str) -> str | None:
    """None if git has no answer, or this machine has no git."""
    with suppress(OSError):
        result = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        return None if result.returncode else os.fsdecode(result.stdout)
    return None
