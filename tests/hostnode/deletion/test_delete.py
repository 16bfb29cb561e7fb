import shutil
import threading

import pytest

from stead.messages.branch import DeleteBranch
from stead.messages.errors import BranchInUse, BranchMoved, Deleted, GitFailed, Locked, NotReady, RemovalRefused
from stead.messages.workspace import CreateWorktree, DeleteWorktree, FrozenBranch, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git
from tests.support.workspace_host import branches, filter_checkouts, worktrees


def test_a_deleted_worktree_is_gone_and_its_id_stays_dead(host, repo, repo_id):
    made = host.create(repo_id)
    path = host.path(made)
    for _ in range(2):
        host.delete(made, repo_id)
    assert (host.status(made), path.exists(), worktrees(repo)) == (None, False, [repo])
    assert branches(repo) == ["fix-login", "main"]
    with pytest.raises(Deleted):
        host.create(repo_id, id=made)


def test_the_branch_goes_too_when_asked(host, repo, repo_id):
    made = host.create(repo_id)
    host.delete(made, branch=FrozenBranch("fix-login", host[made].git.head))
    assert list(host.branch_ids(repo_id)) == ["main"]


def test_a_delete_that_overtakes_its_create_wins(host, repo, repo_id):
    late = new_id()
    host.delete(late, repo_id)
    with pytest.raises(Deleted):
        host.create(repo_id, id=late)
    assert branches(repo) == ["main"]


def test_absence_counts_only_once_the_repository_was_looked_at(host, repo, repo_id):
    made = host.create(repo_id)
    host.restart(lose_registry=True)
    with pytest.raises(NotReady) as refusal:
        host.delete(made, repo_id)
    assert refusal.value.class_ == "transient"
    host.register(repo, known_id=repo_id)
    host.delete(made)
    assert worktrees(repo) == [repo]


def test_a_repository_or_plain_folder_is_never_deleted(host, repo, repo_id, tmp_path):
    for workspace_id in (repo_id, host.register(tmp_path)):
        with pytest.raises(RemovalRefused):
            host.delete(workspace_id, repo_id)
    assert (repo / "README.md").exists()


@pytest.mark.parametrize("present", [True, False])
def test_a_lock_is_terminal_before_any_teardown_and_a_retry_works_after_unlocking(host, repo, repo_id, present):
    made = host.create(repo_id)
    path, torn_down = host.path(made), []
    host.workspaces.before_removal.append(lambda workspace_id, call: torn_down.append(host[workspace_id].status))
    git(repo, "worktree", "lock", "--reason", "keep it", path)
    if not present:
        shutil.rmtree(path)
    with pytest.raises(Locked, match="keep it"):
        host.delete(made)
    assert (torn_down, host[made].status) == ([], "ready" if present else "missing")
    assert host.registry.outcome(made).failure.class_ == "terminal"
    git(repo, "worktree", "unlock", path)
    host.delete(made)
    assert (torn_down, worktrees(repo)) == (["deleting"], [repo])


def test_a_folder_removed_by_hand_takes_only_its_own_entry(host, repo, repo_id):
    first, second = host.create(repo_id, "first"), host.create(repo_id, "second")
    shutil.rmtree(host.path(first).parent)
    host.delete(first)
    assert worktrees(repo) == [repo, host.path(second)]


def test_a_failing_teardown_does_not_block_the_delete(host, repo_id):
    made = host.create(repo_id)
    host.workspaces.before_removal.append(lambda workspace_id, call: 1 / 0)
    host.delete(made)
    assert host[made] is None


def test_without_its_repository_a_delete_points_at_untrack(host, repo, repo_id):
    made = host.create(repo_id)
    shutil.rmtree(repo)
    with pytest.raises(RemovalRefused) as refusal:
        host.delete(made)
    assert (refusal.value.hint, host[made].status) == (f"stead untrack {made}", "broken")


def test_a_failed_create_can_be_deleted_whatever_is_at_its_path_now(host, repo, repo_id):
    filter_checkouts(repo, "exit 1")
    failed = new_id()
    with pytest.raises(GitFailed):
        host.create(repo_id, id=failed)
    path = shutil.copytree(repo / "src", host.path(failed))
    host.delete(failed)
    assert (host[failed], (path / "app.py").exists()) == (None, True)


@pytest.mark.parametrize("stage", ["add", "checkout", "activate"])
def test_a_delete_during_the_create_leaves_nothing(host, repo, repo_id, stage):
    made, reached, go_on = new_id(), threading.Event(), threading.Event()
    host.on_stage = lambda verb, name: name == stage and (reached.set(), go_on.wait(60))
    create = host.send(host.request(CreateWorktree(made, WorktreeSpec(repo_id, "fix login"))))
    assert reached.wait(60)
    path = host.path(made)
    delete = host.send(host.request(DeleteWorktree(made, repo_id)))
    go_on.set()
    assert delete.get(timeout=60).failure is None
    create.get(timeout=60)
    assert (host.status(made), path.exists(), worktrees(repo)) == (None, False, [repo])


def test_a_branch_that_is_deleted_and_made_again_is_a_new_resource(host, repo, repo_id):
    tip = git(repo, "rev-parse", "HEAD")
    git(repo, "branch", "old")
    delete = DeleteBranch(host.branch_ids(repo_id)["old"], repo_id, "old", tip)
    host.call(delete)
    assert branches(repo) == ["main"]
    git(repo, "branch", "old")
    assert host.branch_ids(repo_id)["old"] != delete.id
    host.call(delete)
    assert branches(repo) == ["main", "old"]


def test_a_branch_that_moved_or_is_checked_out_is_kept(host, repo, repo_id):
    main_id, old_tip = host.branch_ids(repo_id)["main"], git(repo, "rev-parse", "HEAD")
    with pytest.raises(BranchInUse):
        host.call(DeleteBranch(main_id, repo_id, "main", old_tip))
    commit(repo)
    with pytest.raises(BranchMoved):
        host.call(DeleteBranch(main_id, repo_id, "main", old_tip))


def test_one_moved_branch_among_thousands_publishes_one_record(host, repo):
    old = git(repo, "rev-parse", "HEAD")
    new = commit(repo)
    git(repo, "update-ref", "--stdin", input="".join(f"create refs/heads/b{n} {old}\n" for n in range(2000)).encode())
    ids = host.branch_ids(host.register(repo))
    revision = host.registry.revision
    git(repo, "branch", "--force", "b7", new)
    host.refresh()
    changed = [record.id for record in host.registry.changes_since(revision).records if record.kind == "branch"]
    assert (len(ids), changed) == (2001, [ids["b7"]])
