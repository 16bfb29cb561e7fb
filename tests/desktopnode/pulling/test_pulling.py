"""`pull`, over NATS."""

from functools import partial

import pytest
from msgspec.structs import replace

from stead import BranchClash, BranchMoved, InTheWay, SteadError
from stead.messages.updating import AskedRefs, DescribeBranch
from tests.support.git import commit, git, write
from tests.support.two_hosts import refs


def test_a_pull_makes_follows_and_replaces_only_its_own_branch(shop, repo, stead):
    path = shop.task("fix")
    write(path, {"draft": "draft"})
    before = refs(repo).splitlines()
    pulled = stead("pull", "fix")
    assert pulled.stdout == "fix\n" and "uncommitted work in 1 file" in pulled.stderr
    assert set(refs(repo).splitlines()) - {*before} == {f"{git(path, 'rev-parse', 'HEAD')} commit\trefs/heads/fix"}

    git(repo, "switch", "-q", "fix")
    write(repo, {"draft": "mine"})
    second = commit(path)
    with pytest.raises(InTheWay):
        shop.pull("fix")
    (repo / "draft").unlink()
    assert shop.pull("fix").head == shop.tip("HEAD") == second and (repo / "draft").read_text() == "draft"

    git(path, "commit", "-q", "--amend", "-m", "Rewritten")
    assert shop.pull("fix").replaced and shop.subjects("main..fix") == ["fix 0", "Rewritten"]

    own = commit(repo, {"own": "own"}, "Mine")
    assert shop.pull("fix").head == own
    git(path, "commit", "-q", "--amend", "-m", "Again")
    with pytest.raises(BranchMoved) as refused:
        shop.pull("fix")
    assert shop.tip("fix") == own and refused.value.hint == "stead pull fix --as fix-pulled"
    assert shop.pull("fix", branch="fix-pulled").head == git(path, "rev-parse", "HEAD")


def test_a_commit_of_ones_own_that_the_task_took_and_then_dropped_is_not_replaced(shop, repo):
    path = shop.task("fix")
    own = git(path, "rev-parse", "HEAD")
    git(repo, "fetch", "-q", path, "fix:fix")
    commit(path, {"more": "more"})
    shop.pull("fix")
    git(path, "reset", "-q", "--hard", "HEAD~2")
    commit(path, {"other": "other"})
    with pytest.raises(BranchMoved):
        shop.pull("fix")
    git(path, "cherry-pick", own)
    assert shop.pull("fix").replaced


def test_the_branch_and_base_that_were_asked_for_outlast_a_rename_and_a_move(shop, repo):
    git(repo, "branch", "release"), git(repo, "branch", "given"), git(repo, "branch", "taken")
    shop.task("old", branch="given"), shop.task("taken")
    shop.desk.tasks.rename(shop.desk.tasks.find("old").id, "new")
    assert [shop.pull(name).branch for name in ("new", "taken")] == ["given", "taken-2"]
    assert shop.desk.pushing.push(shop.id("taken")).branch == "taken-2"
    with shop.lying(DescribeBranch, partial(replace, branch="taken")), pytest.raises(BranchClash):
        shop.pull("taken")

    git(repo, "switch", "-q", "release")
    git(shop.task("moved", host="local"), "branch", "-m", "topic")
    shop.desk.moving.move(shop.desk.tasks.find("moved").id, "box")
    assert shop.pull("moved").branch == "topic" and shop.land("moved").target == "release"


def test_no_name_or_commit_that_a_host_reports_changes_another_ref(shop, repo):
    path = shop.task("fix")
    git(repo, "branch", "release"), git(repo, "branch", "team/fix"), git(repo, "branch", "fix-2")
    git(repo, "tag", "v1")
    git(repo, "symbolic-ref", "refs/heads/alias", "refs/heads/main")
    before = refs(repo)
    names = ["main", "MAIN", "release", "alias", "v1", "origin/main", "refs/heads/main", "heads/main", "main/x"]
    lies = [{"branch": name} for name in (*names, "../tags/v1", "HEAD", "-f", "", "a\0b", "a b", None)]
    lies += [{"branch": name, "asked": AskedRefs(name)} for name in ("release", "unheard-of", "team/fix", "fix-2")]
    lies += [{"head": head} for head in ("main", "--all", "1" * 40, git(path, "rev-parse", "HEAD^{tree}"))]
    for lie in lies:
        with shop.lying(DescribeBranch, partial(replace, **lie)), pytest.raises(SteadError) as refused:
            shop.pull("fix")
        assert refs(repo) == before and refused.value.code != "internal", lie
    git(path, "switch", "-q", "-c", "release")
    with pytest.raises(BranchClash):
        shop.pull("fix")
    assert shop.pull("fix", branch="release").head == shop.tip("release") != shop.tip()
