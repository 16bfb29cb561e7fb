"""The checkpoints of all of a host's workspaces."""

import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stead.hostnode.checkpoints.capture import Capture, IndexEntry
from stead.hostnode.checkpoints.capturing import Limits, Outdated
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.staging import special_entries
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.timeline import Timeline
from stead.hostnode.objects.plumbing import GitObject
from stead.hostnode.objects.store import reading
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.checkpoint import Checkpoint
from stead.messages.errors import Busy, NotFound, StoreCorrupt

_ATTEMPTS = 20


class Checkpoints:
    """Safe on any thread but the observer's, and needs no key."""

    def __init__(self, host: HostContext, catalog: Catalog) -> None:
        self.on_capture: list[Callable[[str], None]] = []  # given the id, a moment after a change
        self._catalog = catalog
        self._folder = host.home / "host" / "checkpoints"
        self._scratch = host.home / "host" / "scratch-objects"
        self._limits = Limits(50 << 20, 10_000)
        self._lock = threading.Lock()
        self._timelines: dict[str, Timeline] = {}
        shutil.rmtree(self._scratch, ignore_errors=True)

    def current(self, workspace_id: str, *, thorough: bool = False) -> Capture:
        """The worktree as it is now. `thorough` also finds writes that raised no event, at the cost of a scan."""
        timeline = self._timeline(workspace_id)
        for _ in range(_ATTEMPTS):
            self._catalog.observer.look_now(workspace_id)
            if thorough:
                self._catalog.observer.scan_now([workspace_id])
            with timeline.lock, suppress(Outdated):
                return timeline.capture(distrustful=thorough)
        raise Busy("git keeps changing this worktree's index, so no checkpoint could be taken.")

    def latest(self, workspace_id: str) -> Capture:
        """As of the observer's last look, for a caller whom each further look would call again."""
        with (timeline := self._timeline(workspace_id)).lock, suppress(Outdated):
            if timeline.feed.has_looked:
                return timeline.capture(distrustful=False)
        return self.current(workspace_id)

    def take(self, workspace_id: str, cause: str, label: str = "", *, thorough: bool = True) -> Checkpoint:
        """Durable on return. A state that equals the newest checkpoint's makes no new one."""
        with (timeline := self._timeline(workspace_id)).lock:
            return timeline.save(self.current(workspace_id, thorough=thorough), cause, label)

    def find(self, workspace_id: str, text: str) -> Checkpoint:
        """By id, id prefix, label, or an age such as `10m`."""
        with (timeline := self._timeline(workspace_id)).lock:
            return timeline.history.find(text, f"stead history {workspace_id[:8]}")

    def capture_of(self, workspace_id: str, checkpoint: Checkpoint) -> Capture:
        with (timeline := self._timeline(workspace_id)).lock:
            if saved := timeline.history.saved.get(checkpoint.id):
                return saved.capture
        raise NotFound(f"The checkpoint {checkpoint.id} is no longer kept.", hint=f"stead history {workspace_id[:8]}")

    def special_entries(self, workspace_id: str, capture: Capture) -> list[IndexEntry]:
        """The index is `capture.staged` with these on top: unmerged entries, and those with a flag."""
        with (timeline := self._timeline(workspace_id)).lock:
            blob = capture.special_entries
            return special_entries(timeline.storage.objects.read(blob)) if blob else []

    def environment(self, *workspace_ids: str) -> dict[str, str]:
        """With this, a git in the repository also reads these workspaces' checkpoints."""
        return reading(*self._object_folders(workspace_ids))

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    def reader(self, workspace_id: str, environment: dict[str, str]) -> LooseObjects:
        """A new one, for one thread to read with."""
        storage = self._timeline(workspace_id).storage
        return LooseObjects(storage.objects.folder, storage.common_dir, storage.algorithm, environment)

    def give_back(self, workspace_id: str, commits: set[str]) -> None:
        """Makes these commits of its checkpoints whole in the repository, which may have pruned them."""
        with (timeline := self._timeline(workspace_id)).lock:
            if not timeline.storage.commits.give_back([GitObject(oid, "commit", 0) for oid in commits]):
                raise StoreCorrupt("The checkpoint needs commits that neither it nor the repository has.")

    def scratch_environment(self, *workspace_ids: str) -> dict[str, str]:
        """As `environment`, and new objects go to a folder of the host's, where they last for a while."""
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        repositories = {self._timeline(each).storage.common_dir / "objects" for each in workspace_ids}
        lenders = reading(*repositories, *self._object_folders(workspace_ids))
        return {"GIT_OBJECT_DIRECTORY": str(self._scratch), **lenders}

    def _object_folders(self, workspace_ids: tuple[str, ...]) -> list[Path]:
        return [folder for each in workspace_ids for folder in self._timeline(each).storage.object_folders]

    def _timeline(self, workspace_id: str) -> Timeline:
        with self._lock:
            if workspace_id not in self._timelines:
                common_dir = self._catalog.checkout(workspace_id).common_dir
                algorithm = self._catalog.reader(common_dir).config("extensions.objectFormat") or "sha1"
                storage = Storage(self._folder / workspace_id, common_dir, f"checkpoints-{workspace_id}", algorithm)
                feed = self._catalog.observer.feed(workspace_id)
                self._timelines[workspace_id] = Timeline(storage.folder, storage, feed, self._limits)
            return self._timelines[workspace_id]
