"""`update`: which commit it brings in, and what becomes of uncommitted work."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from stead import Busy, GitFailed, MergeConflict
from stead.hostnode.updating.merging import merge_commits, stand_in
from stead.hostnode.updating.worktree import Worktree
from tests.support.based_tasks import BasedTask, lines
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import filter_checkouts

QUICK_SEEDS = 1
ODD = os.fsdecode(b":odd *\n\xff")


@pytest.mark.parametrize("merge", [False, True])
def test_staged_stays_staged_and_what_needs_no_change_is_not_written(task, merge):
    commit(task.path, {"own": "own\n"}, "Own")
    write(task.path, {"a": lines(l1="staged"), "added": "added\n"})
    task.git("add", "a", "added")
    write(task.path, {"a": lines(l1="staged", l6="unstaged"), "src/untracked": "u\n", ".env": "e\n", "meant": "m\n"})
    task.git("add", "--intent-to-add", "meant")
    (task.path / "b").rename(task.path / "renamed")
    git(task.repo, "mv", "src", "lib")
    commit(task.repo, {"a": lines(l12="base"), "b": lines(l12="base"), ODD: b"\0\1"})
    untouched = [task.path / name for name in ("own", "added", "c", "src/untracked", ".env", "meant")]
    before, status = [path.stat().st_ctime_ns for path in untouched], task.status()

    updated = task.update(merge=merge)

    assert (updated.base, updated.commits, updated.head) == ("main", 1, task.git("rev-parse", "HEAD"))
    assert task.subjects() == ["Own", "Merge branch 'main' into task"][: 1 + merge]
    assert task.status() == status and [path.stat().st_ctime_ns for path in untouched] == before
    assert task.git("show", ":a") + "\n" == lines(l1="staged", l12="base")
    assert (task.read("a"), task.read("renamed")) == (lines(l1="staged", l6="unstaged", l12="base"), lines(l12="base"))
    assert (task.path / ODD).read_bytes() == b"\0\1"
    task.git("gc", "--prune=now")
    task.git("fsck")
    assert task.update(merge=merge).checkpoint is None


@pytest.mark.parametrize(
    ("own", "base", "listed"),
    [
        ({"a": lines(l1="own")}, {"a": lines(l1="base")}, "a"),
        ({"new": "own\n"}, {"new": "base\n"}, "new"),
        ({".env": "own\n"}, {".env": "base\n"}, ".env"),
        ({"build/out": "own\n"}, {"build": "base\n"}, "build/out"),
    ],
)
def test_uncommitted_or_ignored_work_in_the_way_is_a_conflict(task, own, base, listed):
    write(task.path, own)
    commit(task.repo, {".gitignore": "", "b": "base\n"} | base)
    before = task.state()
    with pytest.raises(MergeConflict, match=f"\n  {listed}$"):
        task.update()
    assert task.state() == before


def test_a_trial_merge_does_not_read_the_history_below_its_merge_base(host, repo):
    for number in range(6):
        commit(repo, {"a": f"{number}\n"})
    task, checkpoints = BasedTask(host, repo), host.workspaces.checkpoints
    write(task.path, {"b": "uncommitted\n"})
    capture, environment = checkpoints.current(task.id), checkpoints.scratch_environment(task.id)
    worktree = Worktree(checkpoints.catalog, task.id)
    other = stand_in(worktree, capture.staged, [capture.head], environment)
    early = task.git("rev-parse", "HEAD~5")
    (repo / ".git/objects" / early[:2] / early[2:]).unlink()
    environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = (
        f"{repo}/.git/objects:{checkpoints.folders.root}/{task.id}/objects"
    )
    trial = merge_commits(worktree, capture.commit, other, environment)
    assert (trial.tree, trial.conflicts) == (capture.view, ())


def test_what_lies_beyond_a_link_that_becomes_a_folder_is_not_in_the_way(host, repo):
    (repo / "link").symlink_to("src")
    commit(repo, {"a": "linked\n"})
    task = BasedTask(host, repo)
    (repo / "link").unlink()
    commit(repo, {"link/d/new": "new\n"})
    task.update()
    assert (task.read("link/d/new"), task.read("src/d"), task.status()) == ("new\n", lines(), [])


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_overlooks_is_not_overwritten(task, flag):
    task.git("update-index", flag, "a")
    write(task.path, {"a": "mine\n"})
    commit(task.repo, {"a": "base\n"})
    before = task.state()
    with pytest.raises((Busy, MergeConflict), match=r"\ba\b"):
        task.update()
    assert task.state() == before


def test_a_write_in_the_middle_of_an_update_is_kept(host, repo, tmp_path):
    script = filter_checkouts(repo, "cat")
    task = BasedTask(host, repo)
    commit(repo, {"a": lines(l1="base"), "slow.py": "slow\n"})
    # A relative filter, which acts as an agent would while git is writing files.
    shutil.copy(script, task.path / "agent")
    write(task.path, {"agent": f"#!/bin/sh\nmkdir {tmp_path}/once 2>/dev/null && echo late >> a\ncat\n"})
    git(repo, "config", "filter.strict.smudge", "./agent")
    task.update()
    assert task.read("a") == lines(l1="base") + "late\n" and task.status() == [" M a", "?? agent"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_agent_that_never_stops_writing_does_not_hold_up_an_update(host, repo, ending):
    commit(repo, {".gitattributes": "a eol=crlf\n" * (ending != "\n")})
    task = BasedTask(host, repo)
    commit(repo, {"a": lines(l1="base")})
    task.hook("pre-rebase", f"printf 'late{ending}' >> a")  # after the checkpoint of each try
    task.update()
    assert (task.path / "a").read_bytes() == (lines(l1="base") + "late\n").replace("\n", ending).encode()
    assert task.status() == [" M a"]


def test_unstaged_work_stays_on_top_of_staged_work_that_the_base_has_too(task):
    write(task.path, {"new": lines()})
    task.git("add", "new")
    write(task.path, {"new": lines(l1="unstaged")})
    commit(task.repo, {"new": lines()})
    task.update()
    assert task.status() == [" M new"] and task.read("new") == lines(l1="unstaged")


def test_a_filter_that_fails_changes_nothing(host, repo):
    filter_checkouts(repo, "echo no such object >&2; exit 1")
    task = BasedTask(host, repo)
    commit(repo, {"a": "base\n", "z.py": "filtered\n"})
    before = task.state()
    with pytest.raises(GitFailed, match="no such object"):
        task.update()
    assert task.state() == before


def test_line_endings_follow_the_rules_that_come_with_the_base(host, repo):
    commit(repo, {".gitattributes": "a eol=crlf\n"})
    task = BasedTask(host, repo)
    write(task.path, {"a": lines(l1="own").replace("\n", "\r\n")})
    commit(repo, {"a": lines(l12="base"), ".gitattributes": "a eol=crlf\n*.bat eol=crlf\n", "x.bat": "run\n"})
    task.update()
    assert (task.path / "a").read_bytes() == lines(l1="own", l12="base").replace("\n", "\r\n").encode()
    assert (task.path / "x.bat").read_bytes() == b"run\r\n" and task.status() == [" M a"]


def test_a_sparse_checkout_stays_sparse(host, repo):
    commit(repo, {"far/one": lines(), "far/two": lines()})
    task = BasedTask(host, repo)
    task.git("sparse-checkout", "set", "--cone", "--sparse-index", "src")
    write(task.path, {"far/two": lines(l1="own")})
    commit(repo, {name: lines(l12="base") for name in ("far/one", "far/two", "far/new", "other/new", "src/d")})
    task.update()
    assert os.listdir(task.path / "far") == ["two"] and not (task.path / "other").exists()
    assert (task.read("src/d"), task.read("far/two")) == (lines(l12="base"), lines(l1="own", l12="base"))
    assert task.status() == [" M far/two"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_arrive_whole(host, repo):
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.bin filter=lfs -text\n", "one.bin": b"\0one", "own.bin": b"\0own"})
    task = BasedTask(host, repo)
    write(task.path, {"own.bin": b"\0edited"})
    commit(repo, {"one.bin": b"\0newer"})
    assert task.update().notes == []
    assert (task.read("one.bin"), task.read("own.bin"), task.status()) == ("\0newer", "\0edited", [" M own.bin"])


def test_submodules_follow_and_work_in_them_stays(host, repo, tmp_path):
    library = make_repository(tmp_path / "library")
    git(repo, "submodule", "add", library, "one")
    commit(repo)
    task = BasedTask(host, repo)
    write(task.path, {"one/README.md": "own\n"})
    commit(library, {"newer": "newer\n"})
    git(repo, "submodule", "update", "--remote")
    git(repo, "submodule", "add", library, "two")
    commit(repo)
    assert task.update().notes == []
    assert (task.read("one/newer"), task.read("two/newer"), task.read("one/README.md")) == ("newer\n",) * 2 + ("own\n",)
    assert task.git("status", "--porcelain", "--ignore-submodules=dirty") == ""


def test_a_local_base_is_fetched_through_its_upstream_and_a_failure_is_told(host, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, "clone")
    task = BasedTask(host, tmp_path / "clone")
    commit(task.path, {"own": "own\n"}, "Own")
    local, _ = task.git("rev-parse", "main"), commit(repo, {"b": "base\n"}, "Dropped")
    assert task.fetch() == [] and task.update().base == "origin/main"
    git(repo, "commit", "--amend", "-m", "Rewritten")
    assert task.fetch() == [] and task.update().commits == 1
    assert task.subjects() == ["Rewritten", "Own"] and task.git("rev-parse", "main") == local
    repo.rename(tmp_path / "away")
    assert "origin/main could not be fetched" in task.fetch()[0]


def test_a_remote_base_is_followed_through_a_rewrite_and_unpushed_commits_below_the_task_stay(host, repo, tmp_path):
    commit(repo, {"secret": "oops\n"})
    git(tmp_path, "clone", "-q", repo, "clone")
    task = BasedTask(host, tmp_path / "clone", base="origin/main")
    commit(task.path, {"own": "own\n"}, "Own")
    git(repo, "reset", "--hard", "HEAD~")
    task.fetch()
    assert task.update().base == "origin/main" and task.subjects("origin/main..") == ["Own"]
    git(task.repo, "reset", "--hard", "origin/main")
    commit(task.repo, {"b": "local\n"}, "Unpushed")
    task.git("rebase", "main")
    commit(repo, {"c": "remote\n"})
    task.fetch()
    assert "diverged" in task.update().notes[0] and task.subjects("origin/main..") == ["Unpushed", "Own"]


@pytest.mark.parametrize(
    ("how", "event", "when"),
    [
        ("rebase", "reference-transaction", '[ "$1" = committed ]'),
        ("squash", "commit-msg", "true"),
        ("resolve", "post-checkout", "true"),
        ("go on", "post-rewrite", "true"),
    ],
)
def test_a_kill_leaves_all_as_it_was(task, how, event, when):
    commit(task.path, {"a": lines(l1="own")})
    commit(
        task.repo,
        {"a": lines(l12="base", l1="clash" if how in ("resolve", "go on") else "line 1"), "new/file": "base\n"},
    )
    write(task.path, {"c": "unsaved\n"})
    if how == "go on":
        task.update(resolve=True)
        write(task.path, {"a": "solved\n"})
    before, hook = task.state(), task.hook(event, f'if {when}; then rm "$0"; kill -9 $HOST_PID; fi')

    def run_a_host_that_dies():
        command = [sys.executable, __file__.replace("test_updating", "killed_update"), task.host.home, task.id, how]
        assert subprocess.run(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}).returncode == -9

    task.host.restart(meanwhile=run_a_host_that_dies)
    assert not hook.exists()
    until(lambda: task.state() == before)
    if how == "go on":
        task.update(resolve=True)
        assert (task.read("a"), task.read("c")) == ("solved\n", "unsaved\n")


def test_any_uncommitted_work_is_kept_as_it_is_or_refused(task, seed):
    """The task and its base edit different lines, so only files that come and go can conflict."""
    chance, names = random.Random(seed), ["a", "b", "c", "src/d", "src/e", "new/f", ODD]

    def edit(root, number):
        for name in chance.sample(names, 2):
            path = root / name
            if not path.exists():
                write(root, {name: lines() + name.encode(errors="replace").decode() * 200})
            elif chance.random() < 0.1:
                path.unlink()
            else:
                held = path.read_text().split("\n")
                path.write_text("\n".join([*held[:number], f"edit {chance.random()}", *held[number + 1 :]]))
                path.chmod(chance.choice([0o644, 0o755]) if number == 0 else path.stat().st_mode)

    def as_commits(folder):
        git(folder, "commit", "--allow-empty", "-m", "Staged")
        commit(folder, message="Unstaged")

    def trees(folder):
        return git(folder, "rev-parse", *(f"HEAD~{number}^{{tree}}" for number in range(3)))

    edit(task.repo, 0)
    commit(task.repo)
    edit(task.path, 3)
    commit(task.path)
    edit(task.path, 6)
    task.git("add", "--all")
    edit(task.path, 9)
    before, model = task.state(), task.repo.with_name("model")
    git(task.repo, "worktree", "add", "--detach", "--no-checkout", model, "task")
    git(model, "read-tree", task.git("write-tree"))
    shutil.copytree(task.path, model, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
    as_commits(model)
    git(model, "-c", "merge.directoryRenames=false", "rebase", "--empty=keep", "main", check=False)
    is_clean = not git(model, "ls-files", "--unmerged")
    try:
        task.update()
    except MergeConflict:
        assert task.state() == before and not is_clean
    else:
        task.git("fsck")
        as_commits(task.path)
        assert not is_clean or trees(task.path) == trees(model)
