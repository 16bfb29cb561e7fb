import threading
from pathlib import Path

import pytest

from stead import Held, HostUnreachable, Locked, NotFound
from stead.desktopnode.trash.restoring import successor
from stead.hostnode.kinds.workspaces import Workspaces
from stead.messages.trash import Restore
from tests.support.git import commit, git, write
from tests.support.waiting import until


def new_task(desk, project, name="fix login", **options):
    task = desk.tasks.create(project.id, name, **options)
    return task, Path(desk.workspaces.get(task.workspace_id).path)


def delete(desk, task, **options):
    desk.tasks.delete(task.id, **options)
    assert desk.resources.wait_deleted(task.workspace_id) is None


def test_worktree_comes_back_with_its_task_under_a_new_id(site, repo):
    desk = site.desk
    task, path = new_task(desk, desk.projects.add(repo, host=site.host))
    tip = commit(path, {"a": "only here"})
    desk.refresh()
    delete(desk, task, delete_branch=True)
    (item,) = desk.trash.list()
    assert (item.name, item.project, item.path, item.unsaved.commits) == ("fix login", "app", str(path), 1)
    back = desk.trash.restore("fix login").workspace
    assert (back.path, back.status, back.git.head) == (str(path), "ready", tip)
    assert desk.tasks.get(task.id).workspace_id == back.id != task.workspace_id
    assert desk.trash.list() == []


@pytest.mark.parametrize("by", ["branch", "path", "old id", "task id", "entry id", "long name"])
def test_any_of_its_old_names_finds_it(desk, project, by):
    task, path = new_task(desk, project)
    delete(desk, task)
    names = {
        "branch": "fix-login",
        "path": str(path),
        "old id": task.workspace_id[:8],
        "task id": task.id,
        "entry id": desk.trash.list()[0].id,
        "long name": "local:app/fix login",
    }
    assert [each.id for each in desk.trash.restore(names[by]).workspace.tasks] == [task.id]


def test_most_recent_of_a_repeated_name_wins_and_the_other_gets_a_free_one(desk, project):
    for text in ("first", "second"):
        task, path = new_task(desk, project)
        write(path, {"note": text})
        delete(desk, task)
    newer, older = desk.trash.restore("fix login"), desk.trash.restore("fix login")
    assert [Path(each.workspace.path, "note").read_text() for each in (newer, older)] == ["second", "first"]
    assert (newer.name, older.name) == ("fix login", "fix login-restored")
    assert any("Another task" in note for note in older.notes)


def test_pending_delete_is_listed_and_withdrawn_while_the_host_is_away(local_site, desk, project):
    (held, _), (task, path) = new_task(desk, project, "held"), new_task(desk, project)
    delete(desk, held)
    local_site.stop_host()
    desk.tasks.delete(task.id)
    assert [(item.name, item.pending) for item in desk.trash.list()] == [("fix login", True), ("held", False)]
    assert desk.trash.restore("fix login").withdrawn
    with pytest.raises(HostUnreachable):
        desk.trash.restore("held")
    local_site.start_host()
    desk.sync()
    assert desk.tasks.list() == [task]
    assert (desk.workspaces.get(task.workspace_id).status, path.exists()) == ("ready", True)


def test_work_done_while_the_delete_waited_is_restored(local_site, desk, project):
    task, path = new_task(desk, project)
    local_site.stop_host()
    desk.tasks.delete(task.id, delete_branch=True)
    later = commit(path, {"later": "x"})
    write(path, {"unsaved": "y"})
    local_site.start_host()
    desk.sync()
    assert not path.exists()
    assert desk.trash.restore("fix login").workspace.git.head == later
    assert (path / "unsaved").read_text() == "y"


def test_failed_delete_is_withdrawn_too(desk, project, repo):
    task, path = new_task(desk, project)
    git(repo, "worktree", "lock", path)
    with pytest.raises(Locked):
        delete(desk, task)
    back = desk.trash.restore("fix login").workspace
    assert (back.id, back.status, back.outcome, desk.tasks.list()) == (task.workspace_id, "ready", None, [task])


def test_delete_that_another_process_has_under_way_is_undone_once_it_ends(local_site, desk, project, closing):
    task, path = new_task(desk, project)
    is_under_way = threading.Event()

    def wait_for_withdrawal(workspace_id, call):
        is_under_way.set()
        until(lambda: desk.tasks.get(task.id))

    local_site.node.core.context.definition(Workspaces).before_removal.append(wait_for_withdrawal)
    other = closing(local_site.open_desk())
    desk.tasks.delete(task.id)
    assert is_under_way.wait(30)
    back = other.trash.restore("fix login").workspace
    desk.sync()
    assert (desk.workspaces.get(back.id).status, path.exists(), desk.trash.list()) == ("ready", True, [])
    assert desk.tasks.get(task.id).workspace_id == back.id


def test_restore_that_was_cut_short_after_the_host_finished_is_finished_by_running_it_again(desk, project):
    task, _ = new_task(desk, project)
    delete(desk, task)
    desk.hosts.call("local", Restore(desk.trash.list()[0].id, successor(task.workspace_id)))
    assert desk.trash.restore("fix login").workspace.id == desk.tasks.get(task.id).workspace_id


def test_task_whose_worktree_was_deleted_and_restored_without_it_finds_it_again(desk, project):
    task, _ = new_task(desk, project)
    desk.resources.delete(task.workspace_id)
    desk.resources.wait_deleted(task.workspace_id)
    desk.hosts.call("local", Restore(desk.trash.list()[0].id, successor(task.workspace_id)))
    assert desk.workspaces.get(task.workspace_id).status == "missing"
    assert [each.id for each in desk.trash.restore("fix login").workspace.tasks] == [task.id]


@pytest.mark.parametrize("in_place", [True, False])
def test_task_that_was_deleted_without_its_workspace_comes_back(desk, project, in_place):
    task, path = new_task(desk, project, in_place=in_place)
    desk.tasks.delete(task.id, keep_worktree=True)
    assert desk.trash.restore("fix login").workspace.path == str(path)
    assert desk.tasks.list() == [task]


def test_of_two_tasks_on_a_worktree_only_the_last_deleted_comes_back_with_it(desk, project):
    first, _ = new_task(desk, project, "first")
    last, _ = new_task(desk, project, "last", workspace_id=first.workspace_id)
    desk.tasks.delete(first.id)
    delete(desk, last)
    assert [task.name for task in desk.trash.restore("last").workspace.tasks] == ["last"]
    assert [task.name for task in desk.trash.restore("first").workspace.tasks] == ["first", "last"]


@pytest.mark.parametrize(("name", "tasks"), [("one", ["one"]), ("here", ["here"]), ("app", ["one", "here"])])
@pytest.mark.parametrize("is_host_away", [False, True])
def test_deleted_project_comes_back_with_what_is_named(local_site, desk, project, name, tasks, is_host_away):
    new_task(desk, project, "one"), new_task(desk, project, "here", in_place=True)
    if is_host_away:
        local_site.stop_host()
    desk.projects.delete(project.id)
    desk.sync()
    desk.trash.restore(name)
    if is_host_away:
        local_site.start_host()
    desk.sync()
    assert desk.projects.list() == [project]
    assert [(task.name, desk.workspaces.get(task.workspace_id).status) for task in desk.tasks.list()] == [
        (task, "ready") for task in tasks
    ]


def test_task_joins_the_project_that_its_repository_was_added_to_since(desk, project, repo):
    task, _ = new_task(desk, project)
    desk.projects.delete(project.id)
    desk.sync()
    again = desk.projects.add(repo)
    desk.trash.restore("fix login")
    assert (desk.projects.list(), desk.tasks.get(task.id).project_id) == ([again], again.id)


def test_branch_comes_back(desk, project, repo):
    git(repo, "branch", "spike")
    desk.refresh()
    desk.branches.delete(branch_id := desk.branches.find("spike").id)
    desk.resources.wait_deleted(branch_id)
    assert [(item.name, item.holds) for item in desk.trash.list()] == [("spike", Held.BRANCH)]
    assert desk.trash.restore("spike").branch == "spike"
    assert desk.branches.find("spike").tip == git(repo, "rev-parse", "spike")


def test_emptying_waits_for_the_host_and_can_be_called_off_until_then(local_site, desk, project):
    for name in ("kept", "gone"):
        delete(desk, new_task(desk, project, name)[0])
    local_site.stop_host()
    assert len(desk.trash.empty()) == 2
    with pytest.raises(HostUnreachable, match="called off"):
        desk.trash.restore("kept")
    local_site.start_host()
    desk.sync()
    assert [item.name for item in desk.trash.list()] == ["kept"]
    with pytest.raises(NotFound):
        desk.trash.restore("gone")


def test_entry_says_that_its_teardown_failed(stead, desk, project, repo):
    commit(repo, {".stead.toml": '[scripts]\nteardown = "exit 4"\n'})
    stead("trust", "--repo", repo, "--yes")
    delete(desk, new_task(desk, project)[0])
    assert "teardown failed" in desk.trash.list()[0].note
