"""What differs between a working tree and HEAD, kept path by path so that git can be asked about a part."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from stead.hostnode.git.command import GitResult, Lane, ask_git, nul_ended
from stead.hostnode.git.readers.parsing import LineCount, Status, parse_attribute, parse_numstat, parse_status
from stead.hostnode.observation.large_files import LARGE_BYTES, large_among
from stead.hostnode.observation.scope import EVERYTHING, few, pathspec, reachable, within
from stead.hostnode.observation.spelling import has_one_spelling
from stead.hostnode.observation.untracked import Counted, count_lines
from stead.messages.errors import GitFailed

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
# Git then takes a large blob for binary without loading it. A large file on disk it would still hash.
_DIFF = ("-c", f"core.bigFileThreshold={LARGE_BYTES}", "diff", "--numstat", "-z", "--no-ext-diff", "--no-textconv")
_UNMERGED = {"DD", "AU", "UD", "UA", "DU", "AA", "UU"}
_DELETED = {" D", "D "}
_UNREADABLE = re.compile(
    rb"^warning: could not open directory (?!.*: (No such file or directory|Not a directory)$).*"
    rb"|^.*: (Permission denied|Input/output error|File name too long|Operation not permitted)$",
    re.MULTILINE,
)
_UNREADABLE_RULES = re.compile(rb"^warning: unable to access .*", re.MULTILINE)  # which hides no file

T = TypeVar("T")


class Totals(NamedTuple):
    lines_added: int = 0
    lines_removed: int = 0
    changed_files: int = 0
    untracked_files: int = 0
    unmerged_files: int = 0


class Changed(NamedTuple):
    code: str
    added: int = 0
    removed: int = 0


class ClosedFolders(NamedTuple):
    """Those that git does not enter."""

    ignored: frozenset[str]  # none holds a tracked file
    nested: frozenset[str]  # repositories that are not submodules

    def differences(self, other: ClosedFolders) -> frozenset[str]:
        return (self.ignored ^ other.ignored) | (self.nested ^ other.nested)


def closed_in(ignored: Iterable[str], untracked: Iterable[str]) -> ClosedFolders:
    return ClosedFolders(*(frozenset(path[:-1] for path in paths if path[-1] == "/") for paths in (ignored, untracked)))


def read_status(root: Path, scope: frozenset[str], environment: Mapping[str, str]) -> tuple[Status, str]:
    """Also git's complaint about what it could not read, for which it does not fail."""
    result = ask_git(root, *_STATUS, *pathspec(scope), env=environment, lane=Lane.OBSERVE)
    complaint = _UNREADABLE.search(_UNREADABLE_RULES.sub(b"", result.stderr))
    return parse_status(result.stdout), complaint[0].decode(errors="replace") if complaint else ""


class ChangedFiles:
    """A partial scan is right only while HEAD, the index and the rules are those of the last whole one."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._environment: Mapping[str, str] = {}
        self._tracked: dict[str, Changed] = {}
        self._untracked: dict[str, Counted] = {}
        self._renames: list[LineCount] = []
        self._unreadable = ""
        self.large: set[str] = set()  # among the changed files that are tracked
        self.ignored: set[str] = set()  # a folder ends with a slash
        self.closed = closed_in((), ())

    def scan(
        self, paths: Iterable[str], tree: str, environment: Mapping[str, str], *, respelled: bool, recounts: bool = True
    ) -> None:
        """Brings the paths, and all below them, up to date against `tree`.

        Without `recounts`, `tree` and the attributes are those of the last scan, so a deleted file keeps its count.
        """
        self._environment = environment
        scope = EVERYTHING if self._unreadable else few(reachable(self._root, p, self.ignored) for p in few(paths))
        known = chain(self._tracked, self._untracked, self.ignored)
        if respelled and scope != EVERYTHING and not has_one_spelling(self._root, scope, known, environment):
            scope = EVERYTHING
        status, self._unreadable = read_status(self._root, scope, environment)
        inside = within(scope)
        candidates = self._rename_candidates()
        self._tracked = _without(self._tracked, inside) | self._count_tracked(status, inside, tree, recounts)
        untracked = self._count_untracked(list(filter(inside, status.untracked)))
        self._untracked = _without(self._untracked, inside) | untracked
        self.ignored = {path for path in self.ignored if not inside(path)}.union(filter(inside, status.ignored))
        if any(map(inside, candidates | self._rename_candidates())):
            self._find_renames(tree)
        self.closed = closed_in(self.ignored, self._untracked)

    def paths(self) -> tuple[Collection[str], Collection[str], Collection[str]]:
        """Those that differ from the index, the untracked and the ignored. A later scan leaves these as they are."""
        return set(filter(self.is_modified, self._tracked)), self._untracked.keys(), self.ignored

    def is_untracked(self, path: str) -> bool:
        return path in self._untracked

    def is_modified(self, path: str) -> bool:
        """Whether it differs from the index."""
        return path in self._tracked and self._tracked[path].code[1] != " "

    def totals(self) -> Totals:
        if self._unreadable and not self._tracked and not self._untracked:
            raise GitFailed(f"git could not read all of {self._root}: {self._unreadable}")
        renamed = {path for rename in self._renames for path in (rename.path, rename.renamed_from)}
        counts: list[Changed | LineCount] = [change for path, change in self._tracked.items() if path not in renamed]
        counts += self._renames
        return Totals(
            sum(count.added for count in counts) + sum(counted.lines for counted in self._untracked.values()),
            sum(count.removed for count in counts),
            len(counts),
            len(self._untracked),
            sum(change.code in _UNMERGED for change in self._tracked.values()),
        )

    def _count_tracked(
        self, status: Status, inside: Callable[[str], bool], tree: str, recounts: bool
    ) -> dict[str, Changed]:
        tracked = {path: Changed(code) for path, code in status.tracked.items() if inside(path)}
        self.large = {path for path in self.large if not inside(path)} | large_among(self._root, tracked)
        gone = () if recounts else (path for path, change in tracked.items() if change.code in _DELETED)
        known = {path: was for path in gone if (was := self._tracked.get(path)) and was.code == tracked[path].code}
        counted = tracked.keys() - self.large - known.keys()
        for count in self._diff(tree, counted, self.large, "--no-renames") if counted else ():
            if count.path in tracked:
                tracked[count.path] = Changed(tracked[count.path].code, count.added, count.removed)
        return tracked | known

    def _count_untracked(self, paths: list[str]) -> dict[str, Counted]:
        files = [path for path in paths if not path.endswith("/")]
        counts = dict.fromkeys(paths, Counted(0, None))
        if files:
            names = nul_ended(files)
            attributes = parse_attribute(self._git("check-attr", "-z", "--stdin", "diff", stdin=names).stdout)
            for path in files:
                counts[path] = count_lines(f"{self._root}/{path}", attributes.get(path, ""), self._untracked.get(path))
        return counts

    def _rename_candidates(self) -> set[str]:
        """Git pairs only new paths with deleted ones, so those alone give the renames of the whole tree."""
        new = {path for path, change in self._tracked.items() if "A" in change.code or "U" in change.code}
        gone = {path for path, change in self._tracked.items() if "D" in change.code or "U" in change.code}
        return new | gone if new and gone else set()

    def _find_renames(self, tree: str) -> None:
        candidates = self._rename_candidates()
        # Of a large file that is as it was staged, git knows the object without reading it.
        unread = {path for path in self.large if self.is_modified(path)}
        counts = self._diff(tree, candidates - unread, unread, "--find-renames") if candidates - unread else []
        self._renames = [count for count in counts if count.renamed_from]

    def _diff(self, tree: str, paths: set[str], left_out: set[str], renames: str) -> list[LineCount]:
        wanted = [f":(literal){path}" for path in few(paths) - EVERYTHING]
        unwanted = [f":(literal,exclude){path}" for path in left_out]
        result = self._git(*_DIFF, renames, tree, "--", *wanted, *unwanted, env={"GIT_LITERAL_PATHSPECS": "0"})
        return parse_numstat(result.stdout)

    def _git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> GitResult:
        return ask_git(self._root, *args, stdin=stdin, env={**self._environment, **env}, lane=Lane.OBSERVE)


def _without(entries: dict[str, T], inside: Callable[[str], bool]) -> dict[str, T]:
    return {path: entry for path, entry in entries.items() if not inside(path)}
