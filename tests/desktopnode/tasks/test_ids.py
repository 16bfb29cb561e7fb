"""Which kind of id a call takes, and what it says to another."""

import pytest

import stead
from tests.support.git import write


@pytest.fixture
def task(desk, project):
    return desk.tasks.create(project.id, "fix login")


def test_a_tasks_id_does_for_its_workspace(desk, project, task):
    write(desk.workspaces.get(task.workspace_id).path, {"new.txt": "new\n"})
    taken = desk.checkpoints.take(task.id, "first")
    assert desk.checkpoints.history(task.id)[0].id == desk.checkpoints.rewind(task.id, "first").to.id == taken.id
    assert desk.review.diff(task.id) == desk.review.diff(task.workspace_id)
    assert desk.review.conflicts(task.id).pairs == ()
    assert desk.updating.update(task.id).workspace_id == desk.activation.activate(task.id).id == task.workspace_id
    assert desk.activation.scripts(task.id) == []
    assert not desk.settings.init(task.id, write=False).written

    process = desk.processes.wait(desk.processes.start(task.id, ["true"], name="once").id)
    assert [each.id for each in desk.processes.list(task.id)] == [process.id]
    assert desk.processes.find("fix login/once", workspace_id=task.id).id == process.id

    copy = desk.tasks.create(project.id, "copy", copy_of=task.id)
    assert [file.path for file in desk.review.diff(copy.id).files] == ["new.txt"]
    assert desk.tasks.create(project.id, "beside", workspace_id=task.id).workspace_id == task.workspace_id


def test_a_call_that_needs_another_kind_of_id_says_which(desk, task):
    for call, given, words in [
        (desk.agents.get, task.workspace_id, "the id of the workspace of 'fix login'"),
        (desk.tasks.delete, task.workspace_id, "the id of the workspace of 'fix login'"),
        (desk.workspaces.delete, task.id, "the id of the task 'fix login'"),
        (desk.agents.get, task.name, "desk.tasks.find"),
        (desk.review.diff, task.name, "desk.workspaces.find"),
    ]:
        with pytest.raises(stead.NotFound, match=words):
            call(given)
    assert desk.tasks.list() == [task]


def test_a_task_that_is_named_after_an_id_does_not_take_its_place(desk, project, repo, task):
    main = desk.workspaces.find(str(repo))
    for name in (task.id, task.workspace_id):
        desk.tasks.create(project.id, name, workspace_id=main.id)
        assert (desk.workspaces.find(name).id, desk.tasks.find(name)) == (task.workspace_id, task)


def test_one_string_is_refused_where_a_list_is_meant(desk, project, task):
    for call in (
        lambda: desk.review.diff(task.id, paths="src"),
        lambda: desk.updating.fetch(task.id),
        lambda: desk.projects.send_files(project.id, "local", ".env"),
    ):
        with pytest.raises(stead.InvalidInput, match="is a list, such as"):
            call()
