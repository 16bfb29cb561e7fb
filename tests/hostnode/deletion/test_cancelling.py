"""Git that hangs, in each place where it can, holds up neither a delete nor the host's stop."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stead.hostnode.creation import admin, undoing
from stead.hostnode.git import command, profiles
from stead.hostnode.trash import branches
from stead.messages.trash import Restore
from stead.messages.workspace import CreateWorktree, DeleteWorktree, FrozenBranch, Unregister, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository
from tests.support.trash_host import TrashHost
from tests.support.waiting import has_ended, until
from tests.support.workspace_host import worktrees, write_script

PROMPT_S = 20


class Hang:
    """A script that never ends, with a child that ignores TERM."""

    def __init__(self, folder):
        self._pids = folder / "pids"
        self._pids.touch()
        self.script = write_script(
            folder / "hang", f"(trap '' TERM; exec sleep 120) & echo $$ $! >> {self._pids}; wait"
        )

    def pids(self):
        return [int(pid) for pid in self._pids.read_text().split()]

    def has_ended(self):
        return all(map(has_ended, self.pids()))


def in_fetch(repo, script):
    git(repo, "remote", "add", "origin", repo)
    git(repo, "config", "remote.origin.uploadpack", script)
    return {"base": "origin/unseen"}


def in_fetch_after_the_listing(repo, script):
    remote = make_repository(repo.parent / "remote")
    git(repo, "remote", "add", "origin", remote)
    second_time = f'test -e "$0.asked" && exec {script}; touch "$0.asked"; exec git upload-pack "$@"'
    git(repo, "config", "remote.origin.uploadpack", write_script(repo.parent / "upload-pack", second_time))
    return {"base": "origin/main"}


def in_smudge_filter(repo, script):
    commit(repo, {".gitattributes": "*.py filter=slow\n"})
    git(repo, "config", "filter.slow.smudge", script)


def in_reference_transaction(repo, script):
    shutil.copy(script, repo / ".git/hooks/reference-transaction")


def in_submodule_update(repo, script):
    library = make_repository(repo.parent / "library", {"a.c": "a\n", ".gitattributes": "*.c filter=slow\n"})
    git(repo, "submodule", "add", library, "library")
    commit(repo)
    git(repo, "config", "--global", "filter.slow.smudge", script)


def in_post_checkout(repo, script):
    shutil.copy(script, repo / ".git/hooks/post-checkout")


def in_the_first_look(repo, script):
    commit(repo, {".gitattributes": "*.py filter=slow\n"})
    write_script(repo / ".git/hooks/post-checkout", "tr a-z A-Z < src/app.py > shouted; mv shouted src/app.py")
    git(repo, "config", "filter.slow.clean", f"case $PWD in *stuck) {script};; *) cat;; esac")


@pytest.fixture
def hang(tmp_path):
    return Hang(tmp_path)


@pytest.fixture
def host(home, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")
    with TrashHost(home) as host:
        yield host


@pytest.fixture
def stuck_create(host, repo, repo_id, hang):
    def start(place):
        verb = CreateWorktree(new_id(), WorktreeSpec(repo_id, "stuck", **(place(repo, hang.script) or {})))
        replies = host.send(host.request(verb))
        until(hang.pids)
        return verb.id, replies

    return start


@pytest.fixture
def short_limits(monkeypatch):
    for module in (admin, branches):
        monkeypatch.setattr(module, "CHANGING_REFS", profiles.CHANGING_REFS._replace(timeout_s=1.5))
    monkeypatch.setattr(undoing, "_LONGEST_LOOK_S", 1)


def outcome(replies):
    failure = replies.get(timeout=PROMPT_S).failure
    return failure and failure.code


@pytest.mark.parametrize(
    "place",
    [
        in_fetch,
        in_fetch_after_the_listing,
        in_smudge_filter,
        in_reference_transaction,
        in_submodule_update,
        in_post_checkout,
        in_the_first_look,
    ],
)
@pytest.mark.long
def test_a_delete_ends_what_its_create_hangs_in(host, repo, repo_id, hang, stuck_create, place):
    made, create = stuck_create(place)
    assert outcome(host.send(host.request(DeleteWorktree(made, repo_id)))) is None
    assert outcome(create) == "deleted"
    until(hang.has_ended)
    assert (host[made], worktrees(repo)) == (None, [repo])
    assert not list((repo / ".git").rglob("*.lock"))


def test_what_a_person_wrote_during_the_hang_is_in_the_trash(host, repo_id, stuck_create):
    made, _ = stuck_create(in_post_checkout)
    (host.path(made) / "notes").write_text("mine")
    host.delete(made)
    (entry_id,) = host.entries()
    assert (host.files(entry_id) / "notes").read_text() == "mine"


def test_a_delete_leaves_the_calls_of_other_resources_alone(host, repo_id, hang, stuck_create):
    other = host.create(repo_id, "other")
    made, create = stuck_create(in_post_checkout)
    host.delete(other)
    assert (host.status(made), create.empty(), hang.has_ended()) == ("creating", True, False)
    host.delete(made)


def test_unregistering_ends_what_hangs_under_the_repositorys_key(host, repo_id, hang, stuck_create):
    stuck_create(in_reference_transaction)
    assert outcome(host.send(host.request(Unregister(repo_id)))) is None
    until(hang.has_ended)


def test_a_delete_ends_the_wait_for_a_lane_that_others_fill(host, repo, repo_id, monkeypatch):
    monkeypatch.setitem(command._CAPS, command.Lane.EXTERNAL, threading.Semaphore(0))
    write_script(repo / ".git/hooks/post-checkout", "true")
    create = host.send(host.request(CreateWorktree(made := new_id(), WorktreeSpec(repo_id, "waiting"))))
    until(lambda: host[made] and host[made].stage == "hook")
    host.delete(made)
    assert (outcome(create), worktrees(repo)) == ("deleted", [repo])


def test_a_delete_ends_the_checkout_of_a_restore_and_keeps_what_was_staged(host, repo, repo_id, hang):
    commit(repo, {".gitattributes": "*.py filter=slow\n"})
    work = host.worktree(repo)
    (work / "staged.py").write_text("only here\n")
    git(work, "add", "staged.py")
    shutil.rmtree(work)
    entry_id = host.trash(work)
    git(repo, "config", "filter.slow.smudge", hang.script)
    restore = host.send(host.request(Restore(entry_id, restored := new_id())))
    until(hang.pids)
    assert outcome(host.send(host.request(DeleteWorktree(restored, repo_id)))) is None
    assert (outcome(restore), work.exists()) == (None, False)
    until(hang.has_ended)
    git(repo, "config", "--unset", "filter.slow.smudge")
    (entry_id,) = host.entries()
    assert git(host.restore(entry_id).path, "show", ":staged.py") == "only here"


def test_a_stop_ends_a_hook_that_hangs_and_a_replay_finishes_the_create(host, repo, repo_id, hang, stuck_create):
    made, create = stuck_create(in_post_checkout)
    began = time.monotonic()
    host.restart()
    assert (time.monotonic() - began < PROMPT_S, outcome(create)) == (True, "closed")
    until(hang.has_ended)
    (repo / ".git/hooks/post-checkout").unlink()
    assert host.status(host.create(repo_id, "stuck", id=made)) == "ready"


def test_the_command_stops_a_host_whose_hook_hangs(stead, repo, hang):
    in_post_checkout(repo, hang.script)
    with ThreadPoolExecutor(1) as pool:
        created = pool.submit(stead.json, "new", "stuck", cwd=repo, code=1)
        until(hang.pids)
        began = time.monotonic()
        stead("host", "stop")
        assert time.monotonic() - began < PROMPT_S
        until(hang.has_ended)
    assert created.result()["error"]["code"] == "closed"


def test_a_hook_that_hangs_in_one_add_does_not_keep_another_worktree(host, repo_id, hang, stuck_create, short_limits):
    other = host.create(repo_id, "other")
    _, create = stuck_create(in_reference_transaction)
    assert outcome(host.send(host.request(DeleteWorktree(other, repo_id)))) is None
    assert "reference-transaction hook" in create.get(timeout=PROMPT_S).failure.message
    until(hang.has_ended)


def test_nor_does_one_that_hangs_while_a_failed_create_is_taken_back(
    host, repo, repo_id, hang, stuck_create, short_limits
):
    def in_undoing(repo, script):
        commit(repo, {".gitattributes": "*.py filter=broken\n"})
        git(repo, "config", "filter.broken.smudge", "false")
        git(repo, "config", "filter.broken.required", "true")
        write_script(repo / ".git/hooks/post-index-change", f"exec {script}")

    other = host.create(repo_id, "other")
    _, create = stuck_create(in_undoing)
    assert outcome(host.send(host.request(DeleteWorktree(other, repo_id)))) is None
    assert outcome(create) == "git-failed"
    until(hang.has_ended)


def test_a_hook_that_hangs_inside_a_delete_costs_only_the_branch(host, repo, repo_id, hang, short_limits):
    made, tip = host.create(repo_id, "work"), git(repo, "rev-parse", "HEAD")
    in_reference_transaction(repo, hang.script)
    assert outcome(host.send(host.request(DeleteWorktree(made, repo_id, FrozenBranch("work", tip))))) is None
    until(hang.has_ended)
    (entry_id,) = host.entries()
    assert "The branch work was kept" in host.record(entry_id).note
    assert (git(repo, "rev-parse", "work"), list((repo / ".git").rglob("*.lock"))) == (tip, [])


def test_a_stop_ends_a_hook_that_hangs_inside_a_delete(host, repo, repo_id, hang):
    made, tip = host.create(repo_id, "work"), git(repo, "rev-parse", "HEAD")
    in_reference_transaction(repo, hang.script)
    host.send(host.request(DeleteWorktree(made, repo_id, FrozenBranch("work", tip))))
    until(hang.pids)
    began = time.monotonic()
    host.restart()
    assert time.monotonic() - began < PROMPT_S
    until(hang.has_ended)
    assert worktrees(repo) == [repo]


def test_a_stop_ends_the_git_that_lists_the_files_to_copy(stead, repo, hang):
    commit(repo, {".stead.toml": 'copy = [".env"]\n'})
    stead("new", "task", "--no-setup", cwd=repo)
    git(repo, "config", "core.fsmonitor", hang.script)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stead, "activate", "task", code=None)
        until(hang.pids)
        began = time.monotonic()
        stead("host", "stop")
        assert time.monotonic() - began < PROMPT_S
        until(hang.has_ended)
