import random
from contextlib import closing

import apsw
import pytest

from stead.hostnode.runtime import registry as registry_module
from stead.hostnode.runtime.registry import Registry
from stead.messages.errors import Deleted
from tests.simulation.fixtures import NOTE, Note


@pytest.fixture
def path(tmp_path):
    return tmp_path / "registry.db"


@pytest.fixture
def registry(path):
    with closing(Registry(path, [NOTE])) as opened:
        yield opened


def test_a_write_that_changes_nothing_is_not_published(registry):
    registry.on_commit = (published := []).append
    for _ in range(2):
        registry.of(NOTE).replace_all({"a": Note("a")})
        registry.release("nothing")
    assert [(each.revision, len(each.records), each.looked) for each in published] == [(1, 1, ["note"])]


def test_a_batch_that_fails_leaves_no_trace(registry):
    registry.of(NOTE).put("kept", Note("kept"))
    before = registry.changes_since(None)
    with pytest.raises(OSError), registry.batch():
        registry.remove("kept")
        registry.of(NOTE).put("new", Note("new"))
        registry.mark_looked("note")
        raise OSError
    assert registry.changes_since(None) == before and not registry.is_dead("kept")


def test_a_restart_keeps_records_and_dead_ids_but_no_look(registry, path):
    registry.of(NOTE).put("saved", Note("saved"))
    registry.of(NOTE).put("fleeting", Note("fleeting"), durable=False)
    registry.remove("never-made")
    registry.mark_looked("note")
    with closing(Registry(path, [NOTE])) as again:
        assert (again.id, [*again.of(NOTE).all()], again.has_looked("note")) == (registry.id, ["saved"], False)
        with pytest.raises(Deleted):
            again.of(NOTE).put("never-made", Note("late"))


def test_a_damaged_record_stays_listed_and_costs_no_other(registry, path):
    for name in "ab":
        registry.of(NOTE).put(name, Note(name))
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute("UPDATE records SET body = x'c1', outcome = x'c1' WHERE id = 'a'")
    with closing(Registry(path, [NOTE])) as again:
        assert (again.of(NOTE).all(), again.outcome("a")) == ({"b": Note("b")}, None)
        assert len(again.changes_since(None).records) == 2


def test_the_changes_since_any_revision_lead_to_the_present(registry, monkeypatch, seed):
    def applied(changes, records, looked):
        if changes.since is None:
            records, looked = {}, set()
        kept = {key: record for key, record in records.items() if key not in changes.removed}
        return kept | {each.id: each for each in changes.records}, looked.difference(changes.released) | {
            *changes.looked
        }

    monkeypatch.setattr(registry_module, "_REMEMBERED_REMOVALS", 2)
    chance, states = random.Random(seed), {0: ({}, set())}
    for step in range(150):
        with registry.batch():
            for _ in range(chance.randrange(1, 4)):
                name, scope = str(chance.randrange(40)), str(chance.randrange(4))
                match chance.randrange(6):
                    case 0:
                        registry.release(scope)
                    case 1:
                        registry.mark_looked(scope)
                    case 2:
                        registry.remove(name, for_good=False)
                    case _:
                        registry.of(NOTE).put(name, Note(str(step)), scope=scope, durable=False)
        states[registry.revision] = present = applied(registry.changes_since(None), {}, set())
        assert all(applied(registry.changes_since(since), *state) == present for since, state in states.items())
    assert registry.changes_since(0).since is None
