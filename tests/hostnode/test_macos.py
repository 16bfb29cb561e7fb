"""The code that is for macOS, run on Linux. Calls that Linux lacks are imitated from Apple's manual pages."""

import errno
import fcntl
import os
import plistlib
import select
import signal
import stat
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from stead.actors.state import home as state
from stead.actors.state import units
from stead.actors.state.host_lock import running_host
from stead.actors.state.store import Store
from stead.hostnode.daemon import service
from stead.hostnode.git import command
from stead.hostnode.processes import channel, descendants
from stead.hostnode.processes.sessions import session_mates
from stead.messages.errors import PathTaken
from stead.messages.process import StopProcess
from stead.messages.terminal import TerminalSize
from tests.support.process_host import host, is_alive, python, shell, work
from tests.support.waiting import until

__all__ = ["host", "work"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates macOS on Linux")

MACOS = SimpleNamespace(platform="darwin")
# With no environment, it is as Apple's own programs are to others.
HIDDEN = "env -i sleep 300 >/dev/null 2>&1"


@pytest.fixture
def macos_keepers(monkeypatch):
    as_on_macos = "import fcntl, sys; sys.platform = 'darwin'; fcntl.F_FULLFSYNC = -1; "
    monkeypatch.setattr(channel, "_BOOT", as_on_macos + channel._BOOT)
    monkeypatch.setattr(descendants, "sys", MACOS)


@pytest.mark.parametrize("then", ["exit", "sleep 300"])
def test_stop_ends_an_orphan_that_shows_no_environment_and_leaves_its_neighbour(macos_keepers, host, work, then):
    processes = [host.start(work, shell(f"({HIDDEN} & echo $! .); {then}")) for _ in range(2)]
    orphan, neighbour = (int(host.output_with(process, ".").split()[0]) for process in processes)
    if then == "exit":
        host.ended(processes[0])
        host.restart()
    host.call(StopProcess(processes[0]))
    assert (is_alive(orphan), is_alive(neighbour)) == (False, True)


def test_a_child_in_its_own_session_that_ignores_term_is_not_lost_with_its_parent(macos_keepers, host, work):
    process = host.start(work, shell("""env -i setsid sh -c 'trap "" TERM; echo $$ .; sleep 300' & wait"""))
    child = int(host.output_with(process, ".").split()[0])
    host.call(StopProcess(process, grace_s=0.2))
    assert not is_alive(child)


def test_a_later_session_with_the_number_of_an_ended_command_is_left_alone():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        everyone = [psutil.Process(stranger.pid)]
        now = everyone[0].create_time()
        for ended_at, mates in ((now - 60, set()), (now + 60, set(everyone))):
            ran = SimpleNamespace(command_pid=stranger.pid, began_at=now - 120, ended_at=ended_at)
            assert session_mates([SimpleNamespace(state=ran)], set(), everyone) == mates


def test_the_keeper_holds_the_terminal_open_until_all_output_is_read(macos_keepers, host, work):
    program = (
        "import os; print(os.ttyname(0) in [os.readlink(f'/proc/{os.getppid()}/fd/{n}') "
        "for n in os.listdir(f'/proc/{os.getppid()}/fd')], 'x' * 100_000)"
    )
    process = host.start(work, python(program), terminal=TerminalSize(80, 24))
    assert host.output(process) == f"True {'x' * 100_000}\r\n"
    assert host.ended(process).exit_code == 0


@pytest.mark.parametrize("is_offered", [True, False])
def test_a_durable_file_is_flushed_from_the_drives_cache_where_that_is_offered(tmp_path, monkeypatch, is_offered):
    def control(descriptor, request):
        if not is_offered:
            raise OSError(errno.ENOTSUP, "")
        calls.append(request)

    calls = []
    monkeypatch.setattr(state, "sys", MACOS)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    state.write_atomically(tmp_path / "cache", b"", durable=False)
    state.write_atomically(tmp_path / "token", b"")
    assert calls == ["full" if is_offered else "plain"] * 2  # the file, and then its folder


def test_a_store_asks_for_full_syncs(tmp_path):
    store = Store(tmp_path / "file.db", 1, [])
    with store.write():
        assert (store.value("PRAGMA fullfsync"), store.value("PRAGMA checkpoint_fullfsync")) == (1, 1)
    store.close()


def test_waiting_for_git_sleeps_in_kqueue(monkeypatch):
    def control(changes, most, timeout_s):
        ((pid, kind, _, note),) = changes
        assert (kind, note) == ("process", "exit")
        if not is_alive(pid):
            return [SimpleNamespace(flags=1, data=errno.ESRCH)]
        with open(pidfd_open(pid)) as handle:
            return [SimpleNamespace(flags=0, data=0) for _ in select.select([handle], [], [], timeout_s)[0]]

    pidfd_open, queue = os.pidfd_open, SimpleNamespace(control=control, close=lambda: None)
    constants = {"KQ_FILTER_PROC": "process", "KQ_NOTE_EXIT": "exit", "KQ_EV_ADD": 0, "KQ_EV_ERROR": 1}
    monkeypatch.setattr(command, "select", SimpleNamespace(kqueue=lambda: queue, kevent=lambda *all: all, **constants))
    monkeypatch.setattr(command, "sys", MACOS)
    monkeypatch.delattr(os, "pidfd_open")
    with subprocess.Popen(["sleep", "0.3"]) as running, subprocess.Popen(["true"]) as ended:
        until(lambda: not is_alive(ended.pid))
        monkeypatch.setattr(subprocess, "time", SimpleNamespace(sleep=lambda _: pytest.fail("it polled")))
        assert not command.ends_within(running, 0.01)
        assert command.ends_within(running, 30) and command.ends_within(ended, 30)


def test_the_launchd_agent_is_private_serves_and_lets_workspace_processes_live(stead, repo, home, monkeypatch):
    monkeypatch.setattr(service, "unit_for", units.LaunchdAgent)
    path = service.install_unit(state.state_home(), None).path
    job = plistlib.loads(path.read_bytes())
    assert path == home.parent / "Library/LaunchAgents" / f"{job['Label']}.plist"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (job["AbandonProcessGroup"], job["KeepAlive"]) == (True, {"SuccessfulExit": False})

    environment = {"HOME": str(home.parent)} | job["EnvironmentVariables"]
    with subprocess.Popen(job["ProgramArguments"], env=environment, start_new_session=True) as served:
        try:
            until(lambda: running_host(home))
            stead("new", "task", cwd=repo)
            stead("run", "task", "--detach", "--", "sleep", "300")
        finally:
            os.killpg(served.pid, signal.SIGTERM)
    assert served.returncode == 0
    assert [each["status"] for each in stead.json("ps")] == ["running"]

    assert service.install_unit(home, None).path == path
    path.write_bytes(plistlib.dumps({"Label": "mine"}))
    with pytest.raises(PathTaken):
        service.install_unit(home, None)
