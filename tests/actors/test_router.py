import random
import threading
from collections import Counter

import pykka
import pytest

from stead import Busy, Closed
from stead.actors.clock import SystemClock
from stead.actors.keys import RESOURCE, SCOPE, KeyType
from stead.actors.router import Router
from tests.support.waiting import until


@pytest.fixture
def make_router():
    clock, routers = SystemClock(), []

    def make(**limits):
        routers.append(Router(clock, **limits))
        return routers[-1]

    yield make
    for router in routers:
        router.close()
    clock.close()


def test_work_on_different_keys_overlaps(make_router):
    router, everyone = make_router(), threading.Barrier(5)
    futures = [router.submit([f"key {number}"], lambda: everyone.wait(30)) for number in range(5)]
    assert sorted(future.result() for future in futures) == [0, 1, 2, 3, 4]


def test_work_on_one_key_runs_in_order(make_router):
    router, order = make_router(), []
    futures = [router.submit(["key"], lambda number=number: order.append(number)) for number in range(200)]
    futures[-1].result()
    assert order == list(range(200))


def test_mixed_keys_never_overlap_or_deadlock_while_actors_come_and_go(make_router, seed):
    router, rng = make_router(idle_limit=1, mailbox_limit=10_000), random.Random(seed)
    holders, counting = Counter(), threading.Lock()

    def work(keys):
        with counting:
            holders.update(keys)
            most = max(holders[key] for key in keys)
        threading.Event().wait(0)
        with counting:
            holders.subtract(keys)
        return most

    def random_keys():
        repository, workspace = f"repository {rng.randrange(3)}", f"workspace {rng.randrange(8)}"
        return rng.choice([[repository], [workspace], [repository, workspace]])

    futures = [router.submit(keys, lambda keys=keys: work(keys)) for keys in (random_keys() for _ in range(1500))]
    assert {future.result(60) for future in futures} == {1}


def test_work_that_needs_two_keys_waits_for_the_second(make_router):
    router, release, order = make_router(), threading.Event(), []
    router.submit(["workspace"], lambda: (release.wait(30), order.append("alone")))
    both = router.submit(["repository", "workspace"], lambda: order.append("both"))
    until(both.running)
    release.set()
    both.result()
    assert order == ["alone", "both"]


@pytest.mark.parametrize("error", [ValueError("bad"), SystemExit(1), KeyboardInterrupt()])
def test_an_exception_harms_neither_its_key_nor_another(make_router, error):
    def fail():
        raise error

    router, release = make_router(), threading.Event()
    bystander = router.submit(["other"], lambda: release.wait(30))
    assert router.submit(["key"], fail).exception() is error
    release.set()
    assert (router.submit(["key"], lambda: "next").result(), bystander.result()) == ("next", True)


def test_a_full_mailbox_refuses_at_once_and_only_for_its_key(make_router):
    router, release = make_router(mailbox_limit=3), threading.Event()
    admitted = [router.submit(["key"], lambda: release.wait(30)) for _ in range(3)]
    assert isinstance(router.submit(["key"], lambda: None).exception(0), Busy)
    assert router.submit(["other"], lambda: "fine").result() == "fine"
    release.set()
    assert all(future.result() for future in admitted)


def test_an_idle_actor_is_retired_and_started_again_on_demand(make_router):
    router = make_router(idle_s=0.01)
    first = router.submit(["key"], threading.current_thread).result()
    until(lambda: not first.is_alive())
    assert router.submit(["key"], threading.current_thread).result() is not first


def test_an_actor_that_dies_is_replaced_and_loses_no_work(make_router):
    router, release = make_router(), threading.Event()
    others = set(pykka.ActorRegistry.get_all())
    first = router.submit(["key"], lambda: (release.wait(30), threading.current_thread())[1])
    (actor,) = set(pykka.ActorRegistry.get_all()) - others
    actor.stop(block=False)
    behind_the_stop = router.submit(["key"], threading.current_thread)
    release.set()
    assert behind_the_stop.result(30) is not first.result()


def test_closing_finishes_what_runs_and_fails_what_waits(make_router):
    router, release = make_router(), threading.Event()
    running = router.submit(["key"], lambda: (release.wait(30), threading.current_thread())[1])
    waiting = router.submit(["key"], lambda: "too late")
    until(running.running)
    closer = threading.Thread(target=router.close)
    closer.start()
    until(lambda: router.submit(["probe"], lambda: None).exception())
    release.set()
    closer.join()
    assert not running.result().is_alive()
    assert isinstance(waiting.exception(), Closed)


@pytest.mark.parametrize("keys", [["a", "a"], [SCOPE("a"), RESOURCE("a")], [RESOURCE("a"), "a", SCOPE("a")]])
def test_a_resource_that_is_named_twice_is_held_once(make_router, keys):
    assert make_router().submit(keys, lambda: threading.current_thread().name).result(30) == "stead resource a"


def test_keys_listed_in_any_order_cannot_deadlock(make_router, seed):
    router, rng = make_router(mailbox_limit=10_000), random.Random(seed)
    keys = [SCOPE("z"), "z", RESOURCE("a"), "b", SCOPE("b"), KeyType("input")("a")]
    futures = [router.submit(rng.sample(keys, rng.randint(2, 4)), lambda: "ran") for _ in range(500)]
    assert {future.result(60) for future in futures} == {"ran"}


def test_a_scope_is_held_while_its_resource_is_awaited_and_never_the_other_way(make_router):
    router, release = make_router(), threading.Event()
    router.submit([SCOPE("z")], lambda: release.wait(30))
    both = router.submit([RESOURCE("a"), SCOPE("z")], lambda: "both")
    assert router.submit([RESOURCE("a")], both.done).result(30) is False
    release.set()
    assert both.result(30) == "both"


def test_keys_of_different_purposes_share_no_actor(make_router):
    router, everyone = make_router(), threading.Barrier(3)
    futures = [router.submit([key], lambda: everyone.wait(30)) for key in ("a", KeyType("a")(), KeyType("input")("a"))]
    assert sorted(future.result() for future in futures) == [0, 1, 2]


def test_a_resource_named_as_a_scope_by_one_job_and_as_text_by_another_cannot_deadlock(make_router):
    router, release = make_router(), threading.Event()
    for key in "az":
        router.submit([key], lambda: release.wait(30))
    futures = [router.submit(keys, lambda: "ran") for keys in ([SCOPE("z"), "a"], ["a", "z"])]
    release.set()
    assert [future.result(30) for future in futures] == ["ran", "ran"]
