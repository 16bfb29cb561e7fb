"""One workspace's own work: what it has changed since its fork point, and how that meets its base."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.crowds import TOP_FILES
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.commits import parent_options
from stead.hostnode.git.fork_point import Line, leads_further, merge_base, note_merge_base
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.trial_merge import STAND_IN_IDENTITY
from stead.hostnode.observation.scope import ROOT
from stead.hostnode.review.footprint import Footprint
from stead.hostnode.review.forks import MAX_COMMITS, Fork, commits_beyond, find_fork, heads_of
from stead.hostnode.review.trees import Differ, TreeDiff
from stead.messages.errors import GitFailed, TooLarge
from stead.messages.review import DiffTotal, total_of
from stead.messages.workspace import GitState, WorkspaceRecord

#: Limit: Changed files of a task, past which its total and its conflicts are unknown.
MAX_FILES = 10_000
LARGE_LINES = 20_000
_LINES_PER_FILE = 300
_REMEMBERED_BASES = 64
_NO_CHANGES = TreeDiff({}, set(), {}, set(), [])


class OwnHistory(NamedTuple):
    """What follows from the refs alone."""

    heads: tuple[str, ...]
    lines: Sequence[Line]
    fork: Fork
    commits: frozenset[str]  # its own
    paths: frozenset[str]  # that those touch, even if a later one takes the change back


class Side(NamedTuple):
    """One side of a merge."""

    commit: str
    footprint: Footprint
    start: str
    commits: frozenset[str] = frozenset()
    unseen: frozenset[str] = frozenset()  # files and folders whose changes `commit` lacks


class Work(NamedTuple):
    checkout: Checkout
    history: OwnHistory
    capture: Capture | None  # None if it has nothing uncommitted
    changes: TreeDiff
    side: Side
    bases: list[Side]  # what the base and its upstream have gained, where that meets it
    total: DiffTotal | None
    problem: str  # why its conflicts are unknown, whatever the trials say

    @property
    def can_conflict(self) -> bool:
        return bool(self.side.footprint.paths) and not self.history.fork.is_rootless


def has_no_work(record: WorkspaceRecord, git: GitState, lines: Sequence[Line]) -> bool:
    """Known without a process, for the many that are idle. `ahead` counts from the base for as long as that exists."""
    is_contained = not git.ahead and any(line.name == record.base for line in lines)
    return not git.dirty and not git.operation and (is_contained or not lines or git.head == lines[0].tip)


class Examiner:
    """For one workspace, on one thread. It asks git only about what differs from its last answer."""

    def __init__(self, workspace_id: str, checkout: Checkout, reader: RefReader, checkpoints: Checkpoints) -> None:
        self.checkout = checkout
        self._id = workspace_id
        self._reader = reader
        self._checkpoints = checkpoints
        self._last: Work | None = None

    def examine(self, record: WorkspaceRecord, git: GitState, lines: Sequence[Line], *, has_new_files: bool) -> Work:
        _check_size(git.changed_files)
        last, capture = self._last, None
        if git.dirty:
            capture = (
                last.capture if last and last.capture and not has_new_files else self._checkpoints.latest(self._id)
            )
        if capture and {ROOT, TOP_FILES}.intersection(capture.crowded):
            raise TooLarge("It has too many untracked files to compare.")
        heads = heads_of(self.checkout, capture.head if capture else git.head)
        if last and (last.capture, last.history.heads, last.history.lines) == (capture, heads, lines):
            return last
        self._last = self._work(self._history(record, heads, lines), capture)
        return self._last

    def _history(self, record: WorkspaceRecord, heads: tuple[str, ...], lines: Sequence[Line]) -> OwnHistory:
        before = self._last and self._last.history
        if before and (before.heads, before.lines) == (heads, lines):
            return before
        if before:
            self._carry_merge_bases_over(before, lines)
        fork = find_fork(self._reader, self.checkout, record, heads, lines)
        if before and (before.heads, before.fork.start) == (heads, fork.start):
            return before._replace(lines=lines, fork=fork)
        commits, paths = ([], set()) if set(heads) <= {fork.start} else self._own_commits(heads, fork)
        return OwnHistory(heads, lines, fork, frozenset(commits), frozenset(paths))

    def _carry_merge_bases_over(self, before: OwnHistory, lines: Sequence[Line]) -> None:
        """A base that has only gained other people's commits meets it where it did. All tasks share these questions."""
        reader, start, tips = self._reader, before.fork.start, {line.name: line.tip for line in lines}
        for old in before.lines if len(before.heads) == 1 else ():
            head, tip = before.heads[0], tips.get(old.name, old.tip)
            if leads_further(reader, tip, old.tip) and merge_base(reader, head, old.tip) == start:
                gained = commits_beyond(reader.common_dir, (tip,), old.tip)
                if len(gained) <= MAX_COMMITS and before.commits.isdisjoint(gained):
                    note_merge_base(reader, head, tip, start)

    def _own_commits(self, heads: tuple[str, ...], fork: Fork) -> tuple[list[str], set[str]]:
        commits = commits_beyond(self._reader.common_dir, heads, None if fork.is_rootless else fork.start)
        if len(commits) > MAX_COMMITS:
            raise TooLarge(f"It has more than {MAX_COMMITS:,} commits of its own, which is too many to compare.")
        listing = "".join(f"{commit}\n" for commit in commits).encode()
        options = ("--stdin", "-r", "-z", "--root", "--name-only", "--no-commit-id", "--no-renames")
        paths = set(ask_git(self._reader.common_dir, "diff-tree", *options, stdin=listing).fields)
        _check_size(len(paths))
        return [*commits], paths

    def _work(self, history: OwnHistory, capture: Capture | None) -> Work:
        last, start = self._last, history.fork.start
        if last and (last.capture, last.history.heads, last.side.start) == (capture, history.heads, start):
            changes, commit = last.changes, last.side.commit
        else:
            end = capture.view if capture else next(iter(history.heads), start)
            changes = _NO_CHANGES if end == start else self._changes(start, end, capture)
            commit = self._commit(history.heads, capture) if capture else end
        unseen = frozenset([*capture.left_out, *capture.crowded] if capture else ())
        footprint = Footprint(changes, history.paths | unseen)
        bases, aliases = [], dict[str, str]()
        for tip, common in self._moved_bases(history) if footprint.paths else ():
            base = _footprint_between(self.checkout.common_dir, common, tip)
            if base.meets(footprint):
                bases.append(Side(tip, base, common))
                if not base.deleted.isdisjoint(footprint.paths):
                    renames = _renames_between(self.checkout.common_dir, common, tip)
                    aliases |= {path: renames[path] for path in footprint.paths if path in renames}
        if aliases:
            footprint = Footprint(changes, history.paths | unseen, aliases)
        side = Side(commit, footprint, start, history.commits, unseen)
        total = total_of(changes.files, capture.left_out if capture else ())
        work = Work(self.checkout, history, capture, changes, side, bases, total, "")
        if capture and capture.crowded:
            return work._replace(total=None, problem=f"{capture.crowded[0]}/ has too many untracked files to compare.")
        return work._replace(problem=history.fork.note) if history.fork.is_rootless else work

    def _changes(self, start: str, end: str, capture: Capture | None) -> TreeDiff:
        last = self._last
        differ = Differ(self.checkout.path, self._checkpoints.environment(self._id) if capture else {})
        if capture and last and last.side.start == start and _is_large(last.changes):
            with suppress(GitFailed):  # the last capture may have been cleared away
                return differ.changes_after(last.changes, start, last.side.commit, end)
        return differ.changes(start, end)

    def _moved_bases(self, history: OwnHistory) -> list[tuple[str, str]]:
        """The tip of each that has commits which it lacks, with the last one that they share."""
        moved = {}
        for line in history.lines:
            if not history.fork.is_rootless and (line.is_base or line == history.fork.base):
                shared = [merge_base(self._reader, head, line.tip) for head in history.heads]
                if line.tip not in shared:
                    moved[line.tip] = shared[0] or history.fork.start
        return list(moved.items())

    def _commit(self, heads: Sequence[str], capture: Capture) -> str:
        if len(heads) < 2:
            return capture.commit
        parents = parent_options(heads)
        environment = self._checkpoints.scratch_environment(self._id) | STAND_IN_IDENTITY
        arguments = ("commit-tree", "--no-gpg-sign", *parents, capture.view)
        return ask_git(self.checkout.path, *arguments, env=environment).text


def _is_large(changes: TreeDiff) -> bool:
    """Whether reading it all again would cost more than a second process."""
    return sum(_LINES_PER_FILE + each.lines_added + each.lines_removed for each in changes.files) >= LARGE_LINES


def _check_size(files: int) -> None:
    if files > MAX_FILES:
        raise TooLarge(f"It changes more than {MAX_FILES:,} files, which is too many to compare.")


# Tasks that began together ask the same of their base.
@lru_cache(_REMEMBERED_BASES)
def _footprint_between(common_dir: Path, start: str, end: str) -> Footprint:
    return Footprint(Differ(common_dir, {}).changed_paths(start, end))


@lru_cache(_REMEMBERED_BASES)
def _renames_between(common_dir: Path, start: str, end: str) -> dict[str, str]:
    return Differ(common_dir, {}).changed_paths(start, end, renames=True).renames
