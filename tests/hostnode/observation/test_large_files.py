"""A large file is never clean by mistake, and never holds up a refresh."""

import os

import pytest

from stead.hostnode.observation import large_files
from stead.hostnode.observation.large_files import LARGE_BYTES
from tests.support.git import commit, git, write
from tests.support.waiting import until

LINES = "a line of text.\n" * (LARGE_BYTES // 16 + 1)


def figures(state):
    return state.dirty, state.changed_files, state.lines_added, state.lines_removed


@pytest.mark.parametrize("name", ["pkg/data", "pkg/*", ":(top)x"])
def test_a_file_that_grew_is_changed_without_being_read(repo, bench, name):
    small = {f"pkg/{number}": "1\n" for number in range(20)}  # so many that git is asked about their folder
    commit(repo, {name: "1\n", **small})
    bench.track(repo)
    write(repo, dict.fromkeys(small, "1\n2\n"))
    for size in (1 << 40, 1 << 41):  # reading a terabyte would outlast the test
        os.truncate(repo / name, size)
        assert figures(bench.state(repo)) == (True, 21, 20, 0)
    write(repo, {name: "1\n2\n3\n"})
    assert bench.agreed(repo).lines_added == 22


def test_a_large_file_counts_once_when_staged_renamed_or_deleted(repo, bench):
    def settled():
        bench.observer.barrier()
        return figures(until(lambda: bench.state(repo)))

    bench.track(repo)
    write(repo, {"data": LINES})
    git(repo, "add", "data")
    assert settled() == (True, 1, 0, 0)
    commit(repo)
    assert settled() == (False, 0, 0, 0)
    git(repo, "mv", "data", "moved")
    assert settled() == (True, 1, 0, 0)
    git(repo, "rm", "--quiet", "--force", "moved")
    assert settled() == (True, 1, 0, 0)


def test_a_touched_one_is_unknown_while_git_reads_it_and_is_not_read_again(repo, bench, tmp_path, monkeypatch):
    monkeypatch.setattr(large_files, "_READ_IN_TIME_BYTES", LARGE_BYTES)
    commit(repo, {"data": LINES, ".gitattributes": "data filter=slow\n"})
    os.utime(repo / "data", (1, 1))
    git(repo, "status")
    (go := tmp_path / "go").touch()
    git(repo, "config", "filter.slow.clean", f"until test -e '{go}'; do sleep 0.05; done; cat")
    bench.track(repo)
    bench.agreed(repo)
    go.unlink()
    os.utime(repo / "data", (2, 2))
    assert bench.state(repo) is None
    assert "still reading a large file, such as 'data'" in bench.problems[repo]
    go.touch()
    assert not until(lambda: bench.state(repo)).dirty
    go.unlink()
    bench.observer.scan_now([str(repo)])
    assert not bench.states[repo].dirty


def test_so_is_one_that_was_touched_while_nothing_watched(repo, bench, tmp_path, monkeypatch):
    monkeypatch.setattr(large_files, "_READ_IN_TIME_BYTES", LARGE_BYTES)
    commit(repo, {"data": LINES, ".gitattributes": "data filter=slow\n"})
    git(repo, "config", "filter.slow.clean", f"until test -e '{tmp_path}/go'; do sleep 0.05; done; cat")
    os.utime(repo / "data", (2, 2))
    try:
        bench.track(repo)
        assert bench.state(repo) is None
        assert "still reading a large file, such as 'data'" in bench.problems[repo]
    finally:
        (tmp_path / "go").touch()
    assert not until(lambda: bench.state(repo)).dirty
