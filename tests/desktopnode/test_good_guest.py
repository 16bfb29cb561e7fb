"""What an app may assume of a library that it embeds."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pykka
import pytest

from stead import DesktopNode, ResourceChanged
from tests.support.fixtures import Site, stop_any_host
from tests.support.git import make_repository
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
CAPTURED = {"capture_output": True, "text": True}

# A process of its own, so that nothing of pytest's or another test's is counted.
AN_APP = """
import asyncio, gc, json, logging, os, pathlib, signal, sys, threading
import psutil, pygit2, pykka, stead

home, repo, url = sys.argv[1], sys.argv[2], sys.argv[3] or None
host = "box" if url else "local"
host_home = home + "-box" if url else home

def state():
    (new_loop := asyncio.new_event_loop()).close()
    return {
        "threads": sorted(thread.name for thread in threading.enumerate()),
        "descriptors": psutil.Process().num_fds(),
        "actors": len(pykka.ActorRegistry.get_all()),
        "signals": [repr(signal.getsignal(number)) for number in sorted(signal.valid_signals())],
        "logging": repr((logging.root.handlers, logging.root.level)),
        "hooks": repr((sys.excepthook, threading.excepthook, sys.stdout, sys.stderr)),
        "loop": repr(type(new_loop)),
        "settings": (gc.isenabled(), gc.get_threshold(), sys.getswitchinterval(), os.umask(0o022), os.getcwd()),
        "libgit2": (pygit2.settings.cached_memory[1], pygit2.settings.mwindow_size),
        "environment": dict(os.environ),
    }

async def work():
    async with stead.AsyncDesktopNode.open(home, nats_url=url, local_host=False, run_automations=True) as desk:
        desk.blocking.subscribe(lambda event: 1 / 0, with_current=True)
        events = desk.events()
        await desk.hosts.add(host)
        task = await desk.tasks.create((await desk.projects.add(repo, host=host)).id, "fix")
        await desk.processes.wait((await desk.processes.start(task.workspace_id, ["echo", "hello"])).id)
        await desk.tasks.delete(task.id)
        await desk.sync()
        await anext(events)

os.umask(0o022)
gc.disable()  # so that nothing is closed merely by being collected
before = state()
with stead.HostNode.open(host_home, name=host, access=url and stead.load_access(host_home, "host", url=url)) as node:
    assert not url or node.broker_link.wait_connected(30)
    asyncio.run(work())
    during = state()
pathlib.Path("states.json").write_text(json.dumps([before, during, state()]))
"""


@pytest.mark.parametrize("link", ["local", "nats"])
def test_both_nodes_leave_nothing_behind_print_nothing_and_change_no_setting(link, request, home, repo, tmp_path):
    url = request.getfixturevalue("broker").url if link == "nats" else ""
    ran = subprocess.run([sys.executable, "-W", "error::ResourceWarning", "-c", AN_APP, home, repo, url], **CAPTURED)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
    before, during, after = json.loads((tmp_path / "states.json").read_text())
    assert after == before
    assert {name for name in before if during[name] != before[name]} <= {"threads", "descriptors", "actors"}


def test_importing_stead_loads_no_library_and_starts_no_thread():
    code = "import sys; known = {*sys.modules}; import stead; print(*sorted({*sys.modules} - known))"
    loaded = subprocess.run([sys.executable, "-c", code], **CAPTURED).stdout.split()
    assert set(loaded) - {"__future__"} == {"stead", "stead.messages", "stead.messages.version"}


def test_two_nodes_in_one_process_are_independent(desk, project, tmp_path):
    events = []
    desk.subscribe(events.append)
    with Site(tmp_path / "other", tmp_path / "other", "local") as other:
        theirs = other.desk.projects.add(make_repository(tmp_path / "shop"))
        their_task = other.desk.tasks.create(theirs.id, "fix")
    task = desk.tasks.create(project.id, "fix")
    assert (desk.projects.list(), desk.tasks.list()) == ([project], [task])
    until(lambda: task.id in repr(events))
    assert their_task.id not in repr(events)


def test_the_apps_own_actors_outlive_a_node_and_its_stop_all_leaves_a_node_working(local_site, project):
    class Echo(pykka.ThreadingActor):
        def on_receive(self, message):
            return message

    echo = Echo.start()
    try:
        local_site.stop_host()
        local_site.start_host()
        local_site.restart_desk()
        assert echo.ask("hello", timeout=30) == "hello"
        pykka.ActorRegistry.stop_all()
        task = local_site.desk.tasks.create(project.id, "fix")
        assert local_site.desk.workspaces.get(task.workspace_id).status == "ready"
    finally:
        echo.stop()


def test_an_app_starts_a_local_host_that_has_its_own_kinds(home, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import scratch_folders

    program = (
        f"import sys; sys.path.append({str(EXAMPLES)!r}); import scratch_folders, stead; "
        "stead.serve_on_demand([scratch_folders.ScratchOnHost])"
    )
    command = [sys.executable, "-c", program]
    try:
        with DesktopNode.open(home, local_host=command, kinds=[scratch_folders.ScratchOnDesktop]) as desk:
            events = []
            desk.subscribe(events.append)
            desk.hosts.call("local", scratch_folders.CreateScratch(str(uuid.uuid4()), "notes"))
            (event,) = until(lambda: [each for each in events if isinstance(each, ResourceChanged)])
            assert (event.kind, event.resource.record.name) == ("scratch", "notes")
    finally:
        stop_any_host(home)


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("blocking.py", "fix login: +1 -0"),
        ("with_asyncio.py", "hello from fix-login"),
        ("gui_dispatcher.py", "fix login is ready, and its project is ok"),
        ("embedded_host.py", "fix login is ready"),
        ("own_local_host.py", "fix login is ready"),
    ],
)
def test_the_examples_run(example, printed, home, repo):
    try:
        ran = subprocess.run([sys.executable, EXAMPLES / example, repo], **CAPTURED)
    finally:
        stop_any_host(home)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert printed in ran.stdout.splitlines()
