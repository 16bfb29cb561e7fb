import shutil
from pathlib import Path

import pytest

import stead
from tests.support.git import commit, git, write
from tests.support.waiting import until


def make(desk, project, name="fix login", **options):
    task = desk.tasks.create(project.id, name, **options)
    return task, desk.workspaces.get(task.workspace_id)


def test_a_delete_with_the_host_away_is_pending_until_both_have_restarted(site, repo):
    task, workspace = make(site.desk, site.desk.projects.add(repo, host=site.host))
    site.stop_host()
    site.desk.tasks.delete(task.id)
    site.restart_desk()
    pending = site.desk.workspaces.get(workspace.id)
    assert (pending.status, pending.name, pending.tasks, site.desk.tasks.list()) == ("deleting", "fix login", (), [])
    assert site.desk.resources.wait_deleted(workspace.id).outcome is None
    assert Path(workspace.path).is_dir()
    site.start_host()
    until(lambda: site.desk.workspaces.get(workspace.id) is None)
    assert not Path(workspace.path).exists() and site.desk.resources.pending() == []
    assert git(repo, "branch", "--list", "fix-login")


def test_a_task_in_the_main_checkout_goes_and_the_disk_is_untouched(desk, project, repo):
    task, _ = make(desk, project, in_place=True)
    plan = desk.tasks.delete(task.id, delete_branch=True)
    desk.sync()
    assert (plan.tombstoned, desk.tasks.list()) == ((), [])
    assert git(repo, "status", "--porcelain", "--branch") == "## main"


def test_a_shared_worktree_goes_with_its_last_task(desk, project):
    first, workspace = make(desk, project)
    second = desk.tasks.create(project.id, "review", workspace_id=workspace.id)
    assert [kept.reason for kept in desk.tasks.delete(first.id).kept] == ["another task uses it"]
    with pytest.raises(stead.InvalidInput, match="review"):
        desk.workspaces.delete(workspace.id)
    assert [removal.workspace.id for removal in desk.tasks.delete(second.id).removals] == [workspace.id]


def test_a_cascade_spares_a_worktree_made_by_hand_and_naming_it_does_not(desk, project, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "mine")
    desk.refresh()
    mine = desk.workspaces.find("mine")
    assert desk.tasks.delete(desk.tasks.create(project.id, "look", workspace_id=mine.id).id).removals == ()
    desk.workspaces.delete(mine.id)
    assert desk.resources.wait_deleted(mine.id) is None and not (tmp_path / "mine").exists()


def test_the_preview_names_what_is_there_and_is_what_then_happens(desk, project):
    task, workspace = make(desk, project)
    assert not desk.tasks.preview_delete(task.id).needs_confirmation
    tip = commit(workspace.path, {"done.txt": "done\n"})
    write(workspace.path, {"README.md": "changed\n", "a.txt": "", "b.txt": ""})
    desk.refresh()
    (removal,) = desk.tasks.preview_delete(task.id, delete_branch=True).removals
    assert removal.risks == ("1 changed file", "2 untracked files", "1 commit that no other ref holds")
    assert (removal.branch.name, removal.branch.tip) == ("fix-login", tip)
    assert desk.tasks.get(task.id) == task
    (done,) = desk.tasks.delete(task.id, delete_branch=True).removals
    assert (done.workspace.id, done.branch, done.risks) == (workspace.id, removal.branch, removal.risks)


def test_with_the_host_away_even_a_clean_worktree_needs_confirmation(local_site, desk, project):
    task, _ = make(desk, project)
    local_site.stop_host()
    assert desk.tasks.preview_delete(task.id).needs_confirmation


def test_deleting_the_branch_takes_the_tasks_own_and_not_one_checked_out_there_since(desk, project, repo):
    git(repo, "branch", "develop")
    task, workspace = make(desk, project)
    git(workspace.path, "switch", "develop")
    desk.refresh()
    desk.tasks.delete(task.id, delete_branch=True)
    desk.sync()
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["develop", "main"]


@pytest.mark.parametrize("moves", ["renamed", "back to its base"])
def test_once_the_tasks_own_branch_is_gone_its_new_name_goes_and_its_base_stays(desk, project, repo, moves):
    git(repo, "branch", "develop")
    task = desk.tasks.create(project.id, "fix login", base="develop")
    path = desk.workspaces.get(task.workspace_id).path
    if moves == "renamed":
        git(path, "branch", "--move", "better-name")
    else:
        git(path, "switch", "develop")
        git(path, "branch", "--delete", "fix-login")
    desk.refresh()
    desk.tasks.delete(task.id, delete_branch=True)
    assert desk.resources.wait_deleted(task.workspace_id) is None
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["develop", "main"]


def test_a_deleted_project_takes_its_worktrees_and_then_only_unregisters_its_repository(
    local_site, desk, project, repo
):
    paths = [make(desk, project, name)[1].path for name in ("one", "two")]
    desk.tasks.archive(desk.tasks.find("two").id)
    local_site.stop_host()
    desk.projects.delete(project.id)
    local_site.start_host()
    desk.sync()
    assert (desk.workspaces.list(), desk.projects.list(), desk.branches.list(), desk.resources.pending()) == ([],) * 4
    assert not any(Path(path).exists() for path in paths) and (repo / "README.md").exists()


def test_a_locked_worktree_stops_the_sweep_across_restarts_until_retry(local_site, desk, project, repo):
    task, workspace = make(desk, project)
    git(repo, "worktree", "lock", "--reason", "on a USB stick", workspace.path)
    desk.tasks.delete(task.id)
    with pytest.raises(stead.Locked, match="on a USB stick"):
        desk.resources.wait_deleted(workspace.id)
    git(repo, "worktree", "unlock", workspace.path)
    local_site.stop_host()
    local_site.start_host()
    local_site.restart_desk()
    desk = local_site.desk
    desk.sync()
    assert desk.workspaces.get(workspace.id).status == "delete_failed"
    desk.resources.retry(desk.resources.find_pending("fix login").id)
    assert desk.resources.wait_deleted(workspace.id) is None


def test_an_untracked_worktree_stays_hidden_until_it_is_registered(local_site, desk, project):
    task, workspace = make(desk, project)
    local_site.stop_host()
    desk.tasks.delete(task.id)
    desk.resources.untrack(workspace.id)
    local_site.start_host()
    write(workspace.path, {"later.txt": "work\n"})
    desk.sync()
    assert desk.workspaces.get(workspace.id) is None
    assert desk.workspaces.register(workspace.path).git.untracked_files == 1


def test_a_create_refuses_what_a_tombstone_holds_and_says_how_to_release_it(desk, project, repo):
    task, workspace = make(desk, project)
    git(repo, "worktree", "lock", workspace.path)
    desk.tasks.delete(task.id)
    for options in ({"name": "fix login"}, {"name": "other", "branch": "fix-login"}):
        with pytest.raises(stead.DeletePending, match="stead untrack 'fix login'"):
            make(desk, project, **options)


def test_a_name_can_be_used_again_straight_after_its_delete(desk, project):
    task, old = make(desk, project)
    desk.tasks.delete(task.id, delete_branch=True)
    new = make(desk, project)[1]
    assert (new.path, new.git.branch) == (old.path, "fix-login") and new.id != old.id


def test_forgetting_a_host_drops_its_rows_and_tombstones_and_keeps_its_tasks(remote_site, repo):
    desk = remote_site.desk
    project = desk.projects.add(repo, host="box")
    (doomed, workspace), (kept, _) = make(desk, project, "doomed"), make(desk, project, "kept")
    remote_site.stop_host()
    desk.tasks.delete(doomed.id)
    desk.hosts.forget("box")
    assert (desk.workspaces.list(), desk.resources.pending(), desk.tasks.list()) == ([], [], [kept])
    with pytest.raises(stead.UnknownHost):
        desk.tasks.create(project.id, "more")
    desk.hosts.add("box")
    remote_site.start_host()
    desk.sync()
    assert desk.workspaces.find("kept").status == "ready" and Path(workspace.path).is_dir()


def test_a_branch_that_moved_while_its_tombstone_waited_is_kept(local_site, desk, project, repo):
    git(repo, "branch", "spike")
    desk.refresh()
    branch = desk.branches.find("spike")
    local_site.stop_host()
    desk.branches.delete(branch.id)
    git(repo, "branch", "--force", "spike", commit(repo))
    local_site.start_host()
    with pytest.raises(stead.BranchMoved):
        desk.resources.wait_deleted(branch.id)
    assert git(repo, "branch", "--list", "spike")


def test_after_a_lost_registry_the_ids_come_back_and_a_waiting_tombstone_is_carried_out(site, repo):
    desk = site.desk
    project = desk.projects.add(repo, host=site.host)
    (doomed, gone), (_, kept) = make(desk, project, "doomed"), make(desk, project, "kept")
    site.stop_host()
    desk.tasks.delete(doomed.id)
    shutil.rmtree(site.host_home / "host")
    site.start_host()
    until(lambda: not desk.resources.pending())
    desk.refresh()
    assert not Path(gone.path).exists()
    assert [(each.id, each.status) for each in desk.workspaces.list()[1:]] == [(kept.id, "ready")]


def test_two_desktops_on_one_host_converge(site, repo, tmp_path, closing):
    first, second = site.desk, closing(site.open_desk(tmp_path / "second")) if site.url else None
    second = second or closing(site.open_desk())
    projects = [desk.projects.add(repo, host=site.host) for desk in (first, second)]
    (task, _), (_, survivor) = make(first, projects[0], "one"), make(second, projects[1], "two")
    first.tasks.delete(task.id)
    write(survivor.path, {"new.txt": "line\n"})

    def picture(desk):
        return {each.id: (each.status, each.git and each.git.lines_added) for each in desk.workspaces.list()}

    expected = {survivor.repository_id: ("ready", 0), survivor.id: ("ready", 1)}
    until(lambda: picture(first) == picture(second) == expected)


def test_one_desktop_deleting_its_project_does_not_take_the_repository_from_another(
    remote_site, repo, tmp_path, closing
):
    first, second = remote_site.desk, closing(remote_site.open_desk(tmp_path / "second"))
    leaving = first.projects.add(repo, host="box")
    _, workspace = make(second, second.projects.add(repo, host="box"))
    first.projects.delete(leaving.id)
    until(lambda: not first.resources.pending())
    second.refresh()
    assert until(lambda: second.workspaces.get(workspace.id).git).branch == "fix-login"
