"""One workspace's present and past."""

import os
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import chain, islice
from threading import RLock

from msgspec.structs import replace

from stead.hostnode.checkpoints import retention
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.capturing import Capturer, Outdated
from stead.hostnode.checkpoints.history import History, Saved, new_id
from stead.hostnode.checkpoints.limits import Limits
from stead.hostnode.checkpoints.rescue import drops_work
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.submodules import files_in
from stead.hostnode.git.reader import file_version
from stead.hostnode.observation.findings import Feed, Findings
from stead.messages.checkpoint import CHANGE, FIRST, RESCUE, Checkpoint, CheckpointChanges

_NAMED_PATHS = 5
_PATH_CHARS = 200
_IN_USE_S = 60.0  # how long a caller may go on reading a capture that is no checkpoint
_LOOSE_BYTES = 32 << 20
_LOOSE_OBJECTS = 2000


class Timeline:
    """Whoever uses it holds the lock, except for `tend`."""

    def __init__(self, storage: Storage, feed: Feed, limits: Limits, lock: RLock) -> None:
        self.storage = storage
        self.history = History(storage.folder / "history")
        self.latest: Capture | None = None
        self.is_over_budget = False
        self._feed = feed
        self._limits = limits
        self._lock = lock
        self._capturer: Capturer | None = None
        self._latest_at = datetime.now(UTC)
        self._index_version: object = None
        self._lent: deque[tuple[float, Capture]] = deque(maxlen=32)
        self._packed_bytes = 0

    @property
    def is_saved(self) -> bool:
        newest = self.history.newest
        return self.latest is None or (newest is not None and newest.capture == self.latest)

    @property
    def needs_packing(self) -> bool:
        """Packing costs as much as there is, so it waits until a good part of that is new."""
        objects, budget = self.storage.objects, self._limits.budget_bytes
        most_bytes = min(budget // 4, max(_LOOSE_BYTES, self._packed_bytes // 2))
        return objects.written_bytes > most_bytes or objects.written_count > _LOOSE_OBJECTS + 5 * len(
            self.history.saved
        )

    def capture(self, *, thorough: bool, rescues: bool) -> Capture:
        findings, touched = self._feed.take()
        capturer, self._capturer = self._capturer, None
        if capturer is None or capturer.checkout != findings.checkout:
            earlier = self.latest or (self.history.newest.capture if self.history.newest else None)
            capturer = Capturer(findings.checkout, self.storage, self._limits, earlier)
        try:
            capture = capturer.capture(findings, touched, thorough=thorough)
        except Outdated:
            self._feed.put_back(touched)
            self._capturer = capturer
            raise
        if capture != self.latest:
            if rescues:
                self._rescue_from(capture, findings)
            self.latest, self._latest_at = capture, datetime.now(UTC)
        self._capturer, self._index_version = capturer, findings.footing.index_version
        return capture

    def lend(self, capture: Capture) -> Capture:
        if self._lent and self._lent[-1][1] == capture:
            self._lent.pop()
        self._lent.append((time.monotonic(), capture))
        return capture

    def save(self, cause: str = "", label: str = "") -> Checkpoint:
        """Of the latest capture. With no cause it is an automatic one, dated as the change was."""
        capture, newest = self.latest, self.history.newest
        assert capture
        if newest and newest.capture == capture and label in ("", newest.checkpoint.label):
            return newest.checkpoint
        if newest and newest.capture == capture and not newest.checkpoint.label:
            checkpoint = replace(newest.checkpoint, label=label)
        else:
            checkpoint = Checkpoint(
                new_id(),
                datetime.now(UTC) if cause not in ("", RESCUE) else self._latest_at,
                cause or (CHANGE if newest else FIRST),
                label,
                capture.head,
                capture.branch,
                self._changes(newest.capture if newest else None, capture),
                self._limits.warning(capture),
            )
        self.storage.flush()
        self.history.add(Saved(checkpoint, capture))
        return checkpoint

    def tend(self, now: float, is_open: Callable[[], bool]) -> None:
        """Drops the checkpoints that are due, and frees their objects. Captures go on meanwhile. One call at a time."""
        with self._lock:
            if not is_open():
                return
            has_dropped = self._keep_only(retention.by_age(self.history.checkpoints(), now))
            if not (has_dropped or self.storage.objects.written_count or self.storage.objects.has_loose_ones()):
                return self.storage.release_replaced_links()
        while self._repack(is_open):
            with self._lock:
                self._packed_bytes = self.storage.used_bytes()
                self.is_over_budget = self._packed_bytes > self._limits.budget_bytes
                if not (self.is_over_budget and self._keep_only(retention.halved(self.history.checkpoints(), now))):
                    return

    def _rescue_from(self, new: Capture, findings: Findings) -> None:
        old, newest, admin_dir = self.latest, self.history.newest, findings.checkout.admin_dir
        if old is None or self.is_saved:
            return
        # Git takes this lock before it writes a file, and ends by putting it in the index's place.
        by_git = os.path.lexists(admin_dir / "index.lock") or file_version(admin_dir / "index") != self._index_version
        if not newest or drops_work(old, new, newest.capture, self.storage.trees, self.storage.objects, by_git=by_git):
            self.save(RESCUE)

    def _changes(self, old: Capture | None, new: Capture) -> CheckpointChanges:
        trees = self.storage.trees
        differences = trees.differences(old.view if old else trees.of_commit(new.head), new.view)
        if old and old.view == new.view:
            differences = trees.differences(old.files, new.files)
        inner = trees.differences(files_in(old, trees) if old else trees.empty, files_in(new, trees))
        differences = chain(differences, inner)
        paths = [each.path[-_PATH_CHARS:] for each in islice(differences, _NAMED_PATHS)]
        index = (old.staged, old.special_entries) if old else (trees.of_commit(new.head), new.special_entries)
        return CheckpointChanges(
            len(paths) + sum(1 for _ in differences),
            paths,
            head=old is not None and (old.head, old.branch) != (new.head, new.branch),
            index=index != (new.staged, new.special_entries),
        )

    def _keep_only(self, checkpoints: list[Checkpoint]) -> bool:
        if len(checkpoints) == len(self.history.saved):
            return False
        before = dict(zip(list(self.history.saved)[1:], self.history.saved.values(), strict=False))
        kept: list[Saved] = []
        for checkpoint in checkpoints:
            capture, previous = self.history.saved[checkpoint.id].capture, kept[-1].capture if kept else None
            if checkpoint.id in before and before[checkpoint.id].capture is not previous:
                checkpoint = replace(checkpoint, changed=self._changes(previous, capture))
            kept.append(Saved(checkpoint, capture))
        self.history.rewrite(kept)
        return True

    def _repack(self, is_open: Callable[[], bool]) -> bool:
        with self._lock:
            if not is_open():
                return False
            captures, files = self._in_use(), self.storage.files_of_objects()
            self.storage.begin_packing()
        packs = self.storage.pack(captures)
        with self._lock:
            if not is_open():
                return False
            self.storage.remove(files, but_packs=packs)
            # A capture since then may hold trees of a commit that came and went meanwhile.
            needed = {oid for each in captures for oid in each.commits}
            self.storage.keep_only_commits(needed | self.storage.commits_wanted)
            return True

    def _in_use(self) -> list[Capture]:
        """Newest first, so that a pack has those whole and the older ones as deltas."""
        lent = (capture for at, capture in self._lent if time.monotonic() - at < _IN_USE_S)
        return [*filter(None, [self.latest]), *lent, *(each.capture for each in reversed(self.history.saved.values()))]
