"""One workspace's present and past."""

import threading
import time
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.capturing import Capturer, Limits, Outdated
from stead.hostnode.checkpoints.history import History, Saved, new_id
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.observation.findings import Feed
from stead.messages.checkpoint import Checkpoint


class Timeline:
    """Whoever uses it holds its lock."""

    def __init__(self, folder: Path, storage: Storage, feed: Feed, limits: Limits) -> None:
        self.lock = threading.RLock()
        self.storage = storage
        self.history = History(folder / "history")
        self.feed = feed
        self._limits = limits
        self._capturer: Capturer | None = None

    def capture(self, *, distrustful: bool = False) -> Capture:
        findings, touched = self.feed.take()
        capturer, self._capturer = self._capturer, None
        if capturer is None or capturer.checkout != findings.checkout:
            capturer = Capturer(findings.checkout, self.storage, self._limits)
        try:
            capture = capturer.capture(findings, touched, distrustful=distrustful)
        except Outdated:
            self.feed.put_back(touched)
            self._capturer = capturer
            raise
        self._capturer = capturer
        return capture

    def save(self, capture: Capture, cause: str, label: str = "") -> Checkpoint:
        newest = self.history.newest
        if newest and newest.capture == capture and label in ("", newest.checkpoint.label):
            return newest.checkpoint
        if newest and newest.capture == capture and not newest.checkpoint.label:
            checkpoint = replace(newest.checkpoint, label=label)
        else:
            checkpoint = Checkpoint(new_id(), time.time(), cause, label, capture.head, capture.branch)
        self.storage.objects.flush()
        self.history.add(Saved(checkpoint, capture))
        return checkpoint
