"""Ending an entry for good. One rename ends it; what it held is removed afterwards, however often that is cut short."""

import time
from pathlib import Path

from stead.hostnode.machine.disk import Mounts, exists, list_folder, remove_tree
from stead.hostnode.trash import pins
from stead.hostnode.trash.entry import GONE, MANIFEST, Stage, TrashEntry

_WAIT_FOR_ABSENT_PARTS_S = 30 * 24 * 3600


def gone_folder(folder: Path) -> Path:
    return folder.with_name(folder.name + GONE)


def discard(entry: TrashEntry, common_dir: Path) -> None:
    """Ends an entry that holds no files, because they never arrived or have left again."""
    assert not (entry.files and exists(entry.files))
    purge(TrashEntry(entry.folder.rename(gone_folder(entry.folder)), entry.manifest), common_dir)


def purge(ended: TrashEntry, common_dir: Path | None, stage: Stage = lambda name: None) -> None:
    """While its repository or disk is away, the manifest stays behind, so that the rest can be removed later."""
    holders = ended.holders(common_dir or Path(ended.manifest.common_dir))
    mounts = Mounts()
    for holder in holders:
        mounts.refuse_any_within(holder)
    # Files go first: on a full disk, git needs the room to drop a ref.
    stage("remove files")
    for holder in holders[:-1]:
        remove_tree(holder)
    for found in list_folder(ended.folder):
        if found.name != MANIFEST:
            remove_tree(Path(found))
    stage("unpin")
    if common_dir:
        pins.unpin(common_dir, ended.id)
    stage("remove entry")
    waited_s = time.time() - ended.folder.stat().st_mtime
    if (common_dir and not ended.is_away) or waited_s > _WAIT_FOR_ABSENT_PARTS_S:
        remove_tree(ended.folder)
