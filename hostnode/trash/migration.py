"""Entries of format 1, whose objects lay in the repository under refs of their own, their pins."""

from pathlib import Path

from stead.hostnode.objects.anchors import drop_refs, refs_under
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.trash.entry import FORMAT, TrashEntry
from stead.hostnode.trash.holdings import names_of


def migrate(entry: TrashEntry, common_dir: Path) -> None:
    """The format changes last, and each step before can be repeated."""
    worktree = entry.manifest.worktree
    # A rewrite of all refs has moved the pins, and their names still tell where they were.
    pinned = (ref.rpartition("/")[2] for ref in refs_under(common_dir, _prefix(entry.id)))
    saved = names_of(entry.manifest.deleted_branch) | names_of(worktree.branch if worktree else None)
    entry.objects(common_dir).keep(look_up(common_dir, {*pinned, *saved, *entry.tips}).values())
    drop_pins(common_dir, entry.id)
    entry.save(common_dir, format=FORMAT.version)


def has_pins(common_dir: Path, entry_id: str) -> bool:
    return bool(refs_under(common_dir, _prefix(entry_id)))


def drop_pins(common_dir: Path, entry_id: str) -> None:
    drop_refs(common_dir, _prefix(entry_id))


def _prefix(entry_id: str) -> str:
    return f"refs/stead/trash/{entry_id}/"
