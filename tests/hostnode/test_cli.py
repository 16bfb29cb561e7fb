"""The `stead-host` command, as a process of its own."""

import json
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from stead.actors.state.host_lock import running_host
from tests.support.broker import PASSWORD, Broker
from tests.support.host_command import STEAD_HOST, Serving, stead_host
from tests.support.waiting import until


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_and_each_line_of_its_log_is_json(closing, tmp_path, broker, number):
    host = closing(Serving(tmp_path / "box", "--name", "box", url=broker.url))
    assert host.logged("Connected to the broker")["host"] == "box"
    assert host.stop(number) == 0
    assert [entry["message"] for entry in host.entries()][-2:] == ["Stopping", "Stopped"]
    assert all(entry.keys() >= {"time", "level", "logger"} for entry in host.entries())
    assert PASSWORD not in host.log.read_text()


def test_without_json_the_log_is_pairs_on_standard_error_and_text_cannot_forge_a_line(tmp_path):
    environment = os.environ | {"STEAD_HOME": str(tmp_path / "a\nlevel=error")}
    with subprocess.Popen([*STEAD_HOST, "serve"], env=environment, stderr=subprocess.PIPE, text=True) as host:
        line = host.stderr.readline()
        host.terminate()
    fields = dict(word.split("=", 1) for word in shlex.split(line))
    assert (fields["level"], fields["message"], fields["pid"]) == ("info", "Serving", str(host.pid))


def test_it_serves_this_machine_while_the_broker_is_away_and_connects_when_that_returns(closing, home, broker, stead):
    broker.kill()
    host = closing(Serving(home, "--name", "box", url=broker.url))
    host.logged("connection refused")
    assert stead.json("host", "add", "local")["reachable"]
    broker.start()
    host.logged("Connected to the broker")
    assert running_host(home).pid == host.process.pid


def test_it_takes_over_from_a_host_started_on_demand_but_from_no_other(closing, home, stead):
    stead("host", "add", "local")
    assert running_host(home).on_demand
    host = closing(Serving(home))
    assert json.loads(stead_host("status", "--json").stdout)["pid"] == host.process.pid
    assert f"process {host.process.pid}" in stead_host("serve", code=1).stderr
    host.stop()
    stead_host("status", code=3)


@pytest.mark.parametrize(
    ("settings", "code"), [("", "insecure-broker"), ("authorization { user: a, password: b }", "broker-error")]
)
def test_a_refusal_at_the_start_ends_it_with_the_cause(closing, tmp_path, monkeypatch, settings, code):
    monkeypatch.setenv("STEAD_NATS_URL", closing(Broker(tmp_path / "nats", settings=settings)).url)
    last_line = stead_host("serve", "--name", "box", "--json", code=1).stdout.splitlines()[-1]
    assert json.loads(last_line)["error"]["code"] == code


def test_a_bad_name_or_option_is_refused_before_anything_starts(home, broker, monkeypatch):
    monkeypatch.setenv("STEAD_NATS_URL", broker.url)
    assert "cannot name a host" in stead_host("serve", "--name", "a.*", code=1).stderr
    assert json.loads(stead_host("serve", "--json", "--nmae", code=2).stdout)["error"]["code"] == "invalid-input"
    assert not (home / "host" / "registry.db").exists()


def test_the_brokers_login_reaches_no_hook(closing, tmp_path, broker, repo, stead, monkeypatch):
    hook = repo / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\nenv > {shlex.quote(str(tmp_path / 'seen'))}\n")
    hook.chmod(0o755)
    closing(Serving(tmp_path / "box", "--name", "box", url=broker.url)).logged("Connected")
    monkeypatch.setenv("STEAD_NATS_URL", broker.url)
    stead("host", "add", "box")
    stead("new", "task", "--host", "box", "--repo", repo)
    assert PASSWORD not in (tmp_path / "seen").read_text()


def test_serving_imports_no_command_line_or_broker_library(closing, home, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.rpartition("|")[2].strip() for line in closing(Serving(home)).errors.read_text().splitlines()}
    assert "stead.hostnode.daemon.node" in imported
    assert imported.isdisjoint({"typer", "rich", "nats", "cryptography"})


@pytest.fixture
def unit(tmp_path, broker, monkeypatch, stead):
    monkeypatch.setenv("STEAD_NATS_URL", broker.url)
    return Path(stead_host("unit", "--name", "box", env={"STEAD_HOME": str(tmp_path / 'a "b" 100%')}).stdout.strip())


def settings_of(unit, key):
    lines = unit.read_text().replace("%%", "%").replace("\\x22", '\\"').splitlines()
    return [word for line in lines if line.startswith(f"{key}=") for word in shlex.split(line.partition("=")[2])]


def test_restarting_the_units_command_leaves_workspace_processes_running(unit, tmp_path, repo, stead):
    def start():
        environment = dict(pair.split("=", 1) for pair in settings_of(unit, "Environment"))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STEAD_")}
        host = subprocess.Popen(settings_of(unit, "ExecStart"), env=inherited | environment)
        until(lambda: stead.json("host", "add", "box")["reachable"])
        return host

    assert settings_of(unit, "KillMode") == ["process"]
    host = start()
    try:
        stead("new", "task", "--host", "box", "--repo", repo)
        stead("run", "task", "--detach", "--", "sh", "-c", f"echo $$ > {tmp_path}/pid; exec sleep 300")
        sleeper = psutil.Process(int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())))
        host.terminate()
        assert host.wait() == 0
        host = start()
        assert running_host(tmp_path / 'a "b" 100%').pid == host.pid
        assert sleeper.is_running() and stead.json("show", "task")["active"]
    finally:
        stead("rm", "task", "--yes", code=None)
        host.terminate(), host.wait()


def test_the_unit_is_private_and_has_the_login_in_no_argument(unit):
    assert stat.S_IMODE(unit.stat().st_mode) == 0o600
    assert settings_of(unit, "ExecStart") == [
        sys.executable,
        "-P",
        "-m",
        "stead.hostnode.cli",
        "serve",
        "--name",
        "box",
    ]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(unit):
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0
    assert unit.name not in result.stderr


def test_a_unit_that_stead_did_not_write_is_left_alone(unit):
    stead_host("unit", "--name", "box")
    unit.write_text("[Service]\n")
    assert "left alone" in stead_host("unit", code=1).stderr
    assert unit.read_text() == "[Service]\n"
