"""Rewinding and copying as users reach them."""

import shlex
import shutil
from pathlib import Path

import pytest

from stead import InvalidInput, NeedsConfirmation, NotFound, NotReady
from tests.support.git import commit, git, write
from tests.support.worktree_state import state


def path_of(desk, task):
    return Path(desk.workspaces.get(task.workspace_id).path)


def test_a_task_is_rewound_and_copied_over_either_link(site, repo):
    desk = site.desk
    project = desk.projects.add(repo, host=site.host)
    task = desk.tasks.create(project.id, "first")
    commit(path := path_of(desk, task), {"committed": "one\n"})
    write(path, {"\udcff untracked": "two\n"})
    wanted, saved = state(path), desk.checkpoints.take(task.workspace_id, "good")
    git(path, "reset", "--hard", "main")
    desk.processes.start(task.workspace_id, ["sleep", "60"], name="agent")

    with pytest.raises(NeedsConfirmation, match="running there: agent"):
        desk.checkpoints.rewind(task.workspace_id, "good")
    copy = desk.tasks.create(project.id, "second", copy_of=task.workspace_id, checkpoint="good")
    rewound = desk.checkpoints.rewind(task.workspace_id, "good", while_running=True)

    assert rewound.to == saved == desk.checkpoints.find(task.workspace_id, "good")
    assert state(path) == wanted == state(path_of(desk, copy)) | {"branch": "refs/heads/first"}
    assert desk.workspaces.get(task.workspace_id).git.head == wanted["head"]
    assert desk.review.diff(copy.workspace_id).files == desk.review.diff(task.workspace_id).files != []
    assert desk.checkpoints.find(task.workspace_id, saved.id[:6]) == saved
    with pytest.raises(NotFound):
        desk.checkpoints.find(task.workspace_id, saved.id[:3])
    with pytest.raises(InvalidInput, match="original's base"):
        desk.tasks.create(project.id, "third", copy_of=task.workspace_id, base="main")


def test_the_work_in_a_deleted_folder_comes_back_as_a_new_task(desk, project):
    task = desk.tasks.create(project.id, "first")
    commit(path := path_of(desk, task), {"committed": "one\n"})
    write(path, {"untracked": "two\n"})
    wanted, saved = state(path), desk.checkpoints.take(task.workspace_id, "good")
    shutil.rmtree(path)

    with pytest.raises(NotReady, match="Its checkpoints are kept") as refusal:
        desk.checkpoints.rewind(task.workspace_id, "good")
    copy = desk.tasks.create(project.id, "second", copy_of=task.workspace_id, checkpoint=saved.id)

    assert refusal.value.hint == f"stead new NAME --from first@{saved.id}"
    assert state(path_of(desk, copy)) == wanted | {"branch": "refs/heads/second"}


def test_the_commands_take_paths_from_where_the_user_stands_and_say_how_to_undo(stead, desk, project):
    task = desk.tasks.create(project.id, "me@work")
    path = path_of(desk, task)
    desk.checkpoints.take(task.workspace_id, "v@1")
    write(path, {"src/app.py": "edited", "README.md": "edited"})
    edited = state(path)
    desk.processes.start(task.workspace_id, ["sleep", "60"])

    assert stead.json("rewind", ".", cwd=path, code=None)["error"]["hint"] == "stead history ."
    assert "Say which checkpoint" in stead("rewind", ".", "--", "v@1", cwd=path, code=1).stderr
    refusal = stead.json("rewind", ".", "v@1", "--", "app.py", cwd=path / "src", code=None)["error"]
    assert refusal["code"] == "needs-confirmation"
    said = stead("rewind", ".", "v@1", "--yes", "--", "app.py", cwd=path / "src").stderr
    assert git(path, "status", "--porcelain") == " M README.md"
    undo = shlex.split(said.partition("To undo this: stead ")[2])
    stead(undo[0], "--yes", *undo[1:], cwd=path / "src")
    assert state(path) == edited

    copy = stead("new", "copy", "--from", "me@work@v@1").stdout.strip()
    assert git(copy, "status", "--porcelain") == ""
