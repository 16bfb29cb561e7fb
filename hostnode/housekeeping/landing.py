"""Decides whether a worktree's commits have reached a main line, by merge, rebase or squash."""

import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, ask_git
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.machine.disk import read_if_there
from stead.messages.housekeeping import Landing

_USUAL_MAIN_LINES = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master")
# The reflog messages of commands that make a commit. A fast-forward or a reset only moves to somebody's.
_MAKES_A_COMMIT = re.compile(rb"commit|cherry-pick|revert|am:|[^:]*\((pick|continue|squash|fixup|reword|edit)\):")
_NEWEST_REFLOG_COMMITS = 200
_LANDING_CANDIDATES = 100
_FILTER_PATHS = 200


class LandingCheck:
    def __init__(self, checkout: Checkout, reader: RefReader) -> None:
        self._checkout = checkout
        self._reader = reader
        self._git = partial(ask_git, checkout.path, lane=Lane.OBSERVE)
        self._branch, head = reader.head(checkout)
        self._head = head or ""

    def verdict(self, base: str | None) -> Landing:
        if not self._head or not self._has_own_commits():
            return Landing(False, "it has no commits of its own")
        main_lines = self._main_lines(base)
        if f"{BRANCHES}{self._branch}" in (*main_lines, *_USUAL_MAIN_LINES):
            return Landing(False, "it is on a main line")
        tried = set()
        for name, tip in main_lines.items():
            if tip not in tried and (how := self._landing_in(tip)):
                return Landing(True, f"{how} into {name.split('/', 2)[2]}", self._head)
            tried.add(tip)
        return Landing(False, "its commits have not landed")

    def _main_lines(self, base: str | None) -> dict[str, str]:
        """The base, the default branch and their upstreams, but not its own remote copy: pushed is not landed."""
        bases = [base] if base and base.startswith((BRANCHES, REMOTES)) and not self._is_own(base) else []
        names = dict.fromkeys([*bases, *_USUAL_MAIN_LINES])
        layout = "--format=%(refname)%00%(symref)%00%(upstream)"
        for line in self._git("for-each-ref", layout, *names).text.splitlines():
            name, target, upstream = line.split("\0")
            if name in names and target:
                del names[name]
                names |= dict.fromkeys([f"{BRANCHES}{target.split('/', 3)[-1]}", target])
            elif name in names and upstream and not self._is_own(upstream):
                names[upstream] = None
        return {name: tip for name in names if (tip := self._reader.resolve(name))}

    def _is_own(self, ref: str) -> bool:
        return ref.split("/", 3 if ref.startswith(REMOTES) else 2)[-1] == self._branch

    def _has_own_commits(self) -> bool:
        """History cannot tell a branch that was merged from one that never began, so this asks the reflogs."""
        logs = [self._checkout.admin_dir / "logs" / "HEAD"]
        if self._branch:
            logs.append(self._checkout.common_dir / "logs" / BRANCHES / self._branch)
        made = {commit for log in logs for commit in list(_commits_made(log))[-_NEWEST_REFLOG_COMMITS:]}
        return self._head in made or any(self._is_ancestor(commit, self._head) for commit in made)

    def _landing_in(self, tip: str) -> str | None:
        fork = self._git("merge-base", tip, self._head, ok_codes=(0, 1)).text
        if fork == self._head:
            return "merged"
        # A file that the main line has as it was at the fork never got the change, or had it reverted.
        paths = self._changed_paths(fork, self._head) if fork else set()
        if not paths or not paths <= self._changed_paths(fork, tip):
            return None
        touching = ("rev-list", "--reverse", f"{fork}..{tip}", "--", *sorted(paths)[:_FILTER_PATHS])
        # The main line may since have rewritten the same lines, so earlier commits of it are asked too.
        if not self._adds_nothing_to_any([tip, *self._git(*touching).text.split()[:_LANDING_CANDIDATES]]):
            return None
        return "rebased" if self._signatures(fork, self._head) <= self._signatures(fork, tip) else "squashed"

    def _signatures(self, fork: str, tip: str) -> set[str]:
        """What a rebase keeps of each commit."""
        listing = ("rev-list", "--no-merges", "--no-commit-header", "--format=%at %s", f"{fork}..{tip}")
        return set(self._git(*listing).text.splitlines())

    def _adds_nothing_to_any(self, commits: list[str]) -> bool:
        trees = self._git("rev-parse", *(f"{commit}^{{tree}}" for commit in commits)).text.split()
        # A trial merge writes objects, which must not pile up in the user's repository.
        with tempfile.TemporaryDirectory(prefix="stead-merge-") as objects:
            Path(objects, "info").mkdir()
            Path(objects, "info", "alternates").write_bytes(os.fsencode(self._checkout.common_dir / "objects"))
            for commit, tree in dict(zip(commits, trees, strict=True)).items():
                merge = ("merge-tree", "--write-tree", "--no-messages", commit, self._head)
                # Git dies at a file that a partial clone lacks, and that commit then proves nothing.
                result = self._git(*merge, ok_codes=(0, 1, 128), env={"GIT_OBJECT_DIRECTORY": objects})
                if result.code == 0 and result.text == tree:
                    return True
        return False

    def _changed_paths(self, old: str, new: str) -> set[str]:
        return set(self._git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new).fields)

    def _is_ancestor(self, commit: str, descendant: str) -> bool:
        return self._git("merge-base", "--is-ancestor", commit, descendant, ok_codes=None).code == 0


def _commits_made(reflog: Path) -> Iterator[str]:
    for line in read_if_there(reflog).splitlines():
        entry, _, message = line.partition(b"\t")
        if _MAKES_A_COMMIT.match(message) and (ids := re.match(rb"[0-9a-f]+ ([0-9a-f]+) ", entry)):
            yield ids[1].decode()
