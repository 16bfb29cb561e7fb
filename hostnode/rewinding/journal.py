"""Takes a worktree back to a checkpoint when a change to it fails, or was cut short by a kill of the host."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, ask_git
from stead.hostnode.git.guard import guarded
from stead.hostnode.git.reflog import read_reflog
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.rewinding.records import folder_for, read_record, write_record
from stead.hostnode.rewinding.writing_back import WriteBack
from stead.hostnode.runtime.cancellation import checked_by
from stead.messages.checkpoint import Checkpoint
from stead.messages.errors import NotFound, SteadError
from stead.messages.hints import pasteable

JOURNAL_SUFFIX = ".undo"
UNDONE = "was undone. Run it again."

_TICK_S = 0.25
_GIT_OUTLIVES_S = 60.0
_guards: ContextVar[dict[str, tuple[int]] | None] = ContextVar("guards", default=None)


class WayBack(NamedTuple):
    checkpoint: Checkpoint
    capture: Capture
    guard: tuple[int]  # for `pass_fds`, so that the next host waits for a git that outlives this one


class JournalEntry(msgspec.Struct, frozen=True):
    """The time of its file tells when the host was last alive."""

    cause: str
    checkpoint: Checkpoint
    began_at: float


@contextmanager
def undoing_on_failure(checkpoints: Checkpoints, workspace_id: str, cause: str) -> Iterator[WayBack]:
    """Takes a checkpoint under `cause`, the verb's name. The caller holds the workspace's key.

    An exception in the block writes that checkpoint back, and after a kill the next host does. Give each git a
    `GIT_REFLOG_ACTION` that begins with "stead", which tells its work from what a person did after the kill.
    """
    home, guards = checkpoints.catalog.home, _guards.get() or {}
    file = folder_for(home) / f"{workspace_id}{JOURNAL_SUFFIX}"
    is_outermost = workspace_id not in guards
    if is_outermost:
        undo_interrupted(checkpoints, workspace_id)
    checkpoint = checkpoints.take(workspace_id, cause)
    capture = checkpoints.capture_of(workspace_id, checkpoint)
    with ExitStack() as held:
        if is_outermost:
            guards = {**guards, workspace_id: held.enter_context(guarded(home, workspace_id))}
            held.callback(_guards.reset, _guards.set(guards))
            write_record(file, JournalEntry(cause, checkpoint, time.time()))
            held.enter_context(_ticking(file))
        try:
            yield WayBack(checkpoint, capture, guards[workspace_id])
        except Exception as error:
            try:
                with checked_by(lambda: None):
                    WriteBack(checkpoints, workspace_id, capture, "undo", f"stead {cause}: undone").run()
            except (SteadError, OSError) as obstacle:
                raise _not_undone(error, obstacle, workspace_id, checkpoint) from error
            if is_outermost:
                file.unlink()
            raise
        if is_outermost:
            file.unlink()


def undo_interrupted(checkpoints: Checkpoints, workspace_id: str) -> None:
    """The host may have been away for days, so what was done in the worktree since then stays."""
    catalog = checkpoints.catalog
    file = folder_for(catalog.home) / f"{workspace_id}{JOURNAL_SUFFIX}"
    if workspace_id in (_guards.get() or {}) or (entry := read_record(file, JournalEntry)) is None:
        return
    checkout, died_at = catalog.checkout(workspace_id), file.stat().st_mtime + 2 * _TICK_S
    with guarded(catalog.home, workspace_id):
        lock = checkout.admin_dir / "index.lock"
        if (found := stat_if_there(lock)) and entry.began_at - _TICK_S <= found.st_mtime <= died_at:
            lock.unlink()
        if _has_moved_on(checkout, entry.checkpoint, died_at):
            way_back = pasteable("stead rewind", workspace_id[:8], entry.checkpoint.id)
            result = f"was left so, since git was used there afterwards. To go back to before it: {way_back}"
        else:
            reason, spared = f"stead {entry.cause}: undone after a crash", _edited_since(checkout, died_at)
            result = "was left so, since the checkpoint before it is no longer kept."
            with suppress(NotFound):
                capture = checkpoints.capture_of(workspace_id, entry.checkpoint)
                WriteBack(checkpoints, workspace_id, capture, "undo", reason, spared=spared).run()
                result = UNDONE
    tell_cut_short(checkpoints, workspace_id, f"stead {entry.cause}", result)
    file.unlink()


def tell_cut_short(checkpoints: Checkpoints, workspace_id: str, command: str, result: str) -> None:
    checkpoints.tell(workspace_id, f"The host stopped in the middle of `{command}`, which {result}")


def _has_moved_on(checkout: Checkout, checkpoint: Checkpoint, since: float) -> bool:
    with suppress(SteadError):  # before the first commit there is no reflog to read
        for last in read_reflog(checkout.admin_dir, "HEAD")[-1:]:
            return not last.message.startswith("stead") and (last.time_s > since or last.new != checkpoint.head)
    return False


def _edited_since(checkout: Checkout, since: float) -> set[str]:
    """What a git that outlived the host wrote soon after is in the index, or is unmerged."""
    asked = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    edited = set()
    for change in ask_git(checkout.path, *asked, lane=Lane.OBSERVE).fields:
        is_unstaged, found = change[1] in "MT?" or change[:2] == " A", stat_if_there(checkout.path / change[3:])
        if found and found.st_mtime > since + (0 if is_unstaged else _GIT_OUTLIVES_S):
            edited.add(change[3:])
    return edited


def _not_undone(error: Exception, obstacle: Exception, workspace_id: str, checkpoint: Checkpoint) -> SteadError:
    failure = SteadError.wrap(error)
    return type(failure)(
        f"{failure.message}\nThe worktree could not be put back as it was: {obstacle}",
        hint=pasteable("stead rewind", workspace_id[:8], checkpoint.id),
    )


@contextmanager
def _ticking(file: Path) -> Iterator[None]:
    ended = threading.Event()

    def tick() -> None:
        while not ended.wait(_TICK_S):
            with suppress(OSError):
                os.utime(file)

    thread = threading.Thread(target=tick, name="journal", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
