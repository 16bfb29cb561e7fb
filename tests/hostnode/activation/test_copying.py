import os
import venv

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


def test_a_repository_inside_is_left_out(repo, worktree):
    make_repository(repo / "build/inner")
    write(repo, {"build/file": ""})
    copy_ignored(repo, worktree, ["build"])
    assert os.listdir(worktree / "build") == ["file"]


@pytest.mark.parametrize("spelling", [str, lambda path: f"../{path.name}"], ids=["absolute", "relative"])
def test_a_link_that_leaves_the_checkout_gives_its_content(repo, worktree, tmp_path, spelling):
    write(tmp_path, {"shared.env": "original", "keys/deep/key": "original"})
    (repo / ".env").symlink_to(spelling(tmp_path / "shared.env"))
    (repo / "config").symlink_to(spelling(tmp_path / "keys"))
    assert copy_ignored(repo, worktree, [".env", "config"]) == []
    for copy in (worktree / ".env", worktree / "config/deep/key"):
        assert copy.read_text() == "original"
        copy.write_text("changed")
    assert (tmp_path / "shared.env").read_text() == (tmp_path / "keys/deep/key").read_text() == "original"


def test_a_link_inside_leads_to_the_worktrees_own_file_or_gives_the_content(repo, worktree):
    write(repo, {"dev.env": "dev", "prod.env": "prod", "build/key": "key"})
    (repo / "config").symlink_to("build")
    for name, target in {".env": "dev.env", "a.env": repo / "prod.env", "b.env": "../app/README.md"}.items():
        (repo / name).symlink_to(target)
    copy_ignored(repo, worktree, [".env", "a.env", "b.env", "prod.env", "config"])
    assert (worktree / "config/key").read_text() == "key"
    assert (worktree / ".env").read_text() == "dev"
    assert [(worktree / name).resolve() for name in ("a.env", "b.env")] == [
        worktree / "prod.env",
        worktree / "README.md",
    ]


def test_a_link_whose_content_cannot_be_had_is_left_out_with_the_reason(repo, worktree, tmp_path):
    write(tmp_path, {"data/set": ""})
    os.truncate(tmp_path / "data/set", 10**9)
    (repo / "config").symlink_to(tmp_path / "data")
    (repo / ".env").symlink_to(tmp_path / "gone")
    notes = " ".join(copy_ignored(repo, worktree, [".env", "config"]))
    assert "leads nowhere: .env." in notes and "more than 100 MB" in notes
    assert copied(worktree) == []


def test_a_virtual_environment_is_left_out_with_a_pointer_to_prepare(repo, worktree):
    venv.create(repo / "build/env", symlinks=True)
    write(repo, {"build/kept": ""})
    (note,) = copy_ignored(repo, worktree, ["build"])
    assert f"would run the code in {repo}: build/env." in note and "[prepare]" in note
    assert os.listdir(worktree / "build") == ["kept"]


@pytest.mark.parametrize("telltale", ["node_modules/.bin/tool", "build/CMakeCache.txt"])
def test_a_folder_that_holds_the_main_checkouts_path_is_left_out(repo, worktree, telltale):
    folder = telltale.partition("/")[0]
    write(repo, {".git/info/exclude": "node_modules\n", telltale: f"ROOT={repo}/src\n", f"{folder}/other": ""})
    (note,) = copy_ignored(repo, worktree, [folder])
    assert f": {folder}." in note and not (worktree / folder).exists()


def test_workspace_links_in_node_modules_lead_to_the_worktrees_packages(repo, worktree):
    write(repo, {".git/info/exclude": "node_modules\n", "node_modules/dep/index.js": ""})
    (repo / "node_modules/relative").symlink_to("../src")
    (repo / "node_modules/absolute").symlink_to(repo / "src")
    assert copy_ignored(repo, worktree, ["node_modules"]) == []
    assert {(worktree / "node_modules" / name).resolve() for name in ("relative", "absolute")} == {worktree / "src"}


@pytest.mark.parametrize("named_in", ["copy", ".worktreeinclude"])
def test_a_dependency_folder_is_entered_only_by_a_pattern_that_names_it(repo, worktree, named_in):
    strays = ["node_modules/a/.env", "src/node_modules/b/.env", "py/lib/.env", "py/pyvenv.cfg", "vendor/c/.env"]
    write(repo, dict.fromkeys([*strays, "src/.env", "vendor/own.env"], ""))
    write(repo, {".git/info/exclude": "node_modules\npy\nvendor\n"})
    patterns = ["**/.env", "vendor/own.env"]
    write(repo, {named_in: "\n".join(patterns)})
    assert copy_ignored(repo, worktree, patterns if named_in == "copy" else []) == []
    assert copied(worktree) == ["src/.env", "vendor/own.env"] and not (worktree / "node_modules").exists()


@pytest.mark.parametrize("named_in", ["copy", ".worktreeinclude"])
def test_a_named_file_that_is_not_ignored_or_not_there_is_mentioned(repo, worktree, named_in):
    patterns = ["notes", "absent.env", ".env", "*.unused"]
    write(repo, {"notes": "", ".env": "", named_in: "\n".join(patterns)})
    assert copy_ignored(repo, worktree, patterns if named_in == "copy" else []) == [
        "Not copied, because git does not ignore it: notes.",
        f"Not copied, because it is not in {repo}: absent.env.",
    ]


def test_an_include_file_that_git_cannot_read_is_mentioned(repo, worktree):
    write(repo, {".env": "", ".worktreeinclude": ".env\r\n".encode("utf-16")})
    assert "not saved as UTF-8" in copy_ignored(repo, worktree, [])[0]
