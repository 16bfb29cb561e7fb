"""Watches a desktop's file from inside its process, for what a look afterwards would miss."""

import itertools
from pathlib import Path

from stead.hostnode.git.checkout import checkout_at, read_stamp
from stead.messages.trash import TRASH
from stead.messages.workspace import WORKSPACE
from tests.faults.nodes import open_desktop

_CURSOR_HISTORY = """
    CREATE TABLE IF NOT EXISTS cursors (host TEXT, epoch TEXT, revision INTEGER);
    CREATE TRIGGER IF NOT EXISTS cursor_moved AFTER UPDATE OF epoch, revision ON hosts BEGIN
        INSERT INTO cursors VALUES (new.name, new.epoch, new.revision);
    END;
"""


def open_watched_desktop(home, url, hosts, report):
    """Appends to the file `report` whenever a tombstone goes while its resource is still there."""
    desk = open_desktop(home, url, [])
    desk.core.store.change(_CURSOR_HISTORY)

    def present():
        return {row.id: row for host in hosts for row in desk.core.rows.tombstones(host)}

    tombstones = present()

    def on_commit(entries):
        left = present()
        for purged in tombstones.keys() - left.keys():
            if place := _where_it_still_is(tombstones[purged]):
                with open(report, "a") as file:
                    print(place, file=file)
        tombstones.clear()
        tombstones.update(left)

    desk.core.journal.listen(on_commit)
    for host in hosts:
        desk.core.add_host(host)
    desk._connector.connect_all()
    return desk


def _where_it_still_is(row):
    if row.kind == TRASH.name:
        location = Path(row.body(TRASH).location)
        return location if location.exists() else None
    if row.kind == WORKSPACE.name and (path := row.body(WORKSPACE).path):
        stamp = (checkout := checkout_at(Path(path))) and read_stamp(checkout.admin_dir)
        return path if stamp and stamp.id == row.id else None
    return None


def steps_back(desk, host):
    """Each move of the cursor to a lower revision of the same run, or to a run that it had left."""
    cursors = desk.core.store.rows("SELECT epoch, revision FROM cursors WHERE host = ? ORDER BY rowid", host)
    runs = list(dict.fromkeys(epoch for epoch, _ in cursors))
    places = [(runs.index(epoch), revision) for epoch, revision in cursors]
    return [(old, new) for old, new in itertools.pairwise(places) if new < old]


def mirrored(desk):
    rows = desk.core.store.rows("SELECT id, kind, scope, body, outcome FROM mirror WHERE listing = 'listed'")
    return {row[0]: row[1:] for row in rows}
