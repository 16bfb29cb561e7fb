import shutil

import pytest

from stead.messages.errors import GitFailed, NotFound
from tests.support.git import commit, git, make_repository, write
from tests.support.rewinding import Task, left_alone
from tests.support.worktree_state import admin_dir, prune_everything, state


@pytest.fixture
def task(host, repo, tmp_path):
    library = make_repository(tmp_path / "library")
    git(library, "submodule", "add", "--quiet", make_repository(tmp_path / "deep"), "deep")
    commit(library, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "one\n", ".gitignore": "data\n"})
    git(repo, "submodule", "add", "--quiet", library, "library")
    git(repo, "submodule", "update", "--quiet", "--init", "--recursive")
    commit(repo)
    return Task(host, host.create(host.register(repo), "task"))


def states(task):
    return [state(task.path / folder) for folder in ("", "library", "library/deep")]


def test_work_inside_comes_back_after_a_forced_update_or_a_deleted_folder(task):
    library, clean, first = task.path / "library", states(task), task.save()
    git(library, "switch", "--quiet", "--create", "work")
    commit(library, {"run.bat": "two\r\n", "committed": "new\n"})
    write(library, {"README.md": "staged\n"})
    git(library, "add", "README.md")
    write(library, {"README.md": "edited\n", "new/file": "untracked\n", "deep/README.md": "deeper\n"})
    (library / "src/app.py").unlink()
    worked, second = states(task), task.save()
    git(task.path, "submodule", "update", "--quiet", "--force", "--recursive")
    git(library, "clean", "-fdq")
    prune_everything(library)
    task.checkpoints.tend(task.id)

    assert left_alone(task.rewind(second)) == {}
    assert states(task) == worked
    assert not task.rewind(second).changed
    task.rewind(first)
    assert states(task) == clean
    shutil.rmtree(library)
    task.rewind(second)
    assert states(task) == worked


def test_a_reset_before_the_pause_is_rescued_and_one_file_can_come_back(task):
    library = task.path / "library"
    task.save()
    write(library, {"README.md": "edited\n", "src/app.py": "too\n"})
    task.checkpoints.current(task.id)
    git(library, "reset", "--hard")
    task.checkpoints.current(task.id)
    lost = next(each for each in reversed(task.checkpoints.history(task.id)) if each.changed.files)

    assert lost.changed.paths == ["library/README.md", "library/src/app.py"]
    task.rewind(lost.id, "library/README.md")
    assert git(library, "status", "--porcelain").split() == ["M", "README.md"]
    with pytest.raises(NotFound):
        task.rewind(lost.id, "library/misspelled")


def test_branches_and_files_that_no_checkpoint_holds_stay(task):
    library = task.path / "library"
    git(library, "switch", "--quiet", "--create", "work")
    write(library, {"data": "ignored then"})
    checkpoint = task.save()
    write(library, {".gitignore": "", "README.md": "committed\n"})
    git(library, "commit", "--quiet", "--all", "--message", "More")
    tip = git(library, "rev-parse", "work")
    git(library, "update-index", "--assume-unchanged", "README.md")
    write(library, {"README.md": "hidden from git\n"})

    rewound = task.rewind(checkpoint)

    assert left_alone(rewound) == {"library/data": "ignored-then"}
    assert git(library, "rev-parse", "work") == tip != git(library, "rev-parse", "HEAD")
    assert "the branch work has moved" in rewound.notes[0]
    task.rewind(rewound.before.id)
    assert (library / "README.md").read_text() == "hidden from git\n"


def test_a_lock_in_one_leaves_all_as_it_was(task):
    checkpoint = task.save()
    commit(task.path / "library/deep", {"README.md": "work\n"})
    commit(task.path / "library", {"README.md": "work\n"})
    before = states(task)
    (admin_dir(task.path / "library/deep") / "index.lock").touch()

    with pytest.raises(GitFailed, match=r"index\.lock"):
        task.rewind(checkpoint)

    assert states(task) == before
