"""The entries on disk and their records. The disk is the truth: the registry only publishes what manifests say."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from stead.hostnode.git.checkout import checkout_at, has_stamp, repository_path
from stead.hostnode.machine.disk import exists, list_folder
from stead.hostnode.objects.anchors import is_enrolled
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.trash.emptying import Remains, gone_folder, remains_in
from stead.hostnode.trash.entry import FORMAT, GONE, MANIFEST, Mark, TrashEntry, repository_trash
from stead.hostnode.trash.measuring import last_measurement, unsaved_now
from stead.hostnode.trash.migration import has_pins
from stead.hostnode.trash.other_volumes import VOLUME_TRASH_NAME
from stead.messages.errors import Deleted, GitFailed, InvalidInput, NotFound, NotReady, SteadError, StoreCorrupt
from stead.messages.hints import pasteable
from stead.messages.kinds import check_id
from stead.messages.trash import TRASH, Held, TrashRecord, Unsaved
from stead.messages.workspace import WORKSPACE, WorkspaceKind


class TrashInventory:
    def __init__(self, folder: Path, registry: Registry) -> None:
        self.folder = folder
        self.records = registry.of(TRASH)
        self.unsettled: set[str] = set()  # interrupted or outdated, and waiting for their repository or disk
        self.unheld: dict[str, int | None] = {}  # counts of commits that are newer than the measurements
        self.on_new: Callable[[str], None] = lambda entry_id: None
        self._registry = registry
        self._workspaces = registry.of(WORKSPACE)
        self._lock = threading.RLock()
        self._changing: set[str] = set()
        self._published_at: dict[str, object] = {}

    def ids(self, suffix: str = "") -> list[str]:
        """Raises if the trash cannot be read."""
        names = os.listdir(self.folder) if exists(self.folder) else []
        return [name.removesuffix(suffix) for name in names if name.endswith(suffix) and _is_id(name, suffix)]

    def load(self, entry_id: str) -> TrashEntry:
        try:
            return TrashEntry.load(self.folder / entry_id)
        except FileNotFoundError:
            if exists(self.folder / entry_id):
                raise StoreCorrupt(f"{self.folder / entry_id} has lost its manifest.") from None
            message = f"The trash has no entry {entry_id}. It may have been emptied or restored since."
            raise NotFound(message, hint="stead trash") from None

    def repositories(self) -> dict[str, Path]:
        """The common folders of those that are registered and there."""
        records = self._workspaces.all().items()
        paths = {key: Path(record.path) for key, record in records if record.kind is WorkspaceKind.REPOSITORY}
        return {key: common_dir for key, path in paths.items() if (common_dir := _common_dir_at(path))}

    def locate(self, entry: TrashEntry) -> Path | None:
        """Its repository, wherever that is now. Another one at the old path is not it."""
        manifest = entry.manifest
        record = self._workspaces.get(manifest.repository_id)
        for place in (_common_dir_at(Path(record.path)) if record else None, Path(manifest.common_dir)):
            if place and (has_stamp(place, manifest.repository_id) or _was_deleted_from(place, entry)):
                return place
        return next((place for place in self.repositories().values() if _was_deleted_from(place, entry)), None)

    def reach(self, entry: TrashEntry) -> Path:
        """Its repository, or once that is gone another clone of it. Raises unless every part is at hand."""
        if (common_dir := self.locate(entry) or self._another_clone(entry)) is None:
            files = f" The files that only the worktree had are in {entry.files}." if entry.files else ""
            raise NotReady(
                f"The repository {repository_path(Path(entry.manifest.common_dir))} is gone. "
                f"If it was moved or cloned afresh, add it again.{files}",
                hint=pasteable("ls -A", entry.files) if entry.files else "stead project add PATH",
            )
        if entry.is_away:
            _follow_move(entry, common_dir)
        if entry.is_away or (entry.files and not entry.is_unsettled and not exists(entry.files)):
            raise NotReady(f"The files are not at {entry.files}. Their disk may be away.", hint="stead trash")
        return common_dir

    @contextmanager
    def changing(self, entry_id: str) -> Iterator[None]:
        """No look at the disk publishes the entry while it is half made."""
        with self._lock:
            self._changing.add(entry_id)
        try:
            yield
        finally:
            with self._lock:
                self._changing.discard(entry_id)
                self.publish(entry_id)

    def publish(self, entry_id: str) -> None:
        with self._lock:
            if entry_id in self._changing:
                return
            self.unsettled.discard(entry_id)
            self._published_at.pop(entry_id, None)
            if not exists(self.folder / entry_id):
                if remains := remains_in(gone := gone_folder(self.folder / entry_id)):
                    self.records.put(entry_id, _record_of_remains(gone, remains), durable=False)
                else:
                    self.records.remove(entry_id, for_good=False)
                return
            record, before = self._describe(entry_id), self.records.get(entry_id)
            self.records.put(entry_id, record, durable=False)
            self._published_at[entry_id] = self._circumstances(entry_id, record)
        if before is None or before.problem:
            self.on_new(entry_id)

    def note_unheld(self, entry_id: str, count: int | None) -> None:
        with self._lock, suppress(Deleted):
            before, self.unheld[entry_id] = self.unheld.get(entry_id), count
            if count != before:
                self.publish(entry_id)

    def look(self) -> None:
        for common_dir in self.repositories().values():
            for found in list_folder(repository_trash(common_dir)):
                with suppress(SteadError, OSError):
                    self._adopt(Path(found))
        records = self.records.all()
        for entry_id in {*self.ids(), *self.ids(GONE), *records}:
            record = records.get(entry_id)
            if not record or self._published_at.get(entry_id) != self._circumstances(entry_id, record):
                with suppress(Deleted):
                    self.publish(entry_id)
        self._registry.mark_looked(TRASH.name)

    def _another_clone(self, entry: TrashEntry) -> Path | None:
        """One at the old path comes first. What is under way can be settled only where it began."""
        if entry.is_unsettled or entry.is_outdated:
            return None
        for place in sorted(self.repositories().values(), key=lambda place: str(place) != entry.manifest.common_dir):
            with suppress(GitFailed):
                if entry.objects(place).is_related():
                    return place
        return None

    def _circumstances(self, entry_id: str, record: TrashRecord) -> object:
        """While these stay the same, so does the record."""
        if record.problem:
            return object()
        repository = self._workspaces.get(record.repository_id or "")
        places = (f"{self.folder}/{entry_id}", record.location, record.repository_path)
        return [os.path.isdir(place) for place in places], repository and (repository.path, repository.status)

    def _adopt(self, copy: Path) -> None:
        """An entry whose state folder was lost is found again by the manifest that its repository has."""
        own = self.folder / copy.name
        with self._lock:
            if copy.name in self._changing or exists(own) or exists(gone_folder(own)):
                return
            entry = TrashEntry.load(copy)
            listed = Path(entry.manifest.trash, entry.id)
            if exists(listed) or exists(gone_folder(listed)) or self._registry.is_dead(entry.id):
                return
            own.mkdir(mode=0o700, parents=True)
            FORMAT.write(own / MANIFEST, msgspec.structs.replace(entry.manifest, trash=str(self.folder)))

    def _describe(self, entry_id: str) -> TrashRecord:
        folder = self.folder / entry_id
        try:
            entry = self.load(entry_id)
            record = _record(entry, self.unheld.get(entry_id))
        except (SteadError, OSError) as error:
            return TrashRecord(Held.UNKNOWN, entry_id, folder.stat().st_mtime, str(folder), problem=str(error))
        if entry.is_unsettled or entry.is_outdated:
            self.unsettled.add(entry_id)
        try:
            common_dir = self.reach(entry)
        except (SteadError, OSError) as error:
            return msgspec.structs.replace(record, problem=str(error))
        location = str(entry.files or entry.admin_holder(common_dir))
        return msgspec.structs.replace(record, repository_path=str(repository_path(common_dir)), location=location)


def _record(entry: TrashEntry, unheld: int | None = None) -> TrashRecord:
    manifest, worktree, measurement = entry.manifest, entry.manifest.worktree, last_measurement(entry)
    branch = (worktree.branch if worktree else None) or manifest.deleted_branch
    return TrashRecord(
        Held.WORKTREE if worktree else Held.BRANCH,
        manifest.name,
        manifest.deleted_at,
        str(entry.files or entry.folder),
        manifest.repository_id,
        str(repository_path(Path(manifest.common_dir))),
        workspace_id=worktree.stamp.id if worktree and worktree.stamp else None,
        path=worktree.path if worktree else None,
        branch=branch.name if branch else None,
        deleted_branch=manifest.deleted_branch.name if manifest.deleted_branch else None,
        note=manifest.note,
        unsaved=unsaved_now(measurement, unheld),
        bytes=measurement.bytes,
        compacted=entry.has(Mark.COMPACTED),
    )


def _record_of_remains(gone: Path, remains: Remains) -> TrashRecord:
    try:
        record = _record(TrashEntry.load(gone))
    except (SteadError, OSError):
        record = TrashRecord(Held.UNKNOWN, gone.name.removesuffix(GONE), gone.stat().st_mtime, "")
    return msgspec.structs.replace(record, **msgspec.structs.asdict(remains), unsaved=Unsaved(), partly_emptied=True)


def _was_deleted_from(common_dir: Path, entry: TrashEntry) -> bool:
    return is_enrolled(common_dir, entry.id) or (entry.is_outdated and has_pins(common_dir, entry.id))


def _follow_move(entry: TrashEntry, common_dir: Path) -> None:
    """A disk that is mounted somewhere else takes its trash along with the repository."""
    assert entry.manifest.worktree
    worktree = entry.manifest.worktree
    holders = (above / VOLUME_TRASH_NAME / entry.id for above in common_dir.parents)
    if holder := next((str(holder) for holder in holders if exists(holder / MANIFEST)), None):
        admin_holder = holder if worktree.admin_holder == worktree.files_holder else worktree.admin_holder
        entry.save(
            common_dir, worktree=msgspec.structs.replace(worktree, files_holder=holder, admin_holder=admin_holder)
        )


def _common_dir_at(path: Path) -> Path | None:
    try:
        return checkout.common_dir if (checkout := checkout_at(path)) else None
    except OSError:
        return None


def _is_id(name: str, suffix: str) -> bool:
    try:
        check_id(name.removesuffix(suffix))
    except InvalidInput:
        return False
    return True
