"""The target's ref, index and files move together, or not at all."""

import os
import shutil
from unittest.mock import Mock

import pytest

from stead import BranchInUse, GitFailed, InTheWay, UncommittedWork
from stead.hostnode.landing import receiving
from tests.support.git import branches, commit, git, nest_repository, write
from tests.support.installers import settings
from tests.support.landing import Shop, litter_in, state_of, status


def test_unrelated_work_in_the_main_checkout_stays(shop, repo):
    path = shop.task("fix", {"src/app.py": "fixed\n", "new\nline é.txt": "odd"})
    commit(repo, {"later.txt": "1", "gone.txt": "1"}, "Later")
    write(repo, {"README.md": "staged\n", "added.txt": "a"})
    git(repo, "add", "--all")
    write(repo, {"README.md": "changed again\n", "notes.txt": "n", ".env": "secret"})
    (repo / "gone.txt").unlink()
    os.utime(repo / "src/app.py", (1, 1))
    expected = ["MM README.md", "A  added.txt", " D gone.txt", "?? notes.txt"]

    landed = shop.land("fix")

    assert (landed.head, landed.commits, landed.deleted) == (shop.tip(), 1, True)
    assert shop.subjects("main")[-2:] == ["Later", "fix 0"] and status(repo) == expected
    assert (repo / "src/app.py").read_text() == "fixed\n" and (repo / ".env").read_text() == "secret"
    assert not path.exists() and branches(repo) == ["main"] and not shop.desk.tasks.list()
    assert git(repo, "reflog", "-1", "--format=%gs", "HEAD") == "merge fix: Fast-forward"
    assert not litter_in(repo / ".git") and not git(repo, "stash", "list")


def test_a_target_in_a_linked_worktree_or_nowhere_moves(shop, repo, tmp_path):
    shop.task("one"), shop.task("two")
    git(repo, "switch", "-qc", "elsewhere")
    shop.land("one")
    assert shop.subjects("elsewhere..main") == ["one 0"] and not status(repo) and not (repo / "one.txt").exists()

    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked", "main")
    shop.land("two")
    assert (linked / "two.txt").exists() and not status(linked) and git(repo, "branch", "--show-current") == "elsewhere"


def test_a_bare_repository_lands(desk, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "bare.git")
    shop = Shop(desk, bare)
    shop.task("fix")
    assert shop.land("fix").head == shop.tip() and branches(bare) == ["main"]


def test_each_kind_of_overlap_refuses_and_names_the_file(shop, repo):
    path = shop.task("fix", {"README.md": "mine\n", "new.txt": "new", "deep/er/file": "x", "plain": "p"})
    write(path, {".env": "example"})
    git(path, "add", "--force", ".env")
    commit(path)

    def stage():
        write(repo, {"README.md": "theirs\n"})
        git(repo, "add", "README.md")

    overlaps = [
        ("README.md", lambda: write(repo, {"README.md": "theirs\n"})),
        ("README.md", stage),
        ("README.md", (repo / "README.md").unlink),
        ("new.txt", lambda: write(repo, {"new.txt": "untracked"})),
        (".env", lambda: write(repo, {".env": "ignored"})),
        ("deep", lambda: write(repo, {"deep": "a file where a folder goes"})),
        ("plain/build/out", lambda: write(repo, {"plain/build/out": "ignored, where a file goes"})),
    ]
    for name, cause in overlaps:
        cause()
        assert f": {name}." in shop.refuses(InTheWay, "fix").message
        git(repo, "reset", "-q", "--hard")
        git(repo, "clean", "-qfdx")
    shop.land("fix")
    assert not status(repo)


def test_an_operation_under_way_on_the_target_refuses(shop, repo, tmp_path):
    shop.task("fix")
    commit(repo), commit(repo), commit(repo)
    for begin, end in [
        (("rebase", "--exec", "false", "HEAD~1"), ("rebase", "--abort")),
        (("bisect", "start", "HEAD", "HEAD~3"), ("bisect", "reset")),
        (("merge", "--no-ff", "--no-commit", "fix"), ("merge", "--abort")),
    ]:
        tip = shop.tip()
        git(repo, *begin, check=False)
        assert f"the {begin[0]} in" in shop.refuses(BranchInUse, "fix").message and shop.tip() == tip
        git(repo, *end)
    git(repo, "switch", "-q", "--detach")
    git(repo, "worktree", "add", "-q", tmp_path / "unplugged", "main")
    shutil.rmtree(tmp_path / "unplugged")
    assert "cannot be found" in shop.refuses(BranchInUse, "fix").message


def test_a_refusing_hook_or_filter_takes_every_file_back(shop, repo):
    commit(repo, {"folder/a": "a", "file": "f", "old": "o", "run.sh": "r", ".gitattributes": "*.txt eol=crlf\n"})
    path = shop.task("fix", {"README.md": "new\n", "deep/er/new.txt": "a\nb\n", "z.dat": "z"})
    git(path, "rm", "-qr", "folder", "file", "old")
    (path / "link").symlink_to("README.md")
    (path / "run.sh").chmod(0o755)
    commit(path, {"folder": "now a file", "file/a": "now a folder"})
    write(repo, {"src/app.py": "unrelated"})

    hook = shop.hook(
        "reference-transaction", "if [ $1 = prepared ] && grep -q heads/main; then echo no >&2; exit 1; fi"
    )
    assert "hook" in shop.refuses(GitFailed, "fix").message
    hook.unlink()
    write(repo, {".git/info/attributes": "z.dat filter=broken\n"})
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        git(repo, "config", f"filter.broken.{key}", value)
    assert "z.dat" in shop.refuses(GitFailed, "fix").message
    assert status(repo) == [" M src/app.py"]

    git(repo, "config", "filter.broken.smudge", "cat")
    shop.land("fix")
    assert status(repo) == [" M src/app.py"] and (repo / "deep/er/new.txt").read_bytes() == b"a\r\nb\r\n"


def test_the_post_merge_hook_runs_as_after_a_merge(shop, repo, tmp_path):
    shop.task("fix")
    shop.hook("post-merge", f"echo $1 $PWD $(git diff --name-only ORIG_HEAD HEAD) > {tmp_path}/told; echo oops; exit 3")
    assert "exit code 3. oops" in shop.land("fix").notes[0]
    assert (tmp_path / "told").read_text() == f"0 {repo} fix.txt\n"


def test_the_post_merge_hook_of_a_landing_that_was_cut_short_runs_once(shop, tmp_path, monkeypatch):
    shop.task("fix")
    shop.hook("post-merge", f"echo ran >> {tmp_path}/told")
    with monkeypatch.context() as patch, pytest.raises(GitFailed):
        patch.setattr(receiving, "run_post_merge", Mock(side_effect=GitFailed("Cut short.")))
        shop.land("fix")
    assert shop.land("fix", keep=True).already_landed and shop.land("fix").already_landed
    assert (tmp_path / "told").read_text() == "ran\n"


@pytest.mark.parametrize("is_new", [False, True])
def test_a_submodules_commits_outlast_the_task_that_made_them(shop, repo, tmp_path, is_new):
    git(tmp_path, "clone", "-q", repo, library := tmp_path / "library")
    if not is_new:
        git(repo, "submodule", "-q", "add", library, "library")
        commit(repo)
    path = shop.task("fix")
    if is_new:
        git(path, "submodule", "-q", "add", library, "library")
    commit(path / "library", {"inner": "only here"})
    commit(path)
    assert not shop.desk.landing.preview("fix").risks
    git(path / "library", "branch", "aside", git(path / "library", "commit-tree", "-m", "Aside", "HEAD^{tree}"))
    assert shop.desk.landing.preview("fix").risks == ("1 commit that only a submodule or clone in it has",)

    assert "Submodules have changed: library." in shop.land("fix").notes[0]
    git(repo, "submodule", "-q", "update", "--init")
    assert (repo / "library/inner").read_text() == "only here" and not status(repo)


@pytest.mark.parametrize("how", ["untracked", "committed", "among tracked files"])
def test_a_nested_repository_is_a_risk_and_never_lands_as_a_bare_commit_id(shop, repo, how):
    nested = nest_repository(path := shop.task("fix"), how)
    commit(repo, {"other": "other"})
    assert shop.desk.landing.preview("fix").risks == ("1 commit that only a submodule or clone in it has",)
    if nested.name == "nested":
        before = state_of(path)
        assert "nested is a repository" in shop.refuses(UncommittedWork, "fix", commit=True).message
        assert state_of(path) == before


def test_a_submodules_unpushed_commit_reaches_the_base_task_and_the_next_in_the_queue(shop, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, library := tmp_path / "library")
    git(repo, "submodule", "-q", "add", library, "library")
    commit(repo)
    low, after, high = shop.task("low"), shop.task("after"), shop.task("high", base="low")
    inner = commit(high / "library", {"inner": "only here"})
    commit(high)
    shop.land("high")
    git(low, "submodule", "-q", "update")
    shop.land("low")
    shop.land("after", keep=True)
    assert git(repo, "rev-parse", "main:library") == inner and not status(after)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_and_binary_files_and_odd_names_land_and_are_taken_back(shop, repo):
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.big filter=lfs -text\n* text=auto\n", "old.big": "old"})
    path, before = shop.task("fix", {}), state_of(repo)
    names = ["old.big", "new.big", "-n", ":(top)*", 'a\\b "c"\t', os.fsdecode(b"\xff")]
    for name in names:
        (path / name).write_bytes(b"\0\r\n\xff")
    shop.land("fix", agreed=shop.desk.landing.preview("fix"))
    assert {(repo / name).read_bytes() for name in names} == {b"\0\r\n\xff"} and not status(repo)
    assert "git-lfs" in git(repo, "show", "main:new.big")
    shop.desk.landing.unland("fix")
    assert state_of(repo) == before


def test_a_sparse_checkout_stays_sparse_and_a_submodule_is_not_updated(shop, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, library := tmp_path / "library")
    git(repo, "submodule", "-q", "add", library, "library")
    commit(repo, {"docs/old": "1"})
    path = shop.task("fix", {"docs/old": "2", "docs/new": "n", "src/app.py": "fixed"})
    git(path, "submodule", "-q", "update", "--init")
    commit(library)
    git(path / "library", "pull", "-q", "origin", "main")
    commit(path)
    write(path, {"library/README.md": "edited"})
    assert "submodule library" in shop.refuses(UncommittedWork, "fix", commit=True).message
    git(path / "library", "checkout", "-q", ".")
    git(repo, "sparse-checkout", "set", "src")
    git(repo, "config", "submodule.recurse", "true")
    shop.land("fix")
    assert not (repo / "docs").exists() and (repo / "src/app.py").read_text() == "fixed"
    assert status(repo) == [" M library"]


def test_prepare_runs_again_only_for_a_task_that_stays(shop, repo, tmp_path):
    commit(repo, {".stead.toml": settings(f"cat lock >> {tmp_path}/prepared", ["lock"]), "lock": "one\n"})
    shop.trust(shop.project.repositories[0].workspace_id)
    for name in ("goes", "stays"):
        shop.task(name)
        shop.desk.activation.wait(stays := shop.desk.workspaces.find(name).id)
    commit(repo, {"lock": "two\n"})
    assert not shop.land("goes").notes
    write(repo, {"stays.txt": "in the way"})
    shop.refuses(InTheWay, "stays")
    shop.desk.activation.wait(stays)
    assert (tmp_path / "prepared").read_text() == "one\none\ntwo\n"
