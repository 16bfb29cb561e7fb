"""Where git-lfs keeps a repository's large files, and which of them some objects point at."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from stead.hostnode.objects.plumbing import look_up, plumb

MAX_POINTER_BYTES = 1024
_POINTER_OID = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def pointed_at(common_dir: Path, objects: Iterable[str], env: Mapping[str, str] | None = None) -> set[str]:
    """The large files that any of these objects is a pointer to."""
    found = look_up(common_dir, objects, env).values()
    small = [oid for oid, kind, size in found if kind == "blob" and size < MAX_POINTER_BYTES]
    contents = plumb(common_dir, "cat-file", "--batch", lines=small, env=env).stdout
    return {oid.decode() for oid in _POINTER_OID.findall(contents)}


def storage_of(common_dir: Path) -> Path:
    return common_dir / (plumb(common_dir, "config", "--get", "lfs.storage", ok_codes=(0, 1)).text or "lfs")


def place_in(storage: Path, oid: str) -> Path:
    return storage / "objects" / oid[:2] / oid[2:4] / oid
