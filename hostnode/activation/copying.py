"""Chooses the ignored files that a worktree gets from the user's own checkout, and says what it left out."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from stead.hostnode.activation.originals import Unfit, originals_of, tied_folders
from stead.hostnode.creation.ignored import (
    copy_keeping_ignored,
    dependency_folder_of,
    ignored_among,
    list_ignored,
    list_untracked,
)
from stead.hostnode.machine.copies import Original
from stead.messages.hints import NOT_COPIED, NOT_SENT
from stead.messages.quantities import some_of

INCLUDE_FILE = ".worktreeinclude"

_WILDCARD = re.compile(r"[*?\[\\]")
_NAMES_SHOWN = 3
_NOT_IGNORED = "git does not ignore it"
_NOT_THERE = "it is not in {}"
_TIED = "it would run the code in {}"
_TIED_ADVICE = " Let [prepare] in .stead.toml make it afresh; `stead init` suggests how."


def copy_ignored(source: Path, target: Path, patterns: Sequence[str], said: Sequence[str] = ()) -> list[str]:
    """`patterns` are globs from the root. The include file, in the form of a .gitignore, names more.

    Returns a note for each reason why something was left out, but not on what the notes in `said` call unsent.
    """
    paths, left_out = _choose(source, target, patterns)
    left_out[_NOT_THERE] = [name for name in left_out[_NOT_THERE] if not _is_called_unsent(name, said)]
    originals: dict[str, Original] = {}
    for path in paths:
        try:
            originals |= originals_of(path, source, target, paths)
        except Unfit as reason:
            left_out.setdefault(str(reason), []).append(path)
    left_out["this branch does not ignore it"] = copy_keeping_ignored(originals, source, target)
    return [_note(reason, sorted(set(names)), source) for reason, names in left_out.items() if names]


def files_to_copy(source: Path, target: Path, patterns: Sequence[str]) -> list[str]:
    return sorted(_choose(source, target, patterns)[0])


def _choose(source: Path, target: Path, patterns: Sequence[str]) -> tuple[set[str], dict[str, list[str]]]:
    left_out: dict[str, list[str]] = {_NOT_IGNORED: [], _NOT_THERE: []}
    paths = _matching(source, patterns, left_out) | _included(source, target, left_out)
    left_out[_TIED] = tied = tied_folders(source, paths)
    below_tied = tuple(f"{folder}/" for folder in tied)
    return {path for path in paths if not f"{path}/".startswith(below_tied)}, left_out


def _matching(source: Path, patterns: Sequence[str], left_out: dict[str, list[str]]) -> set[str]:
    def ignored(some: Sequence[str]) -> list[str]:
        return list_ignored(source, *_pathspecs(some))

    if not patterns:
        return set()
    found = _entering_only_named(source, patterns, ignored)
    unignored = list_untracked(source, "--exclude-standard", "--", *_pathspecs(patterns))
    left_out[_NOT_IGNORED] += unignored
    for name in (pattern for pattern in patterns if not _WILDCARD.search(pattern) and pattern not in found):
        if not os.path.lexists(source / name):
            left_out[_NOT_THERE].append(name)
        elif not (source / name).is_dir() and not ignored_among(source, [name]):
            left_out[_NOT_IGNORED].append(name)
    return found


def _pathspecs(patterns: Sequence[str]) -> list[str]:
    return [f":(glob){pattern}{below}" for pattern in patterns for below in ("", "/**")]


def _included(source: Path, target: Path, left_out: dict[str, list[str]]) -> set[str]:
    def matching(lines: Sequence[str]) -> list[str]:
        return list_untracked(source, "--ignored", "--exclude-from=/dev/stdin", stdin=os.fsencode("\n".join(lines)))

    file = next((root / INCLUDE_FILE for root in (target, source) if (root / INCLUDE_FILE).is_file()), None)
    content = file.read_bytes().removeprefix(codecs.BOM_UTF8) if file else b""
    if b"\0" in content:
        left_out["the list is not saved as UTF-8"] = [f"what {INCLUDE_FILE} names"]
        return set()
    if not (lines := [line for line in map(os.fsdecode, content.splitlines()) if line.strip() and line[0] != "#"]):
        return set()
    named = _entering_only_named(source, lines, matching)
    found = ignored_among(source, named)
    left_out[_NOT_IGNORED] += named - found
    for line in lines:
        if not (_WILDCARD.search(name := line.rstrip(" ").strip("/")) or line[0] == "!"):
            is_there = os.path.lexists(source / name) or any(f"/{name}/" in f"/{path}/" for path in named)
            left_out[_NOT_THERE] += [] if is_there else [name]
    return found


def _entering_only_named(
    source: Path, patterns: Sequence[str], find: Callable[[Sequence[str]], Iterable[str]]
) -> set[str]:
    """A stray match would leave a stub of a dependency folder, which passes for an install."""
    folder_of = cache(partial(dependency_folder_of, root=source))

    found_by = cache(lambda some: set(find(some)) if some else set())

    @cache
    def named_in(folder: str) -> set[str]:
        return found_by(tuple(pattern for pattern in patterns if pattern[0] == "!" or _names(pattern, folder)))

    placed = ((path, folder_of(f"{os.path.dirname(path)}/")) for path in found_by(tuple(patterns)))
    return {path for path, folder in placed if folder is None or path in named_in(folder)}


def _names(pattern: str, folder: str) -> bool:
    """Itself, or a folder that holds all of it."""
    parts = (pattern := pattern.rstrip(" ").strip("/")).split("/")
    is_above = folder.startswith(f"{pattern}/")
    return is_above or any(part.strip("*") and fnmatchcase(os.path.basename(folder), part) for part in parts)


def _is_called_unsent(name: str, notes: Sequence[str]) -> bool:
    """Itself or a file in it. It may also be among those that a note only counts."""
    mention = rf"[ /]{re.escape(name.strip('/'))}(/|, |\. )| and [\d,]+ more\. "
    return any(note.startswith(NOT_SENT) and re.search(mention, note) for note in notes)


def _note(reason: str, names: Sequence[str], source: Path) -> str:
    advice = _TIED_ADVICE if reason == _TIED else ""
    return f"{NOT_COPIED}, because {reason.format(source)}: {some_of(names, _NAMES_SHOWN)}.{advice}"
