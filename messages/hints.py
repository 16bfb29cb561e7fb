"""Commands that a message offers. Each can be pasted into a shell, whatever name or path it holds."""

import os
import re
import shlex
from collections.abc import Sequence

from stead.messages.subjects import LOCAL_HOST

Word = str | os.PathLike[str]

# What a terminal is never sent as it is: control characters, the marks that reorder text, and bytes that are not UTF-8.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
NOT_COPIED = "Not copied"  # begins each note on what `copy` left out
NOT_SENT = f"{NOT_COPIED}, because it has not been sent to "  # then the host, a colon, and the first few paths
MOVED_HERE = "It was moved here, and the logs of what ran before stayed behind."  # among its notes from the start


def pasteable(fixed: str, *arguments: Word, then: Sequence[str] = (), **options: Word | bool | None) -> str:
    """`pasteable("stead rm", "-x y", delete_branch=True)` is `stead rm --delete-branch -- '-x y'`.

    `fixed` is Stead's own text, and is not quoted. `then` is a command that goes last, after `--`.
    """
    flags = [_option(name, value) for name, value in options.items() if value]
    words, last = [*map(quoted, arguments)], [*map(quoted, then)]
    if any(os.fspath(argument).startswith("-") for argument in arguments):
        return " ".join([fixed, *flags, "--", *words, *last])
    return " ".join([fixed, *words, *flags, *(["--", *last] if last else [])])


def quoted(word: Word) -> str:
    text = os.fspath(word)
    if UNPRINTABLE.search(text):
        content = text.encode(errors="surrogateescape")
        spelled = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in content)
        return f"$'{''.join(spelled)}'"
    safe = shlex.quote(text)
    return f"'{safe}'" if safe.startswith("=") else safe  # zsh takes =word for that program's path


def from_host(host: str, hint: str) -> str:
    """A host words a hint for its own machine. This is that hint for someone at a desktop."""
    place = f"On {host}: "
    if host == LOCAL_HOST or not hint or hint.startswith(place):
        return hint
    if not hint.startswith("stead "):
        return place + hint
    if " --host " not in hint:
        hint = re.sub(r"^stead (project add|new NAME(?= .*--repo))", rf"\g<0> --host {host}", hint)
    return re.sub(r"^(stead rm \$?'?)/", rf"\g<1>{host}:/", hint)


def naming_host(host: str, message: str) -> str:
    """A host calls itself "This host", which at a desktop reads as the desktop's own machine."""
    return message if host == LOCAL_HOST else re.sub(r"^This host\b", lambda _: f"Host {host}", message)


def _option(name: str, value: Word | bool) -> str:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return flag
    return f"{flag}{'=' if os.fspath(value).startswith('-') else ' '}{quoted(value)}"
