"""Ending an entry for good. One rename ends it; what it held is removed afterwards, however often that is cut short."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from stead.actors.state.home import write_atomically
from stead.hostnode.machine.disk import disk_bytes, exists, list_folder, remove_what_can_go
from stead.hostnode.objects import anchors
from stead.hostnode.trash.entry import GONE, MANIFEST, Stage, TrashEntry
from stead.hostnode.trash.migration import drop_pins
from stead.messages import codec
from stead.messages.errors import BadMessage, RemovalRefused

_WAIT_FOR_ABSENT_PARTS_S = 30 * 24 * 3600
_REMAINS = "remains"
_NAMED_AT_MOST = 5
_PATH_END_CHARS = 150


class Remains(msgspec.Struct, frozen=True):
    """What the last attempt could not remove. The entry stays listed for it."""

    problem: str
    bytes: int
    location: str


def gone_folder(folder: Path) -> Path:
    return folder.with_name(folder.name + GONE)


def discard(entry: TrashEntry, common_dir: Path) -> None:
    """Ends an entry that holds no files, because they never arrived or have left again."""
    assert not (entry.files and exists(entry.files))
    purge(TrashEntry(entry.folder.rename(gone_folder(entry.folder)), entry.manifest), common_dir)


def let_go(common_dir: Path, entry_id: str) -> None:
    """Removes what the entry has in the repository's refs."""
    drop_pins(common_dir, entry_id)
    anchors.release(common_dir, entry_id)


def purge(ended: TrashEntry, common_dir: Path | None, stage: Stage = lambda name: None) -> None:
    """While its repository or disk is away, the manifest stays behind, so that the rest can be removed later."""
    holders = ended.holders(common_dir or Path(ended.manifest.common_dir))
    # Files go first: on a full disk, git needs the room to drop a ref.
    stage("remove files")
    own = (Path(found) for found in list_folder(ended.folder) if found.name not in (MANIFEST, _REMAINS))
    left = [error for part in (*holders[:-1], *own) for error in remove_what_can_go(part)]
    stage("let go")
    if common_dir:
        let_go(common_dir, ended.id)
    _report(left, ended.folder, holders)
    stage("remove entry")
    (ended.folder / _REMAINS).unlink(missing_ok=True)
    waited_s = time.time() - ended.folder.stat().st_mtime
    if (common_dir and not ended.is_away) or waited_s > _WAIT_FOR_ABSENT_PARTS_S:
        purge_folder(ended.folder)


def purge_folder(gone: Path) -> None:
    _report(remove_what_can_go(gone), gone, [gone])


def remains_in(gone: Path) -> Remains | None:
    try:
        return codec.decode((gone / _REMAINS).read_bytes(), Remains)
    except (OSError, BadMessage):
        return None


def _report(left: Sequence[OSError], gone: Path, holders: Sequence[Path]) -> None:
    if not left:
        return
    named = [f"{_shortened(error.filename)} ({error.strerror})" for error in left[:_NAMED_AT_MOST]]
    others = f" and {len(left) - len(named):,} more" if left[len(named) :] else ""
    problem = f"It was emptied but for {', '.join(named)}{others}."
    location = next((holder for holder in holders if exists(holder)), gone)
    write_atomically(gone / _REMAINS, codec.encode(Remains(problem, sum(map(disk_bytes, holders)), str(location))))
    raise RemovalRefused(f"{problem} Remove that, or give yourself the right to, and try again.")


def _shortened(path: str) -> str:
    return path if len(path) < 3 * _PATH_END_CHARS else f"{path[: 2 * _PATH_END_CHARS]}...{path[-_PATH_END_CHARS:]}"
