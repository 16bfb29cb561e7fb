import json
import shutil
import socket
from pathlib import Path

import pytest

from stead.hostnode.activation.ports import Ports
from stead.messages.activation import Activate, Deactivate, ListScripts, Trust
from stead.messages.errors import BadSettings, InvalidTransition, NeedsTrust, NotFound, ProcessFailed
from stead.messages.process import StopProcess
from stead.messages.protocol import Refresh
from stead.messages.status import SETUP_STATES, ProcessStatus, SetupState, Severity
from stead.messages.workspace import WORKSPACE, Activation, Register
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository, write
from tests.support.process_host import is_alive, python, shell
from tests.support.waiting import until

GATED = "until [ -e go ]; do sleep 0.01; done"


def settings(top="", **scripts):
    lines = [f"{name} = {json.dumps(text)}" for name, text in scripts.items()]
    return {".stead.toml": "\n".join([top, "[scripts]", *lines])}


def trusted(host, top="", **scripts):
    commit(host.repo, settings(top, **scripts))
    host.trust(host.repository_id)
    workspace_id = host.create()
    return workspace_id, Path(host.workspace(workspace_id).path)


def test_files_are_copied_before_setup_which_runs_once(host, repo):
    write(repo, {".env": "key\n"})
    work, _ = trusted(host, 'copy = [".env"]', setup="cat .env >> seen; echo set up")
    assert host.run(work, "cat seen") == "key\n"
    host.call(Activate(work))
    host.restart()
    assert host.run(work, "cat seen") == "key\n"
    assert host.setup_state(work) is SetupState.DONE
    assert [host.output(key) for key, record in host.processes().items() if record.script] == ["set up\n"]


def test_a_command_waits_for_setup_also_across_a_restart(host):
    work, path = trusted(host, setup=f"{GATED}; echo made > file")
    waiting, given_up = host.start(work, ["cat", "file"]), host.start(work, ["touch", "ran"])
    assert host.run(work, "echo ahead", skip_setup=True) == "ahead\n"
    host.call(StopProcess(given_up))
    host.restart()
    assert host.record(waiting).status is ProcessStatus.STARTING
    (path / "go").touch()
    assert host.output(waiting) == "made\n"
    assert host.record(given_up).status is ProcessStatus.STOPPED and not (path / "ran").exists()


def test_a_failed_setup_fails_commands_until_it_is_run_again(host):
    work, path = trusted(host, setup=f"{GATED}; test -e fixed")
    waiting = host.start(work, ["touch", "ran"])
    (path / "go").touch()
    record = host.ended(waiting)
    assert (record.exit_code, record.problem) == (125, "setup failed with exit code 1.")
    with pytest.raises(ProcessFailed, match="setup failed"):
        host.start(work, ["touch", "ran"])
    (path / "fixed").touch()
    host.call(Activate(work))
    assert host.run(work, "test -e ran || echo fine") == "fine\n"


def test_no_script_runs_before_its_exact_text_is_approved(host, repo, tmp_path):
    commit(repo, settings(setup="echo a > made", dev="echo dev", teardown=f"touch {tmp_path}/torn"))
    work, skipped = host.create(), host.create("skipped")
    assert host.setup_state(work) is SetupState.NEEDS_TRUST
    for spec in ({"command": ["true"]}, {"script": "dev", "skip_setup": True}):
        with pytest.raises(NeedsTrust):
            host.start(work, **spec)
    host.delete(skipped)
    assert not host.processes() and not (tmp_path / "torn").exists()

    shown = host.call(ListScripts(work))
    write(host.workspace(work).path, settings(setup="echo swapped > made", dev="echo dev"))
    host.call(Trust(work, [script.digest for script in shown]))
    assert host.setup_state(work) is SetupState.NEEDS_TRUST
    host.trust(work)
    until(lambda: host.setup_state(work) is SetupState.DONE)
    assert host.output(host.start(work, script="dev")) == "dev\n"
    with pytest.raises(NotFound, match="It has: dev"):
        host.start(work, script="serve")


def test_an_approval_holds_for_one_repository_and_one_name(host, repo, tmp_path):
    trusted(host, dev="true")
    other = host.call(Register(str(make_repository(tmp_path / "other", settings(dev="true"))))).id
    write(repo, settings(dev="true", setup="true"))
    assert [script.trusted for script in host.call(ListScripts(other))] == [False]
    assert [script.trusted for script in host.call(ListScripts(host.repository_id))] == [True, False]


def test_a_delete_cancels_setup_and_tears_down_after_a_restart(host, tmp_path):
    work, path = trusted(host, setup="echo $$; sleep 300", teardown=f"echo $STEAD_PORT $PWD > {tmp_path}/torn")
    (setup,) = host.processes()
    pid, port = int(host.output_with(setup, "\n")), host.workspace(work).activation.port
    host.restart()
    host.delete(work)
    assert not is_alive(pid)
    assert (tmp_path / "torn").read_text() == f"{port} {path}\n"


@pytest.mark.parametrize("trouble", ["teardown fails", "teardown hangs", "the settings break", "the folder goes"])
def test_nothing_about_teardown_makes_a_workspace_undeletable(host, trouble):
    work, path = trusted(host, "teardown_timeout_s = 0.2", teardown="sleep 300" if "hangs" in trouble else "exit 1")
    if trouble == "the settings break":
        write(path, {".stead.toml": "[scripts"})
    if trouble == "the folder goes":
        shutil.rmtree(path)
    host.delete(work)
    assert host.workspace(work) is None and not host.processes()


def test_deactivating_stops_everything_tears_down_once_and_keeps_the_ports(host):
    work, path = trusted(host, setup="echo up >> steps", teardown="echo down >> steps; exit 4")
    server = host.start(work, shell("echo ready; sleep 300"))
    host.output_with(server, "ready")
    port = host.workspace(work).activation.port
    host.call(Deactivate(work))
    host.call(Deactivate(work))
    assert host.record(server).status is ProcessStatus.STOPPED
    assert host.workspace(work).activation.problem == "teardown failed with exit code 4."
    assert host.run(work, "echo $STEAD_PORT") == f"{port}\n"
    assert (path / "steps").read_text().split() == ["up", "down", "up"]


def test_a_main_checkouts_teardown_holds_up_no_create(host, repo):
    trusted(host, teardown=f"touch began; {GATED}")
    host.call(Activate(host.repository_id))
    deactivated = host.node.send(host.node.request(Deactivate(host.repository_id)))
    until((repo / "began").exists)
    host.create("meanwhile")
    assert deactivated.empty()
    (repo / "go").touch()
    assert not deactivated.get(timeout=60).failure


def test_wrong_settings_leave_the_worktree_made_and_say_why(host, repo):
    commit(repo, {".stead.toml": "\ncopy = 1"})
    work = host.create()
    record = host.workspace(work)
    assert record.status == "ready" and ".stead.toml, line 2" in record.activation.problem
    with pytest.raises(BadSettings):
        host.start(work, ["true"])
    assert host.run(work, ": > .stead.toml; echo mended", skip_setup=True) == "mended\n"
    assert host.run(work, "echo fine") == "fine\n"
    assert not host.workspace(work).activation.problem


def test_two_worktrees_start_the_same_server_each_on_its_own_ports(host):
    server = python(
        "import os, socket, time; first = int(os.environ['STEAD_PORT'])\n"
        "held = [socket.create_server(('127.0.0.1', first + n)) for n in range(10)]\n"
        "print(first, 'listens', flush=True); time.sleep(300)"
    )
    lines = {host.output_with(host.start(host.create(name), server), "listens") for name in ("one", "two")}
    assert len(lines) == 2


def test_a_block_that_is_held_or_in_use_is_passed_over_until_its_workspace_is_deleted(host, work, monkeypatch):
    held = host.workspace(work).activation.port
    ports = Ports(host.node.registry.of(WORKSPACE))
    busy = ports.assign(new_id())
    monkeypatch.setattr("stead.hostnode.activation.ports._candidates", lambda workspace_id: [held, busy])
    with socket.create_server(("127.0.0.1", busy + 9)):
        assert ports.assign(new_id()) is None
        host.delete(work)
        assert ports.assign(new_id()) == held


@pytest.mark.parametrize("first", ["a command", "a refresh", "the delete"])
def test_a_lost_registry_neither_repeats_setup_nor_skips_teardown_nor_moves_the_ports(host, home, tmp_path, first):
    steps = tmp_path / "steps"
    work, _ = trusted(host, setup=f"echo up >> {steps}", teardown=f"echo down $STEAD_PORT >> {steps}")
    until(lambda: host.setup_state(work) is SetupState.DONE)
    before = host.workspace(work).activation
    host.node.close()
    for file in (home / "host").glob("registry.db*"):
        file.unlink()
    host.open()
    host.trust(host.repository_id)
    with socket.create_server(("127.0.0.1", before.port)):
        if first != "the delete":
            host.run(work, "true") if first == "a command" else host.call(Refresh())
            assert host.workspace(work).activation == before
        host.delete(work)
    assert steps.read_text() == f"up\ndown {before.port}\n"
    assert not list((home / "host/activated").iterdir())


@pytest.mark.parametrize("setup", [{}, {"setup": "true"}])
def test_a_teardown_that_is_not_approved_is_shown_until_it_is_and_holds_up_no_command(host, repo, setup):
    trusted(host, **setup)
    commit(repo, settings(teardown="true", **setup))
    work = host.create("later")
    assert host.run(work, "echo ran") == "ran\n"
    assert f"stead trust {work[:8]}" in host.workspace(work).activation.problem
    host.trust(host.repository_id)
    assert not host.workspace(work).activation.problem


def test_a_teardown_that_0_1_0_noted_only_in_words_still_takes_up_its_approval(host, repo):
    commit(repo, settings(teardown="true"))
    work = host.create()
    notice = f"Its teardown script is skipped until you approve it: stead trust {work[:8]}"
    as_released = {"activated": True, "port": 20_000, "setup": "none", "problem": notice}
    host.node.registry.of(WORKSPACE).update(work, activation=as_released)
    host.restart()
    assert host.workspace(work).activation.teardown_needs_trust
    host.trust(work)
    assert host.workspace(work).activation == Activation(activated=True, port=20_000)


def test_approving_teardown_does_not_hide_why_setup_failed(host, repo):
    trusted(host, setup="exit 3")
    commit(repo, settings(setup="exit 3", teardown="true"))
    work = host.create("later")
    until(lambda: host.setup_state(work) is SetupState.FAILED)
    assert host.workspace(work).activation.teardown_needs_trust
    host.trust(work)
    activation = host.workspace(work).activation
    assert (activation.teardown_needs_trust, activation.problem) == (False, "setup failed with exit code 3.")


def test_setup_moves_only_as_its_table_allows(host, repo, monkeypatch):
    write(repo, settings(setup="true"))
    monkeypatch.setitem(SETUP_STATES.table, SetupState.NONE, (Severity.OK, {SetupState.FAILED}))
    with pytest.raises(InvalidTransition, match="none cannot become needs_trust"):
        host.call(Activate(host.repository_id))


def test_a_secret_is_not_left_in_a_branch_that_would_commit_it(host, repo):
    commit(repo, settings('copy = ["key.pem", "tool"]'))
    write(repo, {".gitignore": "key.pem\n", "key.pem": "secret", "tool/.gitignore": "*\n", "tool/file": ""})
    record = host.workspace(host.create())
    assert git(record.path, "status", "--porcelain") == ""
    assert Path(record.path, "tool/file").exists()
    assert record.start_notes == ["Not copied, because this branch does not ignore it: key.pem."]
