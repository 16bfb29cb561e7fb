"""The files of a conflict that is being solved, and whether they still hold git's markers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from stead.hostnode.git.command import nul_ended
from stead.hostnode.updating.worktree import Worktree

_OUTER_MARKER = re.compile(rb"(<{7,}|>{7,})( .*)?")
_ANY_MARKER = re.compile(_OUTER_MARKER.pattern + rb"|={7}|\|{7}( .*)?")


def unmerged_paths(worktree: Worktree) -> list[str]:
    return [*dict.fromkeys(row.partition("\t")[2] for row in worktree.ask("ls-files", "-z", "--unmerged").fields)]


def edited_paths(worktree: Worktree, *since: str) -> list[str]:
    """Tracked files that differ from the index, or from a commit. A submodule that lags behind is no edit."""
    listing = ("diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=all", *since, "--")
    return [*dict.fromkeys(worktree.git(*listing).fields)]


def stage(worktree: Worktree, paths: Collection[str]) -> None:
    if paths:
        worktree.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_ended(paths))


def unstage(worktree: Worktree, paths: Collection[str], tree: str = "HEAD") -> None:
    """Gives these entries of the index what the tree has."""
    if paths:
        wanted = nul_ended(f":(literal){path}" for path in paths)
        worktree.git("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", tree, stdin=wanted)


def still_marked(worktree: Worktree, unmerged: Collection[str], incoming: str | None) -> list[str]:
    """`incoming` names the commit that is being brought in, whose other files may have been staged with markers.

    A line that either side has is no marker, and only in an unmerged file is ======= taken for one.
    """
    marked = []
    for path in dict.fromkeys([*unmerged, *(edited_paths(worktree, "HEAD") if incoming else ())]):
        pattern = _ANY_MARKER if path in unmerged else _OUTER_MARKER
        if found := _markers_in(worktree.path / path, pattern):
            for side in (f":2:{path}", f":3:{path}") if path in unmerged else (f"HEAD:{path}", f"{incoming}:{path}"):
                found -= _markers(
                    worktree.ask("cat-file", "blob", side, ok_codes=(0, 128)).stdout.splitlines(), pattern
                )
        if found:
            marked.append(path)
    return marked


def _markers_in(file: Path, pattern: re.Pattern[bytes]) -> Counter[bytes]:
    if file.is_symlink() or not file.is_file():
        return Counter()
    with file.open("rb") as lines:
        return _markers(lines, pattern)


def _markers(lines: Iterable[bytes], pattern: re.Pattern[bytes]) -> Counter[bytes]:
    return Counter(match[0] for line in lines if (match := pattern.fullmatch(line.rstrip(b"\r\n"))))
