import os
import shutil
import signal
import time

import psutil
import pytest

from stead.hostnode.processes import table
from stead.hostnode.processes.folder import Description, ProcessFolder
from stead.hostnode.processes.keeper.log import MAX_SEGMENTS, SEGMENT_BYTES
from stead.messages.errors import Deleted, InvalidInput, NameTaken, NotReady, SpecMismatch, TooLarge, Unsupported
from stead.messages.process import (
    Interrupt,
    ProcessSpec,
    ReadOutput,
    RemoveProcess,
    Resize,
    SendInput,
    StartProcess,
)
from stead.messages.status import ProcessStatus
from stead.messages.terminal import TerminalSize
from stead.messages.workspace import Register
from tests.support.direct_host import new_id
from tests.support.git import write
from tests.support.process_host import is_alive, python, shell
from tests.support.waiting import until

LOG_BOUND = MAX_SEGMENTS * SEGMENT_BYTES


@pytest.mark.parametrize(
    ("command", "status", "code"),
    [
        (["true"], "exited", 0),
        (shell("exit 7"), "failed", 7),
        (shell("kill -9 $$"), "failed", 137),
        (shell("kill -PIPE $$"), "failed", 141),
        (["no-such-program"], "failed", 127),
        (["./README.md"], "failed", 126),
    ],
)
def test_the_exit_code_is_what_a_shell_would_give(host, work, command, status, code):
    record = host.ended(host.start(work, command))
    assert (record.status, record.exit_code) == (status, code)
    assert (command[0] in record.problem) == (code in (126, 127))


def test_stdout_and_stderr_stay_apart_and_arguments_stay_bytes(host, work):
    process = host.start(work, [*shell('printf %s "$0"; printf err >&2'), os.fsdecode(b"a b\xff;$x")])
    chunks = [(chunk.data, chunk.is_stderr) for output in host.stretches(process) for chunk in output.chunks]
    assert sorted(chunks) == [(b"a b\xff;$x", False), (b"err", True)]
    assert host.record(process).last_output_at


def test_a_command_runs_in_its_workspace_and_knows_it(host, work, repo):
    record = host.workspace(work)
    shown = host.run(work, "pwd -P; printenv STEAD_WORKSPACE_ID STEAD_WORKSPACE_PATH STEAD_REPO_PATH STEAD_BRANCH")
    assert shown.splitlines() == [record.path, work, record.path, str(repo), "work"]


def test_a_main_checkout_and_a_plain_folder_run_commands_too(host, repo, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    assert host.run(host.repository_id, "pwd -P") == f"{repo}\n"
    folder_id = host.call(Register(str(plain))).id
    assert host.run(folder_id, "pwd -P") == f"{plain}\n"
    plain.rmdir()
    with pytest.raises(NotReady):
        host.start(folder_id, ["true"])


def test_a_secret_in_the_environment_is_neither_stored_nor_an_argument(host, work, home, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    monkeypatch.setenv("STEAD_NATS_URL", "nats://user:hunter2@localhost")
    process = host.start(work, shell('echo "$PPID ${#TOKEN} ${STEAD_NATS_URL:-unset} ."; sleep 300'))
    keeper, *seen = host.output_with(process, ".").split()
    assert seen == ["7", "unset", "."]
    assert "hunter2" not in str(psutil.Process(int(keeper)).cmdline())
    databases = list(home.rglob("registry.db*"))
    files = [path for path in home.rglob("*") if path.is_file() and path not in databases]
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    assert "hunter2" not in repr(host.node.events)


def test_without_a_callers_environment_a_login_shells_is_used(host, work, tmp_path, monkeypatch):
    def variables():
        spec = ProcessSpec(work, shell('echo "$FROM_PROFILE/$OF_THE_HOST/$GIVEN"'))
        host.call(verb := StartProcess(new_id(), spec, variables={"GIVEN": "c"}))
        return host.output(verb.id)

    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("OF_THE_HOST", "b")
    write(tmp_path, {"user/.profile": "echo welcome; echo >> ~/logins; export FROM_PROFILE=a\n"})
    assert variables() == variables() == "a//c\n"
    assert (tmp_path / "user/logins").read_text() == "\n"
    write(tmp_path, {"user/.profile": "export FROM_PROFILE=edited\n"})
    assert variables() == "edited//c\n"


def test_input_arrives_in_order_and_once_also_across_a_restart(host, work):
    process = host.start(work, ["cat"], open_input=True)
    for number, data in [(1, b"a"), (1, b"a"), (2, b"b"), (1, b"a")]:
        host.call(SendInput(process, "writer", number, data))
    host.restart()
    host.call(SendInput(process, "writer", 2, b"b"))
    host.call(SendInput(process, "other", 1, b"c", close=True))
    assert host.output(process) == "abc"


def test_input_is_empty_unless_it_was_opened(host, work):
    assert host.run(work, "cat; echo done") == "done\n"


def test_a_terminal_has_its_size_and_takes_keys(host, work):
    script = "trap 'stty size' WINCH; stty size; while :; do read line && echo got $line; done"
    process = host.start(work, shell(script), terminal=TerminalSize(100, 30))
    host.output_with(process, "30 100")
    host.call(Resize(process, TerminalSize(90, 20)))
    host.call(SendInput(process, "keys", 1, b"x\r"))
    host.output_with(process, "20 90")
    host.call(SendInput(process, "keys", 2, b"\x03"))
    assert host.ended(process).exit_code == 130


def test_an_interrupt_reaches_the_whole_process_group(host, work):
    process = host.start(work, shell("(echo ready; exec sleep 300); echo went on"))
    host.output_with(process, "ready")
    host.call(Interrupt(process))
    assert (host.output(process), host.record(process).exit_code) == ("ready\n", 130)


def test_a_command_ends_although_a_child_keeps_its_output_open(host, work):
    assert host.run(work, "sleep 300 & echo done") == "done\n"


def test_a_log_is_bounded_and_says_how_much_was_dropped(host, work, home):
    total = 3 * LOG_BOUND
    process = host.start(work, ["head", "-c", str(total), "/dev/zero"])
    host.ended(process)
    first, *rest = host.stretches(process)
    assert first.dropped + sum(len(output.data) for output in (first, *rest)) == total
    assert 0 < total - first.dropped < LOG_BOUND + SEGMENT_BYTES
    assert sum(path.stat().st_size for path in home.rglob("*.log")) == total - first.dropped


def test_a_followed_process_waits_for_its_reader(host, work):
    total = 2 * LOG_BOUND
    process = host.start(work, ["head", "-c", str(total), "/dev/zero"], followed=True)
    until(lambda: host.call(ReadOutput(process, max_bytes=0)).written >= LOG_BOUND)
    assert sum(len(output.data) for output in host.stretches(process, pace=True)) == total


def test_output_and_exit_code_are_kept_while_no_host_runs_and_without_a_registry(host, work, home, tmp_path):
    script = f"echo $$; until [ -e {tmp_path}/go ]; do sleep 0.01; done; echo after; exit 3"
    ending, staying = host.start(work, shell(script)), host.start(work, ["sleep", "300"])
    pid = int(host.output_with(ending, "\n"))
    host.node.close()
    (tmp_path / "go").touch()
    until(lambda: not is_alive(pid))
    for path in home.rglob("registry.db*"):
        path.unlink()
    host.open()
    assert (host.output(ending), host.record(ending).exit_code) == (f"{pid}\nafter\n", 3)
    assert host.record(staying).status is ProcessStatus.RUNNING


def test_a_process_whose_keeper_is_killed_is_lost_and_keeps_its_log(host, work):
    process = host.start(work, shell("echo $PPID; sleep 300"))
    keeper = int(host.output_with(process, "\n"))
    os.kill(keeper, signal.SIGKILL)
    assert host.ended(process).status is ProcessStatus.LOST
    assert host.output(process) == f"{keeper}\n"


def test_a_start_runs_once_however_often_it_is_replayed(host, work, tmp_path):
    verb = StartProcess(new_id(), ProcessSpec(work, shell(f"echo ran >> {tmp_path}/runs")), {})
    host.call(verb)
    host.call(verb)
    host.restart()
    host.call(verb)
    host.ended(verb.id)
    assert (tmp_path / "runs").read_text() == "ran\n"
    with pytest.raises(SpecMismatch):
        host.call(StartProcess(verb.id, ProcessSpec(work, ["true"])))
    host.call(RemoveProcess(verb.id))
    with pytest.raises(Deleted):
        host.call(verb)


@pytest.mark.parametrize("reached", ["folder", "description", "socket"])
def test_a_start_that_a_crash_cut_short_is_finished_by_its_replay(host, work, home, reached):
    verb = StartProcess(new_id(), ProcessSpec(work, ["echo", "ran"]), dict(os.environ))
    host.node.close()
    folder = ProcessFolder(home / "host/processes" / verb.id)
    if reached == "folder":
        folder.path.mkdir()
    else:
        folder.create(Description(verb.spec, "echo", verb.spec.command, time.time()))
    if reached == "socket":
        folder.listen().close()
    host.open()
    assert not host.processes()
    host.call(verb)
    assert host.output(verb.id) == "ran\n"


def test_each_process_of_a_workspace_has_a_name_of_its_own(host, work):
    started = [host.start(workspace, ["/bin/sleep", "300"]) for workspace in (work, work, host.repository_id)]
    assert [host.record(process).name for process in started] == ["sleep", "sleep-2", "sleep"]
    with pytest.raises(NameTaken):
        host.start(work, ["true"], name="sleep")


def test_finished_processes_are_dropped_when_old_unless_they_left_something_running(host, work, home, monkeypatch):
    monkeypatch.setattr(table, "_FINISHED_LIMIT", 2)
    commands = [shell("sleep 300 >/dev/null 2>&1 &"), *[["true"]] * 3]
    leaver, just_read, _, newest = (process for each in commands if host.ended(process := host.start(work, each)))
    host.output(just_read)
    assert len(host.processes()) == 4
    monkeypatch.setattr(table, "_RECENT_S", 0)
    host.node.refresh()
    until(lambda: set(os.listdir(home / "host/processes")) == set(host.processes()) == {leaver, just_read, newest})


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ({}, InvalidInput),
        ({"command": [""]}, InvalidInput),
        ({"command": ["a\0b"]}, InvalidInput),
        ({"command": ["true"], "agent_of": "no id"}, InvalidInput),
        ({"script": "teardown"}, InvalidInput),
        ({"command": ["x" * 300_000]}, TooLarge),
    ],
)
def test_a_bad_start_is_refused_and_leaves_nothing(host, work, spec, error):
    with pytest.raises(error):
        host.start(work, **spec)
    assert not host.processes()


def test_nothing_runs_in_a_folder_that_took_the_worktrees_place(host, work):
    shutil.rmtree(path := host.workspace(work).path)
    os.mkdir(path)
    with pytest.raises(NotReady):
        host.start(work, python("print(1)"))


def test_a_frozen_app_is_not_started_again_in_place_of_a_keeper(host, work, monkeypatch):
    monkeypatch.setattr("sys.frozen", True, raising=False)
    with pytest.raises(Unsupported, match="frozen"):
        host.start(work, ["true"])
    assert not host.processes()


def test_the_host_remembers_no_result_for_input_or_a_resize(host, work):
    process = host.start(work, shell("cat >/dev/null"), terminal=TerminalSize())
    requests = [
        host.node.request(verb) for verb in (SendInput(process, "keys", 1, b"x"), Resize(process, TerminalSize()))
    ]
    assert not any(host.node.send(request).get(timeout=60).failure for request in requests)
    assert host.node.core._dispatcher._results.keys().isdisjoint(request.id for request in requests)
