"""The id that git would give a file's bytes, worked out with no process."""

import hashlib
import os
import stat
from collections.abc import Iterable
from functools import partial

_SHA1_CHARS = 40
_CHUNK_BYTES = 2**16


def object_format_of(oid: str) -> str:
    return "sha1" if len(oid) == _SHA1_CHARS else "sha256"


def blob_id(path: str, *, like: str) -> str | None:
    """Of a file's bytes or a link's target, by the hash function that gave `like`. None for anything else."""
    found = os.lstat(path)
    if stat.S_ISLNK(found.st_mode):
        return _hashed([os.fsencode(os.readlink(path))], found.st_size, like)
    return consume_for_blob_id(os.open(path, os.O_RDONLY), found.st_size, like) if stat.S_ISREG(found.st_mode) else None


def consume_for_blob_id(descriptor: int, size: int, like: str) -> str:
    """Reads the file to its end, and closes it."""
    try:
        return _hashed(iter(partial(os.read, descriptor, _CHUNK_BYTES), b""), size, like)
    finally:
        os.close(descriptor)


def _hashed(chunks: Iterable[bytes], size: int, like: str) -> str:
    digest = hashlib.new(object_format_of(like), b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
