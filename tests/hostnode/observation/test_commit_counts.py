import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.default_branch import upstream_of
from stead.hostnode.observation import history
from tests.hostnode.observation.bench import add_worktree
from tests.hostnode.observation.oracle import state_by_git
from tests.support.git import commit, git, needs_ref_files


def test_the_base_is_followed_as_it_moves_and_the_default_branch_stands_in_when_it_goes(repo, bench):
    git(repo, "branch", "release")
    commit(task := add_worktree(repo, "task"))
    commit(repo, message="First")
    second = commit(repo, message="Second")
    bench.track(task, base="refs/heads/release")
    assert (bench.agreed(task).ahead, bench.agreed(task).behind) == (1, 0)
    git(repo, "branch", "--force", "release", f"{second}~")
    assert bench.agreed(task).behind == 1
    git(repo, "branch", "--delete", "release")
    assert bench.agreed(task).behind == 2


def test_a_commit_as_base_stays_put(repo, bench):
    bench.track(task := add_worktree(repo, "task"), base=git(repo, "rev-parse", "HEAD"))
    commit(repo)
    assert bench.agreed(task).behind == 0


def test_a_tag_as_base_means_its_commit(repo, bench):
    git(repo, "tag", "--message", "Release", "v1")
    commit(task := add_worktree(repo, "task"))
    bench.track(task, base="refs/tags/v1")
    assert (bench.agreed(task).ahead, bench.agreed(task).behind) == (1, 0)


def test_the_main_checkouts_branch_is_the_default_when_no_usual_name_exists(repo, bench):
    git(repo, "branch", "--move", "trunk")
    commit(task := add_worktree(repo, "task"))
    bench.track(task)
    assert bench.agreed(task).ahead == 1


def test_without_a_base_the_upstream_comes_before_the_default_branch(repo, bench):
    git(repo, "branch", "release")
    task = add_worktree(repo, "task")
    commit(repo)
    bench.track(task)
    assert bench.agreed(task).behind == 1
    git(task, "branch", "--set-upstream-to=release")
    assert bench.agreed(task).behind == 0


@pytest.mark.parametrize(
    ("refspecs", "expected"),
    [
        (["+refs/heads/*:refs/remotes/origin/*"], "refs/remotes/origin/team/a"),
        (["refs/heads/main:refs/remotes/origin/main", "refs/heads/team/a:refs/mirror/a"], "refs/mirror/a"),
        (["^refs/heads/other", "refs/heads/*/a:refs/remotes/*/x"], "refs/remotes/team/x"),
        ([], None),
    ],
)
def test_the_upstream_is_where_a_fetch_would_put_it(refspecs, expected):
    settings = {"branch.a.remote": ["origin"], "branch.a.merge": ["refs/heads/team/a"], "remote.origin.fetch": refspecs}
    assert upstream_of("a", settings) == expected


def test_pins_and_the_stash_do_not_make_a_commit_safe_but_a_tag_does(repo, bench):
    tip = commit(task := add_worktree(repo, "task"))
    bench.track(task)
    git(repo, "update-ref", "refs/stead/pin", tip)
    git(repo, "update-ref", "refs/stash", tip)
    assert bench.agreed(task).unique_commits == 1
    git(repo, "tag", "--message", "Kept", "v1", tip)
    assert bench.agreed(task).unique_commits == 0


@pytest.mark.parametrize("most_listed", [2, 5000])
def test_stacked_and_detached_worktrees_are_counted_together(repo, bench, monkeypatch, most_listed):
    monkeypatch.setattr(history, "_MAX_LISTED_COMMITS", most_listed)
    git(repo, "update-ref", "refs/remotes/origin/main", "HEAD")
    commit(lower := add_worktree(repo, "lower"), message="Shared")
    commit(upper := add_worktree(repo, "upper", "lower"), message="Upper")
    git(repo, "worktree", "add", "--quiet", "--detach", detached := repo.parent / "detached", "upper")
    for root in (repo, lower, upper, detached, detached):
        commit(root, message=f"In {root.name}")
    bench.track(repo, lower, upper, detached)
    states = [bench.agreed(root) for root in (repo, lower, upper, detached)]
    assert [(state.unique_commits, state.unpushed) for state in states] == [(1, 1), (1, 2), (2, 3), (2, 4)]


def test_replacing_a_commit_changes_the_counts_as_it_does_for_git(repo, bench):
    task = add_worktree(repo, "task")
    first, _, last = (commit(task) for _ in range(3))
    bench.track(task)
    assert bench.agreed(task).ahead == 3
    git(repo, "replace", "--graft", last, first)
    assert bench.agreed(task).ahead == 2


def test_counting_goes_on_after_the_commits_counted_before_are_collected(repo, bench):
    commit(repo)
    bench.track(repo)
    bench.agreed(repo)
    with bench.holding_events():
        git(repo, "commit", "--quiet", "--amend", "--allow-empty", "--message", "Reworded")
        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "--quiet", "--prune=now")
    assert bench.agreed(repo).unpushed == 2


@needs_ref_files("only the git command reads a reftable")
def test_a_fresh_worktree_has_a_state_without_any_process(repo, bench, git_log):
    bench.track(repo)
    bench.agreed(repo)
    checkout = checkout_at(task := add_worktree(repo, "task"))
    with git_log.of_this_thread() as own:
        state = bench.observer.track_fresh(str(task), str(repo / ".git"), checkout, "refs/heads/main")
    assert own == []
    assert state == state_by_git(task, "refs/heads/main") == bench.state(task)
