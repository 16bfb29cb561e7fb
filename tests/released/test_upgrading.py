"""A release's own code runs beside today's: before an upgrade on one machine, and on the other end of a link."""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from stead import DesktopNode, __version__
from tests.released import contents
from tests.released.releases import ROOT, Installation, only
from tests.support.git import write
from tests.support.waiting import until
from tests.support.window import Window

ECHO = 'echo "pid $$"; while read line; do echo "got $line"; done'


class Machine:
    def __init__(self, folder, source, **environment):
        self.installation = Installation(folder, source)
        self.environment = os.environ | self.installation.environment | environment

    def run(self, script, *arguments, code=0):
        command = [*self.installation.command(script), *map(str, arguments)]
        result = subprocess.run(command, env=self.environment, input="", capture_output=True, text=True)
        assert code is None or result.returncode == code, f"{script} {arguments}: {result.stdout}{result.stderr}"
        return result.stdout

    def __call__(self, *arguments, **options):
        return self.run("stead", *arguments, **options)

    def host(self):
        return json.loads(self.run("stead-host", "status", "--json", code=None))

    @contextmanager
    def serving(self, command):
        with subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True) as host:
            try:
                assert any("Serving" in line for line in host.stderr)
                yield host
            finally:
                host.terminate()
                log = host.communicate()[1]
        assert host.returncode == 0 and "Traceback" not in log, log


class Work:
    """A task with a process that is running, and another in the trash, both made with the machine's own command."""

    def __init__(self, machine, repo, home):
        self.machine, self.home = machine, home
        self.deleted_path, self.deleted = new_task_with_a_change(machine, "deleted", "--repo", repo)
        machine("rm", "deleted", "--delete-branch", "--yes")
        self.path, self.live = new_task_with_a_change(machine, "live", "--repo", repo)
        machine("run", "live", "--detach", "--name", "echo", "--", "sh", "-c", f"stty -echo; {ECHO}")
        self.log = until(lambda: machine("logs", "echo")).split()
        self.process = psutil.Process(int(self.log[1]))
        # The entry's first upkeep would fail if its modules were replaced while it imports them.
        until(lambda: list(home.glob("trash/*/figures")))

    def type(self, word):
        with DesktopNode.open(self.home, local_host=False) as desk:
            desk.hosts.add("local")
            keys = desk.processes.input(desk.processes.find("echo").id)
            keys.write(f"{word}\n".encode())
            self.log += ["got", word]
            until(lambda: self.machine("logs", "echo").split() == self.log)

    def assert_nothing_is_lost(self):
        machine = self.machine
        assert [task["name"] for task in json.loads(machine("task", "ls", "--json"))] == ["live"]
        assert [(each["name"], each["status"]) for each in json.loads(machine("ps", "--json"))] == [("echo", "running")]
        self.type("after")
        machine("send", "echo", "sent")
        self.log += ["got", "sent"]
        until(lambda: machine("screen", "echo").split() == self.log)
        assert self.process.is_running()
        machine("stop", "echo")
        until(lambda: not self.process.is_running())
        assert [each["status"] for each in json.loads(machine("ps", "--json"))] == ["stopped"]
        assert machine("logs", "echo").split() == self.log
        machine("restore", "deleted")
        assert contents.of_checkout(self.deleted_path) == self.deleted
        assert contents.of_checkout(self.path) == self.live


def new_task_with_a_change(machine, name, *options):
    path = Path(json.loads(machine("new", name, *options, "--json"))["path"])
    write(path, {"README.md": "changed\n", ".env": "ignored\n", "notes.txt": "untracked\n"})
    return path, contents.of_checkout(path)


def assert_does_the_main_job(machine, *options):
    path, before = new_task_with_a_change(machine, "fix login", *options)
    assert machine("run", "fix login", "--", "sh", "-c", "cat notes.txt; exit 3", code=3) == "untracked\n"
    machine("rm", "fix login", "--delete-branch", "--yes")
    assert not path.exists()
    machine("restore", "fix login")
    assert contents.of_checkout(path) == before


@pytest.fixture
def machine(released_source, tmp_path, stead):
    """It has the release installed. The `stead` fixture ends the host and the processes that are left."""
    return Machine(tmp_path / "installed", released_source)


def test_the_new_command_takes_over_from_a_host_that_was_started_on_demand(machine, release, repo, home):
    work = Work(machine, repo, home)
    old_host = machine.host()
    assert (old_host["version"], old_host["on_demand"]) == (release, True)

    machine.installation.replace_with(ROOT)
    machine("ls")
    assert machine.host()["version"] == __version__
    work.assert_nothing_is_lost()
    assert "Traceback" not in (logged := "".join(log.read_text() for log in home.glob("host.log*"))), logged


@pytest.mark.long
def test_a_service_goes_on_through_an_upgrade_and_its_old_unit_then_starts_the_new_host(machine, release, repo, home):
    unit = Path(machine.run("stead-host", "unit").rstrip("\n")).read_text()
    (command,) = (shlex.split(line.partition("=")[2]) for line in unit.splitlines() if line.startswith("ExecStart="))
    with machine.serving(command) as old_host:
        work = Work(machine, repo, home)
        machine.installation.replace_with(ROOT)
        work.type("before-the-restart")
        assert_does_the_main_job(machine, "--repo", repo)
        machine("rm", "fix login", "--yes")
        assert f"runs Stead {release}, and this is {__version__}" in machine("doctor", code=None)
        assert machine.host()["pid"] == old_host.pid
    with machine.serving(command):
        assert machine.host()["version"] == __version__
        work.assert_nothing_is_lost()


@pytest.mark.parametrize("link", ["socket", "nats"])
@pytest.mark.parametrize("older", ["host", "desktop"])
@pytest.mark.long
def test_a_desktop_and_a_host_of_different_releases_work_together(
    older, link, release, released_source, repo, tmp_path, request, stead
):
    sources, versions = {"host": ROOT, "desktop": ROOT}, {"host": __version__, "desktop": __version__}
    sources[older], versions[older] = released_source, release
    shared, own, name = {"STEAD_AUTOSTART": "0"}, {}, "local"
    if link == "nats":
        shared["STEAD_NATS_URL"] = request.getfixturevalue("broker").url
        own, name = {"STEAD_HOME": str(tmp_path / "box")}, "box"
    host = Machine(tmp_path / "host", sources["host"], **shared, **own)
    desktop = Machine(tmp_path / "desktop", sources["desktop"], **shared)
    with host.serving([*host.installation.command("stead-host"), "serve", "--name", name]):
        desktop("host", "add", name)
        until(lambda: {each["name"]: each["reachable"] for each in json.loads(desktop("host", "ls", "--json"))}[name])
        assert_does_the_main_job(desktop, "--repo", repo, "--host", name)
        assert "runs Stead {host}, and this is {desktop}".format(**versions) in desktop("doctor", code=None)


@only("0.1.0")
def test_an_older_host_gets_the_callers_environment_and_refuses_a_subfolder(machine, stead, repo):
    with machine.serving([*machine.installation.command("stead-host"), "serve"]):
        assert stead("new", "t", "--", "printenv", "MINE", cwd=repo, env={"MINE": "yes"}).stdout == "yes\n"
        assert "too old to start a command in src" in stead("run", "t", "--", "pwd", cwd=repo / "src", code=125).stderr
        assert "knows no agents" in stead("run", "t", "-d", "--as-agent", "--", "true").stderr
        assert "too old to tell who needs you" in stead("wait", "t", "--attention", code=125).stderr
        assert "too old to give a script" in stead("run", "t", "--script", "dev", "--", "x", code=125).stderr
        assert "too old to forward a port" in stead("forward", "t", "3000", code=1).stderr


@only("0.1.0")
def test_a_terminal_on_an_older_host_can_be_attached_to(machine, stead, repo):
    with machine.serving([*machine.installation.command("stead-host"), "serve"]):
        stead("new", "t", "-d", "--", "sh", "-c", "echo before; read code; exit $code", cwd=repo)
        assert "unsupported" in stead("screen", "t", code=1).stderr
        with Window("attach", "t") as window:
            window.shows(b"before")
            window.type(b"7\r")
            assert window.exit_code() == 7


@only("0.1.0")
def test_a_create_on_an_older_host_says_what_that_host_leaves_out(machine, stead, repo):
    with machine.serving([*machine.installation.command("stead-host"), "serve"]):
        assert "runs an older Stead. It does not fetch" in stead("new", "task", "--repo", repo).stderr


@only("0.1.0")
def test_a_released_desktop_leaves_a_newer_host_running(machine, stead, repo, home):
    stead("project", "add", repo)
    host = machine.host()
    assert (host["version"], host["on_demand"]) == (__version__, True)
    assert json.loads(machine("ls", "--json", code=1))["error"]["code"] == "store-too-new"
    (home / "desktop.db").unlink()
    assert_does_the_main_job(machine, "--repo", repo)
    assert machine.host() == host
