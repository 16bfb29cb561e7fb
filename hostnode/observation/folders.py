"""Which folders to watch. Every walk yields a folder before it lists it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.readers.parsing import parse_records
from stead.hostnode.observation.changes import ClosedFolders, closed_in, read_status
from stead.hostnode.observation.scope import EVERYTHING, ROOT, child_of
from stead.hostnode.observation.watches import Folder

DOT_GIT = ".git"
_IN_ADMIN = "info|reftable|rebase-merge|rebase-apply|sequencer"
_IN_REPOSITORY = re.compile(rf"|{_IN_ADMIN}|refs(?!/stead(/|$))(/.+)?|worktrees(/[^/]+(/({_IN_ADMIN}))?)?", re.DOTALL)
_IN_SUBMODULE = re.compile(r"|info|reftable|refs(/heads(/.+)?)?", re.DOTALL)


def committed_folders(root: Path, commit: str | None) -> list[Folder]:
    """Those that can be watched before git has said what is ignored."""
    labels = parse_records(ask_git(root, "ls-tree", "-r", "-d", "-z", "--name-only", commit).stdout) if commit else []
    return [(label, f"{root}/{label}") for label in (ROOT, *labels)]


def tree_folders(root: Path, start: str, closed: ClosedFolders) -> Iterator[Folder]:
    """What decides the state of a repository within the tree carries a label at or below `<its folder>/.git`."""
    place = f"{root}/{start}".removesuffix("/")
    pending = [start] if os.path.isdir(place) and not os.path.islink(place) else []
    while pending:
        label = pending.pop()
        if label in closed.ignored:
            continue
        place = f"{root}/{label}"
        yield label, place
        entries = _entries(place)
        if label and any(entry.name == DOT_GIT for entry in entries):
            inner = checkout_at(Path(place))
            yield f"{label}/{DOT_GIT}", str(inner.admin_dir) if inner else f"{place}/{DOT_GIT}"
            if inner and label not in closed.nested and _is_submodule(root, label):
                yield from _submodule_folders(label, inner)
                continue
        if label not in closed.nested:
            pending += (child_of(label, e.name) for e in entries if e.name != DOT_GIT and _is_folder(e))


def repository_folders(common_dir: Path, start: str) -> Iterator[Folder]:
    return _matching_folders(common_dir, start, _IN_REPOSITORY)


def matters_in_repository(label: str) -> bool:
    return bool(_IN_REPOSITORY.fullmatch(label))


def _submodule_folders(label: str, submodule: Checkout) -> Iterator[Folder]:
    for inner, place in _matching_folders(submodule.common_dir, ROOT, _IN_SUBMODULE):
        yield f"{label}/{DOT_GIT}/{inner}".removesuffix("/"), place
    status, _ = read_status(submodule.path, EVERYTHING, {})
    for inner, place in tree_folders(submodule.path, ROOT, closed_in(status.ignored, status.untracked)):
        if inner:
            yield f"{label}/{inner}", place


def _matching_folders(root: Path, start: str, wanted: re.Pattern[str]) -> Iterator[Folder]:
    pending = [start]
    while pending:
        label = pending.pop()
        if wanted.fullmatch(label):
            yield label, f"{root}/{label}"
            # Some tools link `refs` and `info` to another repository's.
            entries = (entry for entry in _entries(f"{root}/{label}") if _is_folder(entry, or_link=not label))
            pending += (child_of(label, entry.name) for entry in entries)


def _is_submodule(root: Path, path: str) -> bool:
    entries = parse_records(ask_git(root, "ls-files", "--stage", "-z", "--", path).stdout)
    return any(entry.startswith("160000 ") and entry.partition("\t")[2] == path for entry in entries)


def _entries(place: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(place) as entries:
            return list(entries)
    except OSError:
        return []


def _is_folder(entry: os.DirEntry[str], *, or_link: bool = False) -> bool:
    try:
        return entry.is_dir(follow_symlinks=or_link)
    except OSError:
        return False
