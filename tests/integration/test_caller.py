"""A verb acts as its caller would, and never as the shell that first started the host."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stead.actors.state.host_lock import running_host
from tests.support.fixtures import STEAD
from tests.support.git import commit, git, write
from tests.support.host_command import STEAD_HOST
from tests.support.waiting import until

TRAITS = "echo $(umask) $(nice) $(ulimit -Sn) $(ulimit -Hn) $(ulimit -Sf) $(ionice) $(nproc)"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it uses ionice, taskset and nproc")


def in_shell(prelude, *command, cwd=None):
    """The prelude ends with `exec`, or with a program that runs the rest."""
    script = f"{prelude} {shlex.join(map(str, command))}"
    ran = subprocess.run(["sh", "-c", script], capture_output=True, text=True, cwd=cwd, input="")
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def program(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def mode(path):
    return Path(path).stat().st_mode & 0o777


@linux_only
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("umask 0; ulimit -n 200; ulimit -f 90000; exec nice -n 7 ionice -c 3", "umask 027; exec"),
        ("umask 0; ulimit -Sn 200; ulimit -Sf 90000; exec ionice -c 3", "exec"),
        ("exec", "umask 077; ulimit -n 300; ulimit -Sf 80000; exec nice -n 5 ionice -c 2 -n 6 taskset -c $CPU"),
    ],
    ids=["confined host", "odd host", "confined caller"],
)
@pytest.mark.long
def test_commands_scripts_and_hooks_inherit_from_their_caller(first, second, stead, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CPU", str(min(os.sched_getaffinity(0))))
    note = f"{TRAITS} >> {tmp_path}/seen"
    commit(repo, {".stead.toml": f"[scripts]\nsetup = '{note}'\nteardown = '{note}'\n"})
    program(repo / ".git/hooks/post-checkout", note)
    in_shell(first, *STEAD, "project", "add", repo)
    for command in (["new", "t"], ["trust", "t", "--yes"], ["run", "t", "--", "sh", "-c", note], ["rm", "t", "--yes"]):
        in_shell(second, *STEAD, *command, cwd=repo)
    assert (tmp_path / "seen").read_text() == in_shell(second, "sh", "-c", TRAITS) * 4


def test_a_confined_host_is_replaced_only_once_its_work_is_done(stead, repo, home, tmp_path):
    program(
        repo / ".git/hooks/post-checkout", f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep .05; done"
    )
    with subprocess.Popen(["nice", *STEAD, "new", "slow"], cwd=repo) as slow:
        until((tmp_path / "began").exists)
        confined = running_host(home)
        with subprocess.Popen([*STEAD, "run", repo, "--", "true"]) as waiting:
            stead("ls")
            assert running_host(home) == confined
            (tmp_path / "go").touch()
    assert (slow.returncode, waiting.returncode) == (0, 0)
    assert running_host(home) != confined


def test_a_host_whose_python_was_removed_is_replaced(stead, repo, tmp_path):
    (tmp_path / "first").symlink_to(sys.prefix)
    python = tmp_path / "first" / Path(sys.executable).relative_to(sys.prefix)
    in_shell("exec", python, *STEAD[1:], "project", "add", repo)
    (tmp_path / "first").unlink()
    assert stead("run", repo, "--", "echo", "ran").stdout == "ran\n"


def test_a_signal_that_the_first_shell_ignored_reaches_hooks(stead, repo, tmp_path):
    in_shell("trap '' HUP; exec", *STEAD, "project", "add", repo)
    program(repo / ".git/hooks/post-checkout", f"sh -c 'kill -HUP $$'; echo $? > {tmp_path}/seen")
    stead("new", "t", cwd=repo)
    assert (tmp_path / "seen").read_text() == "129\n"


def test_the_callers_git_serves_once_the_first_one_is_gone(stead, repo, tmp_path):
    def path_with(name):
        program(tmp_path / name / "git", f'echo "$@" >> {tmp_path}/{name}.log; exec {shutil.which("git")} "$@"')
        return {"PATH": f"{tmp_path / name}:{os.environ['PATH']}"}

    stead("project", "add", repo, env=path_with("old"))
    shutil.rmtree(tmp_path / "old")
    made = stead.json("new", "t", cwd=repo, env=(new := path_with("new")))
    assert "worktree add" in (tmp_path / "new.log").read_text()
    write(made["path"], {"notes": ""})
    assert stead.json("show", "t", env=new)["git"]["untracked_files"] == 1


@pytest.mark.parametrize("odd", [{"GIT_CONFIG_GLOBAL": os.devnull}, {"HOME": "/nonexistent"}], ids=str)
def test_listings_spares_and_hooks_follow_the_callers_settings(odd, stead, repo, home, tmp_path):
    write(tmp_path / "user", {"ignored": "*.tmp\n"})
    program(tmp_path / "user/hooks/post-checkout", f"git config user.name > {tmp_path}/seen")
    for key, value in {"excludesFile": "~/ignored", "hooksPath": "~/hooks", "autocrlf": "true"}.items():
        git(repo, "config", "--global", f"core.{key}", value)
    write(repo, {"scratch.tmp": ""})

    def untracked(env):
        return next(each for each in stead.json("ls", env=env) if each["path"] == str(repo))["git"]["untracked_files"]

    stead("project", "add", repo, env=odd)
    until(lambda: list(home.glob("spares/*/*/ready")))
    assert [untracked(odd), untracked({}), untracked(odd)] == [1, 0, 1]
    assert Path(stead.json("new", "t", cwd=repo)["path"], "src/app.py").read_bytes().endswith(b"\r\n")
    assert (tmp_path / "seen").read_text() == "Test\n"


def test_settings_in_the_environment_count_and_reach_a_spare(stead, repo, home, tmp_path):
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.autocrlf", "GIT_CONFIG_VALUE_0": "true"}
    (tmp_path / "plain").mkdir()
    in_shell("umask 0; exec", *STEAD, "project", "add", tmp_path / "plain")
    in_shell("umask 027; exec env", *map("=".join, env.items()), *STEAD, "project", "add", repo)
    (ready,) = until(lambda: list(home.glob("spares/*/*/ready")))
    inode = (ready.parent / "work/tree/src/app.py").stat().st_ino
    path = in_shell("umask 027; exec env", *map("=".join, env.items()), *STEAD, "new", "t", cwd=repo).strip()
    file = Path(path, "src/app.py")
    assert (file.stat().st_ino, file.read_bytes()[-2:]) == (inode, b"\r\n")
    assert [mode(each) for each in (path, file.parent, file)] == [0o750, 0o750, 0o640]


def test_copied_files_are_no_more_open_than_the_callers_umask(stead, repo):
    commit(repo, {".stead.toml": 'copy = ["local"]\n', ".gitignore": "local\n", "local/env": ""})
    stead("project", "add", repo)
    path = in_shell("umask 077; exec", *STEAD, "new", "t", cwd=repo).strip()
    assert [mode(f"{path}/{name}") for name in ("local", "local/env")] == [0o700, 0o600]


def test_a_caller_whose_git_is_broken_leaves_no_trace_in_the_next_listing(stead, repo):
    made = stead.json("new", "t", cwd=repo)
    write(made["path"], {"notes": ""})
    stead("ls", env={"GIT_CONFIG_COUNT": "bogus"}, code=None)
    shown = stead.json("show", "t")
    assert (shown["status"], shown["problem"], shown["git"]["untracked_files"]) == ("ready", "", 1)


def test_an_open_desktop_shows_what_its_own_git_finds_after_an_odd_caller(stead, repo, monkeypatch, request):
    monkeypatch.setattr("stead.hostnode.callers.acting._LEAD_S", 1.0)
    monkeypatch.setattr("stead.desktopnode.node._STAY_S", 0.1)
    desk = request.getfixturevalue("desk")
    root = desk.workspaces.register(repo)
    assert stead.json("show", repo, env={"GIT_CONFIG_COUNT": "bogus"})["problem"]
    until(lambda: not desk.workspaces.get(root.id).problem)


def test_an_odd_callers_command_leaves_background_work_alone(stead, local_site, repo):
    stead("new", "t", cwd=repo)
    stead("run", "t", "--", "true", env={"GIT_CONFIG_GLOBAL": os.devnull})
    assert "GIT_CONFIG_GLOBAL" not in local_site.node.core.context.callers.in_background().environment


def test_callers_who_each_lack_something_do_not_restart_the_host_for_a_listing(stead, repo, home):
    in_shell("exec nice", *STEAD, "project", "add", repo)
    first = running_host(home)
    in_shell("ulimit -n 500; exec", *STEAD, "ls")
    assert running_host(home) == first
    stead("ls")
    assert running_host(home) != first


def test_a_service_gives_a_remote_caller_nothing_of_the_shell_that_started_it(stead, broker, repo, tmp_path):
    shell = ["sh", "-c", 'umask 0; ulimit -Sn 200; ulimit -Sf 90000; FIRST=1 exec "$@"', "sh"]
    env = {"STEAD_NATS_URL": broker.url}
    command = [*shell, *STEAD_HOST, "serve", "--name", "box"]
    with subprocess.Popen(command, env=os.environ | env | {"STEAD_HOME": str(tmp_path / "box")}) as host:
        try:
            stead("host", "add", "box", env=env)
            until(lambda: stead("project", "add", repo, "--host", "box", env=env, code=None).returncode == 0)
            script = "echo $(umask) $(ulimit -Sn) $(ulimit -Sf) ${FIRST-none}; ls -ld src | cut -c-10"
            ran = stead("new", "t", "--host", "box", "--repo", repo, "--", "sh", "-c", script, env=env)
        finally:
            host.terminate()
    assert ran.stdout == "0022 1024 unlimited none\ndrwxr-xr-x\n"


def test_what_a_restore_makes_anew_gets_the_callers_umask(stead, repo):
    path = Path(stead.json("new", "t", cwd=repo)["path"])
    shutil.rmtree(path)
    stead("rm", "t", "--yes")
    path.parent.rmdir()
    in_shell("umask 007; exec", *STEAD, "restore", "t")
    assert [mode(each) for each in (path.parent, path, path / "src/app.py")] == [0o770, 0o770, 0o660]


def test_teardown_gets_the_environment_of_the_delete_and_nothing_stores_it(stead, repo, home, tmp_path):
    commit(repo, {".stead.toml": f"[scripts]\nteardown = 'echo $TOKEN > {tmp_path}/seen'\n"})
    stead("new", "t", cwd=repo, env={"TOKEN": "hunter1"})
    stead("trust", "t", "--yes")
    stead("rm", "t", "--yes", env={"TOKEN": "hunter2"})
    assert (tmp_path / "seen").read_text() == "hunter2\n"
    assert not [file for file in home.rglob("*") if file.is_file() and b"hunter" in file.read_bytes()]


def test_nothing_inherited_points_into_another_checkout(stead, repo, tmp_path):
    def seen(name, *options):
        printed = stead("run", name, *options, "--", sys.executable, "-I", "-c", dump, env=active).stdout
        return json.loads(printed)

    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    (repo / ".venv/bin").mkdir(parents=True)
    (tmp_path / "link").symlink_to(repo)
    (tmp_path / "app old").mkdir()
    own, other = (stead.json("new", name, cwd=repo)["path"] for name in ("t", "other"))
    active = {
        "PATH": f"{repo}/.venv/bin:{tmp_path}/link/node_modules/.bin:{os.environ['PATH']}",
        "VIRTUAL_ENV": f"{repo}/.venv",
        "VIRTUAL_ENV_PROMPT": "app",
        "CONDA_PREFIX": f"{other}/env",
        "DIRENV_DIR": f"-{repo}",
        "DIRENV_DIFF": "eJw",
        "FLAGS": f"-I{other}/include --db=sqlite:///{repo}/db",
        "ELSEWHERE": f"{repo}-docs:{repo} old/bin:/mirror{repo}",
    }
    inside = seen("t", "--env", f"WANTED={repo}/data")
    assert {name: inside[name] for name in (*active, "WANTED") if name in inside} == {
        "PATH": f"{own}/.venv/bin:{own}/node_modules/.bin:{os.environ['PATH']}",
        "FLAGS": f"-I{own}/include --db=sqlite:///{own}/db",
        "ELSEWHERE": active["ELSEWHERE"],
        "WANTED": f"{repo}/data",
    }
    kept = ("PATH", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "DIRENV_DIFF")
    assert seen(repo).items() >= {name: active[name] for name in kept}.items()


def test_commands_and_cd_keep_the_subfolder(stead, repo, tmp_path):
    commit(repo, {"apps/web/index.js": "", ".stead.toml": "[scripts]\nwhere = 'pwd'\n"})
    (repo / "only-here").mkdir()
    web, cd = repo / "apps/web", {"STEAD_SHELL_CD": "1"}
    printed = stead("new", "t", "--", "printenv", "PWD", cwd=web).stdout
    root = stead("path", "t", cwd=web).stdout.strip()
    assert printed == stead("run", "t", "--", "pwd", cwd=web).stdout == f"{root}/apps/web\n"
    assert stead("cd", "t", cwd=web, env=cd).stdout == f"{root}/apps/web\n"
    assert stead("cd", repo, cwd=f"{root}/apps", env=cd).stdout == f"{repo}/apps\n"
    for cwd in (repo / "only-here", tmp_path):
        assert stead("run", "t", "--", "pwd", cwd=cwd).stdout == stead("cd", "t", cwd=cwd, env=cd).stdout == f"{root}\n"
    stead("trust", "t", "--yes")
    assert stead("run", "t", "--script", "where", cwd=web).stdout == f"{root}\n"


def test_a_remote_host_runs_hooks_and_commands_as_its_terminal_would(remote_site, stead, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    program(tmp_path / "user/nvm/agent", f"echo $(umask) $(ulimit -Sn) ${{MINE-none}} >> {tmp_path}/seen")
    program(repo / ".git/hooks/post-checkout", "agent")
    bashrc = "case $- in *i*) ;; *) return;; esac\numask 027; ulimit -Sn 333; PATH=~/nvm:$PATH\n"
    write(tmp_path / "user", {".bashrc": bashrc})
    stead("new", "t", "--host", "box", "--repo", repo, "--", "agent", env={"MINE": "secret"})
    assert (tmp_path / "seen").read_text() == "0027 333 none\n" * 2
