import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from stead.hostnode.processes import descendants
from tests.support.waiting import until


class CountingLock:
    def __init__(self):
        self._lock, self.asked = threading.Lock(), []

    def __enter__(self):
        self.asked.append(None)
        self._lock.acquire()

    def __exit__(self, *_):
        self._lock.release()


def test_those_who_wait_share_one_reading_and_never_one_that_had_begun(monkeypatch):
    readings, may_end, read = [], threading.Event(), descendants._children_by_parent

    def held_up():
        readings.append(table := read())
        assert may_end.wait(30)
        return table

    monkeypatch.setattr(descendants, "_children_by_parent", held_up)
    table = descendants.SharedTable()
    table._turn = turn = CountingLock()
    with ThreadPoolExecutor(6) as threads:
        threads.submit(table.read)
        until(lambda: readings)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as late:
            waiting = [threads.submit(table.read) for _ in range(5)]
            until(lambda: len(turn.asked) == 6)
            may_end.set()
            assert all(late.pid in [child.pid for child in each.result()[os.getpid()]] for each in waiting)
    assert len(readings) == 2
