import os
import shlex
import subprocess
import sys

import pytest

from stead import TerminalSize, TimedOut
from stead.desktopnode.apps.cli.catalog import build_app, modules_for
from stead.desktopnode.apps.cli.main import run
from stead.hostnode.attention import judging, watcher
from tests.support.fixtures import STEAD
from tests.support.git import commit
from tests.support.process_host import shell
from tests.support.waiting import until
from tests.support.window import Window

ASKS = shell(r"printf '\033]9;Allow rm -rf build?\007'; read answer")


@pytest.fixture
def says(local_site, capfd, monkeypatch):
    """Runs a command in this process, which is quicker than starting one, and returns its standard output."""

    def command(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["stead", *words])
        ended = run(build_app(modules_for(words[0]), only=words[0]), words)
        command.out, command.err = capfd.readouterr()
        assert ended == code, command.err
        return command.out

    return command


def attention_of(desk, name):
    attention = desk.workspaces.find(name).attention
    return attention and attention.state


def test_a_bare_bell_shows_its_question_or_else_where_to_look(desk, project, says):
    for name, screen in (("asks", r"\aWhich name?\n> "), ("rings", r"TOKEN=secret\a")):
        says("new", name, "-p", project.name, "--detach", "--", *shell(f"printf '{screen}'; read answer"))
    until(lambda: "Which name?" in says("ls") and "see: stead screen rings" in says.out)
    assert "secret" not in says.out
    says("send", "asks", "this")
    until(lambda: "Which name?" not in says("ls"))


def test_a_tasks_name_means_its_agent_whatever_ran_since(desk, project, says):
    path = says("new", "t", "-p", project.name, "--detach", "--", *shell("echo broke; exit 3"))
    assert path == desk.workspaces.find("t").path + "\n"
    assert says("wait", "t", "--attention") == "t\n" and "failed" in says.err
    says("run", "t", "-n", "--", "echo", "status")
    says("wait", "t")
    says("run", "t", "-d", "--", "sleep", "300")
    assert says("ls").splitlines()[1].startswith("failed")
    assert says("logs", "t", "echo") == "status\n" and attention_of(desk, "t") == "failed"
    assert says("logs", "t") == says("logs", "t") == "broke\n" and attention_of(desk, "t") is None
    says("wait", "t", "--attention", "--timeout", "0", code=125)

    says("run", "t", "-d", "--as-agent", "--", "echo", "again")
    says("wait", "t", "--attention")
    says("seen", "t")
    assert attention_of(desk, "t") is None and says("logs", "t") == "again\n"


def test_tasks_that_share_a_workspace_each_have_their_agent(desk, project, says):
    says("new", "a", "-p", project.name, "-d", "--", *shell("echo first; exit 1"))
    says("new", "b", "--on", "a", "-d", "--", "echo", "second")
    assert says("logs", "-f", "b") == "second\n"
    assert says("wait", "b", "a", "--attention") == "a\n" and "exit code 1" in says.err
    with pytest.raises(TimedOut):
        desk.attention.wait(desk.tasks.find("b").id, timeout_s=0)
    assert says("logs", "a") == "first\n"


def test_attaching_clears_the_mark(desk, project):
    task = desk.tasks.create(project.id, "t")
    desk.agents.start(task.id, shell("$STEAD_COMMAND report finished; echo there; sleep 300"))
    desk.attention.wait(task.workspace_id, timeout_s=30)
    with Window("attach", "t") as window:
        window.shows(b"there")
        assert attention_of(desk, "t") == "quiet"


def test_names_count_within_a_workspace_and_scripts_take_arguments(desk, repo, says, monkeypatch):
    scripts = """[scripts]
    dev = "echo $STEAD_BRANCH # which"
    placed = 'echo "<$1>" end'
    several = "echo a\\necho b"
    """
    commit(repo, {".stead.toml": scripts})
    project = desk.projects.add(repo)
    a, _ = (desk.tasks.create(project.id, name).workspace_id for name in "ab")
    desk.activation.trust(a, desk.activation.scripts(a))
    assert says("run", "a", "-d", "--script", "dev") == "a/dev\n"
    assert says("run", "b", "-d", "--script", "dev", "--", "; $x", "") == "b/dev\n"
    assert (says("logs", "-f", "a/dev"), says("logs", "-f", "local:app/b/dev")) == ("a\n", "b ; $x \n")
    says("logs", "dev", code=1)
    assert "a/dev" in says.err and "b/dev" in says.err
    monkeypatch.chdir(desk.workspaces.get(a).path)
    assert says("logs", "dev") == "a\n"
    assert says("run", "a", "-n", "--script", "placed", "--", "x y") == "<x y> end\n"
    says("run", "a", "-n", "--script", "several", "--", "x", code=125)
    assert '"$@"' in says.err


def test_ls_leads_with_attention_and_fits(local_site, desk, project, says, monkeypatch):
    names = ["archived", "idle", "z" + "-a-very-long-name" * 4 + "-日本語"]
    old, _, asking = (desk.tasks.create(project.id, name) for name in names)
    desk.tasks.archive(old.id)
    desk.processes.start(asking.workspace_id, ASKS, terminal=TerminalSize())
    desk.attention.wait(asking.workspace_id, timeout_s=30)
    header, first, *rest = says("ls").splitlines()
    assert header.startswith("ATTENTION") and first.startswith("waiting") and "sh: Allow rm -rf build?" in first
    assert names[2] in first and "in progress" in first and len(rest) == 2 and "1 archived" in says.err
    assert "archived" in says("ls", "--all") and old.workspace_id in says("ls", "--json")

    monkeypatch.setenv("COLUMNS", "80")
    lines = says("ls").splitlines()
    assert max(len(line) + 3 * ("日本語" in line) for line in lines) <= 80 and "日本語" in lines[1]
    monkeypatch.setenv("STEAD_AUTOSTART", "0")
    local_site.stop_host()
    assert says("ls").splitlines()[1].startswith("was waiting") and "as of" in says.out


@pytest.mark.parametrize("terminal", [TerminalSize(), None])
def test_ls_shows_the_question_at_which_a_program_fell_silent(desk, project, says, monkeypatch, terminal):
    monkeypatch.setattr(judging, "QUIET_AFTER_S", 0.1)
    monkeypatch.setattr(watcher, "_LOOK_S", 0.03)
    monkeypatch.setenv("COLUMNS", "80")
    work = desk.tasks.create(project.id, "z").workspace_id
    script = r"printf 'building\nAllow \033[1mrm\033[m? (y/n) '; read answer; echo; echo TOKEN=1; read more"
    process = desk.processes.start(work, shell(script), terminal=terminal, open_input=True)

    def told():
        return (attention := desk.workspaces.get(work).attention).state, attention.message

    until(lambda: told() == ("quiet", "Allow rm? (y/n)"))
    assert says("ls").splitlines()[1].startswith("quiet") and "Allow rm? (y/n)" in says.out + says.err
    desk.processes.input(process.id).write(b"y\n")
    until(lambda: b"TOKEN" in desk.processes.read(process.id).data and told() == ("quiet", ""))


@pytest.mark.parametrize("task", ["fix login", "feat/x", "-rf", "a*"])
def test_what_a_detached_run_prints_is_one_word_that_means_the_process(desk, project, says, task):
    desk.tasks.create(project.id, task)
    [word] = says("run", "-d", "--", task, "echo", "out").split()
    assert shlex.quote(word) == word and (word == "feat/x/echo") is (task == "feat/x")
    says("wait", word)
    assert says("logs", word) == says("logs", "--", task, word) == "out\n"


def test_a_process_can_report_without_stead_on_its_path(desk, project):
    task = desk.tasks.create(project.id, "t")
    hostile = {"PATH": os.defpath, "PYTHONHOME": "/nowhere", "STEAD_HOME": "/nowhere"}
    desk.agents.start(task.id, shell("stead report waiting 'Which é?'; read x"), env=hostile, terminal=None)
    assert desk.attention.wait(task.workspace_id, timeout_s=30).attention.message == "Which é?"


def test_a_report_loads_little_and_outside_stead_says_so(tmp_path, home, stead):
    assert "Only a process that Stead started" in stead("report", "waiting", code=1).stderr
    (folder := tmp_path / "host/processes/one").mkdir(parents=True)
    command = [STEAD[0], "-X", "importtime", *STEAD[1:], "report", "working"]
    imports = subprocess.run(command, env={"STEAD_PROCESS_FOLDER": str(folder)}, capture_output=True, check=True).stderr
    assert not any(name in imports for name in (b"typer", b"msgspec", b"apsw"))
    assert (folder / "reports/state").exists() and not home.exists()
