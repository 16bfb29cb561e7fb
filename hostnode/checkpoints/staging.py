"""The index as a tree, and the entries that a tree cannot express. Git reads it, so any format will do."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stead.hostnode.checkpoints.capture import IndexEntry, IndexFlag
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.trees import SUBMODULE, Entry, Trees
from stead.hostnode.git.command import GitResult
from stead.messages import codec

Git = Callable[..., GitResult]  # runs in the worktree, and writes no object to the repository

LISTING = ("ls-files", "--stage", "-v", "-z")

_ENTRY = re.compile(rb"(.) (\d+) (\w+) (\d)\t([^\0]+)")
_UNUSUAL = re.compile(rb"\0(?!H 1[02]0\d{3} \w+ 0\t)" + _ENTRY.pattern)
_ATTRIBUTES = b".gitattributes\0"


class Index(NamedTuple):
    tree: str
    special: dict[str, list[IndexEntry]]
    special_blob: str | None
    submodules: set[str]
    attribute_files: set[str]
    own_blobs: set[str]  # those that HEAD may lack
    held: str | None = None  # a tree of the blobs that only special entries have


def read_index(git: Git, head_tree: str, trees: Trees, objects: LooseObjects) -> Index:
    listing = git(*LISTING).stdout
    unusual = unusual_entries(listing)
    special = {(entry.path, entry.stage): entry for entry in unusual if entry.stage or entry.flags}
    staged = _beyond(git, head_tree, "--ita-visible-in-index")
    empty_blob = objects.id_of("blob", b"")
    if blank := {path: entry for path, entry in staged.items() if entry and entry.oid == empty_blob}:
        staged = _beyond(git, head_tree, "--ita-invisible-in-index")
        for path, entry in blank.items():
            if not staged.get(path):
                flags = special[path, 0].flags if (path, 0) in special else 0
                special[path, 0] = IndexEntry(path, *entry, flags=flags | IndexFlag.INTENT_TO_ADD.value)
    unmerged = [Entry(entry.mode, entry.oid) for entry in unusual if entry.stage]
    needed = [*filter(None, staged.values()), *unmerged, *blank.values()]
    return Index(
        trees.edit(head_tree, staged),
        by_path(special.values()),
        objects.write("blob", codec.encode(sorted(special.values()))) if special else None,
        {entry.path for entry in unusual if entry.mode == SUBMODULE},
        _attribute_files(listing),
        {entry.oid for entry in needed if entry.mode != SUBMODULE},
        trees.edit(trees.empty, {each.oid: each for each in (*unmerged, *blank.values())})
        if unmerged or blank
        else None,
    )


def by_path(entries: Iterable[IndexEntry]) -> dict[str, list[IndexEntry]]:
    grouped: dict[str, list[IndexEntry]] = {}
    for entry in entries:
        grouped.setdefault(entry.path, []).append(entry)
    return grouped


def all_entries(listing: bytes) -> list[IndexEntry]:
    return [_entry(*found) for found in _ENTRY.findall(listing)]


def unusual_entries(listing: bytes) -> list[IndexEntry]:
    """Submodules, unmerged entries, and those with a flag that the listing shows."""
    return [_entry(*found) for found in _UNUSUAL.findall(b"\0" + listing)]


def special_entries(blob: bytes) -> list[IndexEntry]:
    return codec.decode(blob, list[IndexEntry])


def _entry(tag: bytes, mode: bytes, oid: bytes, stage: bytes, path: bytes) -> IndexEntry:
    flags = IndexFlag.SKIP_WORKTREE.value * (tag in b"Ss") + IndexFlag.ASSUME_UNCHANGED.value * tag.islower()
    return IndexEntry(os.fsdecode(path), int(mode, 8), oid.decode(), int(stage), flags)


def _beyond(git: Git, tree: str, option: str) -> dict[str, Entry | None]:
    """Git gives an unmerged path no mode, like a removed one."""
    fields = git(
        "diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=none", option, tree, "--"
    ).fields
    changes = zip(fields[1::2], (change.split(" ") for change in fields[::2]), strict=True)
    return {path: Entry(int(mode, 8), oid) if int(mode, 8) else None for path, (_, mode, _, oid, _) in changes}


def _attribute_files(listing: bytes) -> set[str]:
    before_each = listing.split(_ATTRIBUTES)[:-1]
    folders = (part[part.rfind(b"\0") + 1 :].partition(b"\t")[2] for part in before_each)
    return {os.fsdecode(folder + _ATTRIBUTES[:-1]) for folder in folders if folder[-1:] in b"/"}
