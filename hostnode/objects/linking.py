"""Owning all of a repository's objects through hard links, whatever their size. Git never changes an object's file."""

import os
import re
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import is_same_file
from stead.hostnode.machine.disk import BLOCK_BYTES, list_folder, read_if_there

_LINKED = "linked-"
_LOOSE_FOLDER = re.compile(r"[0-9a-f]{2}")


def borrows_from_another(common_dir: Path) -> bool:
    return bool(read_if_there(common_dir / "objects/info/alternates").strip())


def link_objects(common_dir: Path, folder: Path) -> bool:
    """Its own, not those of its alternates. False where links cannot have them: across file systems, or in a repack."""
    source = common_dir / "objects"
    try:
        (folder / "pack").mkdir(mode=0o700, parents=True, exist_ok=True)
        # Loose ones come first, because a repack moves objects from there into a pack.
        for name in filter(_LOOSE_FOLDER.fullmatch, os.listdir(source)):
            (folder / name).mkdir(exist_ok=True)
            for file in os.listdir(source / name):
                if not file.startswith("tmp_"):
                    _link(f"{source}/{name}/{file}", f"{folder}/{name}/{file}")
        for index in (source / "pack").glob("[!.]*.idx"):
            for part in (index.with_suffix(".pack"), index):
                _link(part, folder / "pack" / f"{_LINKED}{part.name}")
    except OSError:
        return False
    return True


def linked_files(folder: Path) -> list[os.DirEntry[str]]:
    loose = (
        file for each in list_folder(folder) if _LOOSE_FOLDER.fullmatch(each.name) for file in list_folder(each.path)
    )
    return [*loose, *(file for file in list_folder(folder / "pack") if file.name.startswith(_LINKED))]


def shared_bytes(common_dir: Path, folder: Path) -> int:
    """All of each linked file that the repository still has, and of any other the parts of the other stores."""
    total = 0
    for file in linked_files(folder):
        size = file.stat().st_blocks * BLOCK_BYTES
        total += size if is_shared(common_dir, file) else size - size // file.stat().st_nlink
    return total


def is_shared(common_dir: Path, linked: os.DirEntry[str]) -> bool:
    return is_same_file(
        common_dir / "objects" / Path(linked).parent.name / linked.name.removeprefix(_LINKED), Path(linked)
    )


def _link(source: str | Path, target: str | Path) -> None:
    with suppress(FileExistsError):  # both names follow from the content
        os.link(source, target)
