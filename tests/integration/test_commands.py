"""The command as a process, with a host that it starts by itself or one behind a real broker."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import apsw
import psutil
import pytest

from stead.actors.state.host_lock import running_host
from tests.support.fixtures import STEAD, kill_host
from tests.support.git import commit, git, write
from tests.support.waiting import until

NO_AUTOSTART = {"STEAD_AUTOSTART": "0"}
HOST = [sys.executable, "-P", "-c", "from stead.hostnode.cli import main; main()"]


@contextmanager
def running(command, environment):
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def worktrees(stead, *options, **run):
    return [each for each in stead.json("ls", *options, **run) if each["kind"] == "worktree"]


def test_the_main_job_on_the_local_host(stead, home, repo):
    path = Path(stead("new", "fix login", cwd=repo).stdout.removesuffix("\n"))
    write(path, {"README.md": "one\ntwo\nthree\n"})
    assert "+1 -0" in next(line for line in stead("ls").stdout.splitlines() if line.startswith("fix login"))

    kill_host(home)
    refused = stead.json("new", "other", "--project", "app", env=NO_AUTOSTART, code=3)
    assert refused["error"]["code"] == "host-unreachable"
    assert "pending" in stead("rm", "fix login", "--yes", env=NO_AUTOSTART).stderr
    (pending,) = worktrees(stead, env=NO_AUTOSTART)
    assert (pending["status"], pending["reachable"], path.is_dir()) == ("deleting", False, True)

    assert stead.json("sync")["pending"] == []
    assert (worktrees(stead), stead.json("task", "ls"), path.exists()) == ([], [], False)


def test_the_main_job_through_a_broker(stead, broker, repo, tmp_path, monkeypatch, closing):
    monkeypatch.setenv("STEAD_NATS_URL", broker.url)

    def start_host():
        process = closing(running([*HOST, "serve", "--name", "box"], {"STEAD_HOME": f"{tmp_path}/box"}))
        until(lambda: stead.json("host", "add", "box")["reachable"])
        return process

    host = start_host()
    stead("project", "add", repo, "--host", "box")
    made = stead.json("new", "fix login", "--project", "app")
    write(made["path"], {"new.txt": "a\nb\n"})
    assert [(each["host"], each["git"]["lines_added"]) for each in worktrees(stead)] == [("box", 2)]

    host.kill()
    host.wait()
    assert stead.json("new", "other", "--project", "app", code=3)["error"]["code"] == "host-unreachable"
    assert stead.json("rm", "fix login", code=1)["error"]["code"] == "needs-confirmation"
    stead("rm", "fix login", "--yes")
    listing = stead("ls")
    assert "deleting" in listing.stdout and "Host box is unreachable" in listing.stderr

    start_host()
    assert (worktrees(stead), Path(made["path"]).exists()) == ([], False)


def test_a_workspace_prints_the_documented_json(stead, repo):
    made = stead.json("new", "fix login", "--repo", repo)
    shown = stead.json("show", "fix-login")
    assert shown["conflicts"] == [] and shown["git"]["total"] == {"files": 0, "lines_added": 0, "lines_removed": 0}
    found_later = {
        "observed_at": shown["observed_at"],
        "conflicts": [],
        "git": made["git"] | {"total": shown["git"]["total"]},
    }
    assert made | found_later == shown
    expected = {"host": "local", "reachable": True, "kind": "worktree", "status": "ready", "active": False}
    assert made.items() >= {**expected, "project": "app", "outcome": None}.items()
    assert [task["name"] for task in made["tasks"]] == ["fix login"]
    assert made["git"].items() >= {"branch": "fix-login", "head": git(repo, "rev-parse", "HEAD"), "unpushed": 1}.items()
    git(repo, "worktree", "lock", made["path"])
    assert stead.json("rm", "fix login", code=1)["error"]["code"] == "locked"
    outcome = stead.json("show", "fix login")["outcome"]
    assert (outcome["verb"], outcome["class"]) == ("delete", "terminal") and {"stage", "message", "at"} <= set(outcome)
    git(repo, "worktree", "unlock", made["path"])
    stead("retry", "fix login")
    assert not Path(made["path"]).exists()


def test_rm_takes_the_branch_with_a_commit_that_no_desktop_has_seen(stead, repo):
    commit(stead.json("new", "fix login", cwd=repo)["path"])
    stead("rm", "fix login", "--delete-branch", "--yes")
    assert git(repo, "branch", "--list", "fix-login") == ""


def test_new_inside_a_worktree_starts_from_it_and_path_follows_a_move(stead, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "mine")
    head = commit(tmp_path / "mine")
    made = stead("new", "stacked", cwd=tmp_path / "mine")
    assert "new from mine" in made.stderr and git(made.stdout.strip(), "rev-parse", "HEAD") == head
    git(repo, "worktree", "move", made.stdout.strip(), tmp_path / "moved")
    assert stead("path", "stacked").stdout == f"{tmp_path}/moved\n"
    for name in ("mine", "moved"):
        git(repo, "worktree", "remove", tmp_path / name)
    assert stead.json("path", "stacked", code=1)["error"]["code"] == "not-ready"
    assert [each["name"] for each in worktrees(stead)] == ["stacked"]


def test_a_delete_is_undone_after_both_databases_are_lost(stead, home, repo):
    path = Path(stead.json("new", "fix login", cwd=repo)["path"])
    write(path, {"notes.txt": "unsaved"})
    stead("rm", "fix login", "--yes")
    stead("host", "stop")
    for file in (*home.glob("desktop.db*"), *home.glob("host/registry.db*")):
        file.unlink()
    assert Path(stead.json("restore", "fix login")["path"], "notes.txt").read_text() == "unsaved"


def test_commands_that_race_start_one_host_and_all_get_their_tasks(stead, home, repo):
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda number: stead.json("new", f"task {number}", cwd=repo), range(4)))
    assert {each["id"] for each in worktrees(stead)} == {each["id"] for each in made}
    assert len(stead.json("project", "ls")) == 1

    def hosts():
        started = (each for each in psutil.process_iter(["cmdline", "environ"]) if each.info["environ"])
        mine = (each for each in started if each.info["environ"].get("STEAD_HOME") == str(home))
        return [each.pid for each in mine if "stead.hostnode.on_demand" in each.info["cmdline"]]

    until(lambda: hosts() == [running_host(home).pid])


@pytest.mark.parametrize(("version", "is_replaced"), [("0.0.9", True), ("99.0.0", False)])
def test_a_host_is_replaced_by_a_newer_stead_and_never_by_an_older(stead, home, repo, version, is_replaced):
    program = f"import stead.messages.version as v; v.VERSION = {version!r}; import stead; stead.serve_on_demand()"
    subprocess.run([sys.executable, "-P", "-c", program], stdout=subprocess.PIPE, check=True)
    before = running_host(home)
    assert before.version == version
    stead("new", "fix login", cwd=repo)
    assert (running_host(home).pid != before.pid) == is_replaced


def test_a_state_folder_too_long_for_a_socket_works(stead, repo, tmp_path):
    environment = {"STEAD_HOME": str(tmp_path / ("long " * 30))}
    assert stead.json("new", "a", cwd=repo, env=environment)["status"] == "ready"
    assert stead.json("host", "stop", env=environment) == {"stopped": True}


@pytest.mark.parametrize("name", ["--force", "../x", "a; rm b", "[bold]", "🚀", "red \x1b[31m\nline"], ids=ascii)
def test_a_name_stays_text(stead, local_site, repo, home, name):
    made = stead.json("new", "--repo", repo, "--", name)
    assert made["tasks"][0]["name"] == name and Path(made["path"]).parent.parent == home / "worktrees"
    table = stead("ls").stdout
    assert "\x1b" not in table and len(table.splitlines()) == 3
    assert not name.isprintable() or name in table


def test_each_mistake_gets_its_code_and_a_command_to_try(stead, local_site, repo, tmp_path):
    stead("new", "taken", cwd=repo)
    mistakes = [
        (("new", "taken", "--repo", repo), "name-taken", 1),
        (("new", "a", "--repo", repo, "--host", "nowhere"), "unknown-host", 1),
        (("new", "a", "--repo", tmp_path / "absent"), "unknown-path", 1),
        (("new", "a"), "unknown-path", 1),
        (("new", "a", "--repo", repo, "--base", "nothing"), "unknown-ref", 1),
        (("new", "a", "--repo", repo, "--branch", "main"), "branch-in-use", 1),
        (("new", "fix", "login", "--repo", repo), "invalid-input", 2),
        (("rm", "taken", "nothing"), "not-found", 1),
        (("rm", repo), "invalid-input", 1),
        (("host", "add", "a.b"), "invalid-input", 1),
        (("ls", "--wrong"), "invalid-input", 2),
    ]
    for arguments, code, exit_code in mistakes:
        error = stead.json(*arguments, code=exit_code)["error"]
        assert error["code"] == code and error["message"] and error["hint"], arguments
    failed = stead("show", "nothing", code=1)
    assert failed.stdout == "" and failed.stderr.endswith("Try: stead ls\n")
    assert [task["name"] for task in stead.json("task", "ls")] == ["taken"]


@pytest.mark.parametrize("file", ["desktop.db", "host/registry.db"])
def test_a_newer_or_corrupt_database_is_refused_untouched(stead, home, repo, file):
    stead("new", "kept", cwd=repo)
    stead("host", "stop")
    path, good = home / file, (home / file).read_bytes()
    with_newer_format = apsw.Connection(str(path))
    with_newer_format.pragma("user_version", 99)
    with_newer_format.close()
    for content, code in ((path.read_bytes(), "store-too-new"), (b"garbage" * 1000, "store-corrupt")):
        path.write_bytes(content)
        error = stead.json("new", "other", cwd=repo, code=1)["error"]
        assert error["code"] == code and str(path) in error["message"] and path.read_bytes() == content
        assert any(str(path) in finding["message"] for finding in stead.json("doctor", code=1))
    path.write_bytes(good)
    assert stead.json("show", "kept")["status"] == "ready"


def test_a_watching_process_sweeps_and_reports_what_another_wrote(stead, local_site, repo, closing):
    made = stead.json("new", "fix login", cwd=repo)
    local_site.stop_host()
    local_site.desk.close()
    local_site.desk = None
    watcher = closing(running([*STEAD, "sync", "--watch", "--json"], NO_AUTOSTART))
    assert json.loads(watcher.stdout.readline())["pending"] == []
    stead("rm", "fix login", "--yes", env=NO_AUTOSTART)
    assert any(made["id"] in line.decode() for line in watcher.stdout)
    local_site.start_host()
    until(lambda: not worktrees(stead, "--cached"))
    assert not Path(made["path"]).exists()
