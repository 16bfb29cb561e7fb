"""A capture is the worktree, byte for byte, and what git would make of it."""

import mmap
import os
import random
import shutil
import subprocess

import pytest

from stead.hostnode.checkpoints.capture import IndexFlag
from stead.hostnode.observation.working_tree import WorkingTree
from tests.support.checkpoints import Task, collect_garbage
from tests.support.git import commit, git, make_repository, needs_git, write
from tests.support.trash_host import publish, rewrite_keeping_time

QUICK_SEEDS = 2
NAMES = ("a", "a/b", "a/b/c", "a.b", "d/e", "d/f", "README.md", "src/app.py", "src", "build/x", "t.txt", "d/u.txt")


def clear_the_way(root, name):
    for above in list((root / name).relative_to(root).parents)[-2::-1]:
        if (root / above).is_symlink() or (root / above).is_file():
            (root / above).unlink()
    file = root / name
    shutil.rmtree(file) if file.is_dir() and not file.is_symlink() else file.unlink(missing_ok=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def do_something(root, rng):
    name = rng.choice(NAMES)
    content = rng.choice([b"", b"one\n", b"two\r\n", b"\0\1"]) + b"%d\n" % rng.randrange(3)
    commands = [
        *(["add", "-A"], ["add", "-f", name], ["add", "-N", name], ["rm", "-rf", "--cached", name]),
        *(["commit", "-qm", "x"], ["commit", "-qam", "x"], ["commit", "-q", "--amend", "-am", "y"]),
        *(["reset", "--hard"], ["reset", "--hard", "HEAD~"], ["reset", "--soft", "HEAD~"], ["clean", "-fd"]),
        *(["stash", "-u"], ["stash", "pop"], ["switch", "--detach"], ["switch", "-C", "other"], ["checkout", name]),
        *(["merge", "HEAD@{3}"], ["cherry-pick", "HEAD@{2}"], ["mv", name, rng.choice(NAMES)]),
    ]
    choice = rng.randrange(16)
    if choice < 5:
        clear_the_way(root, name).write_bytes(content)
    elif choice == 5:
        clear_the_way(root, name)
    elif choice == 6:
        clear_the_way(root, name).symlink_to(rng.choice(["d", "nowhere"]))
    elif choice == 7 and (root / name).is_file():
        (root / name).chmod(0o755)
    elif choice == 8:
        write(root, rng.choice([{".gitignore": rng.choice(["", "d/\n"])}, {".gitattributes": "*.txt text eol=crlf\n"}]))
    else:
        git(root, *rng.choice(commands), check=False)


def test_captures_stay_true_and_whole_through_any_operations(host, repo, seed, monkeypatch):
    rng = random.Random(seed)
    if seed % 2:
        publish(repo)
    if seed % 4 == 3:
        monkeypatch.setattr(WorkingTree, "could_be_watched", False)
    task, taken = Task(host, repo), []
    for _ in range(14):
        for _ in range(rng.randint(1, 4)):
            do_something(task.path, rng)
        capture = task.assert_true()
        checkpoint = task.take()
        assert task.capture(checkpoint) == capture
        taken.append((checkpoint, task.files(capture)))
        if rng.random() < 0.1:
            task.checkpoints.tend(task.id)
    git(task.path, "checkout", "-qf", "--detach", "main")
    git(repo, "branch", "-D", "work", "other", check=False)
    git(repo, "stash", "clear")
    collect_garbage(repo)
    host.restart()
    task.checkpoints.tend(task.id)
    for checkpoint, files in taken:
        task.assert_whole(task.capture(checkpoint))
        assert task.files(task.capture(checkpoint)) == files


def test_odd_names_links_modes_and_binary_files(task):
    names = [os.fsdecode(b"caf\xe9"), "new\nline", 'a"b\\c', ":(glob)*", "-rf", "tab\t/ x ", "é/😀"]
    write(task.path, {name: bytes(range(256)) for name in names} | {".env": "ignored"})
    (task.path / "-rf").chmod(0o755)
    (task.path / "link").symlink_to(os.fsdecode(b"\xff"))
    os.mkfifo(task.path / "pipe")
    assert task.files(task.assert_true()).keys() >= {*names, "link"}
    git(task.path, "add", "-A")
    task.assert_true()
    assert task.take().changed.files == len(names) + 1


@pytest.mark.parametrize(
    ("attribute", "setting", "content"),
    [
        ("", ("core.autocrlf", "true"), b"one\r\ntwo\r\n"),
        ("text eol=crlf", ("core.safecrlf", "false"), b"one\r\ntwo\r\n"),
        ("ident", ("core.safecrlf", "false"), b"$Id: something $\n"),
        ("working-tree-encoding=UTF-16LE", ("core.safecrlf", "false"), "one\n".encode("utf-16le")),
        ("filter=upper", ("filter.upper.smudge", "tr a-z A-Z"), b"ONE\n"),
    ],
)
def test_converted_files_have_raw_bytes_and_gits_view(host, repo, attribute, setting, content):
    git(repo, "config", *setting)
    git(repo, "config", "filter.upper.clean", "tr A-Z a-z")
    commit(repo, {".gitattributes": f"*.dat {attribute}\n", "clean.dat": content, "edited.dat": content})
    task = Task(host, repo)
    capture = task.assert_true()
    assert task.listing(capture.files)["clean.dat"] != task.listing(capture.view)["clean.dat"]
    write(task.path, {"edited.dat": content * 2, "new.dat": content * 3})
    task.assert_true()
    commit(task.path)
    task.assert_true()


def test_line_endings_that_git_has_stored_stay_in_its_view(host, repo):
    commit(repo, {"dos": "one\r\n"})
    commit(repo, {".gitattributes": "* text=auto\n"})
    task = Task(host, repo)
    write(task.path, {"dos": "one\r\ntwo\r\n"})
    task.assert_true()


@pytest.mark.parametrize(
    "init_args", [["--object-format=sha256"], pytest.param(["--ref-format=reftable"], marks=needs_git(2, 45))]
)
def test_other_formats_of_repository(host, tmp_path, init_args):
    task = Task(host, make_repository(tmp_path / "other", init_args=init_args))
    git(task.path, "update-index", "--split-index")
    write(task.path, {"src/app.py": "changed\n", "staged": "staged\n"})
    git(task.path, "add", "staged")
    task.assert_true()
    checkpoint = task.take()
    task.checkpoints.tend(task.id)
    task.assert_whole(task.capture(checkpoint))


@pytest.mark.parametrize("option", ["--no-sparse-index", "--sparse-index"])
def test_a_sparse_checkout_has_only_what_is_on_disk(task, option):
    commit(task.path, {"kept/a": "a\n"})
    task.assert_true()
    git(task.path, "sparse-checkout", "set", option, "kept")
    write(task.path, {"kept/a": "b\n"})
    capture = task.assert_true()
    assert "src/app.py" in task.listing(capture.view).keys() - task.listing(capture.files).keys()
    git(task.path, "sparse-checkout", "disable")
    task.assert_true()


def test_flags_of_the_index_and_the_edits_that_they_hide(task):
    write(task.path, {"intended": "text\n", "empty": ""})
    git(task.path, "add", "-N", "intended")
    git(task.path, "add", "empty")
    git(task.path, "update-index", "--assume-unchanged", "README.md")
    git(task.path, "update-index", "--skip-worktree", "src/app.py")
    write(task.path, {"README.md": "hidden\n", "src/app.py": "hidden too\n"})
    flags = {each.path: each.flags for each in task.special_entries(task.assert_true())}
    assert flags == {
        "intended": IndexFlag.INTENT_TO_ADD,
        "README.md": IndexFlag.ASSUME_UNCHANGED,
        "src/app.py": IndexFlag.SKIP_WORKTREE,
    }
    task.host.restart()
    task.host.refresh()
    task.assert_true()


def test_before_the_first_commit_and_with_no_identity(task, tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    git(task.path, "switch", "--orphan", "fresh")
    assert task.assert_true().head is None
    write(task.path, {"first": "1\n", "second": "2\n"})
    git(task.path, "add", "first")
    task.assert_true()
    checkpoint = task.take()
    task.checkpoints.tend(task.id)
    task.assert_whole(task.capture(checkpoint))


def test_a_stopped_rebase_keeps_its_state_and_the_commits_still_to_come(task):
    commit(task.repo, {"README.md": "theirs\n"})
    commit(task.path, {"README.md": "ours\n"})
    last = commit(task.path, {"later": "later\n"})
    git(task.path, "rebase", "main", check=False)
    capture = task.assert_true()
    assert "rebase-merge/git-rebase-todo" in task.listing(capture.operation)
    assert last in capture.operation_commits
    assert "REBASE_HEAD" in capture.operation_refs
    task.take()
    git(task.path, "rebase", "--abort")
    git(task.path, "reset", "--hard", "main")
    assert task.assert_true().operation is None
    collect_garbage(task.repo)
    task.checkpoints.tend(task.id)
    task.assert_whole(capture)


def test_inner_repositories_give_their_commit_and_name_the_work_that_is_not_saved(task, tmp_path):
    git(task.path, "submodule", "add", make_repository(tmp_path / "library"), "sub")
    commit(task.path)
    assert task.assert_true().repositories == []
    commit(task.path / "sub", {"more": "more\n"})
    write(task.path, {"sub/src/app.py": "edited\n"})
    make_repository(task.path / "nested")
    assert task.assert_true().repositories == ["nested"]
    assert "not saved: nested." in task.take().warning
    assert task.assert_true().changed_submodules == ["sub"]
    git(task.path / "sub", "reset", "--hard")
    assert task.assert_true().changed_submodules == []


def test_a_rewrite_that_keeps_size_and_time_is_captured(task):
    for content in (b"aaa\n", b"bbb\n", b"ccc\n"):
        rewrite_keeping_time(task.path / "README.md", content.decode() * 2)
        assert task.text(task.take(), "README.md") == content * 2


def test_lost_events_lose_no_change(task, monkeypatch):
    write(task.path, {"README.md": "first\n", "new": "first\n"})
    task.assert_true()
    job = task.host.workspaces.observer._checkouts[task.id]
    monkeypatch.setattr(job, "on_event", lambda *event: job.on_events_lost())
    write(task.path, {"README.md": "again\n", "new": "again\n", "src/app.py": "too\n"})
    task.assert_true()


def test_a_verbs_checkpoint_has_writes_that_raised_no_event(task, tmp_path):
    write(task.path, {"new": "aaaa"})
    os.link(task.path / "README.md", tmp_path / "elsewhere")
    with open(task.path / "new", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        task.assert_true()
        mapped[:4] = b"bbbb"
        (tmp_path / "elsewhere").write_text("through the link\n")
        assert task.files(task.capture(task.checkpoints.take(task.id, "rewind"))) == task.on_disk()


def test_an_ordinary_save_starts_no_git_and_the_repository_gains_no_object(host, repo, monkeypatch):
    commit(repo, {".gitattributes": "* text=auto\n"})
    task = Task(host, repo)
    task.take()
    objects = git(repo, "count-objects")
    write(task.path, {"src/app.py": "saved\n", "new/file": "new\n"})
    started, start = [], subprocess.Popen

    def note(command, *args, **options):
        if str(task.folder) in options["env"].get("GIT_OBJECT_DIRECTORY", ""):
            started.append(command)
        return start(command, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", note)
        checkpoint = task.take()
        assert started == []
    assert checkpoint.changed.paths == ["new/file", "src/app.py"]
    assert git(repo, "count-objects") == objects
