"""What going on from a conflict makes of each kind of file and commit."""

import pytest

from stead import MergeConflict, NotReady
from stead.messages.updating import Kept
from tests.support.based_tasks import BasedTask, lines
from tests.support.git import commit, git, make_repository, write


def put(root, kind, text):
    if kind == "link":
        (root / "x").symlink_to(text)
    else:
        write(root, {"x": text + "\0" * (kind == "binary"), ".gitattributes": "x -merge\n" * (kind == "unmergeable")})


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "how"), [("binary", "parked"), ("binary", "rebase"), ("link", "merge"), ("unmergeable", "merge")]
)
def test_a_file_that_cannot_hold_markers_needs_a_choice(task, kind, how):
    put(task.path, kind, "own")
    task.git("add", "--all") if how == "parked" else commit(task.path)
    put(task.repo, kind, "base")
    commit(task.repo)
    assert task.update(merge=how == "merge", resolve=True).conflicts == ["x"]
    with pytest.raises(MergeConflict, match=r"No version was chosen.*\n  x\n"):
        task.update(resolve=True)
    assert not task.update(resolve=True, kept=Kept(["x"], [])).next_steps
    assert (str((task.path / "x").readlink()) if kind == "link" else task.read("x")).startswith("own")


@pytest.mark.long
def test_a_submodule_that_both_sides_moved_needs_a_choice(host, repo, tmp_path):
    git(repo, "submodule", "add", make_repository(tmp_path / "library"), "one")
    commit(repo)
    task = BasedTask(host, repo)
    for root in (task.path, repo):
        commit(root / "one", {root.name: "new\n"})
        commit(root)
    assert task.update(resolve=True).conflicts == ["one"]
    with pytest.raises(MergeConflict, match="No version was chosen"):
        task.update(resolve=True)
    git(task.path / "one", "pull", "--no-rebase", "--no-edit", repo / "one", "HEAD")
    both = git(task.path / "one", "rev-parse", "HEAD")
    assert not task.update(resolve=True).next_steps and task.git("rev-parse", "HEAD:one") == both


@pytest.mark.long
@pytest.mark.parametrize(
    ("attribute", "encoding"),
    [("conflict-marker-size=4", "utf-8"), ("working-tree-encoding=UTF-16", "utf-16"), ("text eol=crlf", "utf-8")],
)
def test_markers_are_found_in_the_shape_that_attributes_give_them(task, attribute, encoding):
    write(task.repo, {".git/info/attributes": f"x {attribute}\n"})
    for root in (task.path, task.repo):
        (root / "x").write_text(f"{root.name}\n", encoding)
        commit(root)
    task.update(resolve=True)
    with pytest.raises(MergeConflict, match="markers remain"):
        task.update(resolve=True)
    (task.path / "x").write_text("solved\n", encoding)
    assert not task.update(resolve=True).next_steps and task.git("show", "HEAD:x") == "solved"


def test_a_solved_commit_keeps_its_message_and_one_left_empty_is_named(task):
    message = "#12 Own\n\n# Why\nBecause."
    commit(task.path, {"b": "own\n"}, "Needless")
    write(task.path, {"a": lines(l1="own")})
    task.git("commit", "--all", "--author=Other <other@example.com>", "-m", message)
    commit(task.repo, {"a": lines(l1="base"), "b": "base\n"})
    task.update(resolve=True)
    write(task.path, {"b": "base\n"})
    notes = task.update(resolve=True).notes
    write(task.path, {"a": "solved\n"})
    task.update(resolve=True)
    assert task.git("log", "--format=%an %B", "main..") == f"Other {message}"
    assert '"Needless" empty' in notes[0]


def test_a_rebase_is_not_begun_that_would_drop_what_only_a_merge_commit_has(task):
    commit(task.path, {"a": lines(l1="own")}, "Own")
    commit(task.repo, {"a": lines(l1="base")})
    task.update(merge=True, resolve=True)
    write(task.path, {"a": "solved\n", "b": "needed too\n"})
    task.update(resolve=True)
    commit(task.repo, {"c": "newer\n"})
    before = task.state()
    with pytest.raises(MergeConflict, match="\n  b") as refusal:
        task.update(resolve=True)
    assert "--merge" in refusal.value.hint and task.state() == before


@pytest.mark.long
def test_a_conflict_of_uncommitted_work_alone_makes_no_merge_commit(task):
    write(task.path, {"a": lines(l1="own")})
    commit(task.repo, {"a": lines(l1="base")})
    assert task.update(merge=True, resolve=True).conflicts == ["a"] and task.subjects() == []


def test_a_file_that_was_added_meanwhile_is_named(task):
    commit(task.path, {"a": lines(l1="own"), "own": "own\n"})
    commit(task.repo, {"a": lines(l1="base")})
    task.update(resolve=True)
    write(task.path, {"a": "solved\n", "settings": "secret\n"})
    task.git("add", "--all")
    assert task.update(resolve=True).notes[0].endswith("meanwhile: settings.")


@pytest.mark.long
def test_an_update_that_was_quit_is_not_called_finished(task):
    commit(task.path, {"a": lines(l1="own")})
    commit(task.repo, {"a": lines(l1="base")})
    task.update(resolve=True)
    task.git("rebase", "--quit")
    write(task.path, {"a": "solved\n"})
    with pytest.raises(NotReady, match="on no branch") as refusal:
        task.update(resolve=True)
    assert refusal.value.hint == "stead rewind task before-update"


@pytest.mark.long
def test_the_way_back_of_an_earlier_update_is_not_offered_for_a_later_conflict(task):
    write(task.path, {"a": lines(l1="own")})
    commit(task.repo, {"a": lines(l1="base")})
    task.update(resolve=True)
    write(task.path, {"a": "solved\n"})
    task.update(resolve=True)
    stash = task.git("stash", "create")
    commit(task.path, {"a": "later\n"})
    task.git("update-ref", "ORIG_HEAD", "HEAD~2")  # as that update left it
    task.git("stash", "apply", stash, check=False)
    with pytest.raises(MergeConflict, match="markers remain") as refusal:
        task.update(resolve=True)
    assert "before-update" not in refusal.value.message


def test_a_conflicting_change_that_is_only_staged_is_not_dropped_unseen(task):
    task.git("config", "stash.index", "true")  # with which a newer git applies nothing of such a stash
    write(task.path, {"a": lines(l1="staged")})
    task.git("add", "a")
    write(task.path, {"a": lines(l6="unstaged")})
    commit(task.repo, {"a": lines(l1="base")})
    done = task.update(resolve=True)
    assert task.read("a") == lines(l1="base", l6="unstaged") and task.status() == [" M a"]
    assert "staged of a conflicts" in done.notes[0]
