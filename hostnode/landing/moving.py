"""Moves a branch by compare-and-swap, together with the index and files of the checkout that has it.

The files go first, then the ref, then the index. The ref decides: a move that is cut short is finished if the ref has
moved, and taken back if not. The caller holds the repository's key.
"""

import time
from contextlib import closing
from pathlib import Path

from stead.hostnode.git.checkout import Checkout, stamp_id
from stead.hostnode.git.command import git, nul_ended
from stead.hostnode.git.index_lock import IndexLock
from stead.hostnode.git.locks import Locks, clear_abandoned
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.landing.files import FileMove
from stead.hostnode.landing.holders import movable_checkout
from stead.hostnode.landing.ledger import Ledger, Move
from stead.hostnode.runtime.cancellation import checked_by
from stead.hostnode.runtime.definition import Call
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import GitFailed
from stead.messages.landing import LandingRecord

QUICK_CHANGE_S = 1.0  # the longest that looks are put off for one
_WORK = "moving this checkout's branch"


class BranchMover:
    def __init__(self, catalog: Catalog, ledger: Ledger) -> None:
        self._catalog = catalog
        self._ledger = ledger

    def move(
        self, repository_id: str, branch: str, old: str, new: str, why: str, landing: LandingRecord | None, call: Call
    ) -> bool:
        """False if the branch is no longer at `old`, or its checkout has just left it. `why` is for the reflog."""
        repository = self._catalog.repository(repository_id)
        reader, ref = self._catalog.reader(repository.common_dir), BRANCHES + branch
        checkout = movable_checkout(repository, reader, branch)
        path, admin_dir = (str(checkout.path), str(checkout.admin_dir)) if checkout else (None, None)
        move, lock = Move(str(repository.common_dir), ref, old, new, path, admin_dir, landing, time.time_ns()), None
        self._ledger.moves.put(repository_id, move)
        has_moved, observed = False, (checkout and stamp_id(checkout.admin_dir)) or ""
        self._catalog.observer.put_off(observed, QUICK_CHANGE_S)
        try:
            if checkout:
                lock = IndexLock.take(checkout.admin_dir, _WORK)
                if reader.head(checkout) != (branch, old):
                    return False
                call.stage("writing the files")
                FileMove(checkout, old, new, lock.guard).write_files()
            call.stage("moving the branch")
            _swap(move, checkout, why, lock.guard if lock else ())
            has_moved = True
            call.stage("recording")
        except GitFailed:
            if reader.resolve(ref) == old:
                raise
        finally:
            with checked_by(lambda: None):
                has_moved = has_moved or _has_moved(move, reader)
                self._settle(repository_id, move, lock, has_moved=has_moved)
            self._catalog.observer.put_off(observed, 0)
        if has_moved:
            self._catalog.on_branches(repository_id, reader.branches())
        return has_moved

    def recover(self, repository_id: str) -> None:
        """Ends a move that a kill cut short."""
        if (move := self._ledger.moves.get(repository_id)) is None:
            return
        common_dir = Path(move.common_dir)
        if not common_dir.is_dir():
            return  # its disk may come back
        lock = IndexLock.inherit(Path(move.admin_dir), _WORK) if move.admin_dir else None
        clear_abandoned(common_dir)
        has_moved = _has_moved(move, self._catalog.reader(common_dir))
        self._settle(repository_id, move, lock or self._lock_again(move, has_moved), has_moved=has_moved)

    def _lock_again(self, move: Move, has_moved: bool) -> IndexLock | None:
        """Git tells users to remove a stale lock. One who did may have gone on working since."""
        checkout = _checkout_of(move)
        if not (checkout and (files := FileMove(checkout, move.old, move.new, ())).is_under_way()):
            return None
        lock = IndexLock.take(checkout.admin_dir, _WORK)
        expected = move.ref.removeprefix(BRANCHES), move.new if has_moved else move.old
        if self._catalog.reader(checkout.common_dir).head(checkout) != expected:
            files.drop_draft()
        elif has_moved:
            files.draft_again()
        return lock

    def _settle(self, repository_id: str, move: Move, lock: IndexLock | None, *, has_moved: bool) -> None:
        if lock and (checkout := _checkout_of(move)):
            with closing(lock):
                files = FileMove(checkout, move.old, move.new, lock.guard)
                if has_moved:
                    files.adopt_index()
                else:
                    files.take_back(min(lock.taken_at_ns, move.began_ns))
                lock.release()
        if has_moved and move.landing:
            self._ledger.landings.put(move.landing.owner_id, move.landing)
        self._ledger.moves.remove(repository_id)


def _checkout_of(move: Move) -> Checkout | None:
    if not (move.path and move.admin_dir):
        return None
    return Checkout(Path(move.path), Path(move.admin_dir), Path(move.common_dir))


def _has_moved(move: Move, reader: RefReader) -> bool:
    """A branch that is checked out nowhere may have gone further since."""
    tip = reader.resolve(move.ref)
    if tip is None or tip in (move.old, move.new):
        return tip == move.new
    return reader.holds(tip, move.new) and not reader.holds(move.old, move.new)


def _swap(move: Move, checkout: Checkout | None, why: str, guard: tuple[int, ...]) -> None:
    """ORIG_HEAD is set as by `git merge`, since post-merge hooks read it."""
    common_dir = Path(move.common_dir)
    updates = [f"update {move.ref}", move.new, move.old]
    if checkout:
        updates += ["update ORIG_HEAD", move.old, ""]
    git(
        checkout.path if checkout else common_dir,
        *("update-ref", "-m", why, "-z", "--stdin"),
        stdin=nul_ended(updates),
        profile=CHANGING_REFS,
        env=None if checkout else {"GIT_DIR": "."},
        pass_fds=guard,
        locks=Locks.on_head(checkout, move.ref) if checkout else Locks.on(common_dir, move.ref),
    )
