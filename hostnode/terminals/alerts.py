"""Finds bells and notifications in a terminal's output. It needs no emulator, so it works on every machine."""

import binascii
import re
from typing import NamedTuple

MAX_TEXT_CHARS = 300

_LONGEST_STRING = 8192
_MAX_OPEN_NOTIFICATIONS = 8
# Any ESC ends a string, as in a real terminal. That also unwraps tmux's passthrough, which only doubles each ESC.
_TOKEN = re.compile(
    rb"\x1b\](?:(9|99|777);([^\x07\x18\x1a\x1b]*)|[^\x07\x18\x1a\x1b]*)\x07?"
    rb"|\x1bPtmux;(\x07)|\x1b[P_^X][^\x18\x1a\x1b]*|(\x07)"
)
_UNFINISHED = re.compile(rb"\x1b(?:\][^\x07\x18\x1a]*|(?!Ptmux;\x07)[P_^X][^\x18\x1a]*)?")
# ConEmu numbers its commands from 1 to 12. Progress, the fourth, is the one that is common.
_CONEMU = re.compile(rb"(?:[1-9]|1[0-2])(?:;|\Z)")


class Alert(NamedTuple):
    text: str | None  # None for a bell


class AlertScanner:
    def __init__(self) -> None:
        self._unfinished = b""
        self._open: dict[bytes, dict[bytes, tuple[bytes, bool]]] = {}  # by id and part: the payload, and if in base64

    def feed(self, data: bytes) -> list[Alert]:
        data, self._unfinished = self._unfinished + data, b""
        if (last := data.rfind(b"\x1b")) >= 0 and _UNFINISHED.fullmatch(data, last):
            data, self._unfinished = data[:last], data[last : last + _LONGEST_STRING]
        if b"\x07" not in data and b"\x1b]9" not in data and b"\x1b]777" not in data:
            return []
        alerts = []
        for number, content, wrapped_bell, bell in filter(any, _TOKEN.findall(data)):
            if bell or wrapped_bell:
                alerts.append(Alert(None))
            elif (text := self._text_of(number, content[: _LONGEST_STRING // 2])) is not None:
                alerts.append(Alert(text))
        return alerts

    def _text_of(self, number: bytes, content: bytes) -> str | None:
        if number == b"9":
            return None if _CONEMU.match(content) else _cleaned(content)
        if number == b"777":
            command, *parts = content.split(b";", 2)
            return _cleaned(*parts) if command == b"notify" else None
        return self._add_kitty_chunk(content)

    def _add_kitty_chunk(self, content: bytes) -> str | None:
        metadata, _, payload = content.partition(b";")
        keys = dict(pair.partition(b"=")[::2] for pair in metadata.split(b":"))
        name, part = keys.get(b"i", b""), keys.get(b"p", b"title")
        if part in (b"?", b"close", b"alive"):
            return None
        parts = self._open.pop(name, {})
        if part in (b"title", b"body"):
            parts[part] = ((parts.get(part, (b"",))[0] + payload)[:_LONGEST_STRING], keys.get(b"e") == b"1")
        if keys.get(b"d") == b"0":
            self._open[name] = parts
            if len(self._open) > _MAX_OPEN_NOTIFICATIONS:
                del self._open[next(iter(self._open))]
            return None
        return _cleaned(*(_decoded(*parts[part]) for part in (b"title", b"body") if part in parts)) or None


def _decoded(payload: bytes, is_base64: bool) -> bytes:
    """A program may cut its text into chunks before it encodes them, so padding can come anywhere."""
    if not is_base64:
        return payload
    pieces = re.findall(rb"[A-Za-z0-9+/]+", payload)
    return b"".join(binascii.a2b_base64(piece[: len(piece) - (len(piece) % 4 == 1)] + b"==") for piece in pieces)


def _cleaned(*parts: bytes) -> str:
    """One line, with nothing that could steer a terminal."""
    words = (" ".join(part[: 4 * MAX_TEXT_CHARS].decode(errors="replace").split()) for part in parts)
    text = ": ".join(filter(None, words))
    return (text if text.isprintable() else "".join(filter(str.isprintable, text)))[:MAX_TEXT_CHARS]
