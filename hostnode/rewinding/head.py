"""Where HEAD and its branch go, now that the branch may have been renamed, deleted, moved or taken by another."""

import os
import re
from collections.abc import Mapping
from functools import cached_property

import msgspec

from stead.hostnode.git.branch_use import branch_of, holder_of
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git, git
from stead.hostnode.git.default_branch import default_branch
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.operation_state import OTHER_REBASED_BRANCHES, REBASE_FOLDERS
from stead.hostnode.git.profiles import CHANGING_REFS, Profile
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.git.reflog import read_reflog
from stead.hostnode.objects.plumbing import plumb
from stead.messages.errors import BranchClash
from stead.messages.quantities import counted

_RENAMED = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/\S+")
_LISTED_COMMITS = 5


class Position(msgspec.Struct, frozen=True):
    branch: str | None  # None when detached
    commit: str | None  # None before the first


class BranchMove(msgspec.Struct, frozen=True):
    name: str
    old: str | None
    new: str | None


class HeadMove(msgspec.Struct, frozen=True):
    before: Position
    after: Position
    branch: BranchMove | None = None
    operation_refs_before: dict[str, str] = {}
    operation_refs_after: dict[str, str] = {}

    def carry_out(self, checkout: Checkout, reason: str) -> None:
        """Git itself refuses if the branch has moved since this was planned."""
        _replace_refs(checkout, self.operation_refs_before, self.operation_refs_after)
        if self.branch:
            move_branch(checkout, self.branch, reason, CHANGING_REFS)
        if self._moves_head:
            _set_head(checkout, self.after, reason, CHANGING_REFS)

    def take_back(self, checkout: Checkout, reader: RefReader, reason: str) -> None:
        """Safe to repeat. No hook can refuse it."""
        profile, moved = CHANGING_REFS._replace(runs_hooks=False), self.branch
        if self._moves_head and Position(*reader.head(checkout)) == self.after:
            _set_head(checkout, self.before, reason, profile)
        if moved and reader.resolve(BRANCHES + moved.name) == moved.new:
            move_branch(checkout, BranchMove(moved.name, moved.new, moved.old), reason, profile)
        _replace_refs(checkout, self.operation_refs_after, self.operation_refs_before)

    @property
    def _moves_head(self) -> bool:
        return self.before.branch != self.after.branch or (self.after.branch is None and self.before != self.after)


class HeadPlan:
    """`own_branch` is the one that the worktree was made with. A copy goes onto that, whatever its source was on."""

    def __init__(
        self,
        checkout: Checkout,
        reader: RefReader,
        wanted: Position,
        operation: Mapping[str, bytes],
        own_branch: str | None,
        *,
        is_copy: bool,
    ) -> None:
        self._checkout = checkout
        self._reader = reader
        self._own_branch = own_branch
        self.operation = dict(operation)  # the state files, naming the branch as it is called now
        self.notes: list[str] = []
        self.dropped = ""  # names the commits that leave a branch which is not the task's own
        before = Position(*reader.head(checkout))
        meant = branch_meant(wanted, operation)
        if is_copy:
            self.operation.pop(OTHER_REBASED_BRANCHES, None)
            name = own_branch
            on_branch = bool(wanted.branch or not (self._rebase_folder or "BISECT_START" in operation))
        else:
            name = meant.branch and self._name_today(meant.branch)
            on_branch = wanted.branch is not None
        tip = reader.resolve(BRANCHES + name) if name else None
        # A bisection only returns to its branch, and has no say in where that is.
        goal = meant.commit if on_branch or self._rebase_folder else tip or wanted.commit
        if name and (obstacle := self._obstacle(name, tip, goal)):
            if wanted.commit is None:
                raise BranchClash(f"The checkpoint is from before the first commit on {name}, which {obstacle}.")
            self.notes.append(f"The branch {name} {obstacle}, so it was left alone and HEAD is detached.")
            name = None
        branch = BranchMove(name, tip, goal) if name and tip != goal else None
        self.move = HeadMove(before, Position(name if on_branch else None, wanted.commit), branch)
        if branch:
            self._describe(branch)
        if name != meant.branch:
            self._return_to(name, wanted)

    @cached_property
    def _current(self) -> str | None:
        return branch_of(self._checkout.admin_dir)

    @property
    def _rebase_folder(self) -> str | None:
        return _rebase_folder(self.operation)

    def _name_today(self, name: str) -> str:
        """A name that was given up may be in use again, so the current branch's past comes first."""
        if name == self._current:
            return name
        if self._current and self._was_called(self._current, name):
            return self._current
        if self._reader.resolve(BRANCHES + name):
            return name
        subjects = ("log", "--walk-reflogs", "--branches", "--format=%gD", "--fixed-strings", "--max-count=1")
        found = ask_git(self._checkout.path, *subjects, f"--grep-reflog=Branch: renamed {BRANCHES}{name} to ", "--")
        return found.text.rpartition("@{")[0].removeprefix(BRANCHES) or name

    def _was_called(self, branch: str, name: str) -> bool:
        entries = read_reflog(self._checkout.common_dir, BRANCHES + branch)
        return any((renamed := _RENAMED.fullmatch(entry.message)) and renamed[1] == name for entry in entries)

    def _is_own(self, name: str) -> bool:
        """A worktree may have been made on the default branch, which is everyone's."""
        own, default = self._own_branch, default_branch(self._reader)
        if default and default.name == name:
            return False
        return own is not None and (name == own or self._was_called(name, own))

    def _obstacle(self, name: str, tip: str | None, goal: str | None) -> str:
        if name == self._current and tip == goal:
            return ""
        if name != self._current and (holder := holder_of(self._checkout.common_dir, name)):
            return f"is checked out at {holder}"
        if tip is None:
            names = self._reader.branches()
            clashing = (other for other in names if other.startswith(f"{name}/") or name.startswith(f"{other}/"))
            return f"cannot exist beside {other}" if (other := next(clashing, None)) else ""
        # No checkpoint of this worktree holds the tip of a branch that it has left.
        if name != self._current and tip != goal and not self._is_own(name) and self._left_behind(tip, goal):
            return "has moved on, and is not this task's own"
        return ""

    def _left_behind(self, tip: str, goal: str | None) -> list[str]:
        listing = ("rev-list", "--no-commit-header", "--format=%h %s (%an)", tip, *([f"^{goal}"] if goal else []))
        return [line for line in ask_git(self._checkout.path, *listing, "--").text.split("\n") if line]

    def _describe(self, moved: BranchMove) -> None:
        if moved.old is None:
            self.notes.append(f"The branch {moved.name} had been deleted, and was made again.")
        elif commits := self._left_behind(moved.old, moved.new):
            count = counted(len(commits), "commit")
            self.notes.append(f"Took {count} off the branch {moved.name}, which was at {moved.old[:12]}.")
            if not self._is_own(moved.name):
                listed = "".join(f"\n  {commit[:120]}" for commit in commits[:_LISTED_COMMITS])
                self.dropped = (
                    f"It would take {count} off {moved.name}, which is not a branch of this task's own:{listed}"
                )

    def _return_to(self, name: str | None, wanted: Position) -> None:
        if folder := self._rebase_folder:
            self.operation[f"{folder}/head-name"] = os.fsencode(f"{BRANCHES}{name}\n" if name else "detached HEAD\n")
        if "BISECT_START" in self.operation:
            self.operation["BISECT_START"] = os.fsencode(f"{name or wanted.commit}\n")


def branch_meant(position: Position, operation: Mapping[str, bytes]) -> Position:
    """The branch that HEAD is on or that the operation will return to, and where that branch must be."""

    def text(name: str) -> str:
        return os.fsdecode(operation.get(name, b"").strip())

    if position.branch:
        return position
    if folder := _rebase_folder(operation):
        ref = text(f"{folder}/head-name")
        name = ref.removeprefix(BRANCHES) if ref.startswith(BRANCHES) else None
        return Position(name, text(f"{folder}/orig-head") or position.commit)
    start = text("BISECT_START")
    return Position(start, position.commit) if start and not OBJECT_ID.fullmatch(start) else position


def _rebase_folder(operation: Mapping[str, bytes]) -> str | None:
    return next((folder for folder in REBASE_FOLDERS if f"{folder}/head-name" in operation), None)


def _replace_refs(checkout: Checkout, old: dict[str, str], new: dict[str, str]) -> None:
    if old != new:
        lines = [*(f"delete {name}" for name in old.keys() - new), *(f"update {name} {new[name]}" for name in new)]
        locks = Locks.on_head(checkout, "packed-refs")
        plumb(checkout.admin_dir, "update-ref", "--no-deref", "--stdin", lines=lines, locks=locks)


def move_branch(checkout: Checkout, move: BranchMove, reason: str, profile: Profile = CHANGING_REFS) -> None:
    ref = BRANCHES + move.name
    change = (ref, move.new, move.old or "") if move.new else ("-d", ref, move.old or "")
    locks = Locks.on_head(checkout, ref, *(() if move.new else ("packed-refs",)))
    git(checkout.path, "update-ref", "-m", reason, *change, profile=profile, locks=locks)


def _set_head(checkout: Checkout, position: Position, reason: str, profile: Profile) -> None:
    if position.branch:
        command = ("symbolic-ref", "-m", reason, "HEAD", BRANCHES + position.branch)
        git(checkout.path, *command, profile=profile, locks=Locks.on_head(checkout))
    elif position.commit:
        detach = ("update-ref", "--no-deref", "-m", reason, "HEAD", position.commit)
        git(checkout.path, *detach, profile=profile, locks=Locks.on_head(checkout))
