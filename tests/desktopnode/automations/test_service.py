"""Whether anything fires automations, and the service that does."""

import json
import os
import plistlib
import shlex
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from stead import PathTaken, ProcessFailed, Severity, TimedOut, Unsupported
from stead.actors.state import units
from stead.desktopnode.automations import service
from tests.support.fixtures import STEAD
from tests.support.waiting import until
from tests.support.workspace_host import write_script

STAND_IN = """
echo "$*" >> calls
if [ -e broken ]; then echo No bus >&2; exit 1; fi
case $1 in
    print) [ -e loaded ] ;;
    bootstrap) [ ! -e loaded ] && touch loaded ;;
    bootout) rm loaded ;;
esac
"""


@pytest.fixture(params=[units.SystemdUnit, units.LaunchdAgent])
def calls(request, tmp_path, monkeypatch):
    """Returns what the stand-ins for systemctl and launchctl were told."""
    (folder := tmp_path / "bin").mkdir()
    (log := tmp_path / "calls").touch()
    for name in ("systemctl", "launchctl"):
        write_script(folder / name, f"cd {tmp_path}\n{STAND_IN}")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(service, "unit_for", request.param)
    return log.read_text


@contextmanager
def running(path):
    """The unit's own command line, with no more of an environment than the system would give it."""
    if path.suffix == ".plist":
        job = plistlib.loads(path.read_bytes())
        command, environment = job["ProgramArguments"], job["EnvironmentVariables"]
    else:
        settings = [line.partition("=") for line in path.read_text().replace("%%", "%").splitlines()]
        [command] = [shlex.split(value) for key, _, value in settings if key == "ExecStart"]
        environment = dict(shlex.split(value)[0].split("=", 1) for key, _, value in settings if key == "Environment")
    with subprocess.Popen(command, env={"HOME": os.environ["HOME"]} | environment, cwd="/") as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_installed_service_fires_until_it_is_suspended_or_killed(calls, desk, project, monkeypatch):
    automation = desk.automations.create(project.id, "nightly", "@daily", ["true"])
    desk.core.store.change("UPDATE automations SET next_run_at = 1")
    path = service.unit_of(desk.home).path
    with ThreadPoolExecutor() as pool:
        installing = pool.submit(desk.automations.install_service)
        until(lambda: "restart" in calls() or "bootstrap" in calls())
        assert "enable" in calls() and not installing.done() and stat.S_IMODE(path.stat().st_mode) == 0o600
        with running(path) as process:
            assert installing.result() == path and desk.automations.is_firing()
            [run] = until(lambda: desk.automations.history(automation.id))
            assert desk.automations.wait_run(run.id, 60).exit_code == 0
            process.send_signal(signal.SIGSTOP)
            until(lambda: not desk.automations.is_firing())
            process.send_signal(signal.SIGCONT)
            until(desk.automations.is_firing)
    assert not desk.automations.is_firing()
    monkeypatch.setattr(service, "_SETTLE_TIMEOUT_S", 0)
    desk.automations.start()  # another scheduler is no sign that the service runs
    with pytest.raises(TimedOut, match="has not started"):
        desk.automations.install_service()
    assert desk.automations.uninstall_service() == path and not path.exists()
    assert calls().count("disable --now") + calls().count("bootout") == 2
    assert desk.automations.uninstall_service() is None


def test_a_failed_install_leaves_nothing_and_anothers_file_is_left_alone(calls, desk, tmp_path, monkeypatch):
    path = service.unit_of(desk.home).path
    assert service.unit_of(tmp_path / "another home").path != path
    (tmp_path / "broken").touch()
    with pytest.raises(ProcessFailed, match="No bus"):
        desk.automations.install_service()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unsupported, match="has no"):
        desk.automations.install_service()
    assert not path.exists()
    path.write_text("mine")
    for call in (desk.automations.install_service, desk.automations.uninstall_service):
        with pytest.raises(PathTaken):
            call()
    assert path.read_text() == "mine"


def test_adding_listing_and_the_doctor_say_whether_anything_fires(stead, desk, project, repo):
    def verdicts():
        return [each.severity for each in desk.housekeeping.doctor() if each.check == "automations"]

    assert verdicts() == []
    added = stead("automation", "add", "nightly", "@daily", "--", "true", cwd=repo)
    assert "stead automation install" in added.stderr and "nothing fires it" in added.stdout
    assert verdicts() == [Severity.WARNING]
    with subprocess.Popen([*STEAD, "ui", "--json"], stdout=subprocess.DEVNULL) as dashboard:
        try:
            until(desk.automations.is_firing)
            listed = stead("automation", "ls", "--json")
            assert json.loads(listed.stdout)[0]["will_fire"] and not listed.stderr and verdicts() == [Severity.OK]
        finally:
            dashboard.kill()
    assert "stead automation install" in stead("automation", "ls").stderr
    desk.automations.start()
    assert desk.automations.is_firing()
    desk.automations.stop()
    assert not desk.automations.is_firing()
