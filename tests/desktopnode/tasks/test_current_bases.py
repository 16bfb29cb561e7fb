"""A create starts from what was meant as it is now, or says how it does not."""

import os
import shutil
import time

import pytest

import stead
from stead.hostnode.creation import bases
from tests.desktopnode.tasks.test_starting_points import create
from tests.support.git import commit, git
from tests.support.waiting import until
from tests.support.workspace_host import write_script


@pytest.fixture
def clone(repo, tmp_path):
    git(repo, "branch", "topic")
    git(tmp_path, "clone", "--quiet", repo, "clone")
    return tmp_path / "clone"


def before_each_answer(clone, script):
    git(
        clone,
        "config",
        "remote.origin.uploadpack",
        write_script(clone.parent / "spy", f'{script}\ngit-upload-pack "$@"'),
    )


def run_automation(desk, path):
    automation = desk.automations.create(desk.projects.add(path).id, "nightly", "@daily", ["true"])
    return desk.workspaces.get(desk.tasks.get(desk.automations.run_now(automation.id).task_id).workspace_id)


@pytest.mark.parametrize(
    "base", ["origin/main", "origin", "refs/remotes/origin/main~0", "@{u}", "topic", "origin/pr/7"]
)
def test_a_remotes_branch_is_fetched_first_however_it_is_named(desk, repo, clone, base):
    git(repo, "update-ref", "refs/pull/7/head", "HEAD")
    git(clone, "config", "--add", "remote.origin.fetch", "+refs/pull/*/head:refs/remotes/origin/pr/*")
    git(clone, "fetch")
    git(repo, "commit", "--amend", "--message", "Rewritten")
    for ref in ("refs/heads/topic", "refs/pull/7/head"):
        git(repo, "update-ref", ref, "HEAD")
    made = create(desk, clone, base=base)
    assert (made.git.head, made.start_notes) == (git(repo, "rev-parse", "HEAD"), ())


@pytest.mark.parametrize("branch", ["topic", "origin/topic"])
def test_a_remotes_branch_that_is_checked_out_is_fetched_first(desk, repo, clone, branch):
    git(repo, "switch", "topic")
    tip = commit(repo)
    assert create(desk, clone, branch=branch).git.head == tip


@pytest.mark.parametrize("remote", ["is gone", "never answers"])
def test_a_base_that_cannot_be_fetched_is_used_with_its_age(desk, repo, clone, monkeypatch, remote):
    tip = commit(repo)
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", f"{time.time() - 3.5 * 86400:.0f} +0000")
        git(clone, "fetch")
    monkeypatch.setattr(bases, "_REFRESH_TIMEOUT_S", 0.3)
    shutil.rmtree(repo) if remote == "is gone" else before_each_answer(clone, "exec sleep 600")
    made = create(desk, clone, base="origin/main")
    (note,) = made.start_notes
    assert made.git.head == tip
    assert note.startswith(
        "origin/main could not be fetched, and the copy that was used was last updated 3 days earlier."
    )


def test_no_fetch_asks_no_remote(stead, repo, clone, tmp_path):
    commit(repo)
    before_each_answer(clone, f"touch {tmp_path}/asked")
    assert "origin/main was not fetched" in stead("new", "a", "--base", "origin/main", "--no-fetch", cwd=clone).stderr
    stead("new", "b", "--branch", "unheard-of", "--no-fetch", cwd=clone)
    for option in ("--base", "--branch"):
        refused = stead.json("new", "c", option, "origin/unseen", "--no-fetch", cwd=clone, code=1)
        assert refused["error"]["code"] == "unknown-ref"
    assert not (tmp_path / "asked").exists()


def test_a_burst_of_creates_shares_a_fetch(desk, repo, clone, tmp_path):
    tip, project = commit(repo), desk.projects.add(clone)
    before_each_answer(clone, f"echo >> {tmp_path}/asked; until test -e {tmp_path}/go; do sleep 0.02; done")
    tasks = [desk.tasks.create(project.id, f"task {n}", base="origin/main", wait=False) for n in range(6)]
    desk.refresh()
    (tmp_path / "go").touch()
    until(lambda: all(desk.workspaces.get(task.workspace_id).status == "ready" for task in tasks))
    assert {desk.workspaces.get(task.workspace_id).git.head for task in tasks} == {tip}
    assert len((tmp_path / "asked").read_text()) <= 2


def test_a_local_branch_that_is_behind_its_upstream_is_said(stead, repo, clone):
    git(clone, "branch", "--track", "mine", "origin/main")
    commit(repo), commit(repo)
    git(clone, "fetch")
    assert "main was 2 commits behind its upstream, origin/main." in stead("new", "a", cwd=clone).stderr
    assert "mine was 2 commits behind" in stead("new", "b", "--branch", "mine", cwd=clone).stderr
    assert "2 commits behind" in stead("show", "a").stdout


def test_a_head_that_is_halfway_through_a_rebase_is_said(desk, repo):
    commit(repo), commit(repo)
    git(repo, "rebase", "--exec", "false", "HEAD~2", check=False)
    assert "an unfinished rebase" in create(desk, repo).start_notes[0]


@pytest.mark.parametrize("layout", ["usual", "bare", "renamed on the remote", "named by nothing here"])
def test_an_automation_starts_from_the_default_branch_as_its_remote_has_it(desk, repo, clone, tmp_path, layout):
    git(clone, "switch", "--create", "experiment")
    commit(clone, {"half": "done\n"})
    if layout == "bare":
        git(tmp_path, "clone", "--bare", repo, clone := tmp_path / "bare.git")
    elif layout != "usual":
        git(repo, "branch", "--move", "trunk")
    if layout == "named by nothing here":
        git(clone, "remote", "set-head", "origin", "--delete")
        git(clone, "fetch", "--prune")
        git(clone, "remote", "set-head", "origin", "--delete", check=False)
        git(clone, "branch", "--delete", "main")
    tip = commit(repo)
    made = run_automation(desk, clone)
    assert (made.git.head, made.start_notes) == (tip, ())


def test_an_automation_without_a_remote_does_not_start_from_what_is_checked_out(desk, repo):
    git(repo, "switch", "--create", "experiment")
    commit(repo)
    assert run_automation(desk, repo).git.head == git(repo, "rev-parse", "main")


def test_an_automation_that_could_not_fetch_says_so(stead, repo, clone):
    stead("project", "add", clone)
    stead("automation", "add", "nightly", "@daily", "--", "true", cwd=clone)
    shutil.rmtree(repo)
    for verb in ("run", "history"):
        assert "origin/main could not be fetched" in stead("automation", verb, "nightly").stderr


class TestOnAnotherHost:
    @pytest.fixture
    def there(self, remote_site, repo, clone, tmp_path, closing):
        """Creates on the host `box`, while this machine's clone has a branch `wip` that it never pushed."""
        closing(stead.HostNode.open(remote_site.desk_home))
        desk = remote_site.desk
        os.mkdir(tmp_path / "there")
        git(tmp_path / "there", "clone", repo, "clone")
        until(lambda: desk.hosts.add("local").reachable)
        desk.projects.add(clone)
        git(clone, "switch", "--create", "wip")
        commit(clone, {"mine": "work\n"})
        return lambda name="task", **options: create(desk, tmp_path / "there/clone", name, host="box", **options)

    @pytest.mark.parametrize("options", [{"branch": "wip"}, {"base": "wip"}, {"base": "wip~0"}])
    def test_a_branch_that_only_this_machine_has_is_sent(self, there, clone, options):
        made = there(**options)
        assert (made.git.head, made.start_notes) == (git(clone, "rev-parse", "wip"), ())

    def test_a_task_is_not_given_the_name_of_a_branch_that_only_this_machine_has(self, there):
        assert there("WIP").git.branch == "wip-2"

    @pytest.mark.parametrize("options", [{}, {"base": "HEAD"}])
    def test_a_head_that_differs_between_the_two_is_said(self, there, clone, options):
        git(clone, "branch", "--force", "main", "wip")
        (note,) = there(**options).start_notes
        assert note.startswith("The host's main was at ")

    @pytest.mark.parametrize("options", [{"branch": "wip"}, {"base": "wip"}])
    def test_a_branch_that_differs_between_the_two_is_said(self, there, remote_site, clone, tmp_path, options):
        git(tmp_path / "there/clone", "fetch", clone, "wip:wip")
        remote_site.desk.projects.add(tmp_path / "there/clone", host="box")
        tip = commit(clone)
        (note,) = there(**options).start_notes
        assert f"and yours at {tip[:8]}, with commits that this worktree lacks" in note

    def test_so_is_the_branch_that_the_host_starts_from_by_default(self, there, remote_site, clone):
        git(clone, "branch", "--force", "main", "wip")
        remote_site.desk.refresh()
        assert "The host's main was at" in there().start_notes[0]
