import os

import pytest

from stead.hostnode.git.command import Lane, git
from stead.hostnode.runtime.cancellation import cancelled_when
from stead.messages.errors import Closed, GitFailed, TimedOut
from tests.support.waiting import has_ended, until


def shell(repo, script, **options):
    return git(repo, "-c", f"alias.script=!{script}", "script", **options)


def test_input_and_output_of_any_size_pass_through(repo):
    content = os.urandom(3_000_000)
    assert shell(repo, "cat; echo done >&2", stdin=content, timeout_s=60) == (0, content, b"done\n")


def test_git_neither_searches_upward_nor_follows_the_hosts_environment(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    with pytest.raises(GitFailed, match="not a git repository"):
        git(repo / "src", "status")


def test_a_daemon_that_git_leaves_behind_is_neither_awaited_nor_harmed(repo):
    try:
        result = shell(repo, "(until [ -e go ]; do sleep 0.01; done; echo late; touch alive) & echo started")
    finally:
        (repo / "go").touch()
    assert result.text == "started"
    until((repo / "alive").exists)


def test_a_command_past_its_time_is_ended(repo):
    with pytest.raises(TimedOut, match="git script did not finish"):
        shell(repo, "sleep 600", timeout_s=0.05)


def test_a_stopped_command_takes_its_children_with_it(repo):
    with pytest.raises(Closed), cancelled_when((repo / "pid").exists):
        shell(repo, "echo $$ > draft; mv draft pid; exec sleep 600", lane=Lane.BACKGROUND)
    until(lambda: has_ended(int((repo / "pid").read_text())))
