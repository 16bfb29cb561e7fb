"""The list of a workspace's checkpoints: a file that is appended to, and rewritten only to thin it."""

import os
import re
import struct
import time
import zlib
from pathlib import Path

import msgspec

from stead.actors.state.home import flush_to_disk, write_atomically
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.machine.disk import read_if_there
from stead.messages import codec
from stead.messages.checkpoint import Checkpoint
from stead.messages.errors import Ambiguous, NotFound
from stead.messages.naming import is_id_prefix

_HEADING = b"stead checkpoints\n"
_FRAME = struct.Struct(">II")  # a record's length and checksum
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhd])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Saved(msgspec.Struct, frozen=True):
    checkpoint: Checkpoint
    capture: Capture


class History:
    """A later record of the same id takes the place of the earlier one."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.saved: dict[str, Saved] = {}  # oldest first
        self.was_damaged = False  # an unfinished last record does not count
        self._length = self._load()
        if self.was_damaged:
            self.rewrite(list(self.saved.values()))

    @property
    def newest(self) -> Saved | None:
        return next(reversed(self.saved.values()), None)

    def checkpoints(self) -> list[Checkpoint]:
        return [each.checkpoint for each in self.saved.values()]

    def add(self, saved: Saved) -> None:
        if not self._length:
            return self.rewrite([saved])
        record = _framed(saved)
        with open(self._file, "r+b") as file:
            if file.seek(0, os.SEEK_END) != self._length:  # a crash or a full disk cut the last one short
                file.truncate(file.seek(self._length))
            file.write(record)
            file.flush()
            flush_to_disk(file.fileno())
        self._length += len(record)
        self.saved[saved.checkpoint.id] = saved

    def rewrite(self, kept: list[Saved]) -> None:
        content = _HEADING + b"".join(map(_framed, kept))
        write_atomically(self._file, content)
        self._length, self.saved = len(content), {each.checkpoint.id: each for each in kept}

    def find(self, text: str, hint: str) -> Checkpoint:
        """By id, label, age or id prefix, in that order. An id begins with a letter, so none reads as an age."""
        if text in self.saved:
            return self.saved[text].checkpoint
        newest_first = self.checkpoints()[::-1]
        if labelled := next((each for each in newest_first if text and each.label == text), None):
            return labelled
        if age := _AGE.fullmatch(text):
            moment = time.time() - float(age[1]) * _SECONDS[age[2]]
            if then := next((each for each in newest_first if each.at.timestamp() <= moment), None):
                return then
            raise NotFound(f"No checkpoint is as old as {text}.", hint=hint)
        matches = [each for each in newest_first if is_id_prefix(text, each.id)]
        if len(matches) > 1:
            raise Ambiguous(f"{len(matches)} checkpoints have an id that begins with {text!r}.", hint=hint)
        if not matches:
            raise NotFound(f"No checkpoint has the id or label {text[:80]!r}, and it is no age such as 10m.", hint=hint)
        return matches[0]

    def _load(self) -> int:
        """Returns where the last whole record ends. One that is damaged costs no other."""
        content, end = read_if_there(self._file), 0
        position = len(_HEADING)
        while (start := position + _FRAME.size) <= len(content):
            length, checksum = _FRAME.unpack_from(content, position)
            if (
                0 < length <= len(content) - start
                and zlib.crc32(memoryview(content)[start : start + length]) == checksum
            ):
                self.was_damaged |= position != (end or len(_HEADING))
                saved = codec.decode(content[start : start + length], Saved)
                self.saved[saved.checkpoint.id] = saved
                position = end = start + length
            else:
                position += 1
        return end


def new_id() -> str:
    random = os.urandom(5)
    return "abcdef"[random[0] % 6] + random[1:].hex()[:7]


def _framed(saved: Saved) -> bytes:
    record = codec.encode(saved)
    return _FRAME.pack(len(record), zlib.crc32(record)) + record
