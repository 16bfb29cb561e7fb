"""Tells code from outside a project's own branches: a pull request's, a fork's, or a commit that no own branch holds.

Each answer is None for the project's own code, and otherwise names the source for the user.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from itertools import chain, filterfalse
from pathlib import Path

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import DefaultBranch, known_default_branch, remote_names
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS, RefReader
from stead.hostnode.git.reflog import CREATED_FROM, PUSHED, ReflogEntry, read_reflog
from stead.hostnode.git.sent_copies import SENT, sent_copy

_CHECKED_OUT = re.compile(r"checkout: moving from \S+ to (\S+)")
_MERGED_OR_RESET = re.compile(r"(?:merge |reset: moving to |branch: Reset to )([^\s:]+)")
_PROPOSAL = re.compile(r"\+?((refs/(?!heads/|tags/)|(pull|pull-requests|merge-requests|changes)/)[^:]*)")


def branch_mark(branch: str) -> str:
    """The setting that keeps a branch made from outside code from passing for one of the project's own."""
    return f"branch.{branch}.steadoutside"


class OutsideCode:
    def __init__(self, reader: RefReader) -> None:
        self._reader = reader
        self._holders = cache(self._holders_that_count)
        self._reflog = cache(partial(read_reflog, reader.common_dir))
        self._judged: dict[str, str | None] = {}  # by commit

    def source_of(self, name: str, commit: str) -> str | None:
        """`name` is a full ref name, or the commit again. Whatever an own branch holds is own, by any name."""
        is_tag = name.startswith(TAGS)
        if (source := self._source(name)) is None and not is_tag:
            return None
        holders = self._holders(commit)
        if not all(map(self._source, holders)):
            return None
        # A release's tag is often on no branch. One that came with a fork's branch is the fork's.
        return (self._source(holders[0]) if holders else None) if is_tag else source

    def _holders_that_count(self, commit: str) -> list[str]:
        """A desktop sends other branches whether or not they are its own, so their copies tell nothing."""
        holders = _holders_of(self._reader.common_dir, commit)
        return [name for name in holders if not name.startswith(SENT) or self._is_default(name)]

    def _source(self, name: str) -> str | None:
        """A branch that was begun at a mere commit is as own as that commit."""
        if source := self._source_in_history(name):
            return source
        entries = self._history(name)
        return self._source_of_part(name, entries[0].new) if entries else None

    def _source_in_history(self, name: str) -> str | None:
        """By its name, or by what it pulled, merged or was reset to."""
        if source := self._source_by_name(name):
            return source
        branch = name.removeprefix(BRANCHES)
        taken_in = (each.new for each in self._history(name)[1:] if self._takes_in_outside_code(branch, each.message))
        return next(filter(None, (self._source_of_part(name, commit, _fetched(branch)) for commit in taken_in)), None)

    def _history(self, name: str) -> list[ReflogEntry]:
        return self._reflog(name) if name.startswith(BRANCHES) and not self._is_default(name) else []

    def _source_of_part(self, name: str, commit: str, suspected: str | None = None) -> str | None:
        """It takes a sign of outside code, since the user's own commits also lose their branch, as in a squash."""
        holders = self._holders(commit)
        if name not in holders or any(map(self._is_default, holders)):
            return None
        if commit not in self._judged:
            witnesses = filterfalse(self._was_only_pushed, holders)
            signs = chain([suspected], map(self._source_in_history, witnesses), self._checked_out_as(commit))
            # Noted first, so that the branches which share it do not vouch for each other.
            self._judged[commit] = next(filter(None, signs), None)
            if self._judged[commit] and not all(map(self._source, holders)):
                self._judged[commit] = None
        return self._judged[commit]

    def _was_only_pushed(self, name: str) -> bool:
        """A fork's branch that only the user has written is no sign that its commits came from there."""
        entries = self._reflog(name) if name.startswith(REMOTES) else []
        return bool(entries) and all(each.message == PUSHED for each in entries)

    def _checked_out_as(self, commit: str) -> Iterator[str | None]:
        for entry in self._reflog("HEAD"):
            if entry.new == commit and (moved := _CHECKED_OUT.fullmatch(entry.message)):
                yield self._source_as_typed(moved[1], f"the commit {commit[:12]}")

    def _takes_in_outside_code(self, branch: str, message: str) -> bool:
        if moved := _MERGED_OR_RESET.match(message):
            typed = moved[1]
            # The user's own work comes back from wherever this branch is pushed.
            is_its_own_copy = typed == f"{self._reader.config(f'branch.{branch}.remote')}/{branch}"
            return not is_its_own_copy and bool(self._source_as_typed(typed, branch))
        words = _fetch_arguments(message)
        known = (".", self._reader.config(f"branch.{branch}.remote"), *self._own_remotes)
        return bool(words) and (set(known).isdisjoint(words) or any(map(_PROPOSAL.match, words)))

    def _source_as_typed(self, typed: str, if_fetched: str, seen: tuple[str, ...] = ()) -> str | None:
        if typed == "FETCH_HEAD":
            return if_fetched
        names = (
            name for name in (typed, f"refs/{typed}", BRANCHES + typed, REMOTES + typed) if name.startswith("refs/")
        )
        ref = None if typed == "HEAD" else next(filter(self._reader.resolve, names), None)
        return ref and self._source_by_name(ref, seen)

    def _source_by_name(self, name: str, seen: tuple[str, ...] = ()) -> str | None:
        if name in seen or name.startswith(TAGS) or self._is_default(name):
            return None
        if name.startswith(BRANCHES):
            return self._source_of_branch(name.removeprefix(BRANCHES), (*seen, name))
        if name.startswith(REMOTES):
            return None if self._follows_own_branch(name) else name.removeprefix(REMOTES)
        return name.removeprefix("refs/") if name.startswith("refs/") else f"the commit {name[:12]}"

    def _source_of_branch(self, branch: str, seen: tuple[str, ...]) -> str | None:
        """A pull request that was checked out is a local branch. Its settings or first reflog entry give it away."""
        config = self._reader.config
        if marked := config(branch_mark(branch)):
            return marked
        if proposal := _PROPOSAL.match(config(f"branch.{branch}.merge") or ""):
            return proposal[1].removeprefix("refs/")
        entries = self._reflog(BRANCHES + branch)
        began = entries[0].message if entries else ""
        if began.startswith(CREATED_FROM):
            start = began.removeprefix(CREATED_FROM)
            source = self._source_as_typed(start, _fetched(branch), seen)
            # A fork's branch may be gone by now, with only the setting left to tell.
            if source or start.removeprefix(REMOTES).partition("/")[0] != config(f"branch.{branch}.remote"):
                return source
        elif words := _fetch_arguments(began):
            is_own = self._own_remotes.intersection(words) and not any(map(_PROPOSAL.match, words))
            return None if is_own else _fetched(branch)
        remote = config(f"branch.{branch}.remote")
        return None if remote in (None, ".", *self._own_remotes) else _fetched(branch)

    def _is_default(self, name: str) -> bool:
        return self._default is not None and name in (*self._default.refs, *map(sent_copy, self._default.refs))

    def _follows_own_branch(self, copy: str) -> bool:
        settings = self._reader.settings()
        for remote in self._own_remotes:
            for refspec in settings.get(f"remote.{remote}.fetch", []):
                if _PROPOSAL.match(refspec) and fnmatchcase(copy, refspec.partition(":")[2]):
                    return False
        return any(copy.startswith(f"{REMOTES}{remote}/") for remote in self._own_remotes)

    @cached_property
    def _default(self) -> DefaultBranch | None:
        return known_default_branch(self._reader)

    @cached_property
    def _own_remotes(self) -> set[str]:
        """Those that the user cloned, follows or pushes to. Any other may be anybody's fork."""
        followed = self._default and self._reader.config(f"branch.{self._default.name}.remote")
        chosen = (*remote_names(self._reader.settings())[:1], followed, self._reader.config("remote.pushdefault"))
        return {"origin", "upstream", *filter(None, chosen)}


def _holders_of(common_dir: Path, commit: str) -> list[str]:
    asked = ("for-each-ref", "--format=%(refname)", "--contains", commit, BRANCHES, REMOTES, f"{SENT}*")
    return ask_git(common_dir, *asked).text.split()


def _fetch_arguments(message: str) -> list[str]:
    """The remote and the refs that a reflog entry's fetch or pull was given."""
    command, *words = message.partition(": ")[0].split() or [""]
    return [word for word in words if word[0] not in "-("] if command in ("fetch", "pull") else []


def _fetched(branch: str) -> str:
    """Not by its URL, which may hold a password."""
    return f"the fetched branch {branch}"
