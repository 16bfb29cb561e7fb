"""Paths and branches are bytes, and travel as text. They stay the same only if each process reads them as UTF-8."""

import os
import sys

_TERMINAL_OPTION = "stead_terminal_encoding"


def restart_in_utf8() -> None:
    """Under a locale with another encoding, runs this program again in Python's UTF-8 mode. It sets no variable."""
    if sys.getfilesystemencoding() == "utf-8":
        return
    words = sys.argv[1:]
    program = sys.orig_argv[1 : len(sys.orig_argv) - len(words)]
    own = words.index("--") if "--" in words else len(words)
    encoding = sys.stderr.encoding if sys.stderr else sys.getfilesystemencoding()
    options = ["-X", "utf8", "-X", f"{_TERMINAL_OPTION}={encoding}"]
    command = map(os.fsencode, (sys.executable, *options, *program))
    os.execv(sys.executable, [*command, *map(_as_utf8, words[:own]), *map(os.fsencode, words[own:])])


def terminal_encoding() -> str | None:
    """That of the standard streams before a restart, or None if there was none."""
    encoding: str | None = sys._xoptions.get(_TERMINAL_OPTION)
    return encoding


def _as_utf8(word: str) -> bytes:
    """A name that was typed is text. One that git printed, and that of a file, are the bytes that they are."""
    raw = os.fsencode(word)
    is_typed = raw.decode(errors="ignore").encode() != raw and not os.path.lexists(raw)
    return word.encode(errors="surrogateescape") if is_typed else raw
