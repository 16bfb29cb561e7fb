"""Choosing which untracked files to do without when there are too many."""

from collections import Counter
from collections.abc import Collection
from itertools import islice

from stead.hostnode.observation.scope import ROOT, ancestors_of, parent_of

TOP_FILES = "."  # stands for the files that lie in no folder
_MAX_FOLDERS = 20
_NEARLY_ALL = 0.99


def thin_out(untracked: Collection[str], held: Collection[str], limit: int) -> tuple[dict[str, None], list[str]]:
    """The files to hold, earliest first, and the folders whose other files are left out.

    The fullest folders go, so that a new source file is still saved beside a storm of output. In those it keeps the
    files that were there first, up to a tenth of the limit.
    """
    earlier = dict.fromkeys(path for path in held if path in untracked)
    if len(untracked) <= limit:
        return earlier | dict.fromkeys(untracked), []
    counts = Counter(map(parent_of, untracked))
    crowded = _fullest(counts, len(untracked) - limit + limit // 10)
    spared = {folder for folder in counts if not is_among(f"{folder}/file".lstrip("/"), crowded)}
    first = set(islice((path for path in earlier if parent_of(path) not in spared), limit // 10))
    kept = dict.fromkeys(path for path in earlier if path in first or parent_of(path) in spared)
    return kept | dict.fromkeys(path for path in untracked if parent_of(path) in spared), crowded


def is_among(path: str, crowded: Collection[str]) -> bool:
    return any(folder in crowded for folder in (ROOT, *(list(ancestors_of(path)) or [TOP_FILES])))


def _fullest(counts: Counter[str], excess: int) -> list[str]:
    """Top folders, each narrowed to the deepest that has nearly all of its files."""
    totals: Counter[str] = Counter()
    for folder, count in counts.items():
        for above in (*ancestors_of(folder), folder or TOP_FILES):
            totals[above] += count
    chosen = []
    for top, total in Counter({each: n for each, n in totals.items() if "/" not in each}).most_common(_MAX_FOLDERS):
        inner = (each for each, n in totals.items() if n >= _NEARLY_ALL * total and each.startswith(f"{top}/"))
        chosen.append(max(inner, key=len, default=top))
        if (excess := excess - totals[chosen[-1]]) <= 0:
            return sorted(chosen)
    return [ROOT]
