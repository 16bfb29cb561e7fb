"""Each way in which a worktree can be the last to hold something."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.messages.errors import Busy
from tests.support.git import commit, git, make_repository, write
from tests.support.trash_host import assert_sound, collect_garbage, files_of, pins, publish, state_of
from tests.support.workspace_host import branches, worktrees


def comes_back_exactly(host, path, repo, **options):
    if not git(repo, "remote"):  # without one an entry owns every object, and could not overlook any
        publish(repo)
    before = state_of(path)
    restored = host.round_trip(path, repo, **options)
    assert (restored.path, restored.notes) == (str(path), [])
    assert state_of(path) == before
    assert (host.entries(), pins(repo), list((host.home / "trash").iterdir())) == ({}, [], [])
    assert_sound(repo)


def diverge(repo, work):
    commit(repo, {"README.md": "theirs\n"})
    commit(work, {"README.md": "ours\n"})


def test_ignored_secret_links_and_odd_files(host, repo, work):
    write(work, {".env": "KEY=1", "README.md": "edited", os.fsdecode(b"caf\xe9\n.txt"): "odd"})
    (work / ".env").chmod(0o600)
    (work / "src/app.py").chmod(0o640)
    (work / "empty/folder").mkdir(parents=True)
    (work / "shared").symlink_to(repo / "src")
    os.mkfifo(work / "pipe")
    comes_back_exactly(host, work, repo)
    assert (repo / "src/app.py").exists()


def test_commits_and_settings_of_a_deleted_branch(host, repo, work):
    commit(work, {"a": "first"})
    git(work, "commit", "--amend", "--message", "Reworded")
    git(work, "branch", "--set-upstream-to", "main")
    git(work, "config", "branch.work.description", "two\nlines")
    reflog, before = git(work, "log", "-g", "--format=%H", "work"), state_of(work)
    entry_id = host.trash(work, with_branch=True)
    assert branches(repo) == ["main"]
    assert "branch.work" not in git(repo, "config", "--list")
    collect_garbage(repo)
    host.restore(entry_id)
    assert state_of(work) == before
    assert git(work, "log", "-g", "--format=%H", "work").endswith(reflog)
    assert git(work, "config", "branch.work.description") == "two\nlines"


def test_detached_commits_and_a_long_reflog(host, repo, work):
    for number in range(20):
        git(work, "checkout", "--detach", "main")
        commit(work, {"a": str(number)})
    comes_back_exactly(host, work, repo)


@pytest.mark.parametrize("setup", [(), ("update-index", "--split-index"), ("update-index", "--index-version=4")])
def test_content_that_only_the_index_has(host, repo, work, setup):
    if setup:
        git(work, *setup)
    write(work, {f"new/{number}": f"staged {number}" for number in range(20)} | {"later": "x"})
    git(work, "add", "new")
    git(work, "write-tree")  # the index now remembers a tree that no commit has
    git(work, "add", "--intent-to-add", "later")
    write(work, {"new/1": "edited since"})
    comes_back_exactly(host, work, repo)
    git(work, "commit", "--message", "Still works")
    assert_sound(repo)


def test_sparse_index_whose_folded_folder_differs_from_head(host, repo, work):
    commit(work, {"docs/a": "only here", "src/b": "b"})
    git(work, "sparse-checkout", "set", "--sparse-index", "src")
    git(work, "reset", "--soft", "main")
    git(work, "reflog", "expire", "--expire=now", "--all")
    git(work, "update-ref", "-d", "ORIG_HEAD")
    comes_back_exactly(host, work, repo)


def test_conflicted_merge_with_its_autostash(host, repo, work):
    diverge(repo, work)
    write(work, {"src/app.py": "stashed away"})
    git(work, "merge", "--autostash", "main", check=False)
    comes_back_exactly(host, work, repo)
    git(work, "merge", "--abort")
    assert (work / "src/app.py").read_text() == "stashed away"


def test_conflict_stages_that_no_commit_has_also_once_resolved(host, repo, work):
    write(work, {"new/file": "staged"})
    git(work, "add", "new")
    git(work, "write-tree")
    blobs = [git(work, "hash-object", "-w", "--stdin", input=b"stage %d\n" % stage) for stage in range(6)]
    lines = (f"100644 {blob} {index % 3 + 1}\t{'ab'[index // 3]}\n" for index, blob in enumerate(blobs))
    git(work, "update-index", "--index-info", input="".join(lines).encode())
    write(work, {"b": "resolved"})
    git(work, "add", "b")
    comes_back_exactly(host, work, repo)
    assert [git(work, "cat-file", "-p", blob) for blob in blobs] == [f"stage {stage}" for stage in range(6)]


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_rebase_with_its_autostash(host, repo, work, backend):
    diverge(repo, work)
    tip = commit(work, {"later": "x"})
    write(work, {"src/app.py": "stashed away"})
    git(work, "rebase", backend, "--autostash", "main", check=False)
    comes_back_exactly(host, work, repo)
    git(work, "rebase", "--abort")
    assert (git(work, "rev-parse", "work"), (work / "src/app.py").read_text()) == (tip, "stashed away")


def test_cherry_picks_still_to_come_from_a_branch_deleted_since(host, repo, work):
    git(repo, "checkout", "-b", "donor")
    diverge(repo, work)
    commit(repo, {"second": "picked"})
    git(work, "cherry-pick", "main..donor", check=False)
    git(repo, "checkout", "main")
    git(repo, "branch", "-D", "donor")
    comes_back_exactly(host, work, repo)
    git(work, "cherry-pick", "--skip")
    assert (work / "second").read_text() == "picked"


def test_bisection_and_refs_of_its_own(host, repo, work):
    tips = [commit(work, {"n": str(number)}) for number in range(4)]
    git(work, "update-ref", "refs/worktree/kept", git(work, "commit-tree", "-m", "Alone", "HEAD^{tree}"))
    git(work, "bisect", "start", tips[-1], "main")
    comes_back_exactly(host, work, repo)
    git(work, "bisect", "reset")
    assert git(work, "branch", "--show-current") == "work"


def test_branch_with_no_commit_yet(host, repo, work):
    git(work, "checkout", "--orphan", "fresh")
    write(work, {"new": "staged"})
    git(work, "add", "new")
    comes_back_exactly(host, work, repo)


def test_sha256_repository(host, tmp_path):
    repo = make_repository(tmp_path / "modern", init_args=["--object-format=sha256"])
    work = host.worktree(repo)
    commit(work, {"a": "committed"})
    write(work, {"a": "staged"})
    git(work, "add", "a")
    comes_back_exactly(host, work, repo, with_branch=True)


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none --sparse", "--bare", "--shared"])
def test_clone_whose_remote_is_out_of_reach(host, repo, tmp_path, option):
    git(repo, "config", "uploadpack.allowFilter", "true")
    commit(repo, {"README.md": "second", "docs/far": "never fetched"})
    source = repo if option == "--shared" else f"file://{repo}"
    git(tmp_path, "clone", *option.split(), source, clone := tmp_path / "clone")
    work = host.worktree(clone)
    commit(work, {"a": "mine"})
    git(clone, "remote", "set-url", "origin", tmp_path / "nowhere")
    comes_back_exactly(host, work, clone, with_branch=True)


def test_what_changes_just_before_the_rename_is_kept_too(host, repo, work):
    publish(repo)
    late = {}

    def commit_late(verb, stage):
        if stage == "move folder" and not late:
            git(work, "checkout", "--detach")
            commit(work, {"late": "commit"})
            write(work, {"late": "staged"})
            git(work, "add", "late")
            late.update(state_of(work))

    host.on_stage = commit_late
    host.round_trip(work, repo)
    assert state_of(work) == late
    assert_sound(repo)


@pytest.fixture
def with_submodule(host, repo, tmp_path):
    library = make_repository(tmp_path / "library")
    git(library, "submodule", "add", make_repository(tmp_path / "inner"), "inner")
    commit(library)
    git(repo, "submodule", "add", library, "libs/one")
    commit(repo)
    work = host.worktree(repo)
    git(work, "submodule", "update", "--init", "--recursive")
    return work


@pytest.mark.parametrize("is_path_taken", [False, True])
def test_unpushed_commit_in_a_submodule(host, repo, with_submodule, is_path_taken):
    work, inner = with_submodule, "libs/one/inner"
    unpushed = commit(work / inner, {"mine": "only here"})
    commit(work / "libs/one")
    commit(work)
    entry_id = host.trash(work)
    host.compact(entry_id)
    assert host.record(entry_id).unsaved.commits == 2
    if is_path_taken:
        git(repo, "worktree", "add", "--detach", work)
    back = work.with_name(os.path.basename(host.restore(entry_id).path))
    assert (back != work) == is_path_taken
    assert git(back / inner, "rev-parse", "HEAD", "--show-toplevel").split() == [unpushed, str(back / inner)]
    assert git(back, "status", "--porcelain") == ""


def test_straggler_cannot_commit_into_the_next_worktree_of_that_name(host, repo, with_submodule):
    files = host.files(host.trash(with_submodule, with_branch=True))
    git(host.worktree(repo), "submodule", "update", "--init", "--recursive")
    for folder in (files, files / "src", files / "libs/one", files / "libs/one/inner"):
        result = subprocess.run(["git", "commit", "--allow-empty", "-m", "Late"], cwd=folder, capture_output=True)
        assert b"not a git repository" in result.stderr


def test_large_files_outlive_lfs_prune(host, repo, tmp_path):
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.bin")
    commit(repo, {"model.bin": "pushed"})
    git(tmp_path, "init", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", f"file://{tmp_path}/origin.git")
    git(repo, "push", "origin", "main")
    work = host.worktree(repo)
    commit(work, {"model.bin": "first"})
    commit(work, {"model.bin": "second"})
    write(work, {"model.bin": "staged"})
    git(work, "add", "model.bin")
    write(work, {"model.bin": "edited"})
    before, entry_id = files_of(work), host.trash(work, with_branch=True)
    git(repo, "lfs", "prune", "--recent")
    assert len([path for path in (repo / ".git/lfs/objects").rglob("*") if path.is_file()]) == 1
    host.compact(entry_id)
    host.restore(entry_id)
    assert files_of(work) == before
    versions = [git(work, "cat-file", "--filters", f"{commit}:model.bin") for commit in ("", "HEAD", "HEAD~")]
    assert versions == ["staged", "second", "first"]


def test_deep_worktree_of_an_unregistered_repository_survives_its_prune(host, repo, work, tmp_path):
    other = make_repository(tmp_path / "other")
    git(other, "worktree", "add", "--detach", guest := work / "build/a/b/guest")
    only_there = commit(guest, {"a": "x"})
    entry_id = host.trash(work)
    host.compact(entry_id)
    git(other, "worktree", "prune")
    collect_garbage(other)
    host.restore(entry_id)
    assert git(guest, "log", "-1", "--format=%H") == only_there
    assert "locked" not in git(other, "worktree", "list")


def test_missing_folder_comes_back_from_its_index(host, repo, work):
    git(work, "checkout", "--detach")
    tip = commit(work, {"a": "committed"})
    write(work, {"b": "staged"})
    git(work, "add", "b")
    shutil.rmtree(work)
    assert "checked out from git" in host.round_trip(work, repo).notes[0]
    assert (git(work, "rev-parse", "HEAD"), git(work, "status", "--porcelain")) == (tip, "A  b")


def test_folder_that_was_only_away_is_joined_again_as_it_is(host, repo, work, tmp_path):
    write(work, {"README.md": "edited"})
    before, admin_dir = state_of(work), checkout_at(work).admin_dir
    work.rename(tmp_path / "away")
    entry_id = host.trash(work)
    assert not admin_dir.exists()
    (tmp_path / "away").rename(work)
    host.restore(entry_id)
    assert (state_of(work), worktrees(repo)) == (before, [repo, work])


def test_read_only_and_unreadable_files_and_folders(host, repo):
    commit(repo, {"frozen/a": "1", "frozen/below/b": "2", "closed/c": "3", "unreadable": "4"})
    work = host.worktree(repo)
    modes = {"frozen": 0o555, "closed": 0o000, "unreadable": 0o200, "README.md": 0o400, ".git": 0o444, ".": 0o555}
    before = files_of(work)
    for name, mode in modes.items():
        (work / name).chmod(mode)
    host.round_trip(work, repo)
    assert {name: (work / name).stat().st_mode & 0o777 for name in modes} == modes
    for name in modes:
        (work / name).chmod(0o700)
    assert {name: found[1:] for name, found in files_of(work).items()} == {
        name: found[1:] for name, found in before.items()
    }


def test_settings_come_back_exactly_and_are_never_arguments(host, repo, work, tmp_path, monkeypatch):
    git(work, "branch", "--move", name := 'wo"rk')
    for value in ("https://me:s3cret@example.com/app", ' a "b" \\n # ; \t\r\n\b\udcff\\', ""):
        git(work, "config", "--add", f"branch.{name}.pushRemote", value)
    (repo / ".git/config").chmod(0o640)
    before = git(repo, "config", "--local", "--list", "-z")
    entry_id = host.trash(work, with_branch=True)
    commands, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda args, **options: commands.append(args) or start(args, **options))
    host.restore(entry_id)
    assert "update-ref" in str(commands) and "s3cret" not in str(commands)
    assert git(repo, "config", "--local", "--list", "-z") == before
    assert (repo / ".git/config").stat().st_mode & 0o777 == 0o640


def test_restore_leaves_anothers_lock_on_the_config_and_can_be_repeated(host, repo, work):
    git(work, "config", "branch.work.description", "kept")
    entry_id = host.trash(work, with_branch=True)
    (lock := repo / ".git/config.lock").write_text("another's")
    with pytest.raises(Busy):
        host.restore(entry_id)
    assert lock.read_text() == "another's"
    lock.unlink()
    host.restore(entry_id)
    assert git(work, "config", "branch.work.description") == "kept"


@pytest.mark.parametrize("repository_is_inside", [True, False])
def test_worktree_deep_inside_follows_a_restore_to_another_path(host, work, tmp_path, repository_is_inside):
    other = make_repository(work / "x/y/clone" if repository_is_inside else tmp_path / "other")
    git(other, "worktree", "add", "--detach", work / "x/y/inner")
    only_there = commit(work / "x/y/inner", {"a": "x"})
    entry_id = host.trash(work)
    write(work, {"taken": ""})
    inner = Path(host.restore(entry_id).path, "x/y/inner")
    git(inner, "worktree", "prune")
    assert git(inner, "log", "-1", "--format=%H") == only_there
    assert inner in worktrees(inner)
