"""Nothing that was deleted shows in the repository's refs, so no push sends it."""

import pytest

from stead.hostnode.kinds.trash import Trash
from tests.support.git import commit, git, write
from tests.support.trash_host import TrashHost, assert_sound, collect_garbage, pins, publish, state_of
from tests.support.waiting import until


def mirrored(repo, tmp_path):
    """The content of every object that a mirror push sends."""
    git(tmp_path, "init", "--bare", mirror := tmp_path / "mirror.git")
    git(repo, "push", "--mirror", mirror)
    return git(mirror, "cat-file", "--batch-all-objects", "--batch")


def purge_last_commit(repo):
    git(repo, "reset", "--hard", "HEAD~")
    git(repo, "reflog", "expire", "--expire=now", "--all")


@pytest.mark.parametrize("has_remote", [True, False])
@pytest.mark.parametrize("is_compacted", [True, False])
def test_mirror_push_sends_nothing_that_was_deleted(host, repo, work, tmp_path, has_remote, is_compacted):
    if has_remote:
        publish(repo)
    commit(work, {"a": "secret in the reflog"})
    git(work, "reset", "--hard", "HEAD~")
    commit(work, {"b": "secret in a commit"}, "A secret subject")
    git(work, "update-ref", "refs/worktree/x", git(work, "commit-tree", "-m", "secret ref", "HEAD^{tree}"))
    write(work, {"b": "secret in the autostash"})
    git(work, "update-ref", "ORIG_HEAD", git(work, "stash", "create"))
    write(work, {"c": "secret in the index"})
    git(work, "add", "c")
    before, entry_id = state_of(work), host.trash(work, with_branch=True)
    if is_compacted:
        host.compact(entry_id)
    assert "secret" not in mirrored(repo, tmp_path) + git(repo, "log", "--all", "--patch")
    assert (host.home / "trash").stat().st_mode & 0o077 == 0
    collect_garbage(repo)
    host.restore(entry_id)
    assert state_of(work) == before
    assert_sound(repo)


@pytest.mark.parametrize("has_remote", [True, False])
def test_secret_that_is_purged_from_an_unpushed_default_branch_is_not_sent(host, repo, tmp_path, has_remote):
    if has_remote:
        publish(repo)
    commit(repo, {"key": "secret"})
    work = host.worktree(repo)
    before, entry_id = state_of(work), host.trash(work, with_branch=True)
    host.compact(entry_id)
    purge_last_commit(repo)
    collect_garbage(repo)
    assert "secret" not in mirrored(repo, tmp_path)
    host.restore(entry_id)
    assert state_of(work) == before


def test_branch_that_was_pushed_and_taken_back_is_not_sent_again(host, repo, work, tmp_path):
    publish(repo)
    commit(work, {"key": "secret"})
    git(work, "push", "origin", "work")
    before, entry_id = state_of(work), host.trash(work, with_branch=True)
    git(repo, "push", "origin", "--delete", "work")
    collect_garbage(repo)
    assert "secret" not in mirrored(repo, tmp_path)
    host.restore(entry_id)
    assert state_of(work) == before


class TendingHost(TrashHost):
    trash_kind = Trash


def test_entry_takes_over_what_is_purged_from_the_remotes_default_branch(home, repo, tmp_path):
    commit(repo, {"key": "secret"})
    publish(repo)
    with TendingHost(home) as host:
        work = host.worktree(repo)
        before, entry_id = state_of(work), host.trash(work, with_branch=True)
        host.kind(Trash).compact(entry_id)
        purge_last_commit(repo)
        git(repo, "push", "--force", "origin", "main")
        host.refresh()
        until(lambda: [ref[-40:] for ref in pins(repo)] == [git(repo, "rev-parse", "main")], 120)
        until(lambda: "secret" not in git(repo, "log", "--patch", "--glob=refs/stead"))
        assert "secret" not in mirrored(repo, tmp_path)
        git(repo, "reflog", "expire", "--expire=now", "--all")
        collect_garbage(repo)
        host.restore(entry_id)
    assert state_of(work) == before


@pytest.mark.parametrize("is_remote_removed", [False, True])
def test_refs_let_go_of_a_purged_commit_with_no_refresh_and_no_upkeep(host, repo, tmp_path, is_remote_removed):
    commit(repo, {"key": "secret"})
    publish(repo)
    work = host.worktree(repo)
    before, entry_id = state_of(work), host.trash(work, with_branch=True)
    purge_last_commit(repo)
    host.refresh()
    git(repo, *(("remote", "remove", "origin") if is_remote_removed else ("push", "--force", "origin", "main")))
    until(lambda: not pins(repo))
    until(lambda: "secret" not in git(repo, "log", "--patch", "--glob=refs/stead"))
    assert "secret" not in mirrored(repo, tmp_path)
    git(repo, "reflog", "expire", "--expire=now", "--all")
    collect_garbage(repo)
    host.restore(entry_id)
    assert state_of(work) == before


def test_ref_that_a_rewrite_has_moved_holds_nothing_that_is_purged_later(host, repo, work):
    publish(repo)
    commit(repo, {"key": "secret"})
    host.trash(work, with_branch=True)
    host.restart(meanwhile=lambda: git(repo, "update-ref", *pins(repo), "main"))
    until(lambda: not pins(repo))
