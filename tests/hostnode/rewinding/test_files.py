"""Which files a rewind writes, and which it leaves."""

import os
import random
import shutil

import pytest

from stead.hostnode.machine.disk import Mounts
from stead.hostnode.rewinding.swapping import Swap
from stead.messages.errors import InvalidInput, NotFound, PathTaken, StoreCorrupt
from tests.support.git import commit, git, make_repository, nest_repository, write
from tests.support.rewinding import left_alone
from tests.support.worktree_state import admin_dir, prune_everything, state


def versions(path):
    files = (file for file in path.rglob("*") if ".git" not in file.parts and not file.is_dir())
    return {str(file.relative_to(path)): (file.lstat().st_ino, file.lstat().st_ctime_ns) for file in files}


def test_a_rewind_writes_what_differs_and_can_be_rewound(task):
    write(task.path, {"swap": "a file", "run": "#!/bin/sh\n", "-\n\udcff*": b"\0\r\n", "secret": "one"})
    (task.path / "run").chmod(0o755)
    (task.path / "secret").chmod(0o600)
    (task.path / "link").symlink_to("src")
    first, checkpoint = state(task.path), task.save()
    for name in ("swap", "link", "-\n\udcff*"):
        (task.path / name).unlink()
    write(task.path, {"swap/deep/file": "below", "link": "a file", "secret": "two", "new/file": "new"})
    (task.path / "run").chmod(0o644)
    commit(task.path)
    second, untouched = state(task.path), versions(task.path)["README.md"]

    rewound = task.rewind(checkpoint)

    assert state(task.path) == first
    assert (rewound.files_written, rewound.files_removed) == (5, 2)
    assert versions(task.path)["README.md"] == untouched
    assert (task.path / "secret").stat().st_mode & 0o777 == 0o600
    assert not (task.path / "new").exists()
    assert not task.rewind(checkpoint).changed
    task.rewind(rewound.before.id)
    assert state(task.path) == second
    assert git(task.path, "diff-files", "--name-only") == ""


def test_one_path_is_written_alone_with_no_identity(task, tmp_path):
    write(task.path, {"*.md": "star"})
    checkpoint = task.save()
    commit(task.path, {"*.md": "changed", "README.md": "changed", "src/app.py": "changed", "src/new.py": "new"})
    (tmp_path / "user/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    before, index = versions(task.path), (admin_dir(task.path) / "index").read_bytes()

    task.rewind(checkpoint, "./src/../*.md")

    assert [file for file, version in versions(task.path).items() if before[file] != version] == ["*.md"]
    assert (admin_dir(task.path) / "index").read_bytes() == index
    task.rewind(checkpoint, "src/")
    assert os.listdir(task.path / "src") == ["app.py"]
    for path, error in (("../x", InvalidInput), ("/etc", InvalidInput), ("", InvalidInput), ("R*", NotFound)):
        with pytest.raises(error):
            task.rewind(checkpoint, "README.md", path)
    assert (task.path / "README.md").read_text() == "changed"
    assert task.rewind(checkpoint).changed


def test_no_file_that_no_checkpoint_holds_is_removed_or_overwritten(task, tmp_path):
    write(task.path, {"data/old.csv": "one", "cache": "a file", "out/file": "x", "lib/file": "x", ".env": "secret"})
    write(task.path, {"build/kept": "ignored then", "huge": "small then"})
    with open(task.path / "was-huge", "wb") as file:
        file.truncate(200 * 2**20)
    checkpoint = task.save()
    for name in ("out", "lib"):
        shutil.rmtree(task.path / name)
    (task.path / "cache").unlink()
    write(task.path, {".gitignore": "data/\ncache/\nout\n", "data/old.csv": "two", "data/new.csv": "new"})
    write(task.path, {"cache/entry": "precious", "was-huge": "small now"})
    os.truncate(task.path / "huge", 200 * 2**20)
    (outside := tmp_path / "outside").mkdir()
    (task.path / "out").symlink_to(outside)
    make_repository(task.path / "lib")
    git(task.path, "add", ".env")
    before = versions(task.path)

    with pytest.raises(PathTaken, match="in the way"):
        task.rewind(checkpoint, "data/old.csv")
    rewound = task.rewind(checkpoint)

    after = versions(task.path)
    assert {name for name in {*before, *after} if before.get(name) != after.get(name)} == {".gitignore"}
    assert not os.listdir(outside)
    assert left_alone(rewound) == {
        **dict.fromkeys((".env", "build/kept"), "ignored-then"),
        **dict.fromkeys(("data/old.csv", "cache", "out/file", "huge"), "in-the-way"),
        "was-huge": "not-held-then",
        "lib": "repository",
    }


@pytest.mark.parametrize("how", ["untracked", "committed", "among tracked files"])
def test_a_nested_repository_keeps_its_commits_and_files_there_and_back(task, how):
    checkpoint = task.save()
    nested = nest_repository(task.path, how)
    write(nested, {"draft": "never committed"})
    head, before = git(nested, "rev-parse", "HEAD"), state(nested)

    rewound = task.rewind(checkpoint)
    assert git(nested, "rev-parse", "HEAD") == head
    assert left_alone(rewound) == ({"nested": "repository"} if nested.name == "nested" else {})
    task.rewind(rewound.before.id)
    assert state(nested) == before


def test_a_link_in_place_of_a_folder_is_replaced_and_not_followed(task, tmp_path, monkeypatch):
    monkeypatch.setattr(Mounts, "can_rename", lambda *_: False)  # as if the state folder were on another disk
    before, checkpoint = state(task.path), task.save()
    (task.path / "src").rename(outside := tmp_path / "outside")
    write(outside, {"app.py": "outside"})
    (task.path / "src").symlink_to(outside)

    task.rewind(checkpoint)

    assert state(task.path) == before
    assert (outside / "app.py").read_text() == "outside"


@pytest.mark.parametrize("name", ["README.md", "gone.txt", "added.txt"])
@pytest.mark.parametrize("times", [1, 99])
def test_a_write_after_the_checkpoint_is_not_lost(task, monkeypatch, name, times):
    write(task.path, {"gone.txt": "old"})
    before, checkpoint = state(task.path), task.save()
    (task.path / "gone.txt").unlink()
    write(task.path, {"README.md": "edited", "added.txt": "added", "src/app.py": "edited"})
    carry_out, writes = Swap.carry_out, []

    def after_a_write(swap):
        if swap.root == str(task.path) and len(writes) < times:
            writes.append(f"late {len(writes)}")
            write(task.path, {name: writes[-1]})
        carry_out(swap)

    monkeypatch.setattr(Swap, "carry_out", after_a_write)
    rewound = task.rewind(checkpoint)

    if times == 1:
        assert state(task.path) == before
        task.rewind(rewound.before.id)
    else:
        assert left_alone(rewound) == {name: "changing"}
        assert (task.path / "src/app.py").read_text() == "print('app')\n"
    assert (task.path / name).read_text() == writes[-1]


def test_the_repository_gets_commits_and_staged_files_back_and_nothing_else(task):
    head = commit(task.path, {"committed": "committed"})
    write(task.path, {"staged": "staged", "intended": "intended", "untracked": "untracked"})
    git(task.path, "add", "staged")
    git(task.path, "add", "--intent-to-add", "intended")
    git(task.path, "update-index", "--skip-worktree", "README.md")
    write(task.path, {"README.md": "hidden edit", "staged": "edited since"})
    before, checkpoint = state(task.path), task.save()
    unstaged = git(task.path, "hash-object", "README.md", "staged", "intended", "untracked").split()
    git(task.path, "update-index", "--no-skip-worktree", "README.md")
    git(task.path, "reset", "--hard", "main")
    git(task.path, "clean", "-fd")
    prune_everything(task.path)
    assert not git(task.path, "cat-file", "-t", head, check=False)

    task.rewind(checkpoint)

    assert state(task.path) == before
    assert not any(git(task.path, "cat-file", "-t", oid, check=False) for oid in unstaged)
    git(task.path, "fsck", "--no-dangling")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_filtered_files_come_back_byte_for_byte(task):
    git(task.path, "lfs", "install", "--local")
    rules = "*.bin filter=lfs -text\n*.txt text eol=crlf\n"
    commit(task.path, {".gitattributes": rules, "a.bin": b"\0one", "mixed.txt": b"a\r\nb\n"})
    write(task.path, {"new.bin": b"\0untracked"})
    before, checkpoint = state(task.path), task.save()
    (task.path / "new.bin").unlink()
    commit(task.path, {"a.bin": b"\0two", "mixed.txt": b"a\r\nb\r\n"})

    task.rewind(checkpoint)

    assert state(task.path) == before


@pytest.mark.parametrize("options", [["--cone", "--sparse-index"], ["--no-cone"]])
def test_a_sparse_checkout_comes_back_with_its_rules(task, options):
    commit(task.path, {"docs/page": "page"})
    dense, first = state(task.path), task.save()
    git(task.path, "sparse-checkout", "set", *options, "src")
    sparse, second = state(task.path), task.save()

    task.rewind(first)
    assert state(task.path) == dense
    assert git(task.path, "config", "core.sparseCheckout", check=False) == ""
    task.rewind(second)
    git(task.path, "sparse-checkout", "reapply")
    assert state(task.path) == sparse


def test_what_was_private_comes_back_private(task):
    write(task.path, {"key": "secret", "blanked": "secret", "keys/plain": "secret", "open": "open"})
    rights = {"key": 0o600, "blanked": 0o640, "keys": 0o700, "README.md": 0o600}
    task.save()
    for name, mode in rights.items():
        (task.path / name).chmod(mode)
    task.save()
    task.host.restart()
    task.host.refresh()
    checkpoint, usual = task.save(), (task.path / "open").stat().st_mode
    git(task.path, "clean", "-fdq")
    (task.path / "README.md").unlink()
    write(task.path, {"blanked": ""})

    task.rewind(checkpoint)

    assert {name: (task.path / name).stat().st_mode & 0o777 for name in rights} == rights
    assert (task.path / "open").stat().st_mode == usual


def test_a_file_whose_saved_content_is_damaged_is_not_written_in_part(task):
    write(task.path, {"data": random.Random(0).randbytes(200_000)})
    checkpoint, oid = task.save(), git(task.path, "hash-object", "data")
    write(task.path, {"data": "newer"})
    (stored,) = task.checkpoints.catalog.home.glob(f"**/{oid[:2]}/{oid[2:]}")
    os.truncate(stored, 100_000)

    with pytest.raises(StoreCorrupt):
        task.rewind(checkpoint)

    assert (task.path / "data").read_text() == "newer"
