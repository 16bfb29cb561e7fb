"""What the soak measures of a node at rest, and how far each figure may rise."""

import ctypes
import functools
import gc
import os
import re
import sys
import time
from contextlib import closing, suppress

import apsw
import psutil

from stead.hostnode.git.checkout import stamp_id
from stead.hostnode.spares.demand import MOST_SPARES
from tests.support.git import git

# How far the lowest sample of the last rest may exceed that of the first, which follows the warm-up.
ALLOWED_RISE = {
    "threads": 4,
    "descriptors": 8,
    "listening sockets": 0,
    "child processes": 0,
    "resident KiB": 4096,
    "malloc KiB": 1024,
    "Python blocks": 6000,
    "database KiB": 64,
    "write-ahead log KiB": 64,
    "files": 8,
    "files KiB": 64,
    "refs": 0,
}
# Each thread's cache of freed blocks would count as in use, and each thread's arena would keep some that are free.
PLAIN_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}
# These begin afresh with each process, so they say nothing of a node that was restarted.
OF_ONE_PROCESS = {"threads", "descriptors", "resident KiB", "malloc KiB", "Python blocks"}
# These keep a row for each task that was deleted or id that was used, and are reported by the operation.
HISTORY_TABLES = ("tasks", "bindings", "dead")
# These fill up to a limit, which a short run does not reach. Only what is beyond it counts.
_JOURNAL_ROWS = 11_000
_LOG_LIMIT_KIB = 5 * 1024
_LANDINGS = 1000
_OPEN_PACKS = 32
_SCRATCH_OBJECT_S = 1260
# Other gauges have the databases and refs. The rest is the history that has landed.
_NOT_COUNTED = re.compile(r"\.db(-wal|-shm)?$|/\.git/(logs|refs/remotes|objects/\w\w)(/|$)")

_TABLE_BYTES = """
    SELECT coalesce(s.tbl_name, d.name), sum(d.pgsize) FROM dbstat d LEFT JOIN sqlite_schema s USING (name) GROUP BY 1
"""


class _MallocInfo(ctypes.Structure):
    """glibc's `mallinfo2`, with a name for each figure that is read."""

    _fields_ = (
        ("_first", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("_second", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("_third", ctypes.c_size_t * 2),
    )


def of_memory(subject):
    """Runs in the node, and leaves out the caches that have a limit, so that a leak cannot hide in their filling.

    The largest is SQLite's. It grows with the file, and each rewrite of the file leaves as much again free in malloc.
    """
    for each in gc.get_objects():
        if type(each) is functools._lru_cache_wrapper and each.cache_parameters()["maxsize"]:
            each.cache_clear()
    re.purge()
    psutil.process_iter.cache_clear()
    # Pathlib interns every name. The table of those grows once, by 1 MiB, when enough have come and gone.
    for number in range(100_000):
        sys.intern(f"passing-{number}")
    gc.collect()
    readings, sqlite_bytes = {"Python blocks": sys.getallocatedblocks()}, apsw.memory_used()
    if hasattr(libc := ctypes.CDLL(None), "mallinfo2"):  # only glibc has it
        libc.malloc_trim(0)
        libc.mallinfo2.restype = _MallocInfo
        heap = libc.mallinfo2()
        readings["malloc KiB"] = (heap.in_use + heap.mapped - sqlite_bytes) / 1024
    memory = psutil.Process().memory_info()
    return readings | {"resident KiB": (memory.rss - getattr(memory, "shared", 0) - sqlite_bytes) / 1024}


def of_process(process, home):
    """A keeper leaves its parent, so it is known by where it works."""
    children = {child.pid for child in process.children(recursive=True)}
    children |= {each.pid for each in psutil.process_iter(["cwd"]) if f"{each.info['cwd']}/".startswith(f"{home}/")}
    open_packs = sum(each.path.endswith(".pack") for each in process.open_files())
    return {
        "threads": process.num_threads(),
        "descriptors": process.num_fds() - min(open_packs, _OPEN_PACKS),
        "listening sockets": sum(each.status == psutil.CONN_LISTEN for each in process.net_connections()),
        "child processes": len(children),
    }


def of_database(database):
    """The gauges, and the bytes of each table with its indexes."""
    with closing(apsw.Connection(str(database), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.set_busy_timeout(30_000)
        with connection:
            tables = dict(connection.execute(_TABLE_BYTES))
            journal_rows = connection.execute("SELECT count(*) FROM journal").get if "journal" in tables else 0
    exempt = (*HISTORY_TABLES, *(["journal"] if journal_rows <= _JOURNAL_ROWS else []))
    log_kib = database.with_name(f"{database.name}-wal").stat().st_size / 1024
    readings = {
        "database KiB": sum(size for name, size in tables.items() if name not in exempt) / 1024,
        "write-ahead log KiB": max(0, log_kib - _LOG_LIMIT_KIB),
    }
    return readings, tables


def of_repository(repository):
    """The first task that comes from another host brings a copy of its base, which each later one renews."""
    refs = git(repository, "for-each-ref", "--format=%(refname)").split()
    of_its_store = f"refs/stead/borrowed/checkpoints-{stamp_id(repository / '.git')}/"
    left_out = ["refs/stead-desktop.main", *[ref for ref in refs if ref.startswith(of_its_store)][:1]]
    return {"refs": len(set(refs).difference(left_out))}


def of_files(home, temporary, repository):
    """The gauges, and the paths that they count. A folder counts as a file of no size."""
    spares = [each.parent for each in home.glob("spares/*/*/ready")]
    landings = [*home.glob("host/landing/landed/*")]
    within_limits = set(map(str, [*spares[:MOST_SPARES], *landings[:_LANDINGS]]))
    folders, sizes = [home, temporary], {}
    if repository:
        folders.append(repository / ".git")
        within_limits.update(_large_packs(repository))
        # A review captures the main checkout if it sees that in the middle of a landing. The hourly upkeep tidies that.
        store = f"checkpoints-{(own_id := stamp_id(repository / '.git'))}"
        within_limits.add(f"{home}/host/checkpoints/{own_id}")
        within_limits.add(f"{repository}/.git/refs/stead/borrowed/{store}")
    for folder in folders:
        sizes.update(_sizes_under(folder, within_limits))
    return {"files": len(sizes), "files KiB": sum(sizes.values()) / 1024}, set(sizes)


def _large_packs(repository):
    """Their files. A fetch too keeps 100 objects or more as a pack."""
    for pack in repository.glob(".git/objects/pack/*.pack"):
        if int.from_bytes(pack.read_bytes()[8:12]) >= 100:
            yield from map(str, pack.parent.glob(f"{pack.stem}.*"))


def _sizes_under(folder, left_out):
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.path in left_out or _NOT_COUNTED.search(entry.path):
                continue
            with suppress(FileNotFoundError):
                is_folder, status = entry.is_dir(follow_symlinks=False), entry.stat(follow_symlinks=False)
                is_scratch = "/scratch-objects/" in entry.path
                if is_folder:
                    yield from _sizes_under(entry.path, left_out)
                if not (is_scratch and (is_folder or time.time() - status.st_mtime < _SCRATCH_OBJECT_S)):
                    yield entry.path, 0 if is_folder else status.st_size
