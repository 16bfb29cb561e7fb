import os
import signal
import subprocess
import sys

import pytest

from stead.hostnode.processes.keeper import wire
from stead.messages.errors import NotFound
from stead.messages.process import ReadOutput, RemoveProcess, StopProcess
from stead.messages.status import ProcessStatus
from stead.messages.workspace import Unregister
from tests.support.process_host import is_alive, python, shell
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")

# Prints its keeper's pid, and that of a grandchild with no session, parent, environment or output in common with it.
ESCAPE = "echo $PPID; (env -i setsid sleep 300 >/dev/null 2>&1 & echo $! .)"


def start_escaping(host, workspace_id, then=""):
    process = host.start(workspace_id, shell(ESCAPE + then))
    return process, *map(int, host.output_with(process, ".").split()[:2])


@pytest.fixture
def bystander(host, work):
    with subprocess.Popen(["sleep", "300"], cwd=host.workspace(work).path) as process:
        yield process
        process.kill()


def test_stop_asks_first_and_lets_a_command_clean_up(host, work):
    process = host.start(work, shell("trap 'sleep 0.1 && echo cleaned; exit 0' TERM; echo ready; sleep 300 & wait"))
    host.output_with(process, "ready")
    host.call(StopProcess(process, grace_s=60))
    assert (host.record(process).status, host.record(process).exit_code) == (ProcessStatus.STOPPED, 0)
    assert host.output(process) == "ready\ncleaned\n"


def test_what_ignores_term_is_killed(host, work):
    process = host.start(work, shell("trap '' TERM; echo ready; while :; do sleep 300; done"))
    host.output_with(process, "ready")
    host.call(StopProcess(process, grace_s=0.1))
    assert (host.record(process).status, host.record(process).exit_code) == (ProcessStatus.STOPPED, 137)


@pytest.mark.parametrize("meanwhile", ["nothing", "the command exits", "the keeper is killed", "the host restarts"])
def test_deleting_a_workspace_ends_a_child_left_behind_with_setsid_and_nothing_else(
    host, work, bystander, home, meanwhile
):
    neighbour, _, neighbours_child = start_escaping(host, host.create("other"))
    process, keeper, child = start_escaping(host, work, "" if meanwhile == "the command exits" else "; sleep 300")
    if meanwhile == "the keeper is killed":
        os.kill(keeper, signal.SIGKILL)
    if meanwhile == "the host restarts":
        host.restart()
    elif meanwhile != "nothing":
        host.ended(process)
    host.delete(work)
    assert not is_alive(child)
    until(lambda: not is_alive(keeper))
    assert is_alive(bystander.pid) and is_alive(neighbours_child)
    assert list(host.processes()) == os.listdir(home / "host/processes") == [neighbour]


def test_stopping_one_process_leaves_the_others_of_its_workspace(host, work):
    (first, _, first_child), (_, _, second_child) = start_escaping(host, work), start_escaping(host, work)
    host.call(StopProcess(first))
    assert (is_alive(first_child), is_alive(second_child)) == (False, True)
    assert host.record(first).status in (ProcessStatus.EXITED, ProcessStatus.STOPPED)


def test_a_process_that_took_over_a_keepers_pid_is_left_alone(host, work, bystander, home):
    process, keeper, child = start_escaping(host, work, "; sleep 300")
    host.node.close()
    os.kill(keeper, signal.SIGKILL)
    until(lambda: not is_alive(keeper))
    with open(home / "host/processes" / process / wire.STATE_FILE, "r+b") as file:
        wire.State({"keeper_pid": bystander.pid, "started": True}).save(file.fileno())
    host.open()
    host.delete(work)
    assert (is_alive(child), is_alive(bystander.pid)) == (False, True)


def test_a_keeper_that_a_command_started_is_not_that_commands(host, work, tmp_path):
    program = f"""
import os, pathlib, sys
sys.path[:0] = {sys.path!r}
from tests.support.git import make_repository
from tests.support.process_host import ProcessHost, shell
inner = ProcessHost(pathlib.Path({str(tmp_path / "inner")!r}), make_repository(pathlib.Path({str(tmp_path / "lib")!r})))
print(inner.output_with(inner.start(inner.repository_id, shell("echo $$; exec sleep 300")), "\\n"), flush=True)
os._exit(0)
"""
    theirs = int(host.output(host.start(work, python(program))))
    host.delete(work)
    assert is_alive(theirs)


def test_removing_a_process_stops_it_and_drops_its_log(host, work):
    process, _, child = start_escaping(host, work, "; sleep 300")
    host.call(RemoveProcess(process))
    host.call(RemoveProcess(process))
    assert not is_alive(child) and not host.processes()
    with pytest.raises(NotFound):
        host.call(ReadOutput(process))


def test_unregistering_a_repository_ends_its_processes_and_keeps_their_logs(host, work):
    _, _, child = start_escaping(host, work, "; sleep 300")
    host.call(Unregister(host.repository_id))
    assert not is_alive(child) and [record.is_live for record in host.processes().values()] == [False]
