import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import stead
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import filter_checkouts, write_script


def test_a_task_gets_a_ready_worktree_whose_changes_reach_the_mirror(site, repo):
    desk = site.desk
    task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, "fix login")
    workspace = desk.workspaces.get(task.workspace_id)
    assert (workspace.status, workspace.git.branch, workspace.git.dirty) == ("ready", "fix-login", False)
    assert (workspace.project, workspace.tasks) == ("app", (stead.TaskRef(task.id, "fix login"),))
    write(workspace.path, {"README.md": "one\n", "new.txt": "a\nb\nc\n"})
    desk.refresh()
    state = desk.workspaces.get(task.workspace_id).git
    assert (state.dirty, state.lines_added, state.lines_removed) == (True, 3, 1)


def test_a_create_that_was_never_sent_leaves_no_task(site, repo):
    project = site.desk.projects.add(repo, host=site.host)
    site.stop_host()
    with pytest.raises(stead.HostUnreachable):
        site.desk.tasks.create(project.id, "fix login")
    site.start_host()
    site.desk.sync()
    assert site.desk.tasks.list() == []
    assert [workspace.kind for workspace in site.desk.workspaces.list()] == ["repository"]


def test_a_refused_create_leaves_no_task_and_frees_the_name(desk, project):
    with pytest.raises(stead.UnknownRef, match="nowhere"):
        desk.tasks.create(project.id, "fix login", base="nowhere")
    assert desk.tasks.list() == []
    assert desk.tasks.create(project.id, "fix login").name == "fix login"


def test_a_failed_create_is_shown_and_running_it_again_finishes_it(desk, project, repo):
    failing = filter_checkouts(repo, "echo no licence >&2; exit 1")
    with pytest.raises(stead.SteadError, match="no licence"):
        desk.tasks.create(project.id, "fix login")
    (task,) = desk.tasks.list()
    failed = desk.workspaces.get(task.workspace_id)
    assert (failed.status, failed.outcome.verb, failed.outcome.class_) == ("create_failed", "create", "terminal")
    with pytest.raises(stead.SpecMismatch):
        desk.tasks.create(project.id, "fix login", branch="other")
    write_script(failing, "cat")
    assert desk.tasks.create(project.id, "fix login") == task
    finished = desk.workspaces.get(task.workspace_id)
    assert (finished.status, finished.outcome) == ("ready", None)
    with pytest.raises(stead.NameTaken):
        desk.tasks.create(project.id, "fix login")


def test_without_waiting_a_refusal_shows_on_the_workspace(desk, project):
    task = desk.tasks.create(project.id, "fix login", base="nowhere", wait=False)
    outcome = until(lambda: desk.workspaces.get(task.workspace_id).outcome)
    assert (outcome.code, desk.workspaces.get(task.workspace_id).status) == ("unknown-ref", "create_failed")
    desk.tasks.delete(task.id)
    assert desk.resources.wait_deleted(task.workspace_id) is None


def test_tasks_and_projects_are_edited_with_the_host_away(local_site, desk, project):
    task = desk.tasks.create(project.id, "fix login")
    local_site.stop_host()
    desk.tasks.rename(task.id, "fix sign-in")
    desk.tasks.set_status(task.id, "review")
    desk.tasks.archive(task.id)
    desk.projects.rename(project.id, "shop")
    shared = desk.tasks.create(project.id, "review it", workspace_id=task.workspace_id)
    local_site.restart_desk()
    desk = local_site.desk
    edited = desk.tasks.find("shop/fix sign-in")
    assert (edited.id, edited.status, bool(edited.archived_at)) == (task.id, "review", True)
    assert [each.id for each in desk.tasks.list()] == [shared.id]
    assert not desk.workspaces.get(task.workspace_id).reachable


@pytest.mark.parametrize("name", ["", "  ", "a\0b", "x" * 501, "bad \udcff"], ids=lambda name: ascii(name[:8]))
def test_a_name_that_cannot_be_kept_is_refused(desk, project, name):
    with pytest.raises(stead.InvalidInput):
        desk.tasks.create(project.id, name)
    assert desk.tasks.list() == []


def test_a_status_follows_its_table(desk, project):
    task = desk.tasks.create(project.id, "fix login", in_place=True)
    desk.tasks.set_status(task.id, "cancelled")
    with pytest.raises(stead.InvalidTransition):
        desk.tasks.set_status(task.id, "done")
    with pytest.raises(stead.InvalidInput, match="in_progress"):
        desk.tasks.set_status(task.id, "finished")


def test_a_plain_folder_takes_tasks_in_place_only(desk, tmp_path):
    (tmp_path / "notes").mkdir()
    project = desk.projects.add(tmp_path / "notes")
    with pytest.raises(stead.UnknownPath, match="not a git repository"):
        desk.tasks.create(project.id, "tidy")
    workspace = desk.workspaces.get(desk.tasks.create(project.id, "tidy", in_place=True).workspace_id)
    assert (workspace.kind, workspace.git) == ("directory", None)


def test_a_project_is_one_name_across_hosts_and_two_repositories_on_one_host_are_two(
    remote_site, repo, tmp_path, closing
):
    closing(stead.HostNode.open(remote_site.desk_home))
    desk = remote_site.desk
    first = desk.projects.add(repo)
    assert desk.projects.add(repo / "src") == first
    assert desk.projects.add(make_repository(tmp_path / "there" / "app"), host="box").id == first.id
    assert desk.projects.add(make_repository(tmp_path / "fork" / "app")).name == "app-2"
    assert desk.tasks.create(first.id, "here").host == "local"
    assert desk.tasks.create(first.id, "there", host="box").host == "box"


def test_a_fresh_clone_at_the_old_place_becomes_the_projects_repository(desk, project, repo, tmp_path):
    repo.rename(tmp_path / "old")
    make_repository(repo)
    assert desk.projects.add(repo).id == project.id
    assert desk.workspaces.get(desk.tasks.create(project.id, "again").workspace_id).status == "ready"


def test_a_project_may_name_the_folder_for_its_worktrees(desk, repo, tmp_path):
    project = desk.projects.add(repo, worktree_folder=tmp_path / "trees")
    assert Path(desk.workspaces.get(desk.tasks.create(project.id, "a").workspace_id).path).parent == tmp_path / "trees"


def test_a_workspace_is_found_by_each_of_its_names(desk, project, repo, tmp_path, monkeypatch):
    other = desk.projects.add(make_repository(tmp_path / "shop"))
    workspace = desk.workspaces.get(desk.tasks.create(project.id, "a/b: c").workspace_id)
    twin = desk.workspaces.get(desk.tasks.create(project.id, "twin").workspace_id)
    desk.tasks.create(other.id, "twin")
    monkeypatch.chdir(Path(workspace.path, "src"))
    for name in (
        "a/b: c",
        "app/a/b: c",
        "local:app/a/b: c",
        workspace.git.branch,
        workspace.id[:6],
        workspace.path,
        ".",
    ):
        assert desk.workspaces.find(name).id == workspace.id
    with pytest.raises(stead.Ambiguous, match=r"(?s)local:app/twin.*local:shop/twin|local:shop/twin.*local:app/twin"):
        desk.workspaces.find("twin")
    assert desk.workspaces.find("app/twin").id == twin.id
    for name in ("nothing", "", f"{workspace.path}/src", "elsewhere:twin", "\udcff"):
        with pytest.raises(stead.NotFound):
            desk.workspaces.find(name)


def test_a_worktree_made_by_hand_is_adopted_and_stays_as_missing_only_while_a_task_uses_it(
    desk, project, repo, tmp_path
):
    for name in ("used", "unused"):
        git(repo, "worktree", "add", tmp_path / name)
    desk.refresh()
    used = desk.workspaces.find("used")
    task = desk.tasks.create(project.id, "look", workspace_id=used.id)
    for name in ("used", "unused"):
        git(repo, "worktree", "remove", tmp_path / name)
    desk.refresh()
    assert [(each.id, each.status, each.git) for each in desk.workspaces.list()[1:]] == [(used.id, "missing", None)]
    desk.tasks.delete(task.id)
    assert len(desk.workspaces.list()) == 1


@pytest.mark.long
def test_a_stress_of_mixed_creates_and_deletes_ends_in_the_state_that_git_reports(desk, project, repo):
    commit(repo)
    start = threading.Barrier(6)

    def churn(worker):
        rng, kept = random.Random(worker), set()
        start.wait()
        for number in range(5):
            task = desk.tasks.create(project.id, f"task {worker} {number}", wait=rng.random() < 0.6)
            desk.tasks.delete(task.id) if rng.random() < 0.6 else kept.add(task.workspace_id)
        return kept

    with ThreadPoolExecutor(6) as pool:
        kept = set().union(*pool.map(churn, range(6)))
    until(lambda: {each.status for each in desk.workspaces.list()} == {"ready"}, 120)
    worktrees = desk.workspaces.list()[1:]
    assert {each.id for each in worktrees} == kept
    listed = {
        line[9:] for line in git(repo, "worktree", "list", "--porcelain").splitlines() if line.startswith("worktree ")
    }
    assert listed == {str(repo), *(each.path for each in worktrees)}
