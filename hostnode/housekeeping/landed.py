"""Decides whether a worktree's commits have reached a main line, by merge, rebase or squash, and are still in it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import GitResult, Lane, ask_git
from stead.hostnode.git.default_branch import known_default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.git.sent_copies import sent_copy
from stead.hostnode.git.trial_merge import STAND_IN_IDENTITY
from stead.hostnode.housekeeping.commits_made import commits_made
from stead.hostnode.housekeeping.reverts import was_reverted
from stead.hostnode.objects.store import writing
from stead.messages.housekeeping import NO_OWN_COMMITS, LandedVerdict

_LANDING_CANDIDATES = 100
_FILTER_PATHS = 200
_REVERTED = "reverted"


class LandedJudge:
    def __init__(self, checkout: Checkout, reader: RefReader) -> None:
        self._checkout = checkout
        self._reader = reader
        self._git = partial(ask_git, checkout.path, lane=Lane.OBSERVE)
        self._branch, head = reader.head(checkout)
        self._head = head or ""

    def verdict(self, base: str | None) -> LandedVerdict:
        main_lines = self._main_lines(base)
        if f"{BRANCHES}{self._branch}" in main_lines:
            return LandedVerdict(False, "it is on a main line")
        admin_dir = self._checkout.admin_dir
        made = commits_made(self._checkout.common_dir, {admin_dir: self._branch})[admin_dir] if self._head else []
        if not (own := self._ancestors_among(made)):
            is_untouched = bool(self._head) and not made and self._is_in_any([base or "", *main_lines.values()])
            return self._landing(False, NO_OWN_COMMITS, is_untouched=is_untouched)
        landings = {}
        for name, tip in main_lines.items():
            if tip not in landings:
                landings[tip] = self._landing_in(tip, own), name.split("/", 2)[-1]
        # A local main line that is behind its upstream has yet to hear of a revert.
        if name := next((name for how, name in landings.values() if how == _REVERTED), ""):
            return LandedVerdict(False, f"its work was reverted in {name}")
        if reason := next((f"{how} into {name}" for how, name in landings.values() if how), ""):
            return self._landing(True, reason)
        return LandedVerdict(False, "its commits have not landed")

    def _landing(self, has_landed: bool, reason: str, *, is_untouched: bool = False) -> LandedVerdict:
        return LandedVerdict(has_landed, reason, self._head, self._branch, is_untouched)

    def _main_lines(self, base: str | None) -> dict[str, str]:
        """The base, the default branch and their upstreams, but not its own remote copy: pushed is not landed."""
        names = [base] if base and base.startswith((BRANCHES, REMOTES)) else []
        if base and base.startswith(BRANCHES):
            names.append(upstream_of(base.removeprefix(BRANCHES), self._reader.settings()) or "")
        names = [name for name in names if name and not self._is_own(name)]
        if default := known_default_branch(self._reader):
            names += default.refs
        names += [*map(sent_copy, names)]
        return {name: tip for name in names if (tip := self._reader.resolve(name))}

    def _is_own(self, ref: str) -> bool:
        return ref.split("/", 3 if ref.startswith(REMOTES) else 2)[-1] == self._branch

    def _ancestors_among(self, commits: list[str]) -> list[str]:
        if commits in ([], [self._head]):
            return commits
        others = set(self._git("rev-list", *commits, "--not", self._head, "--").text.split())
        return [commit for commit in commits if commit not in others]

    def _is_in_any(self, tips: list[str]) -> bool:
        ancestry = (("merge-base", "--is-ancestor", "--end-of-options", self._head, tip) for tip in tips if tip)
        return any(self._git(*question, ok_codes=None).code == 0 for question in ancestry)

    def _landing_in(self, tip: str, own: list[str]) -> str | None:
        fork = self._git("merge-base", tip, self._head, ok_codes=(0, 1)).text
        if fork == self._head:
            return "merged" if self._stayed_merged(tip, own) else _REVERTED
        if not fork or not (paths := self._changed_paths(fork, self._head)):
            return None
        # A file that the main line has as it was at the fork never got the change, or had it reverted.
        lacking = paths - self._changed_paths(fork, tip)
        if lacking and not self._git("rev-list", "--max-count=1", f"{fork}..{tip}", "--", min(lacking)).text:
            return None
        filtered = sorted(paths)[:_FILTER_PATHS]
        touching = self._git("rev-list", "--reverse", f"{fork}..{tip}", "--", *filtered).text.split()
        # The main line may since have rewritten the same lines, so earlier commits of it are asked too.
        landed = self._first_holding([tip, *touching[:_LANDING_CANDIDATES]] if touching else [])
        if landed is None:
            return None
        if landed != tip:
            copies = set(self._signatures(fork, self._head).values())
            rebased = [commit for commit, mark in self._signatures(fork, landed).items() if mark in copies]
            work = {*own, *rebased, f"{self._head} {fork}", *self._with_its_merge(landed, tip)}
            if lacking or was_reverted(self._git, work, f"{landed}..{tip}", filtered):
                return _REVERTED
        is_rebased = {*self._signatures(fork, self._head).values()} <= {*self._signatures(fork, tip).values()}
        return "rebased" if is_rebased else "squashed"

    def _stayed_merged(self, tip: str, own: list[str]) -> bool:
        start = self._git("rev-parse", "--verify", "--quiet", f"{own[0]}^", ok_codes=(0, 1)).text
        paths = self._changed_paths(start, self._head) if start and tip != self._head else set()
        if not paths or paths.isdisjoint(self._changed_paths(self._head, tip)):
            return True
        if paths.isdisjoint(self._changed_paths(start, tip)):
            return False
        work = {*own, f"{self._head} {start}", *self._with_its_merge(self._head, tip)}
        if not was_reverted(self._git, work, f"{self._head}..{tip}", sorted(paths)[:_FILTER_PATHS]):
            return True
        # The revert may have been reverted. A trial merge shows that, once history no longer says that it is done.
        with self._on_scratch_objects() as git:
            twins = [git("commit-tree", "-p", start, "-m", each, f"{each}^{{tree}}").text for each in (tip, self._head)]
            return _adds_nothing(git, *twins)

    def _with_its_merge(self, commit: str, tip: str) -> list[str]:
        """The commit, and any merge that brought it in, each with its first parent."""
        lines = self._git("rev-list", "--merges", "--parents", f"{commit}..{tip}", "--").text.split("\n")
        return [commit, *(" ".join(ids[:2]) for ids in map(str.split, lines) if commit in ids[2:])]

    def _signatures(self, fork: str, tip: str) -> dict[str, str]:
        """What a rebase keeps of each commit."""
        listing = self._git("rev-list", "--no-merges", "--no-commit-header", "--format=%H %at %s", f"{fork}..{tip}")
        return {commit: mark for commit, _, mark in (line.partition(" ") for line in listing.text.split("\n") if line)}

    def _first_holding(self, commits: list[str]) -> str | None:
        with self._on_scratch_objects() as git:
            return next((commit for commit in dict.fromkeys(commits) if _adds_nothing(git, commit, self._head)), None)

    @contextmanager
    def _on_scratch_objects(self) -> Iterator[Callable[..., GitResult]]:
        """A trial merge writes objects, which must not pile up in the user's repository."""
        with tempfile.TemporaryDirectory(prefix="stead-merge-") as objects:
            places = writing(Path(objects), self._checkout.common_dir / "objects")
            yield partial(self._git, env=places | STAND_IN_IDENTITY)

    def _changed_paths(self, old: str, new: str) -> set[str]:
        return set(self._git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new).fields)


def _adds_nothing(git: Callable[..., GitResult], commit: str, merged: str) -> bool:
    # Git dies at a file that a partial clone lacks, and that commit then proves nothing.
    result = git("merge-tree", "--write-tree", "--no-messages", commit, merged, ok_codes=(0, 1, 128))
    return result.code == 0 and result.text == git("rev-parse", f"{commit}^{{tree}}").text
