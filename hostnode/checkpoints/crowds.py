"""Choosing which untracked files to do without when there are too many."""

from collections import Counter
from collections.abc import Collection

from stead.hostnode.observation.scope import ROOT, ancestors_of, outermost, parent_of, within


def thin_out(untracked: Collection[str], held: Collection[str], limit: int) -> tuple[set[str], list[str]]:
    """The files to hold, and the folders whose other files are left out. What is held already stays so.

    The fullest folder goes first, so that a new source file is still saved beside a storm of output.
    """
    if len(untracked) <= limit:
        return set(untracked), []
    kept = {path for path in held if path in untracked}
    counts = Counter(parent_of(path) for path in untracked if path not in kept)
    crowded: list[str] = []
    while counts and len(kept) + counts.total() > limit:
        crowded.append(_fullest(counts))
        inside = within(frozenset(crowded[-1:]))
        counts = Counter({folder: count for folder, count in counts.items() if not inside(folder)})
    kept.update(path for path in untracked if parent_of(path) in counts)
    return kept, sorted(outermost(crowded))


def _fullest(counts: Counter[str]) -> str:
    """The top folder that has the most, or the deepest below it that has nearly all of those."""
    totals: Counter[str] = Counter()
    for folder, count in counts.items():
        for above in (*ancestors_of(folder), folder):
            totals[above] += count
    top = max((folder for folder in totals if "/" not in folder), key=totals.__getitem__)
    if top == ROOT:
        return ROOT
    nearly_all = (each for each, count in totals.items() if count >= 0.99 * totals[top] and each.split("/")[0] == top)
    return max(nearly_all, key=len)
