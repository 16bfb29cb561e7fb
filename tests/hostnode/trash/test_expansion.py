"""Freed files come back from a spare or from one checkout, and the index learns of them without a read."""

import os
import shutil
import time
from contextlib import ExitStack

import pytest

from stead.hostnode.trash import drafting, expansion
from stead.hostnode.trash.handlers import TrashHandlers
from stead.messages.errors import NotReady
from tests.support.git import commit, git, make_repository, write
from tests.support.trash_host import rewrite_keeping_time, state_of
from tests.support.waiting import until

FILES = {"docs/a.txt": "a\n", "docs/deep/b.txt": "b\n", "docs/deep/c.txt": "c\n", "long/" + "n" * 200: "x", "z": "z\n"}


@pytest.fixture
def repo(repo):
    (repo / "src/link").symlink_to("app.py")
    commit(repo, FILES)
    return repo


def backdate(work):
    """So that git trusts what the index says of each file."""
    for name in git(work, "ls-files", "-z").split("\0")[:-1]:
        os.utime(work / name, (time.time() - 100,) * 2, follow_symlinks=False)
    git(work, "update-index", "--refresh")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
@pytest.mark.parametrize("version", ["2", "3", "4"])
def test_index_knows_the_new_files_before_git_has_seen_them(host, tmp_path, object_format, version):
    work = host.worktree(make_repository(tmp_path / "code", FILES, [f"--object-format={object_format}"]))
    backdate(work)
    if version != "2":
        git(work, "update-index", "--skip-worktree", "docs/a.txt")
    git(work, "update-index", "--index-version", version)
    before = state_of(work)
    host.compact(entry_id := host.trash(work))
    entry = host.inventory.load(entry_id)
    common_dir = host.inventory.reach(entry)
    expansion.expand(entry, common_dir, lambda name: None)
    in_trash = (entry.files, f"--git-dir={entry.admin(common_dir)}", "--work-tree=.")
    assert git(*in_trash, "diff-files") == ""
    assert f"ino: {(entry.files / 'z').stat().st_ino & 0xFFFFFFFF}\n" in git(*in_trash, "ls-files", "--debug", "z")
    host.restore(entry_id)
    assert state_of(work) == before
    git(work, "fsck", "--no-dangling")


def test_file_that_differs_from_what_is_staged_is_still_modified(host, repo, work):
    git(repo, "config", "core.trustctime", "false")
    write(work, {"z": "y\n"})
    earlier = (time.time() - 100,) * 2
    os.utime(work / "z", earlier)
    git(work, "add", "z")
    write(work, {"draft": "z\n"})
    os.utime(work / "draft", earlier)
    with open(work / "z"):  # its inode cannot be used again
        (work / "draft").replace(work / "z")
        host.round_trip(work, repo)
    assert git(work, "status", "--porcelain") == "MM z"


def test_edit_that_only_the_indexs_time_gives_away_still_shows(host, repo, work):
    git(repo, "config", "core.trustctime", "false")
    backdate(work)
    rewrite_keeping_time(work / "z", "y\n")
    os.utime(repo / ".git/worktrees/work/index", ns=((work / "z").stat().st_mtime_ns,) * 2)
    assert git(work, "--no-optional-locks", "status", "--porcelain").strip() == "M z"
    host.round_trip(work, repo)
    assert git(work, "status", "--porcelain").strip() == "M z"


def test_conversions_set_since_the_delete_change_no_byte(host, repo, monkeypatch):
    commit(repo, {".gitattributes": "*.txt filter=upper\n", "id": "$Id$\n"})
    before = state_of(work := host.worktree(repo))
    host.compact(entry_id := host.trash(work))
    git(repo, "config", "--global", "filter.upper.smudge", "tr a-z A-Z")
    git(repo, "config", "--global", "core.autocrlf", "true")
    write(repo, {".git/info/attributes": "id ident\n"})
    monkeypatch.setattr(drafting, "write_each", None)  # the checkout alone must do
    host.restore(entry_id)
    assert state_of(work) == before


def test_one_lost_object_costs_only_its_file(host, repo, work):
    host.compact(entry_id := host.trash(work))
    oid = git(repo, "rev-parse", "HEAD:docs/deep/b.txt")
    shutil.rmtree(host.files(entry_id).with_name("objects"))
    (repo / ".git/objects" / oid[:2] / oid[2:]).unlink()
    with pytest.raises(NotReady, match=r"except for docs/deep/b\.txt\."):
        host.restore(entry_id)
    assert (host.files(entry_id) / "docs/deep/c.txt").read_text() == "c\n"
    assert not host.files(entry_id).with_name("draft").exists()


def test_files_that_are_freed_between_the_two_steps_of_a_restore_come_back(host, work, monkeypatch):
    before = state_of(work)
    host.compact(entry_id := host.trash(work))
    settle = TrashHandlers.settle
    monkeypatch.setattr(TrashHandlers, "settle", lambda *args: (host.compact(entry_id), settle(*args)))
    host.restore(entry_id)
    assert state_of(work) == before


class TestWithASpare:
    @pytest.fixture(autouse=True)
    def however_few_files(self, monkeypatch):
        monkeypatch.setattr(expansion, "_FILES_WORTH_A_SPARE", 1)

    def next_spare(self, host, repo):
        """One of the repository as it is now."""
        pool, repository_id = host.workspaces.spares, host.register(repo)
        pool.forget(repository_id)
        until(lambda: not list(host.home.glob("spares/*")))
        pool.note_use(repository_id)
        return until(pool.listing)[0].path / "work/tree"

    def restore_exactly(self, host, repo, work, meanwhile=lambda: None, in_the_spare=lambda tree: None):
        """Returns the files that came from the spare."""
        before = state_of(work)
        host.compact(entry_id := host.trash(work))
        meanwhile()
        in_the_spare(tree := self.next_spare(host, repo))
        with ExitStack() as held:  # so that no inode is used again
            files = [file for file in tree.rglob("*") if file.is_file()]
            inodes = {os.fstat(held.enter_context(open(file)).fileno()).st_ino for file in files}
            host.restore(entry_id)
        assert state_of(work) == before
        return {str(file.relative_to(work)) for file in work.rglob("*") if file.lstat().st_ino in inodes}

    def test_it_gives_each_file_that_it_has_and_nothing_else(self, host, repo, work):
        write(work, {"README.md": "edited", "src/new": "untracked"})
        (work / "docs/deep/c.txt").unlink()
        (work / "docs/deep/b.txt").chmod(0o600)
        (work / "docs/deep").chmod(0o750)
        later = {"docs/a.txt": "A\n", "docs/later/d.txt": "d\n", "later/e": "e\n"}
        taken = self.restore_exactly(host, repo, work, lambda: commit(repo, later))
        assert taken == {".gitignore", "src/app.py", "docs/deep/b.txt", "long/" + "n" * 200, "z"}
        until(host.workspaces.spares.listing)

    @pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes"])
    @pytest.mark.parametrize("rule", ["eol=crlf", "working-tree-encoding=IBM037"])
    def test_file_that_it_converted_is_not_taken(self, host, repo, place, rule):
        def convert():
            write(repo, {place: f"a.txt {rule}\n"})
            if place == ".gitattributes":
                git(repo, "add", place)
                git(repo, "commit", "--no-verify", "-m", "Convert")

        def drop_rule(tree):
            assert (tree / "docs/a.txt").read_bytes() != (repo / "docs/a.txt").read_bytes()
            (repo / place).unlink()

        assert "docs/a.txt" not in self.restore_exactly(host, repo, host.worktree(repo), convert, drop_rule)

    def test_one_that_was_touched_is_not_used(self, host, repo, work):
        assert not self.restore_exactly(host, repo, work, in_the_spare=lambda t: rewrite_keeping_time(t / "z", "y\n"))
