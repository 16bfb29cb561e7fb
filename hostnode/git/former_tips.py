"""The commits that a rewritten or deleted base has left in a task, which are no more its own than they were before.

A diff and a rebase both ask here, so that what was reviewed is what lands.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import default_branch
from stead.hostnode.git.fork_point import Line, leads_further, merge_base
from stead.hostnode.git.merging_aside import adds_nothing
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, file_version, short_name
from stead.hostnode.git.reflog import CREATED_FROM, ReflogEntry, may_mention, read_reflog
from stead.hostnode.git.sent_copies import SENT, sent_copy
from stead.messages.workspace import WorkspaceRecord

REBASED_ONTO = "stead rebase (pick): onto "  # in reflogs
_TAKEN_IN = re.compile(r"stead \w+ \(\w+\): (?:onto )?([0-9a-f]+)")
_ARRIVALS = ("branch:", "reset:", "checkout:")
_REMEMBERED_REFLOGS = 32

Parents = Mapping[str, Sequence[str]]  # of each commit, children first
Reflog = Sequence[ReflogEntry]


class Inherited(NamedTuple):
    tips: Sequence[str] = ()  # newest first
    doubt: str = ""  # why the task may be meant to keep them. Only its user can tell

    def newest_beyond(self, reader: RefReader, fork: str) -> str | None:
        return next((tip for tip in self.tips if leads_further(reader, tip, fork)), None)


def inherited(
    reader: RefReader,
    checkout: Checkout,
    record: WorkspaceRecord,
    branch: str | None,
    lines: Sequence[Line],
    beyond: Parents,
) -> Inherited:
    """`beyond` are the commits of its HEAD that the base lacks."""
    if not beyond:
        return Inherited()
    common_dir, base = reader.common_dir, record.base
    own = cache(lambda: read_reflog(checkout.admin_dir, BRANCHES + branch if branch else "HEAD"))
    # Without a base, what a local branch has dropped may have been moved from there to this one on purpose.
    recalled = [line for line in lines if line.name.startswith("refs/" if base else (REMOTES, SENT))]
    mentions = {line.name: _reflog(common_dir, line) for line in recalled if may_mention(common_dir, line.name, beyond)}
    found = set(_former_tips(beyond, mentions.values(), own))
    is_base_there = any(line.name == base for line in lines)
    start = made_at(common_dir, record) if found or not is_base_there else None
    if base and not is_base_there:  # a branch that was deleted has left no reflog
        found.update(match[1] for each in own() if (match := _TAKEN_IN.fullmatch(each.message)))
        found.update(filter(None, [start]))
    found &= beyond.keys()
    if not (found := found and found - _made_by_rebases(own(), beyond)):
        return Inherited()
    tips, doubt = [commit for commit in beyond if commit in found], ""
    if base and not is_base_there and all(line.name != sent_copy(base) for line in lines):
        if not have_merged(common_dir, recalled, base, since_s=own()[0].time_s if own() else 0):
            doubt = never_landed(base)
    elif start in found and (name := _reset_from_default(reader, tips[0], mentions)):
        doubt = f"{name} was reset below them"
    if doubt and (not lines or any(adds_nothing(reader, tips[0], line.tip) for line in lines)):
        doubt = ""
    return Inherited(tips, doubt)


def made_at(common_dir: Path, record: WorkspaceRecord) -> str | None:
    """The commit of its base at which a workspace's own branch began."""
    own = read_reflog(common_dir, BRANCHES + record.own_branch) if record.own_branch and record.base else ()
    source = own[0].message.removeprefix(CREATED_FROM) if own else ""
    return own[0].new if own and (source == "HEAD" or f"/{record.base}".endswith(f"/{source}")) else None


def _former_tips(among: Collection[str], of_bases: Iterable[Reflog], read_own: Callable[[], Reflog]) -> list[str]:
    """Not one that the task had first, as after a landing that was undone."""
    held_since_s: dict[str, int] = {}
    for reflog in of_bases:
        for entry in reflog:
            # A clone notes no first value, which then shows only as what the first fetch replaced.
            for commit, time_s in ((entry.old, 0), (entry.new, entry.time_s)):
                if commit and commit in among:
                    held_since_s.setdefault(commit, time_s)
    own = read_own() if held_since_s else ()
    firsts = {entry.new: entry for entry in reversed(own)}
    return [
        commit
        for commit, since_s in held_since_s.items()
        if own and ((first := firsts.get(commit)) is None or (_is_arrival(first) and since_s <= first.time_s))
    ]


def _is_arrival(entry: ReflogEntry) -> bool:
    """The branch went to a commit that was there before."""
    return entry.message.startswith(_ARRIVALS) or entry.message.endswith(("Fast-forward", entry.new))


def _made_by_rebases(own: Reflog, parents: Parents) -> set[str]:
    """A rebase by Stead notes only its last commit in the reflog. Those before it are the task's all the same."""
    made = set()
    for entry in own:
        if (onto := entry.message.removeprefix(REBASED_ONTO)) != entry.message:
            commit = entry.new
            while commit != onto and parents.get(commit):
                made.add(commit)
                commit = parents[commit][0]
    return made


def have_merged(common_dir: Path, lines: Iterable[Line], base: str, since_s: int = 0) -> bool:
    """As git and a landing note it."""
    entries = (entry for line in lines for entry in _reflog(common_dir, line))
    return any(entry.time_s >= since_s and entry.message.startswith(f"merge {short_name(base)}: ") for entry in entries)


def never_landed(base: str) -> str:
    return f"its base {short_name(base)} was deleted without landing"


def _reset_from_default(reader: RefReader, commit: str, reflogs: Mapping[str, Reflog]) -> str | None:
    """The default branch's name, if the commit was made there, never pushed, and taken off by a reset.

    That is how a commit is discarded, and also how one is moved to a branch of its own.
    """
    default = default_branch(reader)
    holders = [name for name, reflog in reflogs.items() if any(commit in (each.old, each.new) for each in reflog)]
    if not (default and default.local and holders == [default.local]):
        return None
    reflog = reflogs[default.local]
    made = next((number for number, each in enumerate(reflog) if each.new == commit), None)
    if made is None or not reflog[made].message.startswith(("commit", "cherry-pick", "revert")):
        return None
    later = (each for each in reflog[made:] if not each.message.startswith("commit: "))
    leaving = next((each for each in later if merge_base(reader, commit, each.new) != commit), None)
    return default.name if leaving and leaving.message.startswith(_ARRIVALS) else None


def _reflog(common_dir: Path, line: Line) -> Reflog:
    """A ref can come back to a commit, so its tip alone does not tell that the reflog is the same."""
    files = (common_dir / "logs" / line.name, common_dir / "reftable" / "tables.list")
    return _remembered_reflog(common_dir, line, tuple(map(file_version, files)))


@lru_cache(_REMEMBERED_REFLOGS)
def _remembered_reflog(common_dir: Path, line: Line, _holds_while: object) -> Reflog:
    return read_reflog(common_dir, line.name)
