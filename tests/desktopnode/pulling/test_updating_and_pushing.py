"""`update` and `push` of a task on another host, over NATS."""

import json
from functools import partial

import pytest
from msgspec.structs import replace

from stead import BranchClash, BranchMoved, GitFailed, InvalidInput
from stead.messages.updating import AskedRefs, DescribeBranch
from tests.support import forge
from tests.support.git import branches, commit, git


def test_an_update_brings_the_base_as_this_machine_has_or_fetches_it(shop, repo, origin, tmp_path):
    path, update = shop.task("fix"), lambda **options: shop.desk.updating.update(shop.id("fix"), **options)
    git(tmp_path, "clone", "-q", origin, "theirs")
    theirs = commit(tmp_path / "theirs", {"theirs": ""})
    git(tmp_path / "theirs", "push", "-q")
    updated = update()
    assert (updated.base, updated.notes, git(path, "rev-parse", "HEAD^")) == ("origin/main", [], theirs)

    git(repo, "merge", "-q", "origin/main")
    own = commit(repo, {"own": ""})
    assert (update().base, git(path, "rev-parse", "HEAD^")) == ("main", own)
    assert [each.path for each in shop.desk.review.diff(shop.id("fix")).files] == ["fix.txt"]

    git(repo, "reset", "-q", "--hard", theirs)
    assert "Left behind 1 commit" in update().notes[0] and git(path, "rev-parse", "HEAD^") == theirs
    assert "could not be fetched" in update(on="box").notes[0] and git(path, "rev-parse", "HEAD^") == theirs


def test_a_push_has_this_machines_remote_hook_and_lease_and_leaves_no_branch(shop, repo, origin, tmp_path):
    path, push = shop.task("fix"), lambda **options: shop.desk.pushing.push(shop.id("fix"), **options)
    shop.hook("pre-push", f"cat >> {tmp_path}/pushed")
    with pytest.raises(GitFailed):
        push(on="box")
    first = push().commit
    assert first == git(origin, "rev-parse", "fix") and first in (tmp_path / "pushed").read_text()
    git(path, "commit", "-q", "--amend", "-m", "Rewritten")
    assert push().replaced == first and [*branches(repo)] == ["main"]

    commit(path, {"more": ""})
    by_hand = shop.pull("fix").head
    git(repo, "push", "-q", "origin", "fix")
    git(path, "commit", "-q", "--amend", "-m", "Rewritten again")
    assert push().replaced == by_hand

    for name in ("main", "a:refs/heads/main", "../tags/v1"):
        with shop.lying(DescribeBranch, partial(replace, branch=name, base=None)), pytest.raises(InvalidInput):
            push()
    git(repo, "push", "-q", "origin", "main:release")
    with shop.lying(DescribeBranch, partial(replace, branch="release", asked=AskedRefs("release"))):
        with pytest.raises(BranchClash) as refused:
            push()
        assert refused.value.hint.endswith("--as release") and git(origin, "rev-parse", "release") == shop.tip()
        assert push(branch="release").commit == git(origin, "rev-parse", "release") and push().was_there
    theirs = git(origin, "commit-tree", "-p", "fix", "-m", "Theirs", "fix^{tree}")
    git(origin, "update-ref", "refs/heads/fix", theirs)
    git(repo, "fetch", "-q")
    git(path, "commit", "-q", "--amend", "-m", "Again")
    with pytest.raises(BranchMoved):
        push()
    assert git(origin, "rev-parse", "fix", "main").split() == [theirs, shop.tip()]


def test_a_pull_request_is_opened_from_this_machine_into_the_tasks_base(shop, repo, origin, tmp_path, monkeypatch):
    listed, url = forge.install(tmp_path / "bin", monkeypatch), "https://github.com/team/app.git"
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    git(repo, "remote", "set-url", "origin", url)
    git(repo, "config", f"url.{origin}.insteadOf", url)
    shop.task("fix")
    shop.task("inner", base="fix")
    for name in ("fix", "inner"):
        assert shop.desk.pushing.push(shop.id(name), pull_request=True).pull_request.is_new
    opened = [(each["head"], each["base"], each["title"]) for each in json.loads(listed.read_text())]
    assert opened == [("fix", "main", "fix 0"), ("inner", "fix", "inner 0")]
