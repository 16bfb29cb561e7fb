"""A file that is as a spare's checkout wrote it is freed unread. Every other file is read, or stays."""

import os

import pytest

from stead.hostnode.trash import compaction
from tests.support.git import commit, git, write
from tests.support.trash_host import rewrite_keeping_time, state_of
from tests.support.waiting import until


@pytest.fixture
def repo(repo):
    commit(repo, {"a.txt": "aaaa\n", "b.txt": "bbbb\n"})
    return repo


@pytest.fixture
def read(monkeypatch):
    names, hashes_to = [], compaction._hashes_to
    monkeypatch.setattr(compaction, "_hashes_to", lambda path, *rest: names.append(path) or hashes_to(path, *rest))
    return names


def from_a_spare(host, repo):
    host.register(repo)
    (spare,) = until(host.workspaces.spares.listing)
    built_ns = (spare.path / "ready").stat().st_mtime_ns
    until(lambda: repo.touch() or repo.stat().st_mtime_ns > built_ns)
    return host.worktree(repo)


def kept_through_a_round_trip(host, work):
    before = state_of(work)
    host.compact(entry_id := host.trash(work))
    kept = sorted(file.name for file in host.files(entry_id).glob("*.txt"))
    host.restore(entry_id)
    assert state_of(work) == before
    return kept


def test_only_a_file_that_was_touched_is_read(host, repo, read):
    work = from_a_spare(host, repo)
    rewrite_keeping_time(work / "a.txt", "aaaa\n")
    git(work, "commit", "--allow-empty", "-am", "Git writes a new index")
    assert (kept_through_a_round_trip(host, work), read) == ([], [b"a.txt"])


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree", "--refresh"])
def test_edit_that_keeps_size_and_time_stays(host, repo, mark):
    work = from_a_spare(host, repo)
    git(work, "update-index", mark, "a.txt")
    rewrite_keeping_time(work / "a.txt", "edit\n")
    assert kept_through_a_round_trip(host, work) == ["a.txt"]


def test_file_with_a_hard_link_stays(host, repo, tmp_path):
    work = from_a_spare(host, repo)
    os.link(work / "a.txt", tmp_path / "twin")
    assert kept_through_a_round_trip(host, work) == ["a.txt"]


def test_untouched_file_stays_if_the_shared_commit_has_other_content(host, repo):
    work = from_a_spare(host, repo)
    git(work, "reset", "--soft", commit(repo, {"a.txt": "next\n"}))
    assert kept_through_a_round_trip(host, work) == ["a.txt"]


@pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes"])
@pytest.mark.parametrize("rule", ["eol=crlf", "working-tree-encoding=IBM037", "filter=upper"])
def test_converted_file_stays_though_the_rule_is_gone(host, repo, place, rule):
    git(repo, "config", "filter.upper.smudge", "tr a-z A-Z")
    git(repo, "config", "filter.upper.clean", "tr A-Z a-z")
    write(repo, {place: f"a.txt {rule}\n"})
    if place == ".gitattributes":
        git(repo, "add", place)
        git(repo, "commit", "-m", "Convert")
    work = from_a_spare(host, repo)
    git(repo, "config", "--remove-section", "filter.upper")
    ((work if place == ".gitattributes" else repo) / place).unlink()
    host.compact(entry_id := host.trash(work))
    assert [file.name for file in host.files(entry_id).glob("*.txt")] == ["a.txt"]


def test_nothing_is_trusted_that_is_as_new_as_the_first_index(host, repo, read):
    work = from_a_spare(host, repo)
    changed_ns = (work / "b.txt").stat().st_ctime_ns
    os.utime(repo / ".git/worktrees/work/stead-first-index", ns=(changed_ns, changed_ns))
    assert kept_through_a_round_trip(host, work) == []
    assert b"b.txt" in read
