"""Bugs and odd conditions, planted inside a node's process."""

import ctypes
import os
import time

from stead import HostUnreachable, ProcessStatus
from stead.actors.links.streams import splicing
from stead.desktopnode.moving.arrivals import Arrivals
from stead.hostnode.checkpoints.timeline import Timeline
from stead.hostnode.objects.store import ObjectStore
from stead.hostnode.processes.tracked import TrackedProcess
from stead.hostnode.rewinding.handlers import Rewinding
from stead.hostnode.rewinding.swapping import Swap
from stead.hostnode.spares import spare as spare_module
from stead.hostnode.spares.ahead import Ahead
from tests.faults import user


def rewind_the_cursor(desk):
    with desk.core.store.write():
        desk.core.store.change("UPDATE hosts SET revision = revision - 1")
        desk.core.store.change("UPDATE hosts SET revision = revision + 1")


def drop_a_row(desk):
    desk.core.store.change("DELETE FROM mirror WHERE id = ?", desk.tasks.find("bystander").workspace_id)


def purge_every_tombstone(desk):
    desk.core.store.change("DELETE FROM mirror WHERE attempt IS NOT NULL")


def create_and_deny_it(desk, name):
    user.create(desk, name)
    raise HostUnreachable("It was not sent.")


def keep_nothing():
    ObjectStore.keep = lambda store, objects: None


def rewrite_the_history_in_place():
    save = Timeline.save

    def saving(timeline, *args):
        (timeline.storage.folder / "history").write_bytes(b"")
        checkpoint = save(timeline, *args)
        timeline.history.rewrite([*timeline.history.saved.values()])
        return checkpoint

    Timeline.save = saving


def leave_a_half_written_worktree():
    Rewinding.take_back_half_written = lambda rewinding: None


def forget_the_files_that_were_moved_aside():
    Swap.take_back = lambda swap: None


def take_a_lost_process_for_a_success():
    status = TrackedProcess._status

    def hopeful_status(process):
        if status(process) is ProcessStatus.LOST:
            process.state.exit_code = 0
        return status(process)

    TrackedProcess._status = hopeful_status


def forget_an_outdated_arrival():
    Arrivals.discard = Arrivals.forget


def announce_a_spare_before_its_script():
    run = Ahead.run

    def running(ahead, repository_id, spare, *args):
        spare.announce()
        return run(ahead, repository_id, spare, *args)

    Ahead.run = running
    spare_module.changed_since = lambda folder, moment_ns: False


def end_a_broken_connection_cleanly():
    splicing._NO_LINGER = splicing._USUAL_LINGER


def shift_clocks(wall_s, monotonic_s):
    for name, shift_s in (("time", wall_s), ("monotonic", monotonic_s), ("clock_gettime", monotonic_s)):
        setattr(time, name, _shifted(getattr(time, name), shift_s))


def _shifted(clock, shift_s):
    return lambda *args: clock(*args) + shift_s


def enter_network(path):
    """Before any thread starts, since each takes its network from the one that started it."""
    with open(path) as namespace:
        assert ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) == 0, os.strerror(ctypes.get_errno())
