"""Commit counts for all the checkouts of a repository, from a few walks however many checkouts there are.

Where libgit2 cannot read the repository (SHA-256, reftable or replaced commits), a move of the base costs one git
process for each distinct HEAD.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import NamedTuple

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.git.readers.parsing import parse_counts, parse_parents
from stead.messages.errors import GitFailed

_MAX_LISTED_COMMITS = 5000  # past this, git counts them and they never enter this process
_MAX_REMEMBERED = 4096


class Head(NamedTuple):
    branch: str | None
    commit: str

    @property
    def ref(self) -> str | None:
        return self.branch and BRANCHES + self.branch


class History:
    """Not thread-safe. What it remembers holds until commits get other parents, as when a shallow clone deepens."""

    def __init__(self, reader: RefReader) -> None:
        self._reader = reader
        self._distances: dict[tuple[str, str], tuple[int, int]] = {}
        self._measured: tuple[str, int] | None = None
        self._remote_tips: frozenset[str] = frozenset()
        self._unpushed: dict[str, int] = {}
        self._held_by: Mapping[str, str] = {}
        self._unique: dict[Head, int] = {}

    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]:
        if (commit, base) not in self._distances:
            if len(self._distances) > _MAX_REMEMBERED:
                self._distances.clear()
            self._distances[commit, base] = self._reader.ahead_behind(commit, base)
        return self._distances[commit, base]

    def unpushed(self, commits: Collection[str], remote_tips: frozenset[str]) -> dict[str, int]:
        if remote_tips != self._remote_tips or len(self._unpushed) > _MAX_REMEMBERED:
            self._remote_tips, self._unpushed = remote_tips, {}
        unknown = [commit for commit in set(commits) if commit not in self._unpushed and commit not in remote_tips]
        reach = self._reach(unknown, remote_tips) if remote_tips and len(unknown) > 1 else None
        for index, commit in enumerate(unknown):
            self._unpushed[commit] = self._count(commit, remote_tips) if reach is None else _reached(reach, index, 0)
        return {commit: self._unpushed.get(commit, 0) for commit in commits}

    def recall_unpushed(self, commit: str) -> int | None:
        """As of the last count. This alone may be called from any thread."""
        return 0 if commit in self._remote_tips else self._unpushed.get(commit)

    def unique(self, heads: Collection[Head], refs: Mapping[str, str]) -> dict[Head, int]:
        """For each head, the commits that none of `refs` holds but its own branch."""
        if refs != self._held_by or len(self._unique) > _MAX_REMEMBERED:
            self._held_by, self._unique = refs, {}
        if unknown := [head for head in set(heads) if head not in self._unique]:
            holders = Counter(refs.values())
            alone = [h for h in unknown if holders[h.commit] == (refs.get(h.ref or "") == h.commit)]
            self._unique |= dict.fromkeys(unknown, 0) | self._count_unique(alone, refs)
        return {head: self._unique[head] for head in heads}

    def _count_unique(self, heads: Sequence[Head], refs: Mapping[str, str]) -> dict[Head, int]:
        if not heads:
            return {}
        own_refs = {head.ref for head in heads}
        others = {tip for name, tip in refs.items() if name not in own_refs}
        if len(heads) == 1:
            return {heads[0]: self._count(heads[0].commit, others)}
        reach = self._reach([head.commit for head in heads], others)
        if reach is None:
            # Each half's branches then hide from the other half the long history that they share.
            return self._count_unique(heads[::2], refs) | self._count_unique(heads[1::2], refs)
        branches = sum(1 << index for index, head in enumerate(heads) if head.branch)
        return {head: _reached(reach, index, branches & ~(1 << index)) for index, head in enumerate(heads)}

    def _reach(self, tips: Sequence[str], hidden: Iterable[str]) -> Counter[int] | None:
        """How many commits each set of tips reaches, a set being a bit for each tip. None if there are too many."""
        parents = parse_parents(self._walk(tips, hidden, "--parents", f"--max-count={_MAX_LISTED_COMMITS}"))
        if len(parents) == _MAX_LISTED_COMMITS:
            return None
        reached_by: Counter[str] = Counter()
        for index, tip in enumerate(tips):
            reached_by[tip] |= 1 << index
        for commit in reversed(list(TopologicalSorter(parents).static_order())):
            for parent in parents.get(commit, ()):
                reached_by[parent] |= reached_by[commit]
        return Counter(reached_by[commit] for commit in parents)

    def _count(self, commit: str, hidden: Collection[str]) -> int:
        if hidden:
            return parse_counts(self._walk([commit], hidden, "--count"), 1)[0]
        if length := self._length(commit):
            self._measured = commit, length
        return length

    def _length(self, commit: str) -> int:
        """A whole history is walked once. After that, the distance from the last commit measured is enough."""
        if self._measured:
            known, length = self._measured
            with suppress(GitFailed):  # it may have been collected since
                ahead, behind = self.ahead_behind(commit, known)
                return length + ahead - behind
        return parse_counts(self._walk([commit], (), "--count"), 1)[0]

    def _walk(self, tips: Iterable[str], hidden: Iterable[str], *options: str) -> bytes:
        revisions = "\n".join([*tips, *(f"^{tip}" for tip in hidden), ""]).encode()
        # A ref to an object that is gone holds nothing, and must not spoil the counts of every checkout.
        arguments = ("rev-list", *options, "--ignore-missing", "--stdin")
        return ask_git(self._reader.common_dir, *arguments, stdin=revisions).stdout


def _reached(reach: Counter[int], index: int, rivals: int) -> int:
    return sum(count for tips, count in reach.items() if tips >> index & 1 and not tips & rivals)
