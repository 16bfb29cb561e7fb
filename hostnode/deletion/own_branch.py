"""Which branch may go with a worktree. A name proves nothing, since branches are renamed and names are used again."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.branch_use import branch_of, holder_of
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import default_branch
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.git.reflog import CREATED_FROM, ReflogEntry, read_reflog
from stead.hostnode.machine.disk import stat_if_there
from stead.messages.branch import USUAL_DEFAULT_BRANCHES
from stead.messages.workspace import FrozenBranch, WorkspaceRecord

_RENAMED = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/\S+")
_COPIED, _SWITCHED = "Branch: copied ", "checkout: moving from "


class _Step(NamedTuple):
    """An entry of a branch's reflog, the name that the branch had then, and until when it kept that."""

    entry: ReflogEntry
    name: str
    until_s: float


class OwnBranch:
    """`admin_dir` is None once git has pruned the worktree."""

    def __init__(self, record: WorkspaceRecord, admin_dir: Path | None, reader: RefReader) -> None:
        self._record = record
        self._admin_dir = admin_dir
        self._reader = reader
        self._checked_out = branch_of(admin_dir) if admin_dir else None

    def to_delete(self) -> tuple[FrozenBranch | None, str]:
        """The branch that `--delete-branch` means, or why there is none."""
        for name in filter(None, (self._name, self._record.own_branch, self._checked_out)):
            if tip := self._tip(name):
                refusal = self._refusal(name)
                return None if refusal else FrozenBranch(name, tip), refusal
        return None, ""

    def confirm(self, asked: FrozenBranch, seen_head: str | None) -> tuple[FrozenBranch | None, str]:
        """What a delete that was asked for earlier may take now, or why it may take nothing."""
        if self._name and self._name != asked.name and self._was_called(asked.name) and not self.may_delete(asked.name):
            tip = self._tip(self._name)
            asked = FrozenBranch(self._name, tip if tip and tip == seen_head else asked.tip)
        if not self._tip(asked.name):
            return None, ""
        refusal = self._refusal(asked.name)
        return None if refusal else asked, refusal

    def may_delete(self, name: str) -> bool:
        return not self._refusal(name)

    def _refusal(self, name: str) -> str:
        default, base = default_branch(self._reader), self._record.base or ""
        # A branch that was made to follow a remote's has that one as its base.
        copies_base = base.startswith(REMOTES) and base.split("/", 3)[-1] == name != self._record.own_branch
        if name in (*USUAL_DEFAULT_BRANCHES, default and default.name):
            reason = "it is a default branch"
        elif base == BRANCHES + name or copies_base:
            reason = "it is the base"
        elif name != self._name and not self._was_begun_here(name):
            reason = "git's reflogs do not show it to be this worktree's own"
        elif name != self._checked_out and (holder := holder_of(self._reader.common_dir, name)):
            reason = f"{holder} uses it"
        else:
            return ""
        return f"The branch {name} stays, because {reason}."

    @cached_property
    def _name(self) -> str | None:
        """Today's name of the branch that it was made with. One made by hand has only the branch that it is on."""
        if (name := self._record.own_branch) is None:
            return self._checked_out
        before_leaving = list(takewhile(lambda entry: not entry.message.startswith(_SWITCHED), self._head_log))
        for entry in before_leaving:
            if entry.message.startswith(f"Branch: renamed {BRANCHES}{name} to "):
                name = entry.message.rpartition(" ")[2].removeprefix(BRANCHES)
        if name == self._checked_out and len(before_leaving) == len(self._head_log):
            return name
        commits = _commits_in(before_leaving)
        found = [each for each in {name, *self._renamed_from(name)} if self._continues(each, commits)]
        if not found and self._tip(name) and not self._life(name):
            return name  # no reflog is kept for it, or that has expired
        return found[0] if len(found) == 1 else None

    def _continues(self, name: str, commits: set[tuple[str, str]]) -> bool:
        """A commit is logged for both HEAD and its branch. Without one, only the times are left to go by."""
        life = self._life(name)
        if commits:
            return not commits.isdisjoint(_commits_in([step.entry for step in life]))
        was_own = [step for step in life if step.name == self._record.own_branch]
        if self._made_at_s is None:
            return bool(was_own)
        is_old_enough = any(step.entry.time_s <= self._made_at_s <= step.until_s for step in was_own)
        return is_old_enough and not self._may_be_a_replacement(life)

    def _may_be_a_replacement(self, life: list[_Step]) -> bool:
        """Git lets a branch be deleted only once the worktree has left it, and its times are in whole seconds.

        So one that began in the second of the leaving must show that it is where the worktree left it.
        """
        for before, entry in pairwise(self._head_log):
            if entry.message.startswith(_SWITCHED):
                return life[0].entry.time_s >= entry.time_s and life[-1].entry.new != before.new
        return False

    def _was_called(self, name: str) -> bool:
        return name == self._record.own_branch or any(step.name == name for step in self._life(self._name or ""))

    def _was_begun_here(self, name: str) -> bool:
        """As by `git switch --create`: it is newer than the worktree, and no commit was made on it anywhere else."""
        entries = [step.entry for step in self._life(name)]
        if not entries or self._made_at_s is None or entries[0].time_s < self._made_at_s:
            return False
        start = entries[0].message.removeprefix(CREATED_FROM)
        is_new = start != entries[0].message and not start.endswith(f"/{name}")
        commits = _commits_in(entries)
        return is_new and bool(commits) and commits <= _commits_in(self._head_log)

    def _life(self, name: str) -> list[_Step]:
        """Oldest first. A copy inherits the reflog of its original, and that part is left out."""
        steps, until_s = [], math.inf
        for entry in reversed(read_reflog(self._reader.common_dir, BRANCHES + name) if self._tip(name) else []):
            steps.append(_Step(entry, name, until_s))
            if entry.message.startswith(_COPIED):
                break
            if renamed := _RENAMED.fullmatch(entry.message):
                name, until_s = renamed[1], entry.time_s
                steps.append(_Step(entry, name, until_s))  # it may be the only entry that is left
        return steps[::-1]

    def _renamed_from(self, name: str) -> Iterator[str]:
        search = ("--fixed-strings", f"--grep-reflog=Branch: renamed {BRANCHES}{name} to ", f"--glob={BRANCHES}*")
        found = ask_git(
            self._reader.common_dir, "log", "--walk-reflogs", "--no-show-signature", "--format=%gD", *search
        )
        return (line.rpartition("@{")[0].removeprefix(BRANCHES) for line in found.text.split("\n") if line)

    @cached_property
    def _head_log(self) -> list[ReflogEntry]:
        return read_reflog(self._admin_dir, "HEAD") if self._admin_dir else []

    @cached_property
    def _made_at_s(self) -> int | None:
        """Git writes this file once, just after the branch. Unlike a reflog's first entry it never expires."""
        found = stat_if_there(self._admin_dir / "commondir") if self._admin_dir else None
        return int(found.st_mtime) if found else None

    def _tip(self, name: str) -> str | None:
        return self._reader.resolve(BRANCHES + name)


def _commits_in(entries: list[ReflogEntry]) -> set[tuple[str, str]]:
    return {(entry.new, entry.message) for entry in entries if entry.message.startswith("commit")}
