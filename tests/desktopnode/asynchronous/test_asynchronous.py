import asyncio
import functools
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import stead
from stead import AsyncDesktopNode, Busy, Closed, DesktopNode, NameTaken, Snapshot, TaskChanged
from stead.actors.state.store import Store
from stead.desktopnode.asynchronous import workers
from tests.support.asynchronous import eventually, on_a_loop
from tests.support.waiting import until

# Public only because the node's own parts call them.
NOT_FOR_APPS = {"desk": {"core", "on_close"}}


@pytest.fixture
def opening(local_site):
    return functools.partial(AsyncDesktopNode.open, local_site.desk_home, local_host=False)


def public(thing, name):
    return {each for each in dir(thing) if not each.startswith("_")} - NOT_FOR_APPS.get(name, set())


def async_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("stead-async")]


@on_a_loop
async def test_every_method_of_every_namespace_has_an_async_twin_with_its_parameters(opening):
    async with opening() as desk:
        assert public(desk.blocking, "desk") <= public(desk, "desk")
        for name in public(desk.blocking, "desk") - {"home"}:
            blocking, twin = getattr(desk.blocking, name), getattr(desk, name)
            for method in [] if callable(blocking) else public(type(blocking), name):
                assert hasattr(twin, method), f"{name}.{method} has no twin. Run: ./dev generate"
                given, wanted = (inspect.signature(getattr(each, method)).parameters for each in (twin, blocking))
                assert list(given) == list(wanted)


@on_a_loop
async def test_a_task_is_made_run_in_and_deleted_without_touching_the_file_on_the_loop(site, repo, monkeypatch):
    threads, stage_threads, translated = set(), set(), Store._translated
    monkeypatch.setattr(Store, "_translated", lambda self: threads.add(threading.get_ident()) or translated(self))
    async with AsyncDesktopNode.open(site.desk_home, local_host=False) as desk, desk.events() as events:
        project = await desk.projects.add(repo, host=site.host)
        task = await desk.tasks.create(project.id, "fix", on_stage=lambda _: stage_threads.add(threading.get_ident()))
        with pytest.raises(NameTaken):
            await desk.tasks.create(project.id, "fix")
        process = await desk.processes.start(task.workspace_id, ["cat"], open_input=True)
        writer = await desk.processes.input(process.id)
        await writer.write(b"hello")
        await writer.close()
        assert b"".join([stretch.data async for stretch in desk.processes.follow(process.id)]) == b"hello"
        await desk.tasks.delete(task.id)
        async for event in events:
            if event == TaskChanged(task.id, None):
                break
    assert threads and threading.get_ident() not in threads
    assert stage_threads <= {threading.get_ident()}
    assert not async_threads()


@on_a_loop
async def test_callbacks_run_on_the_loop(opening, project):
    threads, loop_thread = [], threading.current_thread()
    tell = workers.with_callbacks_on_loop({"on_stage": lambda stage: threads.append(threading.current_thread())})
    async with opening() as desk:
        desk.subscribe(lambda event: threads.append(threading.current_thread()), with_current=True)
        await asyncio.to_thread(tell["on_stage"], "checkout")
        await eventually(lambda: len(threads) >= 2)
    assert set(threads) == {loop_thread}


@on_a_loop
async def test_long_waits_starve_nothing_and_cancelled_ones_give_their_threads_back(opening, project, monkeypatch):
    monkeypatch.setattr(workers, "MAX_CALLS", 64)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with opening() as desk:
        process = await desk.processes.start(project.repositories[0].workspace_id, ["cat"], open_input=True)
        waits = [asyncio.create_task(desk.processes.wait(process.id)) for _ in range(60)]
        await eventually(lambda: len(async_threads()) >= 60)
        assert await desk.projects.list() == [project]
        assert await asyncio.to_thread(int, "1") == 1
        for wait in waits:
            wait.cancel()
        await asyncio.wait(waits)
        await eventually(lambda: desk._workers._room._value == 64)

        waits = [asyncio.create_task(desk.processes.wait(process.id)) for _ in range(65)]
        with pytest.raises(Busy):
            await waits.pop()
        await asyncio.to_thread(desk.blocking.processes.stop, process.id)
        assert not any(each.is_live for each in await asyncio.gather(*waits))


@on_a_loop
async def test_a_cancelled_create_still_finishes(opening, local_site, project):
    begun, may_finish = threading.Event(), threading.Event()
    local_site.stop_host()
    local_site.start_host(on_stage=lambda verb, stage: "create" in verb and (begun.set(), may_finish.wait(30)))
    async with opening() as desk:
        creating = asyncio.create_task(desk.tasks.create(project.id, "fix"))
        await eventually(begun.is_set)
        creating.cancel()
        await asyncio.wait([creating])
        may_finish.set()
        await eventually(lambda: desk.blocking.workspaces.find("fix").status == "ready")


@on_a_loop
async def test_a_cancelled_step_of_a_stream_loses_nothing(opening, project):
    async with opening() as desk:
        process = await desk.processes.start(project.repositories[0].workspace_id, ["cat"], open_input=True)
        events, output = desk.events(), desk.processes.follow(process.id)
        for stream in (events, output):
            step = asyncio.ensure_future(anext(stream))
            await asyncio.sleep(0)
            step.cancel()
        writer = await desk.processes.input(process.id)
        await writer.write(b"kept")
        await writer.close()
        assert b"".join([stretch.data async for stretch in output]) == b"kept"
        while getattr(await anext(events), "id", None) != process.id:
            pass


@on_a_loop
async def test_closing_ends_waits_and_streams_and_refuses_further_calls(opening, desk, project):
    process = desk.processes.start(project.repositories[0].workspace_id, ["cat"], open_input=True)

    async def collect(stream):
        return [each async for each in stream]

    node = await asyncio.create_task(opening())
    events = node.events(with_current=True)
    assert isinstance(await anext(events), Snapshot)
    calls = [collect(events), collect(node.processes.follow(process.id)), node.processes.wait(process.id)]
    results = asyncio.gather(*calls, return_exceptions=True)
    await node.refresh()
    await asyncio.gather(node.close(), node.close())
    desk.processes.stop(process.id)
    assert [type(result) for result in await results] == [list, Closed, Closed]
    with pytest.raises(Closed):
        await node.tasks.list()
    assert not async_threads()


@on_a_loop
async def test_a_stream_that_is_dropped_unsubscribes(opening):
    async with opening() as desk:
        async for _ in desk.events(with_current=True):
            break
        await eventually(lambda: not any(thread.name == "stead-events" for thread in threading.enumerate()))


def test_an_open_that_is_cancelled_closes_the_node(home, monkeypatch):
    may_finish, made, initialise = threading.Event(), [], DesktopNode.__init__

    def slowly(self, *args):
        made.append(self)
        may_finish.wait(30)
        initialise(self, *args)

    async def give_up():
        opening = asyncio.create_task(AsyncDesktopNode.open(home, local_host=False))
        await eventually(lambda: made)
        opening.cancel()

    before = set(threading.enumerate())
    monkeypatch.setattr(DesktopNode, "__init__", slowly)
    asyncio.run(give_up())
    may_finish.set()
    until(lambda: set(threading.enumerate()) <= before)
    assert made[0].core.journal.closed


@pytest.mark.long
def test_strict_type_checkers_see_the_real_signatures(tmp_path):
    root = Path(__file__).parents[3]
    (tmp_path / "app.py").write_text(
        "from typing import assert_type\n"
        f"from stead import {', '.join(stead.__all__)}\n"
        "from stead import errno  # type: ignore[attr-defined]\n"
        "assert_type(DesktopNode.open().tasks.create('id', 'name'), Task)\n"
        "assert_type(NotFound('why').to_failure(), Failure)\n"
        "async def main(verb: Verb[int]) -> None:\n"
        "    async with AsyncDesktopNode.open('home', connect=False) as desk:\n"
        "        assert_type(await desk.tasks.create('id', 'name', wait=False), Task)\n"
        "        assert_type(await desk.workspaces.list(host='box'), list[Workspace])\n"
        "        assert_type(await desk.hosts.call('box', verb), int)\n"
        "        assert_type(await anext(desk.events()), Event)\n"
        "        assert_type(await anext(desk.processes.follow('id')), Output)\n"
        "        await (await desk.processes.input('id', patience_s=1)).write('x')  # type: ignore[arg-type]\n"
        "        await desk.tasks.create('id', 'name', wait='no')  # type: ignore[arg-type]\n"
        "    await AsyncDesktopNode.open(hom='x')  # type: ignore[call-arg]\n"
    )
    files = [tmp_path / "app.py", *sorted((root / "docs/examples").glob("*.py"))]
    checked = subprocess.run([sys.executable, "-m", "mypy", *files], cwd=root, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
