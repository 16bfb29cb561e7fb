import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stead.hostnode.git import guard
from stead.messages.errors import GitFailed
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import branches, filter_checkouts, worktrees, write_script

KILL_HOST = 'kill -KILL "$HOST_PID"'
KILL_ALL = f"{KILL_HOST} 0"  # git runs in a process group of its own


def interrupted_create(host, repo_id, stage="none", **restart):
    made = new_id()

    def run_and_die():
        program = [sys.executable, "-m", "tests.hostnode.creation.killed_host", host.home, repo_id, made, stage]
        assert subprocess.run(program, cwd=Path(__file__).parents[3]).returncode == -signal.SIGKILL

    host.restart(meanwhile=run_and_die, **restart)
    return made


def in_the_doomed_host(path, action, then=""):
    return write_script(path, f'if [ -n "$HOST_PID" ]; then {action}; fi\n{then}')


def during_checkout(repo, action):
    commit(repo, {".gitattributes": "middle filter=fatal\n", "middle": "middle\n"})
    git(repo, "config", "filter.fatal.smudge", in_the_doomed_host(repo.parent / "smudge", action, then="cat"))


def assert_replay_finishes(host, repo, repo_id, made, status=""):
    host.create(repo_id, id=made)
    assert (host.status(made), host.registry.outcome(made), host[made].locked) == ("ready", None, None)
    assert (worktrees(repo), branches(repo)) == ([repo, host.path(made)], ["fix-login", "main"])
    assert git(host.path(made), "status", "--porcelain") == status


@pytest.mark.parametrize("stage", ["add", "checkout", "submodules", "hook", "activate"])
@pytest.mark.long
def test_a_replay_finishes_a_create_that_was_killed_at_any_stage(host, repo, repo_id, tmp_path, stage):
    git(repo, "submodule", "add", make_repository(tmp_path / "library"), "library")
    commit(repo)
    write_script(repo / ".git/hooks/post-checkout", "touch .env")
    made = interrupted_create(host, repo_id, stage)
    outcome = host.registry.outcome(made)
    assert (host.status(made), outcome.failure.class_) == ("create_failed", "transient")
    assert "interrupted" in outcome.failure.message
    assert_replay_finishes(host, repo, repo_id, made)
    assert all((host.path(made) / name).exists() for name in (".env", "library/README.md"))


@pytest.mark.parametrize("action", [KILL_HOST, KILL_ALL])
@pytest.mark.parametrize("moment", ["committed", "prepared"])
@pytest.mark.long
def test_a_replay_finishes_a_create_that_was_killed_inside_gits_add(host, repo, repo_id, action, moment):
    in_the_doomed_host(repo / ".git/hooks/reference-transaction", f"[ $1 != {moment} ] || {action}", then="true")
    assert_replay_finishes(host, repo, repo_id, interrupted_create(host, repo_id))


def test_a_replay_finishes_half_a_checkout_and_keeps_what_a_person_wrote(host, repo, repo_id):
    during_checkout(repo, KILL_ALL)
    made = interrupted_create(host, repo_id)
    assert not (host.path(made) / "src").exists()
    write(host.path(made), {"README.md": "mine\n", "notes": "mine\n", ".gitignore": ""})
    assert_replay_finishes(host, repo, repo_id, made, status=" M README.md\n?? notes")
    assert host[made].git.dirty


def test_a_replay_waits_for_the_git_that_outlived_its_host(host, repo, repo_id, tmp_path, monkeypatch):
    attempts, try_lock = [], guard._try_lock
    monkeypatch.setattr(guard, "_try_lock", lambda path: attempts.append(try_lock(path)) or attempts[-1])
    during_checkout(repo, f"{KILL_HOST}; until [ -e {tmp_path}/go ]; do sleep 0.01; done")
    with ThreadPoolExecutor() as pool:
        try:
            made = interrupted_create(host, repo_id)
            replay = pool.submit(assert_replay_finishes, host, repo, repo_id, made)
            until(lambda: attempts[:2] == [None, None])
            assert (host.status(made), (host.path(made) / "src").exists()) == ("create_failed", False)
        finally:
            (tmp_path / "go").touch()
    replay.result()


def test_a_replay_finishes_even_after_the_registry_was_lost(host, repo, repo_id):
    made = interrupted_create(host, repo_id, "checkout")
    host.restart(lose_registry=True)
    host.register(repo)
    assert host[made].status == "create_failed"
    assert_replay_finishes(host, repo, repo_id, made)


def test_a_replay_leaves_alone_a_folder_that_took_its_path(host, repo, repo_id):
    made = interrupted_create(host, repo_id, "add")
    taken = host.path(made)
    write(taken, {"notes": "mine\n"})
    assert_replay_finishes(host, repo, repo_id, made)
    assert [path.name for path in taken.iterdir()] == ["notes"]


@pytest.mark.parametrize("stage", ["add", "checkout", "none", "activate"])
def test_a_half_made_worktree_can_be_deleted(host, repo, repo_id, stage):
    if stage == "none":
        during_checkout(repo, KILL_ALL)
    made = interrupted_create(host, repo_id, stage)
    path = host.path(made)
    host.delete(made)
    assert (host.status(made), path.exists(), worktrees(repo)) == (None, False, [repo])


def test_a_replay_leaves_alone_a_branch_that_took_its_name(host, repo, repo_id):
    made = interrupted_create(host, repo_id, "add")
    git(repo, "branch", "fix-login")
    host.create(repo_id, id=made)
    assert (host[made].git.branch, branches(repo)) == ("fix-login-2", ["fix-login", "fix-login-2", "main"])


def test_a_replay_that_fails_leaves_a_persons_work_where_it_is(host, repo, repo_id):
    failing = filter_checkouts(repo, "exit 1")
    made = interrupted_create(host, repo_id, "checkout")
    write(host.path(made), {"notes": "mine\n"})
    with pytest.raises(GitFailed):
        host.create(repo_id, id=made)
    write_script(failing, "cat")
    assert_replay_finishes(host, repo, repo_id, made, status="?? notes")


@pytest.mark.parametrize("action", [KILL_ALL, "kill -KILL 0"], ids=["with the host", "alone"])
def test_a_git_that_was_killed_while_it_moved_head_leaves_no_lock(host, repo, repo_id, action):
    moving_head = f'[ $1 = prepared ] && [ "$PWD" != {repo} ] && grep -q refs/heads/fix-login && {action}'
    hook = repo / ".git/hooks/reference-transaction"
    if action == KILL_ALL:
        in_the_doomed_host(hook, moving_head, then="true")
        assert_replay_finishes(host, repo, repo_id, interrupted_create(host, repo_id))
    else:
        write_script(hook, f"{moving_head}; true")
        with pytest.raises(GitFailed):
            host.create(repo_id)
    assert list(repo.rglob("*.lock")) == []
