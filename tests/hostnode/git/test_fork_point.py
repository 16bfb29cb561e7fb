import pytest

from stead.hostnode.git.fork_point import fork_point
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.trial_merge import trial_merge
from stead.messages.errors import GitFailed, NotReady
from tests.support.git import commit, git

MAIN, UPSTREAM = "refs/heads/main", "refs/remotes/origin/main"


@pytest.fixture
def clone(repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, "clone")
    return tmp_path / "clone"


def fork(folder, base):
    branch = git(folder, "branch", "--show-current") or None
    return fork_point(RefReader(folder / ".git"), git(folder, "rev-parse", "HEAD"), branch, base).commit


@pytest.mark.parametrize("ahead", [MAIN, UPSTREAM])
def test_the_nearer_of_the_base_and_its_upstream_counts(clone, ahead):
    first = git(clone, "rev-parse", "HEAD")
    git(clone, "tag", "--annotate", "--message=One", "v1")
    git(clone, "switch", "--quiet", "--create", "task")
    theirs = commit(clone, {"theirs": "1"})
    git(clone, "update-ref", ahead, theirs)
    commit(clone, {"mine": "1"})
    for base in (MAIN, UPSTREAM, first, "refs/tags/v1", "refs/heads/deleted", "1" * 40, None):
        assert fork(clone, base) == theirs, base


def test_a_branch_is_not_its_own_base(repo, clone):
    pushed = git(clone, "rev-parse", "HEAD")
    commit(clone, {"mine": "1"})
    assert fork(clone, None) == pushed
    assert commit(repo) == fork(repo, None)


def test_unrelated_histories_have_no_fork_point_and_no_merge(repo):
    git(repo, "switch", "--quiet", "--orphan", "task")
    head = commit(repo, {"mine": "1"})
    with pytest.raises(NotReady, match="no history in common with main"):
        fork(repo, MAIN)
    with pytest.raises(GitFailed, match="unrelated"):
        trial_merge(repo, head, git(repo, "rev-parse", "main"))


def test_a_trial_names_paths_as_the_user_knows_them(repo):
    start = commit(repo, {"old/a": "a\n" * 9, "old/b": "b\n" * 9})

    def side(files, *moves):
        git(repo, "switch", "--quiet", "--detach", start)
        for source, target in moves:
            (repo / target).parent.mkdir()
            git(repo, "mv", source, target)
        return commit(repo, files)

    ours = side({"README.md": "ours\n", "clash": "file", "old/new": "1"})
    assert trial_merge(repo, ours, side({"README.md": "theirs\n", "clash/in": ""})).conflicts == ("README.md", "clash")
    assert trial_merge(repo, ours, side({}, ("old/a", "x/a"), ("old/b", "y/b"))).conflicts == ("old",)
    clean = trial_merge(repo, ours, side({"other": "1"}))
    assert clean.is_clean
    assert {"other", "clash"} <= set(git(repo, "ls-tree", "--name-only", clean.tree).split())
