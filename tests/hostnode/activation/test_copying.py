import os

import pytest

from stead.hostnode.activation.copying import copy_ignored
from tests.support.git import commit, git, make_repository, write


@pytest.fixture
def worktree(repo, tmp_path):
    commit(repo, {".gitignore": "*.env\n*.local.json\nbuild/\nconfig\n"})
    git(repo, "worktree", "add", "--quiet", tmp_path / "tree")
    return tmp_path / "tree"


def copied(worktree):
    return sorted(filter(None, git(worktree, "ls-files", "-z", "--others").split("\0")))


def test_only_ignored_files_that_match_are_copied(repo, worktree):
    names = [".env", "src/.env", "src/a.local.json", "src/b.json", "src/deep/c.local.json", "build/x/y", "notes"]
    write(repo, dict.fromkeys(names, "x"))
    copy_ignored(repo, worktree, [".env", "src/*.json", "bui*", "notes", "absent"])
    assert copied(worktree) == [".env", "build/x/y", "src/a.local.json"]


def test_the_include_file_works_like_a_gitignore_however_it_was_saved(repo, worktree):
    odd = os.fsdecode(b":\xff.env")
    write(repo, dict.fromkeys([".env", odd, "src/.env", "src/prod.env", "notes"], "x"))
    write(repo, {".worktreeinclude": "\ufeff*.env\r\n# comment\r\n\r\n!prod.env\r\nnotes\r\n"})
    copy_ignored(repo, worktree, [])
    assert copied(worktree) == [".env", odd, "src/.env"]


def test_a_private_file_and_its_folder_stay_private(repo, worktree):
    write(repo, {"config/key": "secret"})
    (repo / "config/key").chmod(0o400)
    (repo / "config").chmod(0o700)
    copy_ignored(repo, worktree, ["config"])
    assert (worktree / "config/key").read_text() == "secret"
    assert [(worktree / name).stat().st_mode & 0o777 for name in ("config", "config/key")] == [0o700, 0o400]


def test_nothing_is_overwritten_or_written_through_a_link(repo, worktree, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    write(repo, dict.fromkeys([".env", "b.env", "config/key"], "main's"))
    write(worktree, {".env": "mine"})
    (worktree / "b.env").symlink_to(outside / "b.env")
    (worktree / "config").symlink_to(outside)
    copy_ignored(repo, worktree, ["*.env", "config"])
    assert (worktree / ".env").read_text() == "mine"
    assert not list(outside.iterdir())


def test_a_link_is_copied_as_a_link_and_a_repository_inside_is_left_out(repo, worktree, tmp_path):
    make_repository(repo / "build/inner")
    write(tmp_path, {"outside/key": "x"})
    (repo / "build/link").symlink_to(tmp_path / "outside")
    copy_ignored(repo, worktree, ["build", "build/link/*"])
    assert os.listdir(worktree / "build") == ["link"]
    assert (worktree / "build/link").readlink() == tmp_path / "outside"
