"""`stead new NAME -- COMMAND` runs its command once, however it is repeated, interrupted or raced."""

import re
import signal
import subprocess

import pytest

from tests.support.fixtures import STEAD
from tests.support.git import commit, git
from tests.support.waiting import until
from tests.support.workspace_host import write_script

AGENT = ("--", "echo", "working")


@pytest.fixture
def held_create(repo, tmp_path, closing):
    """A `stead new` that waits in a hook, and what lets that hook go on."""
    go = tmp_path / "go"
    write_script(repo / ".git/hooks/post-checkout", f"touch {tmp_path}/held; until test -e {go}; do sleep 0.02; done")
    first = closing(
        subprocess.Popen([*STEAD, "new", "t", *AGENT], cwd=repo, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    )
    try:
        until((tmp_path / "held").exists)
        yield first, go.touch
    finally:
        go.touch()


def test_a_command_that_lacked_approval_runs_when_it_is_repeated(stead, repo, home):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "touch ready"\n'})
    for _ in range(2):
        assert "awaits approval" in stead("new", "t", *AGENT, cwd=repo, code=1).stderr
    stead("trust", "t", "--yes")
    for other in ((), ("--", "echo", "other"), ("--base", "HEAD~", *AGENT)):
        assert stead.json("new", "t", *other, cwd=repo, code=1)["error"]["code"] == "name-taken"
    assert stead("new", "t", *AGENT, cwd=repo).stdout == "working\n"
    assert stead.json("new", "t", *AGENT, cwd=repo, code=1)["error"]["code"] == "name-taken"
    assert not list(home.glob("claims/*"))


def test_so_does_one_whose_setup_failed_while_it_waited(stead, repo, tmp_path, closing):
    commit(repo, {".stead.toml": f'[scripts]\nsetup = "until test -e {tmp_path}/go; do sleep 0.02; done; false"\n'})
    stead("trust", "--yes", cwd=repo)
    first = closing(subprocess.Popen([*STEAD, "new", "t", *AGENT], cwd=repo, stdin=subprocess.DEVNULL))
    try:
        until(lambda: "echo" in stead("ps", code=None).stdout)
    finally:
        (tmp_path / "go").touch()
    assert first.wait() != 0
    assert stead("new", "t", "--no-setup", *AGENT, cwd=repo).stdout == "working\n"


def test_a_command_that_was_run_by_hand_meanwhile_is_not_run_again(stead, repo):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "true"\n'})
    stead("new", "t", *AGENT, cwd=repo, code=1)
    stead("run", "t", "--no-setup", *AGENT)
    assert stead.json("new", "t", *AGENT, cwd=repo, code=1)["error"]["code"] == "name-taken"


def test_of_two_that_race_one_gets_name_taken(stead, repo, held_create):
    first, go_on = held_create
    assert stead.json("new", "t", *AGENT, cwd=repo, code=1)["error"]["code"] == "name-taken"
    go_on()
    assert first.communicate()[0] == b"working\n"


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_one_that_was_interrupted_is_finished_even_if_the_host_got_there_first(stead, repo, held_create, interruption):
    first, go_on = held_create
    first.send_signal(interruption)
    first.wait()
    go_on()
    until(lambda: stead.json("show", "t")["status"] == "ready")
    assert stead("new", "t", *AGENT, cwd=repo).stdout == "working\n"


def test_a_rebase_that_stopped_is_listed_with_its_branch(stead, repo):
    path = stead.json("new", "t", cwd=repo)["path"]
    commit(path, {"README.md": "ours\n"}), commit(repo, {"README.md": "theirs\n"})
    git(path, "rebase", "main", check=False)
    assert re.search(r"rebase: 1 conflict  .*  t  ", stead("ls").stdout)
    assert "1 ahead, 1 behind" in stead("show", "t").stdout
