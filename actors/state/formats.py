"""Small files that carry the version of their format. A newer or damaged one is refused and left untouched."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from stead.actors.state.home import write_atomically
from stead.messages import codec
from stead.messages.errors import BadMessage, StoreCorrupt, StoreTooNew

T = TypeVar("T")


class Format:
    """For a record that has its version in one of its own fields. `version` is the newest that this Stead knows.

    One that names none is in format 1, as are the stamps and spares of 0.1.0.
    """

    def __init__(self, version: int, field: str = "format") -> None:
        self.version = version
        self._versioned = msgspec.defstruct("Versioned", [("version", int, 1)], rename={"version": field})

    def read(self, file: Path, as_type: type[T]) -> T | None:
        """None if it is absent."""
        content = _content_of(file)
        return None if content is None else self.decode(content, as_type, file)

    def decode(self, content: bytes, as_type: type[T], file: Path) -> T:
        with _damage_to(file):
            return codec.decode(self._record_in(content, file), as_type)

    def write(self, file: Path, record: object, *, durable: bool = True) -> None:
        """Replaces a damaged file, but never a newer one."""
        if content := _content_of(file):
            with suppress(BadMessage):
                self._record_in(content, file)
        write_atomically(file, self._encode(record), durable=durable)

    def _encode(self, record: object) -> bytes:
        return codec.encode(record)

    def _record_in(self, content: bytes, file: Path) -> bytes:
        (version,) = msgspec.structs.astuple(codec.decode(content, self._versioned))
        self._refuse_newer(version, file)
        return content

    def _refuse_newer(self, version: int, source: object) -> None:
        if version > self.version:
            raise StoreTooNew(f"A newer Stead wrote {source}, in format {version}.", hint="stead-host --version")


class _Envelope(msgspec.Struct, frozen=True):
    format: int
    content: msgspec.Raw = msgspec.Raw()


class EnvelopedFormat(Format):
    """For a value of any type, which lies beside its version in an envelope."""

    def _encode(self, record: object) -> bytes:
        return codec.encode(_Envelope(self.version, msgspec.Raw(codec.encode(record))))

    def _record_in(self, content: bytes, file: Path) -> bytes:
        return bytes(codec.decode(super()._record_in(content, file), _Envelope).content)


class HeadedFormat(Format):
    """For a file whose first line is `stead NAME VERSION`, and then any numbers that tell what follows it."""

    def __init__(self, version: int, name: str) -> None:
        super().__init__(version)
        self._name = name

    def heading(self, *numbers: int) -> bytes:
        return " ".join(map(str, ("stead", self._name, self.version, *numbers))).encode() + b"\n"

    def numbers_in(self, heading: bytes, source: object) -> list[int]:
        if not re.fullmatch(rb"stead %s( \d{1,12})+\n" % self._name.encode(), heading):
            raise BadMessage(f"It does not begin with `stead {self._name}`")
        version, *numbers = map(int, heading.split()[2:])
        self._refuse_newer(version, source)
        return numbers

    def _encode(self, record: object) -> bytes:
        return self.heading() + codec.encode(record)

    def _record_in(self, content: bytes, file: Path) -> bytes:
        line, end, record = content.partition(b"\n")
        self.numbers_in(line + end, file)
        return record


def read_part(file: Path, as_type: type[T]) -> T | None:
    """For a file whose version is that of the folder it lies in. None if it is absent."""
    with _damage_to(file):
        return None if (content := _content_of(file)) is None else codec.decode(content, as_type)


def _content_of(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextmanager
def _damage_to(file: Path) -> Iterator[None]:
    try:
        yield
    except BadMessage as error:
        raise StoreCorrupt(f"{file} is damaged: {error}") from error
