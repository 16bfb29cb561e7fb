from pathlib import Path

import pytest

from stead import NotFound, SetupState, UnknownRef
from tests.support.git import commit, git, write
from tests.support.two_hosts import cloned, task_on_box


def test_the_base_means_what_it_does_here_and_the_hosts_branches_stay(both, repo):
    desk, first = both.desk, git(repo, "rev-parse", "HEAD")
    project = desk.projects.add(repo)
    with pytest.raises(NotFound, match="no repository on host box"):
        task_on_box(both, project, "refused")
    desk.projects.clone(project.id, "box")
    task_on_box(both, project, "first")
    there = desk.projects.require(project.id).repository_on("box").path
    unpushed = commit(repo, {"unpushed": "1"})
    made = task_on_box(both, project, "second")
    assert (made.git.head, made.base, made.git.ahead, made.start_notes) == (unpushed, "refs/heads/main", 0, ())
    git(repo, "switch", "--quiet", "--create", "topic")
    tip = commit(repo, {"topic": "1"})
    made = task_on_box(both, project, "third")
    assert (made.git.head, made.base) == (tip, "refs/heads/topic")

    commit(made.path, {"topic": "the task's"})
    assert [file.path for file in desk.review.diff(made.id).files] == ["topic"]
    assert desk.review.conflicts(made.id).pairs == ()
    commit(repo, {"topic": "mine"})
    assert [(pair.with_, pair.paths) for pair in desk.review.conflicts(made.id).pairs] == [("base", ("topic",))]
    state = desk.workspaces.get(made.id).git
    assert (state.total.files, state.ahead, state.behind) == (1, 1, 1)
    assert git(there, "rev-parse", "main") == first and git(there, "branch", "--list", "topic") == ""

    assert task_on_box(both, project, "stacked", base="third").git.head == state.head
    assert task_on_box(both, project, "the host's", base="HEAD@{0}", from_workspace_id=None).git.head == first
    with pytest.raises(UnknownRef):
        task_on_box(both, project, "lost", base="nowhere")


def test_a_remotes_branch_is_fetched_here_when_the_host_cannot(both, repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, here := tmp_path / "here")
    project, there = cloned(both, here)
    git(there, "remote", "set-url", "origin", tmp_path / "unreachable")
    for name, options in {"a": {"base": "origin/main"}, "b": {"from_default_branch": True}}.items():
        tip = commit(repo, {name: name})
        made = task_on_box(both, project, name, from_workspace_id=None, **options)
        assert (made.git.head, made.base, made.start_notes) == (tip, "refs/remotes/origin/main", ())
        assert both.desk.review.diff(made.id).files == () and made.git.unpushed == 0
    git(repo, "switch", "--quiet", "--create", "pushed")
    tip = commit(repo)
    made = task_on_box(both, project, "c", branch="origin/pushed")
    assert (made.git.head, made.git.branch, git(there, "config", "branch.pushed.remote")) == (tip, "pushed", "origin")


def test_a_clone_follows_this_machine_until_it_has_work_of_its_own(both, repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, here := tmp_path / "here")
    project, there = cloned(both, here)
    first, later = git(here, "rev-parse", "HEAD"), commit(here, {"later": "1"})
    made = task_on_box(both, project, "from anywhere", from_workspace_id=None)
    assert (made.git.head, made.git.unpushed, made.start_notes) == (later, 1, ())
    root = project.repository_on("box").workspace_id
    assert task_on_box(both, project, "from there", from_workspace_id=root).git.head == first
    own = commit(there, {"own": "1"})
    both.desk.refresh()
    assert task_on_box(both, project, "the host's", from_workspace_id=None).git.head == own


def test_an_automation_runs_on_the_host_from_this_machines_branch_and_takes_no_secret(both, repo):
    commit(repo, {".stead.toml": 'copy = [".env"]\n'})
    write(repo, {".env": "TOKEN=hunter2"})
    project, _ = cloned(both, repo)
    commit(repo, {"later": "seen"})
    automations, command = both.desk.automations, ["sh", "-c", "test -f later && ! test -e .env"]
    run = automations.run_now(automations.create(project.id, "job", "@yearly", command, host="box").id)
    run = automations.wait_run(run.id)
    assert (run.status, run.host, run.exit_code) == ("succeeded", "box", 0)


def test_scripts_need_approval_on_the_host_and_outside_code_stays_outside(both, repo, tmp_path):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "touch ran"\n'})
    git(tmp_path, "clone", "--quiet", repo, fork := tmp_path / "fork")
    commit(fork, {"theirs": "code"})
    git(repo, "remote", "add", "origin", tmp_path / "origin")
    git(repo, "remote", "add", "--fetch", "fork", fork)
    project, _ = cloned(both, repo)
    git(repo, "switch", "--quiet", "--create", "mine")
    commit(repo)
    own = task_on_box(both, project, "own")
    assert own.setup is SetupState.NEEDS_TRUST

    def outside(workspace):
        return [script.text for script in both.desk.activation.scripts(workspace.id) if script.is_outside_code]

    git(repo, "branch", "review", "fork/main")
    assert outside(own) == outside(task_on_box(both, project, "stacked", base="own")) == []
    for name, options in {"a": {"base": "fork/main"}, "b": {"base": "review"}, "c": {"branch": "review"}}.items():
        made = task_on_box(both, project, name, **options)
        assert outside(made) == ["fork/main"] and not Path(made.path, "ran").exists()


def test_a_mirror_push_on_the_host_publishes_none_of_this_machines_branches(both, repo, tmp_path):
    project, there = cloned(both, repo)
    secrets = []
    for name in ("private/plan", "private+plan", "lock", "/".join(["long" * 25] * 3)):
        git(repo, "switch", "--quiet", "--create", name, "main")
        commit(repo, {"start": name})
        made = task_on_box(both, project, f"task {len(secrets)}")
        secrets.append(commit(repo, {"secret": name}))
        assert both.desk.review.diff(made.id).files == ()
        assert both.desk.workspaces.get(made.id).git.behind == 1
    git(there, "gc", "--quiet", "--prune=now")
    assert set(secrets) <= set(git(there, "rev-list", "--all").split())
    git(tmp_path, "init", "--quiet", "--bare", mirror := tmp_path / "mirror")
    git(there, "push", "--quiet", "--mirror", mirror)
    assert set(secrets).isdisjoint(git(mirror, "rev-list", "--all").split())
    assert "stead-desktop" not in git(mirror, "for-each-ref")
