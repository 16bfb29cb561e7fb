import json
import re
import signal
import subprocess
from subprocess import PIPE

import pytest

from stead.actors.state.host_lock import running_host
from stead.hostnode.processes.keeper.log import MAX_SEGMENTS, SEGMENT_BYTES
from tests.support.fixtures import STEAD, kill_host, stop_any_host
from tests.support.git import commit, git
from tests.support.process_host import is_alive, python, shell
from tests.support.waiting import until


@pytest.fixture
def work(desk, project):
    return desk.tasks.create(project.id, "work").workspace_id


def run_piped(script):
    return subprocess.Popen([*STEAD, "run", "work", "--", *shell(script)], stdin=PIPE, stdout=PIPE, stderr=PIPE)


def test_new_runs_a_command_with_its_streams_and_exit_code(site, repo, stead):
    script = shell('cat; echo "$0" >&2; exit 7')
    result = stead("new", "work", "--repo", repo, "--host", site.host, "--", *script, "--json", input="in\n", code=7)
    assert result.stdout == "in\n" and result.stderr.endswith("\n--json\n")


def test_an_agent_that_its_host_lacks_says_where_it_was_sought_and_how_to_try_again(remote_site, repo, stead):
    said = stead("new", "work", "--repo", repo, "--host", remote_site.host, "--detach", "--", "absent", code=1).stderr
    assert "PATH of its user's shell" in said and "Try: stead run work --detach --resume" in said


def test_steads_own_failures_are_told_apart_from_the_commands(work, stead):
    assert "No such file" in stead("run", "work", "--", "absent", code=127).stderr
    assert stead.json("run", "nowhere", "--", "true", code=125)["error"]["code"] == "not-found"
    stead("run", "work", code=2)


def test_json_lines_carry_the_output_and_then_the_process(work, stead):
    script = shell(r"printf '\303'; sleep 0.05; printf '\251%s\377' $A")
    *lines, last = map(json.loads, stead("run", "work", "--json", "--env", "A=b=c", "--", *script).stdout.splitlines())
    assert "".join(line["text"] for line in lines) == "éb=c\udcff"
    assert (last["status"], last["exit_code"]) == ("exited", 0)


def test_a_slow_reader_loses_nothing(work, desk):
    bound = MAX_SEGMENTS * SEGMENT_BYTES
    with run_piped(f"head -c {2 * bound} /dev/zero") as command:
        (process,) = until(desk.processes.list)
        until(lambda: desk.processes.read(process.id, -1).written >= bound)
        assert tuple(map(len, command.communicate())) == (2 * bound, 0)


def test_a_reader_that_leaves_ends_the_command(work):
    with run_piped("echo $$; exec yes") as command:
        pid = int(command.stdout.readline())
        command.stdout.close()
        assert command.wait() == 141 and not is_alive(pid)


def test_ctrl_c_goes_to_the_command_and_a_second_one_stops_it(work):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for a background job
    with run_piped("trap 'echo caught' INT; echo $$; while :; do sleep 0.05; done") as command:
        signal.signal(signal.SIGINT, previous)
        pid = int(command.stdout.readline())
        command.send_signal(signal.SIGINT)
        assert command.stdout.readline() == b"caught\n"
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130 and not is_alive(pid)


def test_a_run_goes_on_through_a_crash_of_the_host(repo, stead, home):
    stead("new", "work", "--repo", repo)
    with run_piped("echo one; cat; exit 5") as command:
        assert command.stdout.readline() == b"one\n"
        kill_host(home)
        assert (command.communicate(b"two\n")[0], command.returncode) == (b"two\n", 5)


def test_a_host_that_a_command_started_outlives_that_commands_workspace(work, desk, tmp_path):
    other_home = tmp_path / "other"
    apps_own_host = python("import stead; stead.serve_on_demand()")
    process = desk.processes.start(work, apps_own_host, env={"STEAD_HOME": str(other_home)})
    other_host = until(lambda: (other_home / "host").exists() and running_host(other_home))
    desk.processes.stop(process.id)
    desk.tasks.delete(desk.tasks.find("work").id)
    until(lambda: desk.workspaces.get(work) is None)
    assert running_host(other_home) == other_host
    stop_any_host(other_home)


def test_a_detached_process_is_listed_read_stopped_and_waited_for_by_name(work, desk, stead):
    name = stead("run", "work", "--detach", "--", *shell("echo one; echo two >&2; sleep 300")).stdout.strip()
    until(lambda: b"two" in desk.processes.read(desk.processes.find(name).id).data)
    assert stead("logs", name).stdout == "one\ntwo\n"
    assert stead.json("logs", "work", "--offset", "5") == {"stream": "stdout", "text": "two\r\n", "next_offset": 10}
    desk.processes.start(work, ["sleep", "300"], name="other")
    assert "other" in stead("logs", "work", code=1).stderr
    stead("stop", "work", name)
    stead("wait", name, code=143)
    assert [(each["name"], each["status"]) for each in stead.json("ps")] == [("sh", "stopped"), ("other", "running")]
    stead("stop", "work")
    assert "running" not in stead("ps", "work").stdout


def test_scripts_wait_for_trust_and_its_prompt_shows_them_as_text(repo, desk, stead):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "echo up > state #\\r\\u001b[2K\\u00a0"\ndev = "cat state"'})
    desk.tasks.create(desk.projects.add(repo).id, "work")
    assert stead.json("run", "work", "--", "true", code=125)["error"]["code"] == "needs-trust"
    assert stead("run", "work", "--no-setup", "--", "ls", "state", code=None).returncode in (1, 2)
    assert r"echo up > state #\r\x1b[2K\xa0" in stead("trust", cwd=repo, code=1).stderr
    assert [script["name"] for script in stead.json("trust", "--repo", repo, "--yes")] == ["setup", "dev"]
    assert stead("run", "work", "--script", "dev").stdout == "up\n"
    assert stead.json("deactivate", "work")["setup"] == "none"
    assert stead.json("activate", "work")["setup"] == "done"


def test_the_approval_of_outside_code_names_a_diff_that_shows_it(repo, desk, stead):
    git(repo, "switch", "--quiet", "--detach")
    git(repo, "update-ref", "refs/pull/7/head", commit(repo, {"theirs": "their code\n"}))
    git(repo, "switch", "--quiet", "main")
    commit(repo, {"ours": "ours"})
    desk.tasks.create(desk.projects.add(repo).id, "review", base="pull/7/head")
    command = re.search(r"stead (diff .*)", stead("trust", "review", code=1).stderr)[1]
    patch = stead(*command.split()).stdout
    assert "+their code" in patch and "ours" not in patch


def test_trust_outside_a_repository_says_how_to_name_one(desk, stead, tmp_path):
    assert stead.json("trust", cwd=tmp_path, code=1)["error"]["hint"] == "stead trust --repo PATH"


def test_joining_a_conversations_agent_ends_neither_its_input_nor_the_agent(work, desk):
    talk = desk.conversations.create(desk.tasks.find("work").id, "plan", shell("echo ready; cat"))
    agent = desk.conversations.start(talk.id, open_input=True)
    keyboard = desk.processes.input(agent.id)
    with subprocess.Popen([*STEAD, "conversation", "start", "plan"], stdin=subprocess.DEVNULL, stdout=PIPE) as joined:
        assert joined.stdout.readline() == b"ready\n"
        joined.stdout.close()
        keyboard.write(b"one\n")
    keyboard.write(b"two\n")
    keyboard.close()
    assert b"".join(stretch.data for stretch in desk.processes.follow(agent.id)) == b"ready\none\ntwo\n"
    assert joined.returncode == 141
