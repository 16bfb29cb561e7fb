"""What merging two commits would give, tried off to the side: no ref, index or file of the user's changes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import Lane, failure, git
from stead.hostnode.git.profiles import ORDINARY, Profile
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.messages.errors import GitFailed

_MERGE = ("merge-tree", "--write-tree", "--name-only", "--messages", "-z")
# Where a file and a folder want one path, git moves the file aside under the name of its side.
_MOVED_ASIDE = re.compile(rf"~({OBJECT_ID.pattern})(_[0-9]+)?\Z")

# For a commit that only a merge will read. Git seeks a merge base from the newest commit down, so an early date would
# make it read all of the history first.
_NOBODY = {"NAME": "Stead", "EMAIL": "stead@localhost", "DATE": "4000000000 +0000"}
STAND_IN_SIGNATURE = "{NAME} <{EMAIL}> {DATE}".format(**_NOBODY)
STAND_IN_IDENTITY = {f"GIT_{role}_{part}": _NOBODY[part] for role in ("AUTHOR", "COMMITTER") for part in _NOBODY}


class Trial(NamedTuple):
    tree: str  # with conflict markers, unless it is clean
    conflicts: tuple[str, ...]  # sorted paths
    combined: frozenset[str] = frozenset()  # the files that both sides have changed, to which merge attributes apply
    moved_aside: frozenset[str] = frozenset()  # names that git made up in the tree; `conflicts` has the real ones

    @property
    def is_clean(self) -> bool:
        return not self.conflicts


def trial_merge(
    root: Path,
    ours: str,
    theirs: str,
    env: Mapping[str, str] | None = None,
    *,
    profile: Profile = ORDINARY,
    lane: Lane = Lane.QUICK,
) -> Trial:
    """Both are full commit ids. The merge attributes are those of the checkout at `root`, as in a merge made there.

    New objects go where `env` sends them. A merge that cannot be tried raises, as for unrelated histories.
    """
    result = git(root, *_MERGE, ours, theirs, env=env, profile=profile, lane=lane, ok_codes=(0, 1))
    if not result.stdout:
        raise failure(_MERGE, result)
    return _read_trial(iter(result.fields), is_clean=result.code == 0)


def trial_merges(
    root: Path, pairs: Sequence[tuple[str, str]], env: Mapping[str, str], *, profile: Profile, lane: Lane
) -> Iterator[Trial | GitFailed]:
    """One for each pair, from one process where git can: that is from 2.39 on, and until a merge cannot be tried."""
    lines = "".join(f"{ours} {theirs}\n" for ours, theirs in pairs).encode()
    result = git(root, *_MERGE, "--stdin", stdin=lines, env=env, profile=profile, lane=lane, ok_codes=None)
    fields = iter(result.fields)
    for ours, theirs in pairs:
        try:
            if result.code:
                yield trial_merge(root, ours, theirs, env, profile=profile, lane=lane)
            else:
                yield _read_trial(fields, is_clean=next(fields) == "1")
        except GitFailed as error:
            yield error


def _read_trial(fields: Iterator[str], *, is_clean: bool) -> Trial:
    if not OBJECT_ID.fullmatch(tree := next(fields, "")):
        raise GitFailed(f"git merge-tree gave an answer that Stead does not understand: {tree[:200]!r}.")
    unmerged = set(takewhile(bool, fields))
    # Some conflicts leave no file unmerged, such as that of a folder which was renamed to several places.
    complained_of: set[str] = set()
    combined: set[str] = set()
    for count in takewhile(str.isdecimal, fields):
        *paths, kind, _message = islice(fields, int(count) + 2)
        if kind.startswith("CONFLICT"):
            complained_of.update(paths)
        elif kind == "Auto-merging":
            combined.update(paths)
    paths = sorted({_MOVED_ASIDE.sub("", path) for path in unmerged or complained_of or {"."}})
    moved_aside = frozenset(filter(_MOVED_ASIDE.search, unmerged))
    return Trial(tree, () if is_clean else tuple(paths), frozenset(combined), moved_aside)
