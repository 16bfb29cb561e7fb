"""What the soak samples, and the rule by which it calls a series flat."""

from contextlib import closing

import apsw

# How far the lowest sample of the run's last quarter may exceed that of its second. The first is the warm-up.
# Work under way raises the peaks, and only a leak raises the floor.
ALLOWED_RISE = {
    "threads": 4,
    "descriptors": 8,
    "memory KiB": 4096,
    "database KiB": 64,
    "write-ahead log KiB": 64,
}
# These keep a row for each task that was deleted or id that was used, and are reported by the operation.
HISTORY_TABLES = ("tasks", "bindings", "dead")
# These fill up to a limit, which a short run does not reach. Only what is beyond it counts.
_JOURNAL_ROWS = 11_000
_LOG_LIMIT_KIB = 5 * 1024

_TABLE_BYTES = """
    SELECT coalesce(s.tbl_name, d.name), sum(d.pgsize) FROM dbstat d LEFT JOIN sqlite_schema s USING (name) GROUP BY 1
"""


def sample(process, database):
    """The gauges, and the bytes of each table with its indexes."""
    with closing(apsw.Connection(str(database), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.set_busy_timeout(30_000)
        with connection:
            tables = dict(connection.execute(_TABLE_BYTES))
            file_bytes = connection.pragma("page_count") * connection.pragma("page_size")
            journal_rows = connection.execute("SELECT count(*) FROM journal").get if "journal" in tables else 0
    exempt = (*HISTORY_TABLES, *(["journal"] if journal_rows <= _JOURNAL_ROWS else []))
    log_kib = database.with_name(f"{database.name}-wal").stat().st_size / 1024
    gauges = {
        "threads": process.num_threads(),
        "descriptors": process.num_fds(),
        "memory KiB": process.memory_info().rss / 1024,
        "database KiB": (file_bytes - sum(tables.get(name, 0) for name in exempt)) / 1024,
        "write-ahead log KiB": max(0, log_kib - _LOG_LIMIT_KIB),
    }
    return gauges, tables


def levels(series):
    """Early and late."""
    quarter = max(1, len(series) // 4)
    return min(series[quarter : 2 * quarter]), min(series[-quarter:])


def is_flat(gauge, series):
    early, late = levels(series)
    return late - early <= ALLOWED_RISE[gauge]
