"""Compares two trees with git's plumbing, which the user's settings for `git diff` do not reach."""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.profiles import ASKING, ORDINARY, Profile
from stead.messages.review import FileChange, FileStatus

_DIFF = ("diff-tree", "-r", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv")
_STATUSES = {
    "A": FileStatus.ADDED,
    "M": FileStatus.MODIFIED,
    "D": FileStatus.DELETED,
    "R": FileStatus.RENAMED,
    "T": FileStatus.TYPE_CHANGED,
}
_FOLDER_MODE = "040000"
_FEW_FILES = 64
GONE = "gone"
ATTRIBUTES_FILE = ".gitattributes"
# For a person who waits: like `git diff`, it fetches the files that a partial clone lacks.
FETCHING = ORDINARY._replace(environment={"GIT_LITERAL_PATHSPECS": "1"})


class TreeDiff(NamedTuple):
    entries: dict[str, str]  # each changed file's mode and object at the end, or GONE
    added: set[str]
    renames: dict[str, str]  # from the old path
    gone_folders: set[str]
    files: list[FileChange]  # only if lines were counted


class Differ:
    """`env` lets git read the objects of checkpoints."""

    def __init__(self, root: Path, env: Mapping[str, str], profile: Profile = ASKING) -> None:
        self._root = root
        # Git would read the whole index, only to look there for attributes files that the disk has too.
        self._env = {**env, "GIT_INDEX_FILE": ""}
        self._profile = profile

    def changes(self, start: str, end: str, paths: Sequence[str] = ()) -> TreeDiff:
        return _parse(self._diff(start, end, paths, "-t", "-z", "--raw", "--numstat", "--find-renames"))

    def changes_after(self, known: TreeDiff, start: str, known_end: str, end: str) -> TreeDiff:
        """As `changes`, and if only a few files are new or edited since `known_end`, it reads no others."""
        edits = self.changed_paths(known_end, end).entries
        may_be_renames = GONE in known.entries.values()
        is_simple = all(
            entry != GONE and not path.endswith(ATTRIBUTES_FILE) and not (may_be_renames and path in known.added)
            for path, entry in edits.items()
        )
        if not edits or len(edits) > _FEW_FILES or not is_simple:
            return self.changes(start, end) if edits else known
        part = self.changes(start, end, list(edits))
        if may_be_renames and (part.added or any(known.entries.get(path) == GONE for path in edits)):
            return self.changes(start, end)
        files = [*(each for each in known.files if each.path not in edits), *part.files]
        return known._replace(
            entries={path: entry for path, entry in known.entries.items() if path not in edits} | part.entries,
            added=known.added | part.added,
            files=sorted(files, key=lambda each: os.fsencode(each.path)),
        )

    def changed_paths(self, start: str, end: str, *, renames: bool = False) -> TreeDiff:
        """Without `renames` it reads no file."""
        return _parse(self._diff(start, end, (), "-t", "-z", "--raw", "--find-renames" if renames else "--no-renames"))

    def write_patch(self, file: Path, start: str, end: str, paths: Sequence[str], *, binary: bool) -> None:
        self._diff(start, end, paths, "--binary" if binary else "--patch", "--find-renames", f"--output={file}")

    def _diff(self, start: str, end: str, paths: Sequence[str], *options: str) -> list[str]:
        lane = Lane.OBSERVE if self._profile is ASKING else Lane.EXTERNAL
        arguments = ("-c", "diff.suppressBlankEmpty=false", *_DIFF, *options, start, end, "--", *paths)
        return git(self._root, *arguments, env=self._env, profile=self._profile, lane=lane).fields


def _parse(records: list[str]) -> TreeDiff:
    """Of `--raw`, and then of `--numstat`, which lists the same files."""
    changes = TreeDiff({}, set(), {}, set(), [])
    statuses: dict[str, FileStatus] = {}
    fields = iter(records)
    for record in fields:
        if not record.startswith(":"):
            added, removed, path = record.split("\t", 2)
            old_path, path = (None, path) if path else islice(fields, 2)
            lines = (0, 0) if added == "-" else (int(added), int(removed))
            changes.files.append(FileChange(path, old_path, statuses[path], *lines, binary=added == "-"))
            continue
        old_mode, mode, _, object_id, letters = record[1:].split(" ")
        status, old = _STATUSES[letters[0]], next(fields)
        new = next(fields) if status is FileStatus.RENAMED else old
        is_gone = status in (FileStatus.DELETED, FileStatus.RENAMED)
        if _FOLDER_MODE in (old_mode, mode):
            if is_gone:
                changes.gone_folders.add(old)
            continue
        statuses[new] = status
        if is_gone:
            changes.entries[old] = GONE
        if status is not FileStatus.DELETED:
            changes.entries[new] = f"{mode} {object_id}"
        if status in (FileStatus.ADDED, FileStatus.RENAMED):
            changes.added.add(new)
        if new != old:
            changes.renames[old] = new
    return changes
