import os
import shutil

import pytest

from stead import InTheWay
from tests.support.git import branches, commit, git, make_repository, nest_repository, write
from tests.support.worktree_state import admin_dir, prune_everything, state


def has_object(repository, oid):
    return git(repository, "cat-file", "-t", oid, check=False) != ""


def test_there_and_back_gives_the_same_head_index_files_and_history_and_adds_no_commit(pair):
    task, path = pair.new()
    dropped = commit(path, {"dropped.txt": "taken back"})
    pair.desk.checkpoints.take(task.workspace_id, "early")
    git(path, "reset", "--quiet", "--hard", "HEAD~")
    commit(path, {"done.txt": "done"})
    write(path, {"README.md": "staged\n", "image.bin": os.urandom(100_000), "later.txt": "soon"})
    git(path, "add", "README.md", "image.bin")
    git(path, "add", "--intent-to-add", "later.txt")
    write(path, {"README.md": "unstaged\n", "new/un tracked\n.txt": "secret", "run.sh": "true"})
    (path / "run.sh").chmod(0o700)
    (path / "link").symlink_to("../outside")
    (path / "src/app.py").unlink()
    before, secret = state(path), git(path, "hash-object", "new/un tracked\n.txt")
    log = git(path, "log", "--all", "--format=%H")
    write(path, {".env": "stays"})

    progress = []
    moved, there = pair.move(task, "box", on_progress=lambda *now: progress.append(now))
    assert progress and all(done <= total for done, total in progress)
    assert state(there) == before and (there / "run.sh").stat().st_mode & 0o777 == 0o700
    assert (moved.task.id, moved.task.host, moved.from_host, moved.notes) == (task.id, "box", "local", ())
    assert [(each.reason, each.paths) for each in moved.left_behind] == [("ignored", [".env"])]
    assert not has_object(there, secret) and not has_object(there, dropped)
    assert not path.exists() and branches(pair.repos["local"]) == ["main"]

    pair.desk.trash.empty()
    pair.desk.sync()
    prune_everything(pair.repos["local"])
    pair.site.node.core.context.definitions[0].checkpoints.tend(moved.workspace.id)
    history = pair.desk.checkpoints.history(moved.workspace.id)
    back, here = pair.move(task, "local")
    assert state(here) == before and git(here, "log", "--all", "--format=%H") == log
    assert pair.desk.checkpoints.history(back.workspace.id) == history and back.workspace.base == "refs/heads/main"
    pair.desk.checkpoints.rewind(back.workspace.id, "early")
    assert git(here, "rev-parse", "HEAD") == dropped and (here / "dropped.txt").exists()
    assert pair.worktrees("box") == 0


OPERATIONS = {
    "rebase": (("rebase", "other"), ("rebase", "--continue")),
    "rebase by patches": (("rebase", "--apply", "other"), ("rebase", "--continue")),
    "merge": (("merge", "other"), ("commit", "--no-edit")),
    "cherry-pick": (("cherry-pick", "-x", "other~", "other"), ("cherry-pick", "--continue")),
}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.long
def test_an_operation_under_way_is_continued_there(pair, operation, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "true")
    task, path = pair.new()
    git(path, "switch", "--quiet", "--create", "other")
    commit(path, {"README.md": "theirs\n"}), commit(path, {"theirs.txt": "theirs"})
    git(path, "switch", "--quiet", "fix")
    commit(path, {"README.md": "ours\n"}), commit(path, {"ours.txt": "ours"})
    begin, finish = OPERATIONS[operation]
    git(path, *begin, check=False)
    before = state(path)
    assert before["operation"]
    before["operation"].pop("rebase-apply/patch-merge-index", None)  # which git makes anew for each patch
    moved, there = pair.move(task, "box")
    assert state(there) == before and moved.workspace.git.unmerged_files == 1
    write(there, {"README.md": "both\n"})
    git(there, "add", "README.md")
    git(there, *finish)
    assert git(there, "status", "--short", "--branch") == "## fix"
    assert (there / "ours.txt").exists() and (there / "theirs.txt").exists()


def test_a_bisection_and_a_detached_head_stay_so(pair):
    task, path = pair.new()
    commits = [commit(path, {"count": str(number)}) for number in range(5)]
    git(path, "bisect", "start", "HEAD", commits[0])
    before = state(path)
    _, there = pair.move(task, "box")
    assert state(there) == before
    git(there, "bisect", "reset")
    assert (git(there, "branch", "--show-current"), git(there, "rev-parse", "HEAD")) == ("fix", commits[-1])
    git(there, "switch", "--quiet", "--detach", commits[1])
    before = state(there)
    _, here = pair.move(task, "local")
    assert state(here) == before and git(here, "rev-parse", "fix") == commits[-1]


def test_a_rebase_runs_no_command_and_moves_no_other_branch_on_the_new_host(pair, tmp_path):
    task, path = pair.new()
    commit(path, {"a": "a"}), git(path, "branch", "stacked"), commit(path, {"b": "b"})
    editor = "sequence.editor=sed -i.old 1s/pick/edit/"
    git(path, "-c", editor, "rebase", "--interactive", "--update-refs", "--exec", f"touch {tmp_path}/ran", "main")
    git(pair.repos["box"], "branch", "stacked")
    write(admin_dir(path), {"rebase-merge/refs-to-delete": "refs/heads/stacked\n", "rebase-merge/strategy": "other\n"})
    moved, there = pair.move(task, "box")
    assert any("exec lines" in note for note in moved.workspace.start_notes)
    git(there, "rebase", "--continue")
    assert (there / "b").exists() and not (tmp_path / "ran").exists()
    assert git(there, "rev-parse", "stacked") == git(there, "rev-parse", "main")


def test_submodules_come_with_their_commits_and_their_uncommitted_work(unshared, tmp_path):
    library, added = make_repository(tmp_path / "library"), make_repository(tmp_path / "added")
    git(unshared.repos["local"], "submodule", "--quiet", "add", library, "library")
    commit(unshared.repos["local"])
    task, path = unshared.new()
    git(path, "submodule", "--quiet", "add", added, "added")
    shutil.rmtree(library), shutil.rmtree(added)
    git(path / "library", "switch", "--quiet", "--create", "mine")
    commit(path / "library", {"own.txt": "committed"})
    write(path / "library", {"staged.txt": "staged", "README.md": "edited"})
    git(path / "library", "add", "staged.txt")
    before = [state(path / folder) for folder in ("", "library", "added")]
    unshared.desk.projects.clone(unshared.project.id, "box")
    write(path / "added", {".env": "stays", "README.md": "stashed"})
    git(path / "added", "stash")
    for host, left_behind in (("box", ["added/.env", "added"]), ("local", [])):
        moved, there = unshared.move(task, host)
        assert [state(there / folder) for folder in ("", "library", "added")] == before
        assert [path for each in moved.left_behind for path in each.paths] == left_behind


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_objects_come_whether_committed_or_staged(pair):
    git(pair.repos["local"], "lfs", "install", "--skip-repo")
    task, path = pair.new()
    commit(path, {".gitattributes": "*.bin filter=lfs -text\n", "committed.bin": "committed"})
    write(path, {"staged.bin": "staged"})
    git(path, "add", "staged.bin")
    write(path, {"staged.bin": "edited"})
    before = state(path)
    _, there = pair.move(task, "box")
    assert state(there) == before
    git(there, "checkout", "staged.bin")
    assert (there / "staged.bin").read_text() == "staged"


def test_a_repository_among_tracked_files_is_named_too(pair):
    task, path = pair.new()
    head = git(nest_repository(path, "among tracked files"), "rev-parse", "HEAD")
    moved, _ = pair.move(task, "box")
    assert [each.paths for each in moved.left_behind] == [["src/.git"]]
    assert git(f"{pair.desk.trash.restore('fix').workspace.path}/src", "rev-parse", "HEAD") == head


def test_a_nested_repository_that_was_committed_stops_the_move(pair):
    task, path = pair.new()
    before = state(nested := nest_repository(path, "committed"))
    with pytest.raises(InTheWay, match="nested is a repository of its own and no submodule"):
        pair.move(task, "box")
    assert not has_object(pair.repos["box"], git(path, "rev-parse", "HEAD"))
    assert state(nested) == before and pair.desk.tasks.get(task.id).workspace_id == task.workspace_id


def test_what_no_checkpoint_holds_is_named_and_lies_in_the_trash(pair):
    task, path = pair.new()
    make_repository(path / "nested")
    with open(path / "huge", "wb") as file:
        file.truncate(60 * 10**6)
    moved, there = pair.move(task, "box")
    assert {path for each in moved.left_behind for path in each.paths} == {"nested", "huge"}
    assert not (there / "huge").exists() and moved.notes == ()
    restored = pair.desk.trash.restore("fix").workspace
    assert {"nested", "huge"} < set(os.listdir(restored.path))
    assert restored.tasks == () and pair.desk.tasks.get(task.id) == moved.task


def test_a_copy_on_another_host_has_that_state_and_leaves_the_original(pair):
    task, path = pair.new()
    commit(path, {"done.txt": "done"})
    write(path, {"draft.txt": "first"})
    before = state(path)
    pair.desk.checkpoints.take(task.workspace_id, "then")
    git(path, "reset", "--quiet", "--hard", "main")
    copy, there = pair.new("again", "box", copy_of=task.workspace_id, checkpoint="then")
    assert state(there) == before | {"branch": "refs/heads/again"}
    assert pair.path(task) == path and len(pair.desk.checkpoints.history(copy.workspace_id)) == 1


def test_a_sparse_checkout_stays_sparse_and_a_file_that_only_the_new_host_ignores_arrives(pair):
    task, path = pair.new()
    git(path, "sparse-checkout", "set", "docs")
    write(path, {"docs/new.md": "new"})
    write(pair.repos["box"], {".git/info/exclude": "*.md\n"})
    before = state(path)
    _, there = pair.move(task, "box")
    assert state(there) == before | {"status": [""]} and git(there, "sparse-checkout", "list") == "docs"
