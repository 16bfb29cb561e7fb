"""`git lfs prune` does not look at the trash, so an entry keeps its own links to the large files that no remote has."""

from pathlib import Path

from stead.hostnode.machine.disk import list_folder, read_if_there, share
from stead.hostnode.objects.lfs import MAX_POINTER_BYTES, place_in, pointed_at, storage_of
from stead.hostnode.objects.plumbing import plumb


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
