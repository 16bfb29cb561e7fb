"""Solving a conflict by naming the side to keep."""

import pytest

from stead import InvalidInput, MergeConflict, NotReady
from stead.messages.rewinding import Rewind
from stead.messages.updating import Kept
from tests.support.based_tasks import BasedTask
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
    assert refused.value.hint == "stead update task --resolve --keep-own text"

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
