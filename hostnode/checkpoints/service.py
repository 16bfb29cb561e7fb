"""The checkpoints of all of a host's workspaces."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from stead.actors.keys import KeyType
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.folders import Folders
from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.limits import Limits
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.pacing import SOON_S
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.tracker import FolderLocks, Tracker
from stead.hostnode.machine.disk import exists, remove_what_can_go, walk
from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.objects.anchors import published_tip
from stead.hostnode.objects.plumbing import GitObject
from stead.hostnode.objects.store import reading, writing
from stead.hostnode.runtime.definition import HostContext
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.messages.checkpoint import Checkpoint
from stead.messages.errors import NotFound, NotReady, SteadError, StoreCorrupt
from stead.messages.kinds import check_id
from stead.messages.workspace import Origin, WorkspaceKind, WorkspaceRecord

log = logging.getLogger(__name__)

_RECONCILE_S = 5.0
_SWEEP_S = 600.0
_RECONCILE, _SWEEP = KeyType("checkpointed workspaces")(), KeyType("checkpoint sweep")()


def has_task(record: WorkspaceRecord) -> bool:
    """Stead makes a worktree only for a task. Of any other, a desktop has to tell."""
    return record.kind is not WorkspaceKind.DIRECTORY and (record.origin is Origin.MADE or bool(record.task_ids))


class Checkpoints:
    """Safe on any thread but the observer's, and needs no key."""

    def __init__(self, host: HostContext, catalog: Catalog) -> None:
        self.on_capture: list[Callable[[str], None]] = []  # given the id of one with a task, a moment after a change
        self.folders = Folders(host.home / "host" / "checkpoints", catalog)
        self._host = host
        self.catalog = catalog
        self._settings = read_host_settings(host.home)
        self._scratch = host.home / "host" / "scratch-objects"
        self._lock = threading.RLock()
        self._trackers: dict[str, Tracker] = {}
        self._locks = WeakValueDictionary[str, FolderLocks]()  # they outlast a closed tracker until its work has ended
        self._revision = -1
        self._published: dict[str, str | None] = {}
        self._sweeping = threading.RLock()
        self._reconciling = host.periodic(_RECONCILE, self._reconcile, _RECONCILE_S)
        catalog.branch_listeners.append(self._on_refs)

    def start(self) -> None:
        remove_what_can_go(self._scratch)
        self._reconcile()
        self._reconciling.start()
        self._host.periodic(_SWEEP, partial(self.sweep, scratch_age_s=_SWEEP_S), _SWEEP_S).run_in(_RECONCILE_S)

    def stop(self) -> None:
        for tracker in list(self._trackers.values()):
            tracker.save_what_was_captured()
            tracker.close()

    def current(self, workspace_id: str, *, thorough: bool = False) -> Capture:
        """The worktree as it is now. `thorough` also finds writes that raised no event, at the cost of a scan."""
        with self._tracker(workspace_id).captured(thorough=thorough) as timeline:
            assert timeline.latest
            return timeline.lend(timeline.latest)

    def latest(self, workspace_id: str) -> Capture:
        """As of the observer's last look, for a caller whom each further look would call again."""
        with self._tracker(workspace_id).captured(thorough=False, may_lag=True) as timeline:
            assert timeline.latest
            return timeline.lend(timeline.latest)

    def take(self, workspace_id: str, cause: str, label: str = "", *, thorough: bool = True) -> Checkpoint:
        """Durable on return. A state that equals the newest checkpoint's makes no new one."""
        with (tracker := self._tracker(workspace_id)).captured(thorough=thorough) as timeline:
            tracker.tell("")
            return timeline.save(cause, label)

    def tell(self, workspace_id: str, notice: str) -> None:
        """Shows it with the workspace for a day, or until a verb takes a checkpoint."""
        log.warning("%s: %s", workspace_id, notice)
        self._tracker(workspace_id).tell(notice)

    def refuse_if_folder_is_gone(self, workspace_id: str, checkpoint: str | None) -> None:
        """And says how to reach its checkpoints all the same."""
        record = self.catalog.record(workspace_id)
        if not exists(Path(record.path)) and self.history(workspace_id):
            source = f"{workspace_id[:8]}@{self.find(workspace_id, checkpoint).id if checkpoint else 'CHECKPOINT'}"
            raise NotReady(
                f"The folder {record.path} is gone. Its checkpoints are kept, and a new task can start from one.",
                hint=f"stead new NAME --from {source}",
            )

    def history(self, workspace_id: str) -> list[Checkpoint]:
        """Newest first."""
        with self._tracker(workspace_id).opened() as timeline:
            return timeline.history.checkpoints()[::-1]

    def find(self, workspace_id: str, text: str) -> Checkpoint:
        """By id, id prefix, label, or an age such as `10m`."""
        with self._tracker(workspace_id).opened() as timeline:
            return timeline.history.find(text, f"stead history {workspace_id[:8]}")

    def capture_of(self, workspace_id: str, checkpoint: Checkpoint) -> Capture:
        with self._tracker(workspace_id).opened() as timeline:
            if saved := timeline.history.saved.get(checkpoint.id):
                return timeline.lend(saved.capture)
        raise NotFound(f"The checkpoint {checkpoint.id} is no longer kept.", hint=f"stead history {workspace_id[:8]}")

    def saved(self, workspace_id: str) -> list[Saved]:
        """Oldest first."""
        with self._tracker(workspace_id).opened() as timeline:
            return list(timeline.history.saved.values())

    def take_over(self, workspace_id: str, saved: list[Saved], packs: Path | None = None) -> None:
        """Makes another host's checkpoints its whole history. `packs` has what they need beyond the repository."""
        with self._tracker(workspace_id).opened() as timeline:
            if packs:
                timeline.storage.take_in(packs, {oid for each in saved for oid in each.capture.commits})
            timeline.history.rewrite(saved)

    def environment(self, *workspace_ids: str, also: Path | None = None) -> dict[str, str]:
        """With this, a git in the repository also reads these workspaces' checkpoints, and the object folder `also`."""
        folders = (folder for each in workspace_ids for folder in self._storage(each).object_folders)
        return reading(*folders, *filter(None, [also]))

    def reader(self, workspace_id: str, environment: dict[str, str]) -> LooseObjects:
        """A new one, for one thread to read with."""
        storage = self._storage(workspace_id)
        return LooseObjects(storage.objects.folder, storage.common_dir, storage.algorithm, lambda: environment)

    def give_back(self, workspace_id: str, commits: set[str]) -> None:
        """Makes these commits of its checkpoints whole in the repository, which may have pruned them."""
        with self._tracker(workspace_id).opened() as timeline:
            if not timeline.storage.commits.give_back([GitObject(oid, "commit", 0) for oid in commits]):
                raise StoreCorrupt("The checkpoint needs commits that neither it nor the repository has.")

    def scratch_environment(self, *workspace_ids: str) -> dict[str, str]:
        """As `environment`, and new objects go to a folder of the host's, where they last for at least a minute."""
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        storages = list(map(self._storage, workspace_ids))
        repositories = {storage.common_dir / "objects" for storage in storages}
        return writing(
            self._scratch, *repositories, *(folder for storage in storages for folder in storage.object_folders)
        )

    def tend(self, workspace_id: str, now: float | None = None) -> None:
        """Does now what is otherwise done hourly, and whenever much has been written."""
        self._tracker(workspace_id).tend(now)

    def follow(self, workspace_id: str, *, is_urgent: bool = True) -> None:
        """Begins or ends its automatic checkpoints, by whether it has a task. It waits for nothing."""
        with self._lock:
            record = self.catalog.records.get(workspace_id)
            if record and ((is_wanted := has_task(record)) or workspace_id in self._trackers):
                is_saving = is_wanted and self._settings.checkpoints
                self._tracker(workspace_id).follow(is_following=is_wanted, is_saving=is_saving, is_urgent=is_urgent)

    def after_removal(self, workspace_id: str) -> None:
        self._close(workspace_id)
        self.folders.note_use(workspace_id)
        self._erase_if_due([workspace_id])

    def hand_over(self, old_id: str, new_id: str) -> None:
        """For a restore. It may be repeated."""
        old, new = self.folders.root / old_id, self.folders.root / new_id
        with self._sweeping, self._alone_with(old_id), self._alone_with(new_id):
            if old_id != new_id and exists(old):
                if exists(new):  # it was found before its restore had finished
                    self.folders.erase(new_id)
                old.rename(new)
                self.folders.note_use(new_id)
        self._revision = -1
        self._reconciling.run_in(SOON_S)

    def sweep(self, *, scratch_age_s: float = 60.0) -> None:
        """Erases the checkpoints of the worktrees that are gone for good."""
        self._erase_if_due(self.folders.ids())
        for file in list(walk(self._scratch)):
            with suppress(OSError):
                if file.is_file() and time.time() - file.stat().st_mtime > scratch_age_s:
                    Path(file).unlink()

    def _storage(self, workspace_id: str) -> Storage:
        with self._tracker(workspace_id).opened() as timeline:
            return timeline.storage

    def _tracker(self, workspace_id: str) -> Tracker:
        with self._lock:
            if workspace_id not in self._trackers:
                self.catalog.record(check_id(workspace_id))
                folder, limits = self.folders.root / workspace_id, Limits.of(self._settings)
                locks = self._locks_of(workspace_id)
                self._trackers[workspace_id] = Tracker(self._host, self.catalog, folder, locks, limits, self._announce)
            return self._trackers[workspace_id]

    def _locks_of(self, workspace_id: str) -> FolderLocks:
        with self._lock:
            return self._locks.setdefault(workspace_id, FolderLocks())

    def _close(self, workspace_id: str) -> None:
        with self._lock:
            if tracker := self._trackers.pop(workspace_id, None):
                tracker.close()

    @contextmanager
    def _alone_with(self, workspace_id: str) -> Iterator[None]:
        """Whoever begins to track it meanwhile gets the same locks, and so waits."""
        with self._lock:
            self._close(workspace_id)
            locks = self._locks_of(workspace_id)
        with locks.upkeep, locks.work:
            yield

    def _erase_if_due(self, names: list[str]) -> None:
        with self._sweeping:
            for name in self.folders.due_among(names):
                try:
                    with self._alone_with(name):
                        self.folders.erase(name)
                except (SteadError, OSError) as error:
                    log.warning("The checkpoints in %s could not be erased yet: %s", name, error)

    def _announce(self, workspace_id: str) -> None:
        for listener in self.on_capture:
            try:
                listener(workspace_id)
            except Exception:
                log.exception("A listener for captures failed")

    def _reconcile(self) -> None:
        if (revision := self.catalog.registry.revision) != self._revision:
            self._revision, records = revision, self.catalog.records.all()
            for workspace_id in records:
                self.follow(workspace_id, is_urgent=False)
            for workspace_id in self._trackers.copy().keys() - self.catalog.records.all().keys():
                self._close(workspace_id)

    def _on_refs(self, repository_id: str, tips: dict[str, str]) -> None:
        self._host.executor.submit((_SWEEP,), partial(self._follow_forced_push, repository_id))

    def _follow_forced_push(self, repository_id: str) -> None:
        """Once the remote's default branch has lost commits that checkpoints borrow, no ref goes on holding them."""
        with suppress(SteadError, OSError):
            record = self.catalog.records.get(repository_id)
            if not (self.folders.ids() and record and (checkout := verified(repository_id, record))):
                return
            tip = published_tip(checkout.common_dir)
            if self._published.get(repository_id, "") == tip:
                return
            self._published[repository_id] = tip
            for name, store in self.folders.commit_stores(repository_id):
                with suppress(SteadError, OSError), self._sweeping:
                    if store.has_stale_anchors():
                        with (locks := self._locks_of(name)).upkeep, locks.work:
                            store.stop_borrowing()
                            store.tidy()
