"""Solving a conflict by naming the side to keep."""

import shutil

import pytest

from stead import InvalidInput, MergeConflict, NotReady
from stead.messages.rewinding import Rewind
from stead.messages.updating import Kept
from tests.support.based_tasks import BasedTask, lines
from tests.support.git import commit, git, make_repository, write

NAMES = ["*.bin", "dropped here", "dropped there", "text"]
OWN = {"*.bin": "own\0", "dropped there": "own\n", "text": "own\n"}
BASE = {"*.bin": "base\0", "dropped here": "base\n", "text": "base\n"}


def stopped(host, repo, how="rebase"):
    commit(repo, dict.fromkeys([*NAMES, "other.bin"], "first\n"))
    task = BasedTask(host, repo)
    for root, files in ((task.path, OWN), (repo, BASE)):
        write(root, files)
        (root / ({*NAMES} - {*files}).pop()).unlink()
        if how != "parked" or root == repo:
            commit(root)
    assert task.update(merge=how == "merge", resolve=True).conflicts == NAMES
    return task


@pytest.mark.long
@pytest.mark.parametrize("side", ["own", "base"])
@pytest.mark.parametrize("how", ["rebase", "merge", "parked"])
def test_a_side_means_the_same_however_git_came_to_the_conflict(host, repo, how, side):
    task = stopped(host, repo, how)
    assert not task.update(resolve=True, kept=Kept(NAMES, []) if side == "own" else Kept([], NAMES)).next_steps
    assert {name: task.read(name) for name in NAMES if (task.path / name).exists()} == (OWN if side == "own" else BASE)
    assert task.read("other.bin") == "first\n"
    assert bool(task.status()) == (how == "parked" and side == "own")


@pytest.mark.long
def test_a_refusal_keeps_no_side_and_edits_that_a_side_replaces_stay_in_a_checkpoint(host, repo):
    task = stopped(host, repo)
    (task.path / "dropped here").unlink()
    write(task.path, {"dropped here/notes": "notes\n"})
    before = task.state()
    for kept, error, words in (
        (Kept(["text"], ["text"]), InvalidInput, "Only one side can be kept of text"),
        (Kept(["other.bin"], []), InvalidInput, r"no conflict in other.bin. Left to solve: \*.bin"),
        (Kept([], NAMES), MergeConflict, "A folder is in the way"),
        (Kept(["text"], []), MergeConflict, "No version was chosen"),
    ):
        with pytest.raises(error, match=words) as refused:
            task.update(resolve=True, kept=kept)
        assert task.state() == before
    assert refused.value.hint == f"stead update task --resolve --keep-own {task.path}/text"

    write(task.path, {"text": "half solved\n"})
    done = task.update(resolve=True, kept=Kept(NAMES, []))
    assert (task.read("text"), task.read("dropped here/notes")) == ("own\n", "notes\n")
    with pytest.raises(NotReady, match="No conflict waits"):
        task.update(resolve=True, kept=Kept(["text"], []))
    host.call(Rewind(task.id, done.checkpoint))
    assert task.read("text") == "half solved\n"


@pytest.mark.long
@pytest.mark.parametrize("side", ["base", "own"])
def test_a_submodule_goes_to_the_side_that_is_kept(host, repo, tmp_path, side):
    git(repo, "submodule", "add", make_repository(tmp_path / "library"), "one")
    commit(repo)
    task = BasedTask(host, repo)
    git(task.path / "one", "checkout", "--detach")
    for root in (task.path, repo):
        commit(root / "one", {root.name: "new\n"})
        commit(root)
    wanted = git((task.path if side == "own" else repo) / "one", "rev-parse", "HEAD")
    assert task.update(resolve=True).conflicts == ["one"]
    assert not task.update(resolve=True, kept=Kept(["one"], []) if side == "own" else Kept([], ["one"])).next_steps
    assert task.git("rev-parse", "HEAD:one") == wanted and task.status() == []


@pytest.mark.long
@pytest.mark.parametrize("how", ["rebase", "merge", "parked"])
def test_markers_that_git_put_into_a_sides_version_are_never_taken_for_a_solution(task, how):
    for root, name in ((task.path, "own"), (task.repo, "base")):
        git(root, "mv", "a", name)
        write(root, {name: lines(l1=name)})
        if how != "parked" or root == task.repo:
            commit(root)
    assert task.update(merge=how == "merge", resolve=True).conflicts == ["a", "base", "own"]
    before = task.state()
    for kept, words in ((Kept(["a", "base", "own"], []), "mixed both sides"), (None, "markers remain in 2 files")):
        with pytest.raises(MergeConflict, match=words) as refused:
            task.update(resolve=True, kept=kept)
        assert task.state() == before and refused.value.hint == "stead update task --resolve"
    write(task.path, {"own": "solved\n"})
    assert not task.update(resolve=True, kept=Kept(["base"], [])).next_steps
    assert task.read("own") == "solved\n" and not (task.path / "base").exists()


@pytest.mark.long
@pytest.mark.parametrize("how", ["rebase", "merge", "parked"])
@pytest.mark.parametrize("other", ["link", "folder"])
def test_no_side_is_kept_under_a_name_that_git_made_up(task, other, how):
    write(task.path, {"x": "own\n"})
    task.git("add", "x") if how == "parked" else commit(task.path)
    (task.repo / "x").symlink_to("a") if other == "link" else write(task.repo, {"x/inner": "base\n"})
    commit(task.repo)
    conflicts = task.update(merge=how == "merge", resolve=True).conflicts
    before = task.state()
    for path in conflicts:
        with pytest.raises(MergeConflict, match="under another name") as refused:
            task.update(resolve=True, kept=Kept([path], []))
        assert task.state() == before and conflicts[-1] in refused.value.message
    assert not task.update(resolve=True, kept=Kept([], conflicts)).next_steps
    assert task.git("diff", "main") == "" and task.status() == []


@pytest.mark.long
def test_no_side_is_guessed_in_a_squash_that_was_begun_by_hand(task):
    for root in (task.path, task.repo):
        commit(root, {"a": root.name})
    task.git("merge", "--squash", "main", check=False)
    with pytest.raises(MergeConflict, match="which side is the task's"):
        task.update(resolve=True, kept=Kept(["a"], []))


def clashing(task, other, how):
    """The task edits the file `a`, where the base now has something else."""
    write(task.path, {"a": "own\n"})
    if how != "parked":
        commit(task.path)
    (task.repo / "a").unlink()
    (task.repo / "a").symlink_to("b") if other == "link" else write(task.repo, {"a/inner": "base\n"})
    commit(task.repo)
    return task.update(merge=how == "merge", resolve=True)


@pytest.mark.long
@pytest.mark.parametrize("how", ["rebase", "merge", "parked"])
@pytest.mark.parametrize("other", ["link", "folder"])
def test_a_name_that_git_made_up_is_no_solution_until_its_file_is_moved(task, other, how):
    stop = clashing(task, other, how)
    made_up, before = stop.conflicts[-1], task.state()
    assert [made_up in note and "--keep-own" not in note for note in stop.notes] == [True]
    with pytest.raises(MergeConflict, match="under another name"):
        task.update(resolve=True)
    assert task.state() == before
    if other == "folder":
        shutil.rmtree(task.path / "a")
        with pytest.raises(MergeConflict, match="under another name"):
            task.update(resolve=True, kept=Kept([made_up], []))
    (task.path / made_up).replace(task.path / "a")
    task.git("add", "a")
    assert not task.update(resolve=True).next_steps
    assert task.read("a") == "own\n" and "~" not in task.git("ls-files") and bool(task.status()) == (how == "parked")


@pytest.mark.long
def test_a_link_is_kept_once_the_file_that_clashed_with_it_is_removed(task):
    (task.path / clashing(task, "link", "rebase").conflicts[-1]).unlink()
    assert not task.update(resolve=True, kept=Kept([], ["a"])).next_steps
    assert task.git("diff", "main") == "" and task.status() == []


@pytest.mark.long
@pytest.mark.parametrize("merge", [False, True])
def test_a_renamed_file_that_both_sides_edited_is_not_kept_under_a_made_up_name(task, merge):
    task.git("mv", "a", "x")
    commit(task.path, {"x": lines(l1="own")})
    commit(task.repo, {"a": lines(l1="base"), "x/inner": "base\n"})
    conflicts = task.update(merge=merge, resolve=True).conflicts
    with pytest.raises(MergeConflict, match="under another name"):
        task.update(resolve=True, kept=Kept(conflicts, []))


@pytest.mark.long
@pytest.mark.parametrize("how", ["rebase", "merge", "parked"])
def test_a_real_name_with_a_tilde_is_kept(host, repo, how):
    commit(repo, {"src~old": "first\n", "src/file": "first\n"})
    task = BasedTask(host, repo)
    write(task.path, {"src~old": "own\n"})
    if how != "parked":
        commit(task.path)
    git(repo, "rm", "src~old")
    commit(repo)
    assert task.update(merge=how == "merge", resolve=True).conflicts == ["src~old"]
    assert not task.update(resolve=True, kept=Kept(["src~old"], [])).next_steps
    assert task.read("src~old") == "own\n"


@pytest.mark.long
def test_a_side_is_kept_of_uncommitted_work_that_a_cherry_pick_brought(task):
    commit(task.path, {"a": "own\n"})
    task.git("reset", "--hard", "HEAD^")
    task.git("cherry-pick", "--no-commit", "ORIG_HEAD")
    commit(task.repo, {"a": "base\n"})
    assert task.update(resolve=True).conflicts == ["a"]
    assert not task.update(resolve=True, kept=Kept(["a"], [])).next_steps
    assert task.read("a") == "own\n"


@pytest.mark.long
def test_an_untracked_folder_in_place_of_a_file_is_named_as_in_the_way(task):
    (task.path / "a").unlink()
    write(task.path, {"a/inner": "own\n"})
    commit(task.repo, {"a": "base\n"})
    before = task.state()
    with pytest.raises(MergeConflict, match=r"(?s)would be overwritten.*a/inner"):
        task.update(resolve=True)
    assert task.state() == before


@pytest.mark.long
def test_the_bases_content_of_a_renamed_binary_file_is_not_kept_as_the_tasks(host, repo):
    commit(repo, {"old": lines(l9="\0")})
    task = BasedTask(host, repo)
    task.git("mv", "old", "new")
    commit(task.path, {"new": lines(l1="own", l9="\0")})
    commit(repo, {"old": lines(l1="base", l9="\0"), "new": "another\n"})
    assert task.update(resolve=True).conflicts == ["new"]
    with pytest.raises(MergeConflict, match="git checkout REBASE_HEAD -- FILE"):
        task.update(resolve=True, kept=Kept(["new"], []))
    task.git("checkout", "REBASE_HEAD", "--", "new")
    assert not task.update(resolve=True).next_steps
    assert task.read("new") == lines(l1="own", l9="\0")
