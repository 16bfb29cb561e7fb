import shutil

import pytest

from stead import ConflictPair, DiffTotal
from stead.hostnode.machine import inotify
from stead.hostnode.observation.observer import Observer
from stead.hostnode.review import live, repository_job, trials, work
from stead.hostnode.review.trees import Differ
from tests.hostnode.observation.bench import GitLog
from tests.support.git import commit, git
from tests.support.review import Task, edited
from tests.support.waiting import until
from tests.support.workspace_host import write_script


@pytest.fixture
def tried(monkeypatch):
    """Each pair of commits whose merge is tried."""
    pairs, real = [], trials.trial_merges

    def counting(root, commits, *args, **options):
        pairs.extend(commits)
        return real(root, commits, *args, **options)

    monkeypatch.setattr(trials, "trial_merges", counting)
    return pairs


def test_conflicts_reach_the_mirror_unasked(site, repo):
    desk, project = site.desk, site.desk.projects.add(repo, host=site.host)
    one, two = (Task.new(desk, project, name, {"a": edited(at1=name)}) for name in ("one", "two"))

    def rivals(task):
        return task.mirrored.conflicts is not None and [each.with_ for each in task.mirrored.conflicts]

    until(lambda: rivals(one) == [two.id] and rivals(two) == [one.id])
    commit(repo, {"a": edited(at1="two")})
    until(lambda: rivals(one) == ["base", two.id])
    pairs = (ConflictPair(one.id, "base", ("a",)), ConflictPair(one.id, two.id, ("a",)))
    assert desk.review.conflicts().pairs == desk.review.conflicts(one.id).pairs == pairs
    assert desk.review.conflicts(two.id).pairs == (ConflictPair(two.id, one.id, ("a",)),)
    two.write({"a": edited(at1="one")})  # which changes none of its counts
    until(lambda: rivals(one) == ["base"])
    site.stop_host()
    assert "unreachable" in desk.review.conflicts().unknown[one.id]
    site.start_host()
    assert one.conflicts() == {"base": ["a"]}


def test_a_merge_is_tried_only_where_paths_meet_and_only_when_they_change(new, repo, tried):
    one, two = new("one", {"a": edited(at1="one")}), new("two", {"b": "two\n", "lib/new": "1"})
    commit(repo, {"lib/c": "base\n"})
    assert (one.conflicts(), len(tried)) == ({}, 0)
    two.write({"a": edited(at20="two")})
    assert (one.conflicts(), len(tried)) == ({}, 1)
    two.commit({"b": "again\n"})
    one.write({"more": "1"})
    commit(repo, {"lib/d": "base\n"})
    assert (one.conflicts(), len(tried)) == ({}, 1)
    two.write({"a": edited(at1="two")})
    assert (one.conflicts(), len(tried)) == ({two.id: ["a"]}, 2)


@pytest.fixture
def no_watches(monkeypatch):
    monkeypatch.setattr(inotify, "default_budget", lambda: 0)
    monkeypatch.setattr(Observer, "_poll_one_checkout", lambda self: None)


@pytest.mark.usefixtures("no_watches")
def test_a_polled_checkout_without_a_task_is_scanned_only_if_its_base_has_moved_on(desk, new, repo, monkeypatch):
    one, main = new("one"), desk.workspaces.find(str(repo))
    one.commit({"a": edited(at1="one")})
    desk.refresh()
    git_log = GitLog(monkeypatch)
    assert not desk.review.conflicts().pairs
    assert {root for root, _ in git_log.scans()} == {one.path}
    git(repo, "remote", "add", "origin", repo)
    git(repo, "fetch", "origin", "one:refs/remotes/origin/main")
    git(repo, "remote", "set-head", "origin", "main")
    desk.refresh()
    (repo / "a").write_text(edited(at1="main"))
    assert ConflictPair(main.id, "base", ("a",)) in desk.review.conflicts().pairs


def test_renames_and_clashes_of_a_file_with_a_folder_meet(new):
    one, two = new("one", {"x": "file"}), new("two", {"x/y": "inside", "lib/new": "1", "a": edited(at1="two")})
    one.git("mv", "lib", "moved")
    one.git("mv", "a", "z")
    assert one.conflicts() == {two.id: ["moved/new", "x"]}
    one.write({"z": edited(at1="one")})
    assert two.conflicts() == {one.id: ["moved/new", "x", "z"]}


def test_tasks_with_different_fork_points_are_not_blamed_for_the_base(new, repo):
    early = new("early", {"a": edited(at1="early"), "b": "early\n"})
    git(repo, "mv", "a", "z")
    commit(repo, {"b": "base\n"})
    late = new("late", {"z": edited(at20="late")})
    assert early.conflicts() == {"base": ["b"]}
    late.write({"z": edited(at1="late")})
    assert late.conflicts() == {early.id: ["z"]}


def test_a_stacked_task_conflicts_only_with_what_its_parent_did_later(new):
    parent, other = new("parent"), new("other", {"a": edited(at1="other")})
    parent.commit({"a": edited(at1="parent"), "b": edited(at1="parent")})
    child = new("child", {"b": edited(at1="child")}, base="parent")
    assert child.conflicts() == {}
    parent.git("checkout", "main", "--", "b")
    assert parent.conflicts() == {other.id: ["a"], child.id: ["b"]}
    parent.commit()
    assert child.conflicts() == {"base": ["b"], parent.id: ["b"]}


def test_merge_attributes_apply(new, repo):
    commit(repo, {".gitattributes": "a merge=union\n"})
    one, two = new("one", {"a": edited(at1="one")}), new("two", {"a": edited(at1="two")})
    assert one.conflicts() == {}
    for task in (one, two):
        task.write({".gitattributes": "a -merge\n", "a": edited(**{"at1" if task is one else "at20": "x"})})
    assert one.conflicts() == {two.id: ["a"]}


def test_a_task_that_goes_takes_its_conflicts_along(new, desk):
    one, deleted, lost = (new(name, {"a": name}) for name in ("one", "deleted", "lost"))
    assert one.conflicts().keys() == {deleted.id, lost.id}
    desk.tasks.delete(deleted.mirrored.tasks[0].id)
    desk.sync()
    shutil.rmtree(lost.path)
    assert (one.conflicts(), lost.conflicts()) == ({}, None)


def test_a_failed_trial_is_unknown_until_it_works(new, repo, desk):
    commit(repo, {".gitattributes": "a merge=own\n"})
    git(repo, "config", "merge.own.name", "Has no command")
    one, two = new("one", {"a": "one\n"}), new("two", {"a": "two\n"})
    assert one.conflicts() is None
    assert one.mirrored.git.total == DiffTotal(1, 1, 30)
    assert "lacks command line" in desk.review.conflicts().unknown[two.id]
    git(repo, "config", "merge.own.driver", "false")
    assert desk.review.conflicts(one.id).pairs == (ConflictPair(one.id, two.id, ("a",)),)


def test_past_a_limit_nothing_passes_for_free_of_conflicts(new, monkeypatch, tried):
    monkeypatch.setattr(repository_job, "MAX_RIVALS", 1)
    monkeypatch.setattr(work, "MAX_FILES", 70)
    apart, one, two = new("apart", {"b": "1"}), new("one"), new("two")
    for task in (one, two):
        task.write({f"file{number:02}": task.id for number in range(60)})
    assert len(one.conflicts()[two.id]) == 50
    assert one.mirrored.conflicts[0].more_paths == 10
    tried.clear()
    third = new("third", {"file00": "3"})
    assert (one.conflicts(), apart.conflicts(), tried) == (None, {}, [])
    assert "too many to compare" in third.mirrored.review_problem
    third.commit({f"other{number}": "" for number in range(80)})
    assert (third.conflicts(), third.mirrored.git.total, apart.conflicts()) == (None, None, None)
    assert two.id in one.conflicts()
    assert str(third.path) in one.mirrored.review_problem


def test_a_refresh_does_not_wait_for_ever_for_a_merge_driver(new, repo, desk, tmp_path, monkeypatch):
    commit(repo, {".gitattributes": "a merge=slow\n"})
    git(repo, "config", "merge.slow.driver", f"until [ -e '{tmp_path}/go' ]; do sleep 0.02; done; false")
    one, two = new("one", {"a": "one\n"}), new("two")
    assert one.conflicts() == {}
    with monkeypatch.context() as patched:
        patched.setattr(live, "_PATIENCE_S", 0.2)
        two.write({"a": "two\n"})
        assert (one.conflicts(), two.conflicts()) == (None, None)
    (tmp_path / "go").touch()
    assert desk.review.conflicts(one.id).pairs == (ConflictPair(one.id, two.id, ("a",)),)


def test_a_save_in_a_large_change_reads_only_that_file(new, monkeypatch):
    task = new("t", {f"many/{number}": f"{number}\n" for number in range(100)})
    task.git("mv", "a", "z")
    task.conflicts()
    asked, real = [], Differ.changes
    monkeypatch.setattr(Differ, "changes", lambda *args: asked.append(args[3:]) or real(*args))
    task.write({"lib/c": "1\n"})
    task.conflicts()
    assert (task.mirrored.git.total, asked) == (DiffTotal(102, 101, 9), [(["lib/c"],)])
    task.write({"z": "no longer a rename\n"})
    task.conflicts()
    assert task.mirrored.git.total == DiffTotal(103, 102, 39)


def test_a_checkout_is_a_rival_only_once_it_has_a_task(new, repo, desk, project):
    one = new("one", {"a": "one\n"})
    (repo / "a").write_text("here\n")
    assert one.conflicts() == {}
    here = Task.new(desk, project, "here", in_place=True)
    assert one.conflicts() == {here.id: ["a"]}


def test_a_trial_starts_a_merge_driver_outside_the_worktrees(new, repo):
    (repo / "tools").mkdir()
    write_script(repo / "tools/merge", 'echo merged > "$1"; echo rewritten > "$2"')
    commit(repo, {"lib/.gitattributes": "c merge=own\n"})
    git(repo, "config", "merge.own.driver", "./tools/merge %A %P")
    one, two = new("one", {"lib/c": "one\n", "a": "one\n"}), new("two", {"lib/c": "two\n", "a": "two\n"})
    assert one.conflicts() == {two.id: ["a"]}
    assert [(task.path / "lib/c").read_text() for task in (one, two)] == ["one\n", "two\n"]


def test_a_merge_attribute_that_the_base_has_just_added_applies(new, repo):
    one = new("one", {"a": edited(at1="one")})
    commit(repo, {"a": edited(at1="base")})
    assert one.conflicts() == {"base": ["a"]}
    commit(repo, {".gitattributes": "a merge=union\n"})
    assert one.conflicts() == {}


def test_a_base_that_moves_on_costs_no_process_for_each_task(new, repo, desk, monkeypatch):
    tasks = [new(name) for name in "wxyz"]
    for task in tasks:
        task.commit({task.id: "own\n"})
    desk.refresh()
    log = GitLog(monkeypatch)
    commit(repo, {"a": "moved\n"})
    desk.refresh()
    assert sum("merge-base" in command for command in log) == 1
    git(repo, "merge", "--no-edit", "w")
    desk.refresh()
    assert [task.mirrored.git.total.files for task in tasks] == [0, 1, 1, 1]
