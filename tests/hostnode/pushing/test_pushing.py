"""Where a push goes, what it may replace, and its pull request. Every remote is a folder."""

import json

import pytest

from stead import BranchMoved, GitFailed, InvalidInput, NotReady, ProcessFailed
from tests.support import forge
from tests.support.based_tasks import BasedTask
from tests.support.git import commit, git, write


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "--fetch", "origin", tmp_path / "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def task(host, repo, origin, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    made = BasedTask(host, repo, base="origin/main")
    made.git("branch", "--set-upstream-to", "origin/main")
    commit(made.path, {"own": "own\n"}, "--web $(title)\n\n-")
    return made


def refs(remote):
    return dict(
        line.split() for line in git(remote, "for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()
    )


def add_fork(task, origin):
    git(origin.parent, "init", "-q", "--bare", "fork.git")
    task.git("remote", "add", "fork", origin.with_name("fork.git"))
    return origin.with_name("fork.git")


def test_only_the_branch_is_sent_under_its_own_name_whatever_the_settings(task, origin, tmp_path):
    settings = {"push.default": "upstream", "push.followTags": "true", "remote.origin.mirror": "true"}
    for key, value in (settings | {"remote.origin.push": "+refs/heads/task:refs/heads/main"}).items():
        task.git("config", key, value)
    task.git("tag", "--annotate", "--message", "Tag", "v1")
    task.git("branch", "private")
    write(task.path, {"own": "edited\n", "new": "new\n"})
    task.hook("pre-push", f"{{ pwd; cat; }} > {tmp_path}/seen")
    before, head = refs(origin), task.git("rev-parse", "HEAD")
    pushed = task.push()
    assert refs(origin) == before | {"task": head}
    assert (pushed.remote, pushed.commit, pushed.was_there, pushed.uncommitted_files) == ("origin", head, False, 2)
    assert (tmp_path / "seen").read_text().startswith(f"{task.path}\nrefs/heads/task {head} refs/heads/task")
    assert task.push().was_there


@pytest.mark.parametrize(("key", "path"), [("url", "../origin.git"), ("pushurl", "../origin")])
def test_a_relative_path_to_the_remote_counts_from_the_main_checkout(task, origin, key, path):
    task.git("config", f"remote.origin.{key}", path)
    assert task.push().commit == refs(origin)["task"] == task.git("rev-parse", "origin/task")


def test_a_refusing_hook_a_detached_head_and_the_base_itself_send_nothing(task, origin):
    before, hook = refs(origin), task.hook("pre-push", "echo the tests fail; exit 1")
    with pytest.raises(GitFailed, match="the tests fail"):
        task.push()
    hook.unlink()
    task.git("switch", "--detach")
    with pytest.raises(NotReady, match="detached"):
        task.push()
    git(task.repo, "switch", "--detach")
    task.git("switch", "--force-create", "main")
    with pytest.raises(InvalidInput, match="base"):
        task.push()
    assert refs(origin) == before


@pytest.mark.parametrize("key", ["branch.task.pushRemote", "remote.pushDefault"])
def test_a_fork_is_pushed_to_and_nothing_else_when_it_is_away(task, origin, key):
    fork = add_fork(task, origin)
    task.git("config", key, "fork")
    assert task.push().remote == "fork" and list(refs(fork)) == ["task"]
    fork.rename(fork.with_name("away"))
    with pytest.raises(GitFailed, match="pushed to fork"):
        task.push()
    assert list(refs(origin)) == ["main"]


@pytest.mark.parametrize("first", ["stead", "stead, from a clone of one branch", "git"])
def test_rewritten_commits_replace_its_own_push(task, origin, first):
    if "one branch" in first:
        task.git("remote", "set-branches", "origin", "main")
    task.git("push", "origin", "task") if first == "git" else task.push()
    old = task.git("rev-parse", "HEAD")
    commit(task.repo, {"base": "base\n"})
    git(task.repo, "push", "origin", "main")
    head = task.update().head
    assert task.push().replaced == old and refs(origin)["task"] == head
    task.git("commit", "--amend", "-m", "Amended")
    git(origin, "branch", "-D", "task")
    assert task.push().replaced is None and "task" in refs(origin)


@pytest.mark.parametrize("has_pushed", [False, True])
def test_nobody_elses_commit_is_replaced_even_once_it_was_fetched_or_pulled(task, origin, has_pushed):
    parent = task.push().commit if has_pushed else "main"
    theirs = git(origin, "commit-tree", "-p", parent, "-m", "Theirs", f"{parent}^{{tree}}")
    git(origin, "update-ref", "refs/heads/task", theirs)
    task.git("commit", "--amend", "-m", "Amended")
    for step in ("status", "fetch origin", f"reset --hard {theirs}"):
        task.git(*step.split())
        if step.startswith("reset"):
            assert task.push().was_there
            task.git("commit", "--amend", "--allow-empty", "-m", "Taken over")
        with pytest.raises(BranchMoved, match="Nothing was replaced"):
            task.push()
        assert refs(origin)["task"] == theirs


def stand_for(task, remote, url):
    task.git("config", f"url.{task.git('remote', 'get-url', remote)}.insteadOf", url)
    task.git("remote", "set-url", remote, url)


@pytest.mark.parametrize(
    ("url", "page", "fork_head"),
    [
        ("git@github.com:%s/app.git", "https://github.com/team/app/pull", "me:task"),
        ("https://me:secret@git.test/%s/app", "https://git.test/team/app/-/merge_requests", "https://git.test/me/app"),
    ],
)
def test_a_pull_request_is_opened_once_for_each_head(task, origin, tmp_path, monkeypatch, url, page, fork_head):
    listed = forge.install(tmp_path / "bin", monkeypatch)
    add_fork(task, origin)
    stand_for(task, "origin", url % "team")
    stand_for(task, "fork", url % "me")
    for number, remote in enumerate(("origin", "fork"), 1):
        task.git("config", "remote.pushDefault", remote)
        found = [task.push(pull_request=True).pull_request for _ in range(2)]
        assert [(each.url, each.is_new) for each in found] == [(f"{page}/{number}", True), (f"{page}/{number}", False)]
    _, last = json.loads(listed.read_text())
    assert (last["head"], last["title"]) == (fork_head, "--web $(title)") and last.get("description") != "-"
    assert last.get("base", last.get("target_branch")) == "main" and "secret" not in listed.read_text()


def test_a_pull_request_that_fails_says_that_the_push_did_not(task, origin, tmp_path, monkeypatch):
    forge.install(tmp_path / "bin", monkeypatch)
    stand_for(task, "origin", "https://gitlab.com/offline/app.git")
    with pytest.raises(ProcessFailed, match=r"task is pushed to origin.*glab.*not logged in"):
        task.push(pull_request=True)
    assert "task" in refs(origin)
