"""`git lfs prune` does not look at the trash, so an entry keeps its own links to the large files that no remote has."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from stead.hostnode.machine.disk import list_folder, read_if_there, share
from stead.hostnode.objects.plumbing import look_up, plumb

MAX_POINTER_BYTES = 1024
_POINTER_OID = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def keep_large_files(common_dir: Path, tips: list[str], holder: Path) -> None:
    if not tips or (
        not list_folder(common_dir / "lfs/objects") and b"[lfs]" not in read_if_there(common_dir / "config")
    ):
        return
    listing = ("--objects", "--no-object-names", "--missing=allow-any", f"--filter=blob:limit={MAX_POINTER_BYTES}")
    unpushed = plumb(common_dir, "rev-list", *listing, "--stdin", "--not", "--remotes", lines=tips).text.split()
    storage = storage_of(common_dir)
    for oid in pointed_at(common_dir, unpushed):
        if (source := place_in(storage, oid)).is_file():
            share(source, holder / "lfs" / source.name)


def return_large_files(common_dir: Path, holder: Path) -> None:
    if kept := [found for found in list_folder(holder / "lfs") if not found.name.startswith(".")]:
        storage = storage_of(common_dir)
        for found in kept:
            share(Path(found), place_in(storage, found.name))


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
