"""`update --resolve`: a conflict is left in the worktree, solved there, and then finished or given up."""

import os

import pytest

from stead import GitFailed, MergeConflict, NotReady
from stead.messages.rewinding import Rewind
from tests.support.based_tasks import BasedTask, lines
from tests.support.git import commit, git, make_repository, write


def clash(task):
    commit(task.path, {"a": lines(l1="own")}, "Own")
    commit(task.repo, {"a": lines(l1="base")})


def give_up(task):
    task.host.call(Rewind(task.id, "before-update"))


def test_a_write_that_keeps_git_from_beginning_a_conflict_stays(task):
    write(task.path, {"a": lines(l1="own")})
    commit(task.repo, {"a": lines(l1="base")})
    task.hook("pre-rebase", "echo late > b; exit 1")
    with pytest.raises(GitFailed, match="pre-rebase"):
        task.update(resolve=True)
    assert task.status() == [" M a", " M b"] and task.subjects() == []


@pytest.mark.parametrize(
    ("merge", "ending"),
    [(False, "update"), (True, "update"), (False, "continue"), (True, "abort"), (False, "rewind"), (True, "rewind")],
)
def test_uncommitted_work_is_never_on_the_branch_and_comes_back(task, merge, ending):
    for key in ("rebase.autoStash", "rebase.updateRefs", "rebase.autoSquash", "merge.autoStash"):
        task.git("config", key, "true")
    clash(task)
    task.git("branch", "stacked", stacked := task.git("rev-parse", "HEAD"))
    write(task.path, {"b": "staged\n", "added": "added\n"})
    task.git("add", "b", "added")
    write(task.path, {"b": "unstaged\n", "untracked": "u\n"})
    (task.path / "c").unlink()
    before, status = task.state(), task.status()

    left = task.update(merge=merge, resolve=True)

    assert (
        left.conflicts == ["a"] and "<<<<<<<" in task.read("a") and "rewind task before-update" in left.next_steps[-1]
    )
    assert task.git("rev-parse", "task") == stacked
    with pytest.raises(NotReady) as refusal:
        task.update()
    assert refusal.value.hint.endswith("--resolve")
    write(task.path, {"a": "solved\n"})
    if ending == "rewind":
        give_up(task)
        assert task.state() == before
    elif ending == "abort":
        task.git("add", "a")
        task.git("merge", "--abort")
    elif ending == "continue":
        task.git("add", "a")
        task.git("-c", "core.editor=true", "rebase", "--continue")
    else:
        task.git("gc", "--prune=now")
        done = task.update(merge=merge, resolve=True)
        assert done.went_on and not done.next_steps and task.status() == status and task.git("show", ":b") == "staged"
    if ending in ("update", "continue"):
        assert task.subjects() == ["Own", "Merge branch 'main' into task"][: 1 + merge]
        assert (task.git("diff", "--name-only", "main", "task"), task.git("show", "task:a")) == ("a", "solved")
    assert (task.read("b"), task.read("added"), (task.path / "c").exists()) == ("unstaged\n", "added\n", False)
    assert (task.git("stash", "list"), task.git("rev-parse", "stacked")) == ("", stacked)


def test_awkward_uncommitted_work_comes_back_as_it_was(task):
    clash(task)
    odd = os.fsdecode(b":odd *\n\xff")
    (task.path / "b").unlink()
    write(task.path, {"b/inner": "was a file\n", odd: "staged\n", "gone": "only in the index\n", "meant": "m\n"})
    task.git("--literal-pathspecs", "add", "b", odd, "gone")
    task.git("add", "--intent-to-add", "meant")
    write(task.path, {odd: "unstaged\n"})
    (task.path / "gone").unlink()
    (task.path / "c").chmod(0o755)
    (task.path / "src/d").unlink()
    (task.path / "src/d").symlink_to("../c")
    status = task.status()
    task.update(resolve=True)
    write(task.path, {"a": "solved\n"})
    task.update(resolve=True)
    assert task.status() == status
    assert (task.read(odd), task.git("show", ":gone")) == ("unstaged\n", "only in the index")


def test_each_conflict_is_solved_in_turn_and_that_of_uncommitted_work_last(task):
    clash(task)
    commit(task.path, {"b": "own\n"}, "Second")
    write(task.path, {"c": "draft\n"})
    (task.repo / "b").unlink()
    commit(task.repo, {"c": "base\n"})
    before = task.state()
    assert task.update(resolve=True).conflicts == ["a"]
    write(task.path, {"a": "solved\n", "src/d": "needed too\n"})
    second = task.update(resolve=True)
    assert second.conflicts == ["b"] and "meanwhile: src/d" in second.notes[0] and "no markers" in second.notes[1]
    (task.path / "b").unlink()
    assert task.update(resolve=True).conflicts == ["c"] and "draft" in task.read("c")
    with pytest.raises(MergeConflict, match=r"markers remain.*\n  c\n.*\nTo give up"):
        task.update(resolve=True)
    write(task.path, {"c": "both\n"})
    assert not task.update(resolve=True).next_steps
    assert (task.subjects(), task.status(), task.git("stash", "list")) == (["Own"], [" M c"], "")
    give_up(task)
    assert task.state() == before


def test_markers_stop_it_even_once_staged_but_not_those_that_a_side_has(task):
    quoted = "Example\n=======\n<<<<<<< HEAD\n"
    commit(task.path, {"a": lines(l1="own") + quoted}, "Own")
    commit(task.repo, {"a": lines(l1="base")})
    task.update(resolve=True)
    marked = task.read("a")
    for text, is_staged in (("own\n=======\nbase\n" + quoted, False), (marked, True)):
        write(task.path, {"a": text})
        if is_staged:
            task.git("add", "a")
        before = task.state()
        with pytest.raises(MergeConflict, match="markers remain"):
            task.update(resolve=True)
        assert task.state() == before
    write(task.path, {"a": quoted})
    assert not task.update(resolve=True).next_steps and task.subjects() == ["Own"]


def test_a_hook_that_refuses_the_solution_leaves_it_and_the_parked_work(task):
    clash(task)
    write(task.path, {"b": "draft\n"})
    task.update(merge=True, resolve=True)
    write(task.path, {"a": "solved\n"})
    hook, before = task.hook("pre-commit", "echo untidy >&2; exit 1"), task.state()
    with pytest.raises(GitFailed, match="untidy"):
        task.update(resolve=True)
    assert task.state() == before
    hook.unlink()
    task.update(resolve=True)
    assert (task.read("a"), task.read("b"), task.status()) == ("solved\n", "draft\n", [" M b"])


def test_a_solution_does_not_take_back_the_bases_submodule(host, repo, tmp_path):
    library = make_repository(tmp_path / "library")
    git(repo, "submodule", "add", library, "one")
    commit(repo)
    task = BasedTask(host, repo)
    commit(library, {"newer": "newer\n"})
    git(repo, "submodule", "update", "--remote")
    clash(task)
    task.update(resolve=True)
    write(task.path, {"a": "solved\n"})
    task.update(resolve=True)
    assert (task.git("diff", "--name-only", "main"), task.read("one/newer")) == ("a", "newer\n")


def test_a_file_that_was_only_taken_out_of_the_index_is_not_overwritten(host, repo):
    write(repo, {".env": "sample\n"})
    git(repo, "add", "--force", ".env")
    commit(repo)
    clash(task := BasedTask(host, repo))
    task.git("rm", "--cached", ".env")
    write(task.path, {".env": "secret\n"})
    with pytest.raises(MergeConflict, match=r"\.env"):
        task.update(resolve=True)
    assert task.read(".env") == "secret\n"


def test_an_untracked_file_is_never_parked(task):
    write(task.path, {"settings": "secret\n"})
    commit(task.repo, {"settings": "sample\n"})
    before = task.state()
    with pytest.raises(MergeConflict, match="settings\nMove each away"):
        task.update(resolve=True)
    assert task.state() == before


def test_a_merge_is_left_as_a_merge(task):
    clash(task)
    task.git("config", "merge.ff", "only")
    left = task.update(merge=True, resolve=True)
    assert "stead update task --merge --resolve" in left.next_steps[1] and task.status() == ["UU a"]


def test_a_conflict_is_not_left_if_git_would_overwrite_an_ignored_file_on_the_way(task):
    write(task.path, {".env": "secret\n"})
    task.git("add", "--force", ".env")
    commit(task.path, {"a": lines(l1="own")})
    task.git("rm", "--cached", ".env")
    commit(task.path, {".env": "newer secret\n"})
    commit(task.repo, {"a": lines(l1="base")})
    before = task.state()
    with pytest.raises(MergeConflict, match=r"\.env"):
        task.update(resolve=True)
    assert task.state() == before


@pytest.mark.parametrize("holder", ["a later commit", "parked by a rebase", "parked by a merge"])
def test_going_on_waits_while_an_ignored_file_that_was_made_meanwhile_is_in_the_way(task, holder):
    clash(task)
    write(task.path, {".env": "own\n"})
    task.git("add", "--force", ".env")
    if holder == "a later commit":
        commit(task.path)
    options = {"resolve": True, "merge": holder == "parked by a merge"}
    assert task.update(**options).conflicts == ["a"]
    write(task.path, {"a": lines(l1="both"), ".env": "made meanwhile\n"})
    with pytest.raises(MergeConflict, match=r"(?s)would be overwritten.*\.env"):
        task.update(**options)
    assert (task.path / ".env").read_text() == "made meanwhile\n"
    (task.path / ".env").unlink()
    assert not task.update(**options).conflicts and (task.path / ".env").read_text() == "own\n"
