"""The commits that a rewritten base has dropped, which are no more a task's own than they were before."""

from collections.abc import Callable, Collection, Iterable, Sequence

from stead.hostnode.git.fork_point import Line
from stead.hostnode.git.reader import REMOTES
from stead.hostnode.git.reflog import CREATED_FROM, ReflogEntry

_ARRIVALS = ("branch:", "reset:", "checkout:")


def refs_to_recall(lines: Iterable[Line], base: str | None) -> list[Line]:
    """Without a base, what a local branch has dropped may have been moved from there to this one on purpose."""
    return [line for line in lines if line.name.startswith("refs/" if base else REMOTES)]


def former_tips(
    among: Collection[str], of_bases: Iterable[Sequence[ReflogEntry]], read_own: Callable[[], Sequence[ReflogEntry]]
) -> list[str]:
    """By the reflogs of the bases and the task. Not one that the task had first, as after a landing that was undone."""
    held_since_s: dict[str, int] = {}
    for reflog in of_bases if among else ():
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


def made_at(own: Sequence[ReflogEntry], base: str) -> str | None:
    """The commit of its base at which the branch with this reflog began. A deleted base leaves no other trace."""
    source = own[0].message.removeprefix(CREATED_FROM) if own else ""
    return own[0].new if own and (source == "HEAD" or f"/{base}".endswith(f"/{source}")) else None


def _is_arrival(entry: ReflogEntry) -> bool:
    """The branch went to a commit that was there before."""
    return entry.message.startswith(_ARRIVALS) or entry.message.endswith(("Fast-forward", entry.new))
