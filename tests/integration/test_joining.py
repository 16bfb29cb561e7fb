"""Machines join a broker through the commands that the manual gives."""

import json
import os
import pty
import stat
import subprocess

import pytest

from stead import Broker, DesktopNode, HostConflict, HostNode, load_access
from stead.messages.status import Presence
from tests.support.broker import free_port, is_listening
from tests.support.fixtures import STEAD
from tests.support.git import git
from tests.support.host_command import Serving, stead_host
from tests.support.waiting import until


def test_set_up_use_and_revoke(stead, home, tmp_path, repo, closing):
    port, hub, box = free_port(), {"STEAD_HOME": str(tmp_path / "hub")}, tmp_path / "box"
    stead("broker", "init", "--address", f"127.0.0.1:{port}", env=hub)
    assert stead.json("broker", "status", env=hub, code=1)["error"]["hint"] == "stead broker serve"
    server = closing(subprocess.Popen([*STEAD, "broker", "serve"], env=os.environ | hub))
    try:
        until(lambda: is_listening(port))
        token = stead("broker", "invite", "host", "box", env=hub).stdout
        stead_host("join", input=token, env={"STEAD_HOME": str(box)})
        closing(Serving(box)).logged("Connected")
        stead("broker", "invite", "host", "other", env=hub)
        stead("join", stead.json("broker", "invite", "desktop", "me", "--host", "box", env=hub)["token"])

        assert [host["name"] for host in stead.json("host", "ls")] == ["local", "box"]
        assert stead.json("new", "task", "--host", "box", "--repo", repo)["status"] == "ready"
        assert "does not let me reach" in stead.json("host", "add", "other")["problem"]
        assert stead.json("broker", "grant", "me", "other", env=hub)[0]["hosts"] == ["box", "other"]
        assert stead.json("broker", "revoke", "me", "--host", "other", env=hub)[0]["hosts"] == ["box"]

        stead("broker", "revoke", "me", env=hub)
        assert "or was revoked.\n" in stead("new", "late", "--host", "box", "--repo", repo, code=3).stderr
        assert stead("broker", "ls", env=hub).stdout.split() == ["NAME", "ROLE", "box", "host", "other", "host"]
    finally:
        server.kill()


def test_a_desktop_that_is_open_follows_each_join(stead, home, tmp_path, repo, closing):
    port, hub, box = free_port(), {"STEAD_HOME": str(tmp_path / "hub")}, tmp_path / "box"
    stead("broker", "init", "--address", f"127.0.0.1:{port}", env=hub)
    broker = Broker(tmp_path / "hub")
    stead_host("join", input=broker.invite("host", "box").token, env={"STEAD_HOME": str(box)})
    server = closing(subprocess.Popen([*STEAD, "broker", "serve"], env=os.environ | hub))
    try:
        until(lambda: is_listening(port))
        closing(Serving(box)).logged("Connected")
        desk = closing(DesktopNode.open(home, local_host=False))

        def is_connected():
            host = desk.hosts.get("box")
            return host and (host.presence, host.problem) == (Presence.REACHABLE, "")

        stead("join", broker.invite("desktop", "first", ["box"]).token)
        until(is_connected)
        stead("broker", "revoke", "first", env=hub)
        until(lambda: not is_connected())
        stead("join", broker.invite("desktop", "second", ["box"]).token)
        until(is_connected)

        token = (home / "desktop.token").rename(tmp_path / "token")
        until(lambda: "joined no broker" in desk.hosts.get("box").problem)
        stead("host", "forget", "box", "--yes")
        token.rename(home / "desktop.token")
        stead("host", "add", "box")
        until(is_connected)
        automation = desk.automations.create(desk.projects.add(repo, host="box").id, "nightly", "@daily", ["true"])
        assert desk.automations.wait_run(desk.automations.run_now(automation.id).id).status == "succeeded"
    finally:
        server.kill()


@pytest.fixture
def tokens(tmp_path):
    broker = Broker(tmp_path / "hub")
    broker.init(f"127.0.0.1:{free_port()}")
    return broker.invite("host", "box").token, broker.invite("desktop", "me", ["box"]).token


def test_a_token_is_read_from_standard_input_as_windows_saves_it(stead, home, tokens):
    host, desktop = (f"\ufeff{token}\r\n\r\n" for token in tokens)
    assert json.loads(stead_host("join", "-", "--json", input=host).stdout)["name"] == "box"
    assert stead.json("join", input=desktop)["hosts"] == ["box"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in home.glob("*.token")] == [0o600, 0o600]
    assert "joined its broker as box" in stead_host("serve", "--name", "other", code=1).stderr


def test_a_token_that_is_redirected_to_a_file_is_for_its_user_alone(home, tmp_path):
    Broker(home).init()
    with open(tmp_path / "box.token", "wb") as file:
        os.chmod(file.name, 0o644)
        subprocess.run([*STEAD, "broker", "invite", "host", "box"], stdout=file, check=True)
    assert stat.S_IMODE((tmp_path / "box.token").stat().st_mode) == 0o600


def test_a_wrong_token_is_explained_and_not_kept(stead, home, tokens):
    assert stead.json("join", tokens[0], code=1)["error"]["hint"] == "stead-host join"
    assert "No token" in stead("join", input="", code=1).stderr
    utf16 = subprocess.run([*STEAD, "join"], input=tokens[1].encode("utf-16"), capture_output=True)
    assert b"not UTF-8" in utf16.stderr
    assert not list(home.glob("*.token"))


def test_at_a_terminal_the_token_is_asked_for_and_not_shown(home, tokens):
    screen, terminal = pty.openpty()
    with subprocess.Popen([*STEAD, "join"], stdin=terminal, stderr=terminal, start_new_session=True) as command:
        shown = os.read(screen, 100)
        os.write(screen, f"{tokens[1]}\n".encode())
        while b"Granted" not in shown:
            shown += os.read(screen, 4096)
    os.close(terminal), os.close(screen)
    assert command.returncode == 0
    assert shown.startswith(b"Token:") and b"stead1_" not in shown


def test_two_hosts_with_one_name_are_reported_and_no_request_runs_on_both(remote_site, tmp_path, repo, stead):
    desk, stages = remote_site.desk, []
    project = desk.projects.add(repo, host="box")
    access = load_access(tmp_path, "host", url=remote_site.url)
    with HostNode.open(tmp_path / "rival", name="box", access=access, on_stage=lambda *at: stages.append(at)):
        until(lambda: desk.hosts.get("box").presence is Presence.CONFLICT)
        with pytest.raises(HostConflict, match="two hosts answer to that name"):
            desk.tasks.create(project.id, "refused")
        # A command that has only just started may hear the known host first. Then the request is for that one alone.
        result = stead.json("new", "raced", "--project", project.id, "--host", "box", code=None)
        assert result.get("status") == "ready" or result["error"]["code"] in ("host-conflict", "outcome-unknown")
        assert stages == []
    until(lambda: desk.hosts.get("box").reachable)
    desk.tasks.create(project.id, "after")
    assert set(git(repo, "branch", "--format=%(refname:short)").split()) - {"raced"} == {"main", "after"}
