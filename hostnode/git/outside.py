"""Tells code from outside a project's own branches: a pull request's, a fork's, or a commit that no own branch holds.

Each answer is None for the project's own code, and otherwise names the source for the user.
"""

import re
from fnmatch import fnmatchcase
from functools import cached_property

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import DefaultBranch, default_branch, remote_names
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.git.reflog import read_reflog

_TAGS = "refs/tags/"
_CREATED_FROM = "branch: Created from "
_PROPOSAL = re.compile(r"\+?((refs/(?!heads/|tags/)|(pull|pull-requests|merge-requests|changes)/)[^:]*)")


def branch_mark(branch: str) -> str:
    """The setting that keeps a branch made from outside code from passing for one of the project's own."""
    return f"branch.{branch}.steadoutside"


class OutsideCode:
    def __init__(self, reader: RefReader) -> None:
        self._reader = reader

    def source_of(self, name: str, commit: str) -> str | None:
        """`name` is a full ref name, or the commit again. Whatever an own branch holds is own, by any name."""
        is_tag = name.startswith(_TAGS)
        if (source := self._source_by_name(name)) is None and not is_tag:
            return None
        asked = ("for-each-ref", "--format=%(refname)", "--contains", commit, BRANCHES, REMOTES)
        holders = ask_git(self._reader.common_dir, *asked).text.split()
        if not all(map(self._source_by_name, holders)):
            return None
        # A release's tag is often on no branch. One that came with a fork's branch is the fork's.
        return (self._source_by_name(holders[0]) if holders else None) if is_tag else source

    def _source_by_name(self, name: str, seen: tuple[str, ...] = ()) -> str | None:
        if name in seen or name.startswith(_TAGS) or (self._default and name in self._default.refs):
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
        entries = read_reflog(self._reader.common_dir, BRANCHES + branch)
        began = entries[0].message if entries else ""
        if began.startswith(_CREATED_FROM):
            start = began.removeprefix(_CREATED_FROM)
            if start == "FETCH_HEAD":
                return _fetched(branch)
            ref = next(filter(self._reader.resolve, (start, f"refs/{start}", BRANCHES + start, REMOTES + start)), None)
            if ref or start == "HEAD":
                return ref and self._source_by_name(ref, seen)
        elif began.startswith(("fetch ", "pull ")):
            words = [word for word in began.rpartition(": ")[0].split()[1:] if not word.startswith("-")]
            is_own = self._own_remotes.intersection(words) and not any(map(_PROPOSAL.match, words))
            return None if is_own else _fetched(branch)
        remote = config(f"branch.{branch}.remote")
        return None if remote in (None, ".", *self._own_remotes) else _fetched(branch)

    def _follows_own_branch(self, copy: str) -> bool:
        settings = self._reader.settings()
        for remote in self._own_remotes:
            for refspec in settings.get(f"remote.{remote}.fetch", []):
                if _PROPOSAL.match(refspec) and fnmatchcase(copy, refspec.partition(":")[2]):
                    return False
        return any(copy.startswith(f"{REMOTES}{remote}/") for remote in self._own_remotes)

    @cached_property
    def _default(self) -> DefaultBranch | None:
        found = default_branch(self._reader)
        return None if found is None or found.is_guess else found

    @cached_property
    def _own_remotes(self) -> set[str]:
        """Those that the user cloned, follows or pushes to. Any other may be anybody's fork."""
        followed = self._default and self._reader.config(f"branch.{self._default.name}.remote")
        chosen = (*remote_names(self._reader.settings())[:1], followed, self._reader.config("remote.pushdefault"))
        return {"origin", "upstream", *filter(None, chosen)}


def _fetched(branch: str) -> str:
    """Not by its URL, which may hold a password."""
    return f"the fetched branch {branch}"
