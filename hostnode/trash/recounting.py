"""Keeps each entry's count of commits true while branches are deleted, merged and pushed."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stead.actors.keys import KeyType
from stead.hostnode.git.readers.parsing import parse_parents
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.trash.entry import TrashEntry
from stead.hostnode.trash.inventory import TrashInventory
from stead.hostnode.trash.unsaved import HOLDERS
from stead.messages.errors import GitFailed, SteadError

_KEY = KeyType("trash recount")()
_DELAY_S = 1.0  # changes to branches come in bursts
_ENTRIES_IN_ONE_WALK = 100


class Recounter:
    """Every refresh runs this, so it starts git only if refs have moved, and then once for many entries."""

    def __init__(
        self, host: HostContext, inventory: TrashInventory, refs_of: Callable[[str], Mapping[str, str]]
    ) -> None:
        self._inventory = inventory
        self._refs_of = refs_of
        self._lock = threading.Lock()
        self._counted_against: dict[str, frozenset[str]] = {}  # for each repository, the tips of its refs
        self._periodic = host.periodic(_KEY, self.recount, lambda: None)

    def notice_branches(self, repository_id: str, tips: dict[str, str]) -> None:
        self._periodic.run_in(_DELAY_S)

    def recount(self) -> None:
        with self._lock:
            records, unheld = self._inventory.records.all(), self._inventory.unheld
            for entry_id in unheld.keys() - records.keys():
                unheld.pop(entry_id, None)
            by_repository = defaultdict(list)
            for entry_id, record in records.items():
                if not record.problem and entry_id not in self._inventory.unsettled:
                    by_repository[record.repository_id or ""].append(entry_id)
            for repository_id, entry_ids in by_repository.items():
                refs = self._refs_of(repository_id)
                held = frozenset(tip for name, tip in refs.items() if name.startswith(tuple(HOLDERS.values())))
                # With no refs the repository is not watched under that id, as after a fresh clone.
                has_moved = not held or held != self._counted_against.get(repository_id)
                self._counted_against[repository_id] = held
                self._count([each for each in entry_ids if has_moved or each not in unheld], held)

    def _count(self, entry_ids: Sequence[str], held: frozenset[str]) -> None:
        counts: dict[str, int | None] = dict.fromkeys(entry_ids)
        to_walk = defaultdict(list)
        for entry_id in entry_ids:
            with suppress(SteadError, OSError):
                entry = self._inventory.load(entry_id)
                if held.issuperset(entry.tips):
                    counts[entry_id] = 0
                else:
                    to_walk[self._inventory.reach(entry)].append(entry)
        for common_dir, entries in to_walk.items():
            for start in range(0, len(entries), _ENTRIES_IN_ONE_WALK):
                with suppress(SteadError, OSError):
                    counts |= _unheld_in(common_dir, entries[start : start + _ENTRIES_IN_ONE_WALK])
        for entry_id, count in counts.items():
            self._inventory.note_unheld(entry_id, count)


def _unheld_in(common_dir: Path, entries: Sequence[TrashEntry]) -> dict[str, int]:
    """No entry is a home for another's commits, so the counts also hold when several are emptied together."""
    folders = defaultdict(list)
    for entry in entries:
        for name, folder in entry.objects(common_dir).environment.items():
            folders[name].append(folder)
    environment = {name: os.pathsep.join(listed) for name, listed in folders.items()}
    tips = [tip for entry in entries for tip in entry.tips]
    try:
        walk = plumb(common_dir, "rev-list", "--parents", *tips, "--not", *HOLDERS, "--", env=environment)
    except GitFailed:  # one whose history is gone must not spoil the others' counts
        if len(entries) == 1:
            return {}
        return _unheld_in(common_dir, entries[::2]) | _unheld_in(common_dir, entries[1::2])
    parents = parse_parents(walk.stdout)
    return {entry.id: _reached(entry.tips, parents) for entry in entries}


def _reached(tips: Sequence[str], parents: Mapping[str, Sequence[str]]) -> int:
    reached, pending = set(), list(tips)
    while pending:
        if (commit := pending.pop()) in parents and commit not in reached:
            reached.add(commit)
            pending += parents[commit]
    return len(reached)
