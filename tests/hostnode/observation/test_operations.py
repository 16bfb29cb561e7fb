"""An operation that git has begun shows with its branch, and hides none of that branch's commits."""

import pytest

from tests.hostnode.observation.bench import add_worktree
from tests.support.git import commit, git, write


@pytest.fixture(params=["linked", "main checkout"])
def task(request, repo, bench):
    """Three commits on `task`, of which the second conflicts with `main`."""
    git(repo, "update-ref", "refs/remotes/origin/old", "HEAD")
    start = git(repo, "rev-parse", "HEAD")
    commit(repo, {"README.md": "theirs\n"})
    if request.param == "linked":
        git(task := add_worktree(repo, "task"), "reset", "--hard", start)
    else:
        git(task := repo, "switch", "--create", "task", start)
    for files in ({"a": "a\n"}, {"README.md": "ours\n"}, {"README.md": "ours again\n"}):
        commit(task, files)
    bench.track(task, base="refs/heads/main")
    assert bench.agreed(task).operation is None
    return task


@pytest.mark.parametrize(
    ("begin", "end", "conflicts"),
    [
        ("rebase main", "--abort", 1),
        ("rebase --apply main", "--abort", 1),
        ("rebase --exec false HEAD~2", "--abort", 0),
        ("merge main", "--abort", 1),
        ("merge --no-commit --strategy=ours main", "--quit", 0),
        ("cherry-pick main", "--abort", 1),
        ("revert --no-edit HEAD~", "--abort", 1),
        ("am", "--quit", 0),
        ("bisect start HEAD HEAD~3", "reset", 0),
        ("bisect start", "reset", 0),
    ],
)
@pytest.mark.long
def test_an_operation_shows_from_its_beginning_to_its_end(task, bench, begin, end, conflicts):
    name = begin.split()[0]
    git(task, *begin.split(), check=False, input=f"{git(task, 'format-patch', '--stdout', '-1', 'main')}\n".encode())
    state = bench.agreed(task)
    assert (state.operation, state.unmerged_files) == (name, conflicts)
    assert (state.branch, state.ahead, state.behind, state.unpushed) == ("task", 3, 1, 3)
    git(task, name, end)
    state = bench.agreed(task)
    assert (state.operation, state.unmerged_files, state.branch) == (None, 0, "task")


def test_a_series_of_picks_is_still_under_way_once_a_conflict_is_committed(task, bench):
    git(task, "cherry-pick", "main", "task~2", check=False)
    write(task, {"README.md": "both\n"})
    commit(task)
    assert bench.agreed(task).operation == "cherry-pick"
    git(task, "cherry-pick", "--quit")
    assert bench.agreed(task).operation is None


def test_a_rebase_that_began_on_no_branch_counts_from_where_it_began(task, bench):
    git(task, "switch", "--detach")
    git(task, "rebase", "main", check=False)
    state = bench.agreed(task)
    assert (state.operation, state.branch, state.ahead) == ("rebase", None, 3)
