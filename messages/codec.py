"""MessagePack for everything that is sent or stored.

Paths, branches and arguments are bytes to the system, and Python holds those that are not UTF-8 as text with
surrogate escapes. MessagePack text cannot carry that, so such a string travels as its bytes in an extension.
"""

from functools import cache
from typing import Any, TypeVar

import msgspec

from stead.messages.errors import BadMessage, InvalidInput

T = TypeVar("T")

_SYSTEM_TEXT = 1
_MAP_32 = b"\xdf"


def encode(value: object) -> bytes:
    try:
        return msgspec.msgpack.encode(value)
    except UnicodeEncodeError:
        return msgspec.msgpack.encode(_with_system_text(msgspec.to_builtins(value, builtin_types=(bytes,))))


def decode(data: bytes, as_type: type[T]) -> T:
    try:
        try:
            value: T = _decoder(as_type).decode(data)  # type: ignore[arg-type]
        except msgspec.ValidationError:
            value = msgspec.convert(msgspec.msgpack.decode(data, ext_hook=_system_text), as_type)
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError, MemoryError) as error:
        raise BadMessage(f"Cannot decode {getattr(as_type, '__name__', as_type)}: {error}") from None
    return value


@cache
def _decoder(as_type: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(as_type)


def _system_text(code: int, data: memoryview) -> str | None:
    return bytes(data).decode(errors="surrogateescape") if code == _SYSTEM_TEXT else None


def _with_system_text(value: object) -> object:
    if isinstance(value, str) and not value.isascii():
        try:
            return msgspec.msgpack.Ext(_SYSTEM_TEXT, value.encode(errors="surrogateescape"))
        except UnicodeEncodeError:
            raise InvalidInput(f"{value[:80]!r} is not valid Unicode text.") from None
    if isinstance(value, dict):
        # Put together by hand, since an extension cannot be a key in Python.
        parts = (msgspec.msgpack.encode(_with_system_text(part)) for pair in value.items() for part in pair)
        return msgspec.Raw(_MAP_32 + len(value).to_bytes(4) + b"".join(parts))
    if isinstance(value, list | tuple):
        return [_with_system_text(item) for item in value]
    return value
