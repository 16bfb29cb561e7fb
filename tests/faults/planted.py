"""Bugs and odd conditions, planted inside a node's process."""

import ctypes
import os
import time

from stead import HostUnreachable
from stead.hostnode.objects.store import ObjectStore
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


def shift_clocks(wall_s, monotonic_s):
    for name, shift_s in (("time", wall_s), ("monotonic", monotonic_s), ("clock_gettime", monotonic_s)):
        setattr(time, name, _shifted(getattr(time, name), shift_s))


def _shifted(clock, shift_s):
    return lambda *args: clock(*args) + shift_s


def enter_network(path):
    """Before any thread starts, since each takes its network from the one that started it."""
    with open(path) as namespace:
        assert ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) == 0, os.strerror(ctypes.get_errno())


def leak_descriptors(subject):
    for _ in range(20):
        os.open(os.devnull, os.O_RDONLY)
