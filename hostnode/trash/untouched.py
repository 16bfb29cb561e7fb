"""Which files are still as a spare's checkout wrote them, so that they need not be read to be freed.

A worktree's own index cannot tell: it also calls a file clean that a filter had changed, and does not remember which
filters there were. The index that the spare came with can, since it is kept only where no filter applied.
"""

import os
import struct
from pathlib import Path

from stead.hostnode.git.checkout import CONVERSIONS, FIRST_INDEX_FILE
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.objects.plumbing import GitObject, plumb
from stead.hostnode.trash.index_stats import LOW_BITS, OID_AT, read_entries

_STATUS = struct.Struct(">4I4xI12xI")  # ctime and mtime in seconds and nanoseconds, inode, size


class FirstCheckout:
    def __init__(self, admin_dir: Path, common_dir: Path, oid_bytes: int) -> None:
        self._oid_bytes = oid_bytes
        self._index, self._made_ns = b"", 0
        self._starts: dict[bytes, int] = {}
        if found := stat_if_there(file := admin_dir / FIRST_INDEX_FILE):
            self._index, self._made_ns = file.read_bytes(), found.st_mtime_ns
            self._starts = dict(read_entries(self._index, oid_bytes))
            if self._may_have_converted(common_dir):
                self._starts = {}

    def wrote(self, path: bytes, status: os.stat_result, blob: GitObject) -> bool:
        """Nobody can set a ctime back, but a write in the same tick of the clock leaves it as it is."""
        if (start := self._starts.get(path)) is None or status.st_ctime_ns >= self._made_ns:
            return False
        ctime_s, ctime_ns, mtime_s, mtime_ns, inode, size = _STATUS.unpack_from(self._index, start)
        return (
            status.st_ctime_ns == ctime_s * 10**9 + ctime_ns
            and status.st_mtime_ns == mtime_s * 10**9 + mtime_ns
            and status.st_ino & LOW_BITS == inode
            and status.st_size == size == blob.size
            and self._oid_at(start) == blob.oid
        )

    def _oid_at(self, start: int) -> str:
        return self._index[start + OID_AT : start + OID_AT + self._oid_bytes].hex()

    def _may_have_converted(self, common_dir: Path) -> bool:
        oids = {self._oid_at(start) for path, start in self._starts.items() if path.lower().endswith(b".gitattributes")}
        rules = plumb(common_dir, "cat-file", "--batch", lines=oids, ok_codes=None)
        return bool(rules.code) or any(word.encode() in rules.stdout for word in (*CONVERSIONS, " missing\n"))
