"""The bytes that a terminal sends for a key or a text, in the encoding that the program has asked for."""

import re

from stead.messages.errors import InvalidInput
from stead.messages.terminal import Keyboard

_SHIFT, _ALT, _CTRL = 1, 2, 4
_MODIFIERS = {"shift": _SHIFT, "s": _SHIFT, "alt": _ALT, "m": _ALT, "ctrl": _CTRL, "c": _CTRL}
_ENTER, _TAB, _ESCAPE, _BACKSPACE = 13, 9, 27, 127
_CODES = {"enter": _ENTER, "tab": _TAB, "escape": _ESCAPE, "esc": _ESCAPE, "backspace": _BACKSPACE, "space": 32}
_CURSOR_KEYS = {"up": b"A", "down": b"B", "right": b"C", "left": b"D", "home": b"H", "end": b"F"}
_FIRST_FUNCTION_KEYS = {"f1": b"P", "f2": b"Q", "f3": b"R", "f4": b"S"}
_NUMBERED = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6}
_NUMBERED |= {f"f{key}": number for key, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}

_APPLICATION_CURSOR, _BRACKETED_PASTE = 1, 2004
_KITTY_DISAMBIGUATES, _KITTY_REPORTS_ALL = 1, 8
_LONGEST_TYPED = 200


def encode_text(text: str, keyboard: Keyboard) -> bytes:
    """A short line is typed, so that it works as commands too. More is pasted, so that no part of it is a command."""
    text = text.replace("\r\n", "\n")
    if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise InvalidInput(
            f"The text holds the control character {control[0]!a}, which would act as a key. Send keys by name.",
            hint="stead send --help",
        )
    data = text.encode(errors="surrogateescape")
    if keyboard.longest_line and max(map(len, data.split(b"\n"))) > keyboard.longest_line:
        raise InvalidInput(f"This program's terminal cuts a line after {keyboard.longest_line:,} bytes.", hint="")
    is_pasted = _BRACKETED_PASTE in keyboard.modes and (len(text) > _LONGEST_TYPED or "\n" in text or "\t" in text)
    data = data.replace(b"\n", b"\r")
    return b"\x1b[200~" + data + b"\x1b[201~" if is_pasted else data


def encode_key(name: str, keyboard: Keyboard) -> bytes:
    key, held = _parse(name)
    flags = keyboard.kitty_flags[-1] if keyboard.kitty_flags else 0
    is_kitty = bool(flags & (_KITTY_DISAMBIGUATES | _KITTY_REPORTS_ALL))
    modifiers = b";%d" % (held + 1) if held else b""
    if number := _NUMBERED.get(key, 13 if key == "f3" and is_kitty else None):
        return b"\x1b[%d%b~" % (number, modifiers)
    if letter := (_CURSOR_KEYS | _FIRST_FUNCTION_KEYS).get(key):
        is_shifted = not is_kitty and (key in _FIRST_FUNCTION_KEYS or _APPLICATION_CURSOR in keyboard.modes)
        return b"\x1b[1" + modifiers + letter if held else (b"\x1bO" if is_shifted else b"\x1b[") + letter
    code = _CODES.get(key) or ord(key)
    is_ambiguous = bool(held & ~_SHIFT or (held and key in _CODES))
    if flags & _KITTY_REPORTS_ALL or (is_kitty and (is_ambiguous or code == _ESCAPE)):
        return b"\x1b[%d%bu" % (code, modifiers)
    if keyboard.other_keys >= 2 and is_ambiguous and (code, held) != (_TAB, _SHIFT):
        return b"\x1b[27%b;%d~" % (modifiers, code)
    return b"\x1b" * bool(held & _ALT) + _legacy(code, held)


def _legacy(code: int, held: int) -> bytes:
    if code == _TAB and held & _SHIFT:
        return b"\x1b[Z"
    if held & _CTRL and (code == 32 or 64 <= code < 127):
        return bytes([code & 0x1F])
    return (chr(code).upper() if held & _SHIFT else chr(code)).encode()


def _parse(name: str) -> tuple[str, int]:
    held, key = 0, name
    while (prefix := re.fullmatch(r"(?i)(shift|alt|ctrl|[smc])[-+](.+)", key)) is not None:
        held, key = held | _MODIFIERS[prefix[1].lower()], prefix[2]
    if len(key) == 1 and key.isprintable():
        is_capital = key.isascii() and key.isupper()
        return key.lower() if is_capital else key, held | (_SHIFT if is_capital and not held & _CTRL else 0)
    if (key := key.lower().replace("-", "")) in (*_CODES, *_CURSOR_KEYS, *_FIRST_FUNCTION_KEYS, *_NUMBERED):
        return key, held
    raise InvalidInput(
        f"No key is called {name[:40]!r}. There are single characters, enter, tab, escape, backspace, space, up, down, "
        "left, right, home, end, insert, delete, pageup, pagedown and f1 to f12, also after ctrl-, alt- or shift-.",
        hint="",
    )
