import threading

import pytest

from stead.actors.clock import Timer
from stead.actors.keys import KeyType
from stead.actors.periodic import Periodic
from stead.actors.router import Router
from tests.support.waiting import until

KEY = KeyType("job")()


class HandClock:
    """Moves only when it is told to."""

    def __init__(self):
        self.now_s, self._timers = 0.0, []

    def now(self):
        return self.now_s

    def call_later(self, delay_s, action):
        self._timers.append((self.now_s + delay_s, timer := Timer(action)))
        return timer

    def due_times(self):
        return [due_s for due_s, timer in self._timers if timer.action]

    def move_to(self, now_s):
        self.now_s = now_s
        for due_s, timer in list(self._timers):
            if due_s <= now_s and (action := timer.action):
                timer.cancel()
                action()


@pytest.fixture
def clock():
    return HandClock()


@pytest.fixture
def router():
    yield (router := Router(HandClock()))
    router.close()


def drain(router):
    router.submit((KEY,), lambda: None).result(timeout=30)


def test_the_rest_begins_when_the_work_ends_even_if_it_failed(clock, router, caplog):
    def slow_and_failing():
        clock.now_s += 100
        raise OSError("no luck")

    Periodic(clock, router, KEY, slow_and_failing, 5).start()
    assert clock.due_times() == [5]
    clock.move_to(5)
    assert until(clock.due_times) == [110]
    assert "no luck" in caplog.text


def test_work_without_a_rest_runs_once_at_the_soonest_time_asked_for(clock, router):
    runs = []
    periodic = Periodic(clock, router, KEY, lambda: runs.append(clock.now()), lambda: None)
    periodic.start()
    for delay_s in (9, 3, 6):
        periodic.run_in(delay_s)
    clock.move_to(3)
    drain(router)
    assert (runs, clock.due_times()) == ([3], [])


@pytest.mark.parametrize(("stopped", "expected"), [(False, [1]), (True, [])])
def test_runs_that_wait_for_the_key_become_one_and_a_stop_drops_it(clock, router, stopped, expected):
    runs, released = [], threading.Event()
    periodic = Periodic(clock, router, KEY, lambda: runs.append(1), lambda: None)
    router.submit((KEY,), released.wait)
    for _ in range(3):
        periodic.run_in(0)
        clock.move_to(0)
    if stopped:
        periodic.stop()
    released.set()
    drain(router)
    assert runs == expected


def test_it_ends_with_its_executor(clock, router):
    Periodic(clock, router, KEY, pytest.fail, 5).start()
    router.close()
    clock.move_to(5)
    assert clock.due_times() == []
