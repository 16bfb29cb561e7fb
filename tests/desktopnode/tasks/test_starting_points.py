"""What a create makes of the branch and base that people name, and of the place that they ask from."""

import os
import shutil
from pathlib import Path

import pytest

import stead
from tests.support.git import commit, git, make_repository
from tests.support.waiting import until
from tests.support.workspace_host import branches, worktrees, write_script


@pytest.fixture
def clone(repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, "clone")
    return tmp_path / "clone"


def push_topic(repo):
    git(repo, "switch", "--create", "team/topic")
    return commit(repo, {"theirs": "work\n"})


def create(desk, path, name="fix login", host="local", **options):
    task = desk.tasks.create(desk.projects.add(path, host=host).id, name, host=host, **options)
    return desk.workspaces.get(task.workspace_id)


@pytest.mark.parametrize("branch", ["team/topic", "origin/team/topic", "refs/heads/team/topic"])
def test_a_branch_that_was_pushed_and_never_fetched_is_found(site, repo, clone, branch):
    tip = push_topic(repo)
    made = create(site.desk, clone, host=site.host, branch=branch)
    assert (made.git.branch, made.git.head) == ("team/topic", tip)
    assert git(made.path, "rev-parse", "--abbrev-ref", "@{upstream}") == "origin/team/topic"


@pytest.mark.parametrize("layout", ["--bare", "--depth=1"])
def test_a_clone_that_fetches_few_branches_can_still_pull_another(desk, repo, tmp_path, layout):
    git(tmp_path, "clone", "--quiet", layout, repo.as_uri(), "clone")
    push_topic(repo)
    made = create(desk, tmp_path / "clone", branch="team/topic")
    newer = commit(repo)
    git(made.path, "pull", "--ff-only")
    assert git(made.path, "rev-parse", "HEAD") == newer


@pytest.mark.parametrize("remote", ["lacks it", "is gone", "never answers"])
def test_a_name_that_no_remote_is_known_to_have_is_a_new_branch(desk, repo, clone, tmp_path, remote):
    if remote == "is gone":
        shutil.rmtree(repo)
    elif remote == "never answers":
        git(clone, "config", "remote.origin.uploadpack", write_script(tmp_path / "silent", "exec sleep 600"))
    made = create(desk, clone, branch="mine")
    assert (made.git.branch, made.git.head) == ("mine", git(clone, "rev-parse", "HEAD"))
    assert ["could not be asked" in note for note in made.start_notes] == ([] if remote == "lacks it" else [True])


@pytest.mark.parametrize("options", [{}, {"branch": "origin/mine", "base": "main"}, {"branch": "local"}])
def test_no_remote_is_asked_where_its_answer_changes_nothing(desk, clone, tmp_path, options):
    git(clone, "branch", "local")
    git(clone, "config", "remote.origin.uploadpack", write_script(tmp_path / "spy", f"touch {tmp_path}/asked"))
    create(desk, clone, **options)
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("branch", "error", "words"),
    [
        ("origin/nowhere", stead.UnknownRef, "has no branch nowhere"),
        ("origin/team/topic", stead.BranchClash, "lacks commits"),
        ("v1", stead.BranchClash, "is a tag"),
    ],
)
def test_a_branch_that_would_not_hold_what_was_named_is_refused(desk, repo, clone, branch, error, words):
    git(clone, "branch", "team/topic")
    git(clone, "tag", "v1")
    push_topic(repo)
    with pytest.raises(error, match=words):
        create(desk, clone, branch=branch)
    assert (desk.tasks.list(), branches(clone)) == ([], ["main", "team/topic"])


def test_a_remote_that_is_away_does_not_hide_a_base_on_another(desk, repo, clone, tmp_path):
    git(clone, "remote", "rename", "origin", "upstream")
    git(clone, "remote", "add", "origin", tmp_path / "away")
    tip = push_topic(repo)
    assert create(desk, clone, base="team/topic").git.head == tip


@pytest.mark.parametrize("base", [None, "HEAD", "HEAD~1", "@^"])
def test_head_is_that_of_the_worktree_that_the_task_is_made_from(desk, repo, base):
    first = create(desk, repo, "first")
    commit(first.path, message="One")
    commit(first.path, message="Two")
    made = create(desk, repo, base=base, from_workspace_id=first.id)
    assert (made.git.head, made.git.ahead) == (git(first.path, "rev-parse", base or "HEAD"), 0)


def test_a_task_cannot_be_made_from_another_repositorys_worktree(desk, repo, tmp_path):
    other = create(desk, make_repository(tmp_path / "other"))
    with pytest.raises(stead.InvalidInput, match="not a worktree of"):
        create(desk, repo, from_workspace_id=other.id)


def test_passing_through_a_worktree_made_by_hand_leaves_it_adopted(desk, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "mine")
    mine = desk.workspaces.register(tmp_path / "mine", keep_listed=False)
    git(repo, "worktree", "remove", tmp_path / "mine")
    desk.refresh()
    assert desk.workspaces.get(mine.id) is None


def test_a_repositorys_odd_name_stays_out_of_its_worktrees_paths(desk, home, tmp_path):
    made = create(desk, make_repository(tmp_path / "my app: two\nlines"))
    assert made.path == str(home / "worktrees/my-app-two-lines/fix-login")


def test_fetches_and_hooks_get_the_callers_environment_and_not_the_hosts(stead, repo, clone, tmp_path):
    stead("project", "add", clone, env={"SSH_AUTH_SOCK": "stale"})
    push_topic(repo)
    note = f"echo $SSH_AUTH_SOCK ${{GIT_INDEX_FILE-none}} >> {tmp_path}/seen"
    git(clone, "config", "remote.origin.uploadpack", write_script(tmp_path / "spy", f'{note}; git-upload-pack "$@"'))
    write_script(tmp_path / "tools/linter", note)
    write_script(clone / ".git/hooks/post-checkout", "linter")
    env = {"SSH_AUTH_SOCK": "fresh", "PATH": f"{tmp_path}/tools:{os.environ['PATH']}", "GIT_INDEX_FILE": "theirs"}
    stead("new", "review", "--branch", "team/topic", "--no-setup", cwd=clone, env=env)
    assert (tmp_path / "seen").read_text().splitlines() == ["fresh none"] * 3


def test_files_get_the_callers_umask_and_not_the_hosts(stead, home, repo):
    usual = os.umask(0o077)
    try:
        stead("project", "add", repo)
        until(lambda: list(home.glob("spares/*/*/ready")))
        os.umask(0o002)
        path = Path(stead.json("new", "shared", cwd=repo)["path"])
    finally:
        os.umask(usual)
    assert [file.stat().st_mode & 0o777 for file in (path, path / "src/app.py")] == [0o775, 0o664]


def test_nothing_is_made_in_place_of_a_folder_of_worktrees_that_may_only_be_unmounted(desk, repo, tmp_path):
    project = desk.projects.add(repo, worktree_folder=tmp_path / "disk/worktrees")
    first = desk.tasks.create(project.id, "fix login")
    (tmp_path / "disk").rename(tmp_path / "away")
    with pytest.raises(stead.NotReady, match="not mounted"):
        desk.tasks.create(project.id, "Fix login")
    (tmp_path / "away").rename(tmp_path / "disk")
    desk.refresh()
    assert desk.workspaces.get(first.workspace_id).status == "ready"


def test_the_holder_of_a_branch_is_named_when_its_git_folder_is_elsewhere(desk, tmp_path):
    apart = make_repository(tmp_path / "apart", init_args=["--separate-git-dir", tmp_path / "apart.git"])
    with pytest.raises(stead.BranchInUse, match=r"checked out at \S*/apart\. "):
        create(desk, apart, branch="main")


def test_a_base_before_the_first_commit_is_unknown_even_offline(desk, repo, clone):
    shutil.rmtree(repo)
    with pytest.raises(stead.UnknownRef):
        create(desk, clone, base="HEAD~9")


def test_names_are_still_found_from_a_folder_that_was_removed(desk, repo, tmp_path, monkeypatch):
    made = create(desk, repo)
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert desk.workspaces.find("fix-login").id == made.id
    with pytest.raises(stead.UnknownPath, match="current folder no longer exists"):
        desk.projects.add(".")


def test_a_delete_ends_a_hook_that_hangs_however_often_the_create_was_run(site, repo):
    desk = site.desk
    write_script(repo / ".git/hooks/post-checkout", "exec sleep 600")
    project = desk.projects.add(repo, host=site.host)
    task = desk.tasks.create(project.id, "fix login", wait=False)
    until(lambda: desk.workspaces.get(task.workspace_id).stage == "hook")
    desk.tasks.create(project.id, "fix login", wait=False)
    desk.tasks.delete(task.id)
    until(lambda: desk.workspaces.get(task.workspace_id) is None)
    assert worktrees(repo) == [repo]
