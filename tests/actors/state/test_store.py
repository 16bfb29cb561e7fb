import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stead import Closed, StoreCorrupt, StoreTooNew
from stead.actors.state.store import Store, check_integrity

FIRST = "CREATE TABLE notes (text TEXT)"
SECOND = "ALTER TABLE notes ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0"


@pytest.fixture
def path(tmp_path):
    store = Store(tmp_path / "notes.db", 7, [FIRST])
    store.change("INSERT INTO notes VALUES (?)", "kept")
    store.close()
    return store.path


def test_a_migration_keeps_what_was_stored(path):
    store = Store(path, 7, [FIRST, SECOND])
    assert store.rows("SELECT text, pinned FROM notes") == [("kept", 0)]


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(Exception, match="no such table"):
        Store(path, 7, [FIRST, f"{SECOND}; DROP TABLE absent"])
    assert Store(path, 7, [FIRST]).rows("SELECT * FROM notes") == [("kept",)]


def test_a_newer_file_is_refused_untouched(path):
    Store(path, 7, [FIRST, SECOND]).close()
    before = path.read_bytes()
    with pytest.raises(StoreTooNew, match="format 2"):
        Store(path, 7, [FIRST])
    assert path.read_bytes() == before


def test_another_programs_file_is_refused_untouched(path):
    before = path.read_bytes()
    with pytest.raises(StoreCorrupt, match="another program"):
        Store(path, 8, [FIRST])
    assert path.read_bytes() == before


def test_a_corrupt_file_is_refused_untouched(path):
    path.write_bytes(damaged := b"not a database" + path.read_bytes()[14:])
    with pytest.raises(StoreCorrupt, match=str(path)):
        Store(path, 7, [FIRST])
    assert path.read_bytes() == damaged


def test_damage_deep_in_a_file_is_found_by_the_check(path):
    check_integrity(path)
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 4096)
    with pytest.raises(StoreCorrupt):
        check_integrity(path)


def test_many_may_create_one_file_at_once(tmp_path):
    start = threading.Barrier(8)

    def open_and_write(number):
        start.wait()
        store = Store(tmp_path / "new.db", 7, [FIRST, SECOND])
        store.change("INSERT INTO notes (text) VALUES (?)", str(number))
        store.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(open_and_write, range(8)))
    assert Store(tmp_path / "new.db", 7, [FIRST, SECOND]).value("SELECT count(*) FROM notes") == 8


def test_a_failed_transaction_leaves_nothing_and_other_threads_never_saw_it(path):
    store = Store(path, 7, [FIRST])
    with pytest.raises(RuntimeError), store.write(), ThreadPoolExecutor(1) as other:
        store.change("DELETE FROM notes")
        assert store.value("SELECT count(*) FROM notes") == 0
        assert other.submit(store.value, "SELECT count(*) FROM notes").result() == 1
        raise RuntimeError
    assert store.value("SELECT count(*) FROM notes") == 1


def test_a_burst_of_readers_leaves_no_more_descriptors_open(path):
    store, start = Store(path, 7, [FIRST]), threading.Barrier(12)
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT count(*) FROM n, notes"

    def open_files():
        return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(path))]

    for _ in range(12):
        store.value(slow)
    before = len(open_files())
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: (start.wait(), store.value(slow))[1], range(12))) == {50000}
    assert len(open_files()) == before


def test_only_its_user_can_read_it(path):
    store = Store(path, 7, [FIRST])
    store.change("INSERT INTO notes VALUES ('secret')")
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.glob("notes.db*")} == {0o600}


def test_a_closed_store_says_so(path):
    store = Store(path, 7, [FIRST])
    store.close()
    with pytest.raises(Closed):
        store.rows("SELECT 1")
