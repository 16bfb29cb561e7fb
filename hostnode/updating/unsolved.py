"""Which files of a conflict nobody has solved yet."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from stead.hostnode.git.hashing import blob_id
from stead.hostnode.git.tree_changes import Listed
from stead.hostnode.updating.merging import MERGED_AS_TEXT, Conflicting
from stead.hostnode.updating.unmerged import INCOMING, OURS, THEIRS, edited_paths, id_in, unmerged_entries
from stead.hostnode.updating.worktree import Worktree

CLASH = "A file, link or folder clashed, and git put one side under another name"
SOLVING_A_CLASH = "Move each to where it belongs and `git add` it there, or remove it."

_USUAL_MARKER_SIZE = 7
_SNIFFED_BYTES = 8000  # git takes a file for binary if these hold a NUL


def still_marked(worktree: Worktree, unmerged: Collection[str], incoming: str | None) -> list[str]:
    """`incoming` names the commit that is being brought in, whose other files may have been staged with markers.

    A line that either side has is no marker, and only in an unmerged file is ======= taken for one.
    """
    marked, paths = [], dict.fromkeys([*unmerged, *(edited_paths(worktree, "HEAD") if incoming else ())])
    for path, size in worktree.attribute("conflict-marker-size", paths).items():
        pattern = _marker_pattern(size, with_inner=path in unmerged)
        if found := _markers_in(worktree.path / path, pattern):
            for side in (f":2:{path}", f":3:{path}") if path in unmerged else (f"HEAD:{path}", f"{incoming}:{path}"):
                lines = worktree.ask("cat-file", "blob", side, ok_codes=(0, 128)).stdout.splitlines()
                found -= _markers(lines, pattern) - _markers_of_renames(lines if path in unmerged else (), size)
        if found:
            marked.append(path)
    return marked


def mixed_by_git(worktree: Worktree, versions: Mapping[str, Listed]) -> list[str]:
    """Of these versions in the index, those that have markers already."""
    files = [path for path, version in versions.items() if version.is_plain_file]
    return [
        path
        for path, size in worktree.attribute("conflict-marker-size", files).items()
        if _markers_of_renames(worktree.ask("cat-file", "blob", versions[path].oid).stdout.splitlines(), size)
    ]


def swapped_by_git(worktree: Worktree, incoming: Mapping[str, Listed]) -> list[str]:
    """Where renames collide and the file is binary, git files HEAD's content as the incoming side's version."""
    commit = INCOMING.get(worktree.operation or "")
    return [
        path
        for path, version in incoming.items()
        if commit and version.is_plain_file
        if id_in(worktree, commit, path) not in ("", version.oid) and _is_binary(worktree, version)
    ]


def still_unchosen(worktree: Worktree) -> list[str]:
    """Those that cannot hold markers, and are as git left them. To take one so would drop a side unseen."""
    disputed = {
        path: (stages[OURS], stages[THEIRS])
        for path, stages in unmerged_entries(worktree).items()
        if {OURS, THEIRS} <= stages.keys() and stages[OURS].oid != stages[THEIRS].oid
    }
    drivers = worktree.attribute("merge", disputed)
    return [path for path, sides in disputed.items() if _is_unchosen(worktree, path, *sides, drivers[path])]


def clash_refusal(moved: Sequence[str]) -> str:
    return f"{Conflicting.at(moved, CLASH).message}\n{SOLVING_A_CLASH}"


def _is_unchosen(worktree: Worktree, path: str, ours: Listed, theirs: Listed, driver: str) -> bool:
    file = worktree.path / path
    if file.is_symlink():
        return blob_id(str(file), like=ours.oid) == ours.oid
    if ours.is_submodule and file.is_dir():  # git leaves it where it was, which may be at either side's commit
        asked = ("--git-dir", str(file / ".git"), "rev-parse", "--quiet", "--verify", "HEAD")
        return worktree.ask(*asked, ok_codes=(0, 1, 128)).text in ("", ours.oid, theirs.oid)
    if not file.is_file() or worktree.git("hash-object", "--", path).text != ours.oid:
        return False
    return driver not in MERGED_AS_TEXT or any(_is_binary(worktree, side) for side in (ours, theirs))


def _is_binary(worktree: Worktree, entry: Listed) -> bool:
    return b"\0" in worktree.ask("cat-file", "blob", entry.oid).stdout[:_SNIFFED_BYTES]


def _marker_length(size: str) -> int:
    return int(size) if re.fullmatch("[1-9][0-9]{0,3}", size) else _USUAL_MARKER_SIZE


def _markers_of_renames(lines: Iterable[bytes], size: str) -> Counter[bytes]:
    """Where renames collide, git merges first and files the result as a side. Its markers are then one longer."""
    return _markers(lines, re.compile(rb"(<{%d}|>{%d}) .+:.+" % ((_marker_length(size) + 1,) * 2)))


def _marker_pattern(size: str, *, with_inner: bool) -> re.Pattern[bytes]:
    """The usual size counts as well, since the attribute may have come with this very merge."""
    length = _marker_length(size)
    outer = rb"(<{%d,}|>{%d,})( .*)?" % ((min(length, _USUAL_MARKER_SIZE),) * 2)
    return re.compile(outer + rb"|={%d}|\|{%d}( .*)?" % (length, length) if with_inner else outer)


def _markers_in(file: Path, pattern: re.Pattern[bytes]) -> Counter[bytes]:
    if file.is_symlink() or not file.is_file():
        return Counter()
    with file.open("rb") as lines:
        return _markers(lines, pattern)


def _markers(lines: Iterable[bytes], pattern: re.Pattern[bytes]) -> Counter[bytes]:
    """Without its NULs, a marker in UTF-16 reads like any other."""
    plain = (line.replace(b"\0", b"").rstrip(b"\r\n") for line in lines)
    return Counter(match[0] for line in plain if (match := pattern.fullmatch(line)))
