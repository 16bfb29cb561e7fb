"""Whatever a host sends, it harms its own rows at most."""

import pytest

from stead.desktopnode.sync import paged_fetch, quota
from stead.messages import codec
from stead.messages.errors import OutcomeUnknown
from stead.messages.protocol import (
    Event,
    Fetch,
    HostPosition,
    Page,
    Record,
    RecordChanges,
    Reply,
    ReplyState,
    pack,
    unpack,
)
from tests.simulation.fixtures import NOTE, Note, Run

pytest_plugins = ["tests.simulation.fixtures"]

GOOD = Record("good", NOTE.name, NOTE.name, codec.encode(Note("good")))


@pytest.fixture(autouse=True)
def forging(pair):
    pair.witness.checks_mirrors = False


def position(pair, revision):
    return HostPosition(pair.host.registry.id, pair.host.epoch, revision, pair.host.process.now())


def forge(pair, **fields):
    """A delta that follows from the desktop's cursor."""
    since = pair.desktop.core.mirror.cursor("box").revision
    pair.host.link.publish(pack(Event(position(pair, since + 1), RecordChanges(since, since + 1, **fields))))
    pair.run_for(0.02)


def rows_of(pair, host):
    return pair.desktop.core.store.rows("SELECT * FROM mirror WHERE host = ? ORDER BY id", host)


@pytest.mark.parametrize(
    "bad",
    [
        Record("bad", "workspace", "bad", b"\xc1 not a record"),
        Record("bad", "workspace", "bad", codec.encode({"kind": "from the future"})),
        Record("bad", NOTE.name, NOTE.name, GOOD.body, b"not an outcome"),
        Record("bad", "a kind from the future", "", b""),
        Record("not \udcff text", NOTE.name, NOTE.name, b""),
        Record("\x1b[2J", NOTE.name, NOTE.name, b""),
        Record("bad", NOTE.name, "x" * 100_000, b""),
    ],
)
def test_one_bad_record_degrades_only_itself(pair, bad):
    forge(pair, records=[bad, GOOD], removed=["\udcff"], looked=["\udcff"], released=["\udcff"])
    assert pair.row("good").body(NOTE) == Note("good")
    assert {each.status for each in pair.desk.workspaces.list() if each.id != "bad"} == {"ready"}
    assert pair.desk.hosts.get("box").problem == ""
    assert all(len(name) < 100 and name.isprintable() for row in rows_of(pair, "box") for name in row[:4])


def test_a_host_cannot_change_or_purge_another_hosts_rows(pair):
    other = pair.add_host("other")
    pair.desktop.core.add_host("other")
    pair.project = pair.add_project(pair.desktop, other, "/lib")
    kept, doomed = pair.task("kept"), pair.task("doomed")
    other.stop()
    pair.run_for(1)
    pair.desk.tasks.delete(doomed.id)
    before = rows_of(pair, "other")
    ids = [row[1] for row in before]
    forge(pair, records=[Record(each, "workspace", pair.project.repositories[0].workspace_id, b"") for each in ids])
    assert pair.desk.workspaces.get(kept.workspace_id).host == "other"
    forge(pair, removed=ids, looked=ids)
    assert len(before) == 3 and rows_of(pair, "other") == before


@pytest.mark.parametrize("field", ["records", "looked"])
def test_endless_deltas_cannot_grow_the_desktop_without_bound(pair, monkeypatch, field):
    monkeypatch.setattr(quota, "MAX_HOST_BYTES", 200_000)
    for batch in range(100):
        if batch % 50 == 0:
            pair.desktop.kill()
            pair.desktop.start()
            pair.run_for(0.1)
        names = [f"{batch}-{number}" for number in range(50)]
        forge(pair, **{field: names if field == "looked" else [Record(name, "junk", name, b"") for name in names]})
    stored = pair.desktop.core.store.value("SELECT (SELECT count(*) FROM mirror) + (SELECT count(*) FROM looked)")
    assert 500 < stored < 1000
    assert "MiB" in pair.desk.hosts.get("box").problem


def test_an_endless_transfer_is_given_up(pair, monkeypatch):
    def endless(direction, frame):
        if direction != "reply":
            return frame
        page = Page("endless", 50_000, RecordChanges(None, 99, [GOOD] * 100))
        return pack(Reply(unpack(frame, Reply).request_id, position(pair, 99), ReplyState.DONE, codec.encode(page)))

    monkeypatch.setattr(paged_fetch, "MAX_HOST_BYTES", 200_000)
    pair.network.tamper = endless
    pair.send(Run())
    pair.expect(lambda: "MiB" in pair.desk.hosts.get("box").problem, within_s=1)
    assert pair.row("good") is None


def test_a_revision_that_never_comes_sets_off_no_storm_of_requests(pair):
    pair.host.link.publish(pack(Event(position(pair, 2**62))))
    pair.run_for(10)
    assert len(pair.requests(Fetch)) == 1 and pair.desk.hosts.get("box").problem == ""
    assert pair.row(pair.task().workspace_id).listing == "listed"


def test_a_failure_with_no_cause_does_not_pass_for_success(pair):
    pair.network.tamper = lambda _, frame: frame.replace(codec.encode("done"), codec.encode("failed"))
    with pytest.raises(OutcomeUnknown):
        pair.result(pair.send(Run()))
