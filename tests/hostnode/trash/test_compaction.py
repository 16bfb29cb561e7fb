import os
import shutil
import subprocess
import sys
import threading

import pytest

from stead.hostnode.kinds.trash import Trash
from stead.hostnode.trash.upkeep import Policy
from stead.messages.trash import Unsaved
from tests.support.git import commit, git, nest_repository, write
from tests.support.trash_host import TrashHost, collect_garbage, publish, state_of
from tests.support.waiting import has_ended, until
from tests.support.workspace_host import write_script


def held(host, entry_id):
    files = host.files(entry_id)
    return sorted(
        str(path.relative_to(files)) for path in files.rglob("*") if not path.is_dir() and path.name != ".git"
    )


def test_only_files_that_equal_a_shared_blob_are_freed(host, repo):
    commit(repo, {".gitattributes": "*.bat eol=crlf\n", "run.bat": "a\n", "same-size": "aaaa", "linked": "x"})
    work = host.worktree(repo)
    commit(work, {"own": "committed here only"})
    before = (work / "same-size").stat()
    write(work, {"same-size": "bbbb", ".env": "KEY=1"})
    os.utime(work / "same-size", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.link(work / "linked", work / "twin")
    host.compact(entry_id := host.trash(work))
    assert held(host, entry_id) == [".env", "linked", "own", "run.bat", "same-size", "twin"]
    assert not (host.files(entry_id) / "src").exists()


def test_file_that_the_index_calls_clean_stays_unless_it_has_the_blobs_bytes(host, repo):
    commit(repo, {"filtered": "aaaa", "assumed": "aaaa", "plain": "aaaa"})
    git(repo, "config", "filter.upper.smudge", "tr a-z A-Z")
    git(repo, "config", "filter.upper.clean", "tr A-Z a-z")
    write(repo, {".git/info/attributes": "filtered filter=upper\n"})
    work = host.worktree(repo)
    (repo / ".git/info/attributes").unlink()
    git(work, "update-index", "--assume-unchanged", "assumed")
    write(work, {"assumed": "bbbb"})
    host.compact(entry_id := host.trash(work))
    assert held(host, entry_id) == ["assumed", "filtered"]


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="only Linux tells of extended attributes")
def test_file_or_folder_with_an_extended_attribute_stays(host, work):
    for name in ("README.md", "src"):
        os.setxattr(work / name, "user.note", b"kept")
    host.compact(entry_id := host.trash(work))
    assert held(host, entry_id) == ["README.md"]
    host.restore(entry_id)
    assert [os.getxattr(work / name, "user.note") for name in ("README.md", "src")] == [b"kept"] * 2


def test_file_whose_blob_the_repository_has_lost_stays(host, repo, work):
    publish(repo)
    entry_id, oid = host.trash(work), git(repo, "rev-parse", "HEAD:README.md")
    (repo / ".git/objects" / oid[:2] / oid[2:]).unlink()
    host.compact(entry_id)
    assert held(host, entry_id) == ["README.md"]


def test_another_process_in_a_very_deep_folder_is_no_obstacle(host, work, tmp_path):
    descend = "import os\nfor _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", descend], cwd=tmp_path, **pipes) as deep:
        deep.stdout.readline()
        host.compact(entry_id := host.trash(work))
        deep.communicate(b"\n")
    assert held(host, entry_id) == []


def test_files_are_counted_again_if_one_was_removed_since_the_first_count(host, work):
    entry_id = host.trash(work)
    host.compact(entry_id, Policy(quiet_s=3600))
    (host.files(entry_id) / "README.md").unlink()
    host.compact(entry_id)
    assert host.record(entry_id).unsaved.changed_files == 1


def test_nothing_is_freed_through_a_link_that_replaced_a_folder(host, repo, work):
    git(work, "rm", "-r", "src")
    (work / "src").symlink_to(repo / "src")
    host.compact(host.trash(work))
    assert (repo / "src/app.py").exists()


def test_freed_files_come_back_when_every_other_ref_to_them_is_gone(host, repo, work):
    before = state_of(work)
    host.compact(entry_id := host.trash(work, with_branch=True))
    git(repo, "checkout", "--orphan", "fresh")
    git(repo, "rm", "-rf", ".")
    commit(repo)
    git(repo, "branch", "-D", "main")
    collect_garbage(repo)
    host.restore(entry_id)
    assert state_of(work) == before


def test_nothing_is_freed_before_it_is_quiet_or_while_a_process_is_inside(host, work):
    with subprocess.Popen(["cat"], cwd=work / "src", stdin=subprocess.PIPE):
        entry_id = host.trash(work)
        host.compact(entry_id)
    host.compact(entry_id, Policy(quiet_s=3600))
    assert (held(host, entry_id), host.record(entry_id).compacted) == ([".gitignore", "README.md", "src/app.py"], False)
    host.compact(entry_id)
    assert (held(host, entry_id), host.record(entry_id).compacted) == ([], True)


def test_file_that_is_written_after_the_comparison_stays(host, work):
    files = host.files(entry_id := host.trash(work))
    host.compact(entry_id, stage=lambda name: name == "free files" and write(files, {"README.md": "late"}))
    host.restore(entry_id)
    assert (work / "README.md").read_text() == "late"


def test_record_has_the_last_observation_at_once_and_exact_figures_later(host, work):
    commit(work, {"a": "x"})
    write(work, {"README.md": "edited", "new/1": "", "new/2": "", ".env": "", "build/x/y": "z" * 100_000})
    (work / "src/app.py").touch()
    entry_id = host.trash(work, with_branch=True)
    assert (host.record(entry_id).unsaved, host.record(entry_id).bytes) == (Unsaved(1, 2, None, 1), None)
    host.compact(entry_id)
    assert host.record(entry_id).unsaved == Unsaved(1, 2, 2, 1)
    assert host.record(entry_id).bytes > 100_000


class EagerTrash(Trash):
    policy = Policy(quiet_s=0)


class EagerHost(TrashHost):
    trash_kind = EagerTrash


@pytest.fixture
def eager(home):
    with EagerHost(home) as host:
        yield host


def test_background_compacts_and_recounts_once_the_kept_branch_is_gone(eager, repo):
    commit(work := eager.worktree(repo), {"a": "x"})
    entry_id = eager.trash(work)
    until(lambda: eager.inventory.records.get(entry_id).compacted, 120)
    assert (held(eager, entry_id), eager.record(entry_id).unsaved.commits) == (["a"], 0)
    git(repo, "branch", "-D", "work")
    eager.refresh()
    until(lambda: eager.inventory.records.get(entry_id).unsaved.commits == 1, 120)


def test_no_git_of_the_upkeep_outlives_it_to_write_into_an_emptied_entry(eager, repo, tmp_path, monkeypatch):
    pid_file = tmp_path / "pid"
    hang = f"ps -ww -o args= -p $PPID | grep -q trash.upkeep && echo $$ > {pid_file} && exec sleep 60"
    write_script(tmp_path / "bin/git", f'{hang}\nexec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    entry_id = eager.trash(eager.worktree(repo))
    pid = int(until(lambda: pid_file.exists() and pid_file.read_text(), 120))
    eager.empty(entry_id)
    until(lambda: has_ended(pid), 10)


def test_restore_during_compaction_is_exact(eager, repo):
    commit(repo, {f"d{number % 20}/{number}": str(number) for number in range(1000)})
    work = eager.worktree(repo)
    before, entry_id = state_of(work), eager.trash(work)
    compaction = threading.Thread(target=eager.kind(Trash).compact, args=[entry_id])
    compaction.start()
    until((eager.home / "trash" / entry_id / "freed").exists, 120)
    eager.restore(entry_id)
    compaction.join()
    assert state_of(work) == before


@pytest.mark.long
def test_a_repository_among_tracked_files_comes_back_whole(host, repo, work):
    nested = nest_repository(work, "among tracked files")
    head = commit(nested, {"inner": "committed there\n"})
    write(nested, {"inner": "edited\n"})
    host.compact(entry_id := host.trash(work))
    assert not (host.files(entry_id) / "src/app.py").exists()
    collect_garbage(repo)
    host.restore(entry_id)
    git(nested, "fsck", "--full")
    assert (git(nested, "rev-parse", "HEAD"), git(nested, "status", "--porcelain")) == (head, " M inner")
    assert (nested / "inner").read_text() == "edited\n"
