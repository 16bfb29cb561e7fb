"""When checkpoints are taken, how long they stay, and where they go with their worktree."""

import errno
import math
import os
import time
from datetime import UTC, datetime

import pytest

from stead.hostnode.checkpoints import pacing, retention, storage, tracker
from stead.hostnode.checkpoints.crowds import thin_out
from stead.hostnode.checkpoints.history import History
from stead.messages import codec
from stead.messages.checkpoint import Checkpoint, MeasureCheckpoints
from stead.messages.errors import DiskFull, NotFound, SteadError, StoreTooNew
from stead.messages.trash import TRASH, EmptyTrashEntry
from tests.support.checkpoints import Task, collect_garbage
from tests.support.git import commit, git, write
from tests.support.trash_host import publish
from tests.support.waiting import until
from tests.support.workspace_host import write_script

HOUR, DAY = 3600, 86400


def captured(task, change):
    """Waits for the background alone."""
    told = []
    task.checkpoints.on_capture.append(told.append)
    change()
    until(lambda: task.id in told)


def blob(task, content):
    return git(task.repo, "hash-object", "--stdin", input=content)


def anchors(repo):
    return git(repo, "for-each-ref", "--format=%(objectname)", "refs/stead").split()


def forget_what_was_lent(host):
    host.restart()
    host.refresh()


def test_a_first_one_follows_a_create_and_another_each_pause(host, repo, monkeypatch):
    monkeypatch.setattr(pacing, "QUIET_S", 0.1)
    task = Task(host, repo, awaits_first=False)
    assert [each.cause for each in until(task.history)] == ["first"]
    write(task.path, {"README.md": "edited\n"})
    until(lambda: len(task.history()) == 2)
    assert (task.history()[0].cause, task.history()[0].changed.paths) == ("change", ["README.md"])
    assert task.take() == task.history()[0]


def test_changes_that_keep_coming_are_saved_every_half_minute(monkeypatch):
    monkeypatch.undo()
    pace = pacing.Pace()
    assert pace.save_in_s(0) == math.inf
    waits = []
    for second in range(31):
        pace.note_change(second)
        waits.append(pace.save_in_s(second))
    assert waits == [2] * 29 + [1, 0]


@pytest.mark.parametrize(
    ("file", "command"),
    [("README.md", "reset --hard"), ("new", "clean -f"), ("README.md", "checkout ."), ("README.md", "stash")],
)
def test_work_that_git_drops_before_the_pause_is_rescued(task, file, command):
    captured(task, lambda: write(task.path, {file: "precious\n"}))
    git(task.path, *command.split())
    rescued = until(lambda: next((each for each in task.history() if each.cause == "rescue"), None))
    assert task.text(rescued, file) == b"precious\n"


def test_further_edits_need_no_rescue(task):
    for number in range(3):
        with open(task.path / "README.md", "a") as file:
            file.write(f"{number}\n")
        task.checkpoints.current(task.id)
    assert len(task.history()) == 1


@pytest.mark.parametrize("has_remote", [False, True])
def test_a_commit_outlives_its_branch_and_is_freed_with_its_checkpoint(host, repo, has_remote):
    if has_remote:
        publish(repo)
    task = Task(host, repo)
    dropped = commit(task.path, {"secret": "committed\n"})
    write(task.path, {"secret": "staged\n"})
    git(task.path, "add", "secret")
    write(task.path, {"secret": "edited\n"})
    capture = task.checkpoints.current(task.id)
    git(task.path, "checkout", "-qf", "--detach", "main")
    git(repo, "branch", "-D", "work")
    collect_garbage(repo)
    task.take()
    assert capture in map(task.capture, task.history())
    task.checkpoints.tend(task.id)
    task.assert_whole(capture)
    assert anchors(repo) == ([git(repo, "rev-parse", "main")] if has_remote else [])

    forget_what_was_lent(host)
    task.checkpoints.tend(task.id, time.time() + 15 * DAY)
    (newest,) = task.history()
    task.assert_whole(task.capture(newest))
    contents = (b"committed\n", b"staged\n", b"edited\n")
    assert list(filter(task.holds, [dropped, *(blob(task, each) for each in contents)])) == []


def test_a_forced_push_leaves_no_ref_on_what_it_removed(host, repo):
    first = git(repo, "rev-parse", "HEAD")
    purged = commit(repo, {"secret": "secret\n"})
    publish(repo)
    task = Task(host, repo)
    capture = task.capture(task.take())
    assert anchors(repo) == [purged]
    for folder in (repo, task.path):
        git(folder, "reset", "--hard", first)
    git(repo, "push", "--force", "origin", "main")
    until(lambda: anchors(repo) == [first])
    collect_garbage(repo)
    task.assert_whole(capture)


def test_no_hook_runs(host, repo, tmp_path):
    publish(repo)
    task = Task(host, repo)
    write(task.path, {".gitattributes": "* text\n", "dos": "one\r\n"})
    for name in ("reference-transaction", "post-index-change"):
        write_script(repo / ".git/hooks" / name, f"touch {tmp_path}/ran")
    task.take()
    task.checkpoints.tend(task.id)
    assert anchors(repo)
    assert not (tmp_path / "ran").exists()


def test_age_thins_them_out():
    now = 100 * DAY
    ages = [
        20 * DAY,
        19 * DAY,
        3 * DAY - 10,
        3 * DAY - 20,
        2 * DAY - 5,
        5 * HOUR - 1,
        5 * HOUR - 2,
        4 * HOUR - 1,
        60,
        59,
    ]
    made = [
        Checkpoint(str(age), datetime.fromtimestamp(now - age, UTC), "change", "x" * (age == 20 * DAY)) for age in ages
    ]
    dropped = set(ages) - {int(each.id) for each in retention.by_age(made, now)}
    assert dropped == {19 * DAY, 3 * DAY - 10, 5 * HOUR - 1}
    assert retention.by_age(made, now + 30 * DAY) == [made[0], made[-1]]


def test_the_budget_drops_the_oldest_but_never_the_newest_or_a_label(task, configure):
    for number in range(6):
        write(task.path, {"data": os.urandom(200_000)})
        newest = task.take("keep" * (number == 1))
    configure(checkpoint_budget_gb=0.0003)
    task.checkpoints.tend(task.id, time.time() + HOUR / 2)
    assert [(each.id == newest.id, each.label) for each in task.history()] == [(True, ""), (False, "keep")]
    assert 400_000 < task.host.call(MeasureCheckpoints()) < 600_000
    assert "more than the budget" in task.host[task.id].checkpoint_problem


def test_a_large_file_is_left_out_and_named(host, repo, configure):
    commit(repo, {"unchanged": "x" * 2000})
    configure(checkpoint_file_mb=0.001)
    task = Task(host, repo)
    write(task.path, {"big": "x" * 2000, "README.md": "y" * 2000, "small": "z"})
    capture = task.capture(checkpoint := task.take())
    assert capture.left_out == ["README.md", "big"]
    assert "README.md, big" in checkpoint.warning
    assert task.files(capture).keys() == {".gitignore", "src/app.py", "small", "unchanged"}
    assert "README.md" in task.listing(capture.view)


def test_a_crowd_of_untracked_files_is_left_out_and_the_rest_is_saved(host, repo, configure):
    configure(checkpoint_untracked_files=20)
    task = Task(host, repo)
    write(task.path, {"out/cache/notes": "early\n"})
    task.take()
    write(task.path, {f"out/cache/{n % 3}/{n}": "x" for n in range(40)} | {"README.md": "edited\n", "src/new": "new\n"})
    checkpoint = task.take()
    assert "more than 20 untracked files" in checkpoint.warning
    assert "out/cache/" in host[task.id].checkpoint_problem
    saved = [task.text(checkpoint, name) for name in ("README.md", "src/new", "out/cache/notes")]
    assert saved == [b"edited\n", b"new\n", b"early\n"]
    write(task.path, {".gitignore": "out/\n"})
    task.assert_true()
    assert host[task.id].checkpoint_problem == ""


def test_any_shape_of_crowd_stays_within_the_limit():
    assert thin_out({*map(str, range(99)), "src/new"}, (), 10) == ({"src/new": None}, ["."])
    assert thin_out({f"{n}/file" for n in range(99)}, ["7/file"], 10) == ({"7/file": None}, [""])


def test_a_full_disk_is_shown_until_it_has_passed(task, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(pacing, "QUIET_S", 0.01)
    monkeypatch.setattr(tracker, "_RETRY_S", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(History, "add", full)
        write(task.path, {"README.md": "edited\n"})
        assert "No space left" in until(lambda: task.host[task.id].checkpoint_problem)
        with pytest.raises((OSError, DiskFull)):
            task.take()
    until(lambda: not task.host[task.id].checkpoint_problem)
    assert task.text(task.history()[0], "README.md") == b"edited\n"


def test_what_a_power_cut_leaves_unfinished_is_written_again(task):
    task.take("before")
    write(task.path, {"new": "unflushed\n"})
    task.checkpoints.current(task.id)
    oid, folder = blob(task, b"unflushed\n"), task.folder

    def cut():
        os.truncate(folder / "objects" / oid[:2] / oid[2:], 3)
        os.utime(folder / "objects" / oid[:2] / oid[2:], (1, 1))
        os.truncate(folder / "history", (folder / "history").stat().st_size - 5)

    task.host.restart(meanwhile=cut)
    task.host.refresh()
    assert task.text(task.take("after"), "new") == b"unflushed\n"
    assert [each.label for each in History(folder / "history").checkpoints()] == ["before", "after"]


@pytest.mark.parametrize("place", [18, 60], ids=["length", "content"])
def test_a_damaged_record_costs_no_other(task, place):
    write(task.path, {"new": "work"})
    labelled = task.take("good")

    def damage():
        with open(task.folder / "history", "r+b") as file:
            file.seek(place)
            file.write(b"\x01")

    task.host.restart(meanwhile=damage)

    assert task.history() == [labelled]
    assert "was damaged" in task.checkpoints.catalog.record(task.id).checkpoint_problem
    assert task.text(labelled, "new") == b"work"


def test_a_newer_format_is_refused_untouched(task):
    task.take()
    folder, newer = task.folder, codec.encode({"format": storage.FORMAT.version + 1})
    task.host.restart(meanwhile=lambda: (folder / "about").write_bytes(newer))
    task.host.refresh()
    with pytest.raises(StoreTooNew):
        task.take()
    assert "newer Stead" in until(lambda: task.host[task.id].checkpoint_problem)
    assert (folder / "about").read_bytes() == newer


def test_one_is_found_by_id_label_or_age(task):
    first = task.take("one")
    assert task.take("two").id != first.id
    find = task.checkpoints.find
    assert find(task.id, "one") == find(task.id, first.id) == find(task.id, first.id[:7]) == first
    assert find(task.id, "0s").label == "two"
    for text in ("10m", "three", ""):
        with pytest.raises(NotFound):
            find(task.id, text)


def test_they_wait_in_the_trash_come_back_and_are_erased_with_it(host, repo):
    publish(repo)
    task = Task(host, repo)
    write(task.path, {"new": "early\n"})
    early = task.take("early")
    write(task.path, {"new": "late\n"})
    host.delete(task.id)
    with pytest.raises(SteadError):
        task.history()
    host.restart()
    task.checkpoints.sweep()
    collect_garbage(repo)
    task.id = host.restore_only_entry()
    assert task.text(early, "new") == b"early\n"
    until(lambda: task.text(task.history()[0], "new") == b"late\n")
    host.delete(task.id)
    (entry_id,) = host.registry.of(TRASH).all()
    host.call(EmptyTrashEntry(entry_id))
    assert task.checkpoints.folders.ids() == anchors(repo) == []


def test_they_follow_a_repository_that_has_moved(task, tmp_path):
    checkpoint = task.take()
    task.repo = task.repo.rename(tmp_path / "moved")
    git(task.repo, "worktree", "repair", task.path)
    task.host.register(task.repo)
    task.host.refresh()
    write(task.path, {"new": "new\n"})
    task.assert_true()
    task.assert_whole(task.capture(checkpoint))


def test_automatic_ones_can_be_turned_off(host, repo, configure):
    configure(checkpoints="false")
    task, told = Task(host, repo, awaits_first=False), []
    task.checkpoints.on_capture.append(told.append)
    until(lambda: told)
    assert task.history() == []
    assert [task.take()] == task.history()


def test_many_files_are_saved_as_packs_and_outlast_the_repositorys_copies(task):
    write(task.path, {f"many/{number}": f"staged {number}\n" for number in range(100)})
    git(task.path, "add", "many")
    write(task.path, {f"many/{number}": f"edited {number}\n" for number in range(100)})
    capture = task.capture(task.take())
    git(task.path, "reset", "--hard")
    collect_garbage(task.repo)
    task.assert_whole(capture)
    assert len(list(task.folder.glob("objects/??/*"))) < 100
