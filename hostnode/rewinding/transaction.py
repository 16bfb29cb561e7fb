"""One write-back's changes, recorded before the first is made. Until the record is removed, they are taken back."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import msgspec

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.index_lock import IndexLock
from stead.hostnode.git.reader import RefReader
from stead.hostnode.machine.disk import NO_LINKS, Mounts, remove_tree
from stead.hostnode.rewinding import index
from stead.hostnode.rewinding.head import HeadMove, Position
from stead.hostnode.rewinding.records import folder_for, read_record, write_record
from stead.hostnode.rewinding.submodules import SubmoduleMove
from stead.hostnode.rewinding.swapping import Swap
from stead.hostnode.runtime.cancellation import checked_by

RECORD_SUFFIX = ".changes"

_SIDE = "stead-rewinding"
_HAD_NO_INDEX = "index.none"
_WORK = "replacing this checkout's files"


class Replacement(msgspec.Struct):
    reason: str  # for reflogs
    files: Swap
    admin_files: Swap
    head: HeadMove | None = None
    submodules: list[SubmoduleMove] = []


class Transaction:
    """The caller holds the workspace's key."""

    def __init__(self, home: Path, workspace_id: str, checkout: Checkout, reader: RefReader) -> None:
        self._checkout = checkout
        self._reader = reader
        self._record = folder_for(home) / f"{workspace_id}{RECORD_SUFFIX}"
        self._own_side = folder_for(home) / f"{workspace_id}.files"
        self._inner_side = checkout.path / f".{_SIDE}-{workspace_id[:8]}"
        self.scratch = checkout.admin_dir / _SIDE
        self.index_draft = self.scratch / "index"
        self._index = checkout.admin_dir / "index"
        self._lock: IndexLock | None = None
        self._old_index = self.scratch / "index.old"

    @contextmanager
    def begun(self, reason: str, *, locks_index: bool, standing_in: str) -> Iterator[Replacement]:
        """Whatever was not carried out to its end when this is left is taken back."""
        self.take_back()
        self._record.touch(0o600)  # so that the next host clears up
        try:
            if locks_index:
                self._lock = IndexLock.take(self._checkout.admin_dir, _WORK)
            self.scratch.mkdir(mode=0o700)
            files = Swap(str(self._checkout.path), str(self._make_side()), standing_in)
            yield Replacement(reason, files, Swap(str(self._checkout.admin_dir), str(self.scratch)))
        finally:
            with checked_by(lambda: None):
                self.take_back()

    def carry_out(self, changes: Replacement, *, has_new_index: bool, settle: Callable[[], None] | None = None) -> None:
        """`settle` runs once the files are in place, and not the index's refresh. It refuses by raising."""
        write_record(self._record, changes)
        changes.files.carry_out()
        changes.admin_files.carry_out()
        for move in changes.submodules:
            move.carry_out(changes.reason)
        if settle:
            settle()
        elif has_new_index:
            index.refresh(self._checkout, self.index_draft)
        if has_new_index:
            self._keep_old_index()
            self.index_draft.replace(self._index)
        if changes.head:
            changes.head.carry_out(self._checkout, changes.reason)
        os.truncate(self._record, 0)  # which needs no room on the disk

    def unfinished(self) -> str | None:
        """The command whose changes were begun, if any."""
        return changes.reason.partition(":")[0] if (changes := read_record(self._record, Replacement)) else None

    def take_back(self) -> bool:
        """Safe to repeat, and does nothing if nothing was begun. False if the changes have to stay."""
        is_undone, lock, self._lock = True, self._lock or IndexLock.inherit(self._checkout.admin_dir, _WORK), None
        with closing(lock) if lock else nullcontext():
            if changes := read_record(self._record, Replacement):
                # Whoever removed the lock after a kill may have gone on to stage and commit.
                if is_undone := changes.head is None or bool(lock and lock.is_held) or self._is_untouched(changes.head):
                    self._undo(changes)
                os.truncate(self._record, 0)
            for folder in (self._own_side, self._inner_side, self.scratch):
                remove_tree(folder)
            if lock:
                lock.release()
        self._record.unlink(missing_ok=True)
        return is_undone

    def _undo(self, changes: Replacement) -> None:
        changes.files.take_back()
        changes.admin_files.take_back()
        for move in changes.submodules:
            move.take_back(f"{changes.reason} (taken back)")
        if self._old_index.exists() and not self.index_draft.exists():
            self._old_index.replace(self._index)
        elif (self.scratch / _HAD_NO_INDEX).exists():
            self._index.unlink(missing_ok=True)
        if changes.head:
            changes.head.take_back(self._checkout, self._reader, f"{changes.reason} (taken back)")

    def _is_untouched(self, head: HeadMove) -> bool:
        return Position(*self._reader.head(self._checkout)) in (head.before, head.after)

    def _keep_old_index(self) -> None:
        try:
            os.link(self._index, self._old_index)
        except FileNotFoundError:
            (self.scratch / _HAD_NO_INDEX).touch()
        except OSError as error:
            if error.errno not in NO_LINKS:
                raise
            shutil.copy2(self._index, self._old_index)

    def _make_side(self) -> Path:
        """Renames cannot cross file systems. One in the worktree is a last resort, since its watchers would see it."""
        if Mounts().can_rename(self._own_side.parent, self._checkout.path):
            self._own_side.mkdir(mode=0o700)
            return self._own_side
        self._inner_side.mkdir(mode=0o700)
        (self._inner_side / ".gitignore").write_text("*\n")
        return self._inner_side
