import pytest

from stead.hostnode.git.reflog import ReflogEntry, read_reflog
from tests.support.git import commit, git, make_repository, needs_git


@pytest.fixture(
    params=[(), pytest.param(("--ref-format=reftable",), marks=needs_git(2, 45))], ids=["usual", "reftable"]
)
def repo(request, tmp_path):
    return make_repository(tmp_path / "app", init_args=request.param)


def test_entries_come_oldest_first_with_all_their_parts(repo, monkeypatch):
    first = git(repo, "rev-parse", "HEAD")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2000000000 +0530")
    second = commit(repo, message="Né @{1} %H")
    git(repo, "config", "i18n.logOutputEncoding", "latin1")
    made, moved = read_reflog(repo / ".git", "refs/heads/main")
    assert (made.old, made.new) == (None, first)
    assert moved == ReflogEntry(first, second, "Test <test@example.com>", 2000000000, "+0530", "commit: Né @{1} %H")
    git(repo, "reflog", "delete", "main@{1}")
    assert read_reflog(repo / ".git", "refs/heads/main") == [moved]


def test_each_checkout_has_its_own_head(repo, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "other")
    made = commit(tmp_path / "other")
    assert read_reflog(repo / ".git/worktrees/other", "HEAD")[-1].new == made
    assert made not in {entry.new for entry in read_reflog(repo / ".git", "HEAD")}


def test_a_ref_without_a_log_has_no_entries(repo):
    git(repo, "-c", "core.logAllRefUpdates=false", "branch", "quiet")
    assert read_reflog(repo / ".git", "refs/heads/quiet") == []
    assert read_reflog(repo / ".git", "refs/heads/absent") == []
