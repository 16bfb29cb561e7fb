"""The repositories that people really have: what git itself reports, or unknown with a reason."""

import os
import shutil
import sys

import pytest

from stead.hostnode.observation.untracked import MAX_COUNTED_BYTES
from stead.messages.workspace import GitState
from tests.hostnode.observation.bench import add_worktree
from tests.support.git import commit, git, make_repository, uses_reftable, write


def clone(repo, *options):
    commit(repo, {"docs/guide.md": "guide\n", "README.md": "one\nthree\n"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo.parent, "clone", "--quiet", *options, f"file://{repo}", "clone")
    return repo.parent / "clone"


def sparse(repo, *options):
    git(cloned := clone(repo), "sparse-checkout", "set", *options, "src")
    return cloned


def configured(repo, key, value):
    git(cloned := clone(repo), "config", key, value)
    git(cloned, "update-index", "--really-refresh", "--force-write-index")
    return cloned


LAYOUTS = {
    "bare": lambda repo: clone(repo, "--bare"),
    "shallow": lambda repo: clone(repo, "--depth=1"),
    "partial": lambda repo: clone(repo, "--filter=blob:none"),
    "sparse": sparse,
    "sparse index": lambda repo: sparse(repo, "--sparse-index"),
    "split index": lambda repo: configured(repo, "core.splitIndex", "true"),
    "ignoring case": lambda repo: configured(repo, "core.ignoreCase", "true"),
    "hiding untracked files": lambda repo: configured(repo, "status.showUntrackedFiles", "no"),
    "sha256": lambda repo: make_repository(repo.parent / "new", init_args=["--object-format=sha256"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_worktree_is_followed_from_clean_to_committed(layout, repo, bench):
    task = add_worktree(LAYOUTS[layout](repo), "task")
    bench.track(task, base="refs/heads/main")
    assert not bench.agreed(task).dirty
    write(task, {"src/app.py": "a\nb\n", "src/new.py": "c\n"})
    state = bench.agreed(task)
    assert (state.lines_added, state.lines_removed, state.changed_files, state.untracked_files) == (3, 1, 1, 1)
    commit(task)
    state = bench.agreed(task)
    assert (state.dirty, state.ahead, state.unique_commits) == (False, 1, 1)


@pytest.mark.parametrize("behind_a_git_file", [False, True])
def test_a_bare_repository_has_a_head_and_is_never_dirty(repo, bench, behind_a_git_file):
    root = bare = clone(repo, "--bare")
    if behind_a_git_file:
        write(root := repo.parent / "project", {".git": "gitdir: .bare\n"})
        bare.rename(root / ".bare")
    bench.track(root)
    assert bench.state(root) == GitState("main", git(repo, "rev-parse", "HEAD"), unpushed=2, unique_commits=2)


def test_before_the_first_commit_everything_is_an_addition(tmp_path, bench):
    git(tmp_path, "init", "--quiet", root := tmp_path / "new")
    bench.track(root)
    assert bench.agreed(root) == GitState("main", None)
    write(root, {"staged": "1\n2\n", "untracked": "3\n"})
    git(root, "add", "staged")
    assert bench.agreed(root).lines_added == 3
    assert commit(root) == bench.agreed(root).head


def test_deepening_a_shallow_clone_changes_the_counts(repo, bench):
    git(shallow := clone(repo, "--depth=1"), "update-ref", "--no-deref", "-d", "refs/remotes/origin/HEAD")
    git(shallow, "remote", "remove", "origin")
    bench.track(shallow)
    assert bench.agreed(shallow).unpushed == 1
    git(shallow, "fetch", "--quiet", "--unshallow", f"file://{repo}")
    assert bench.agreed(shallow).unpushed == 2


def test_observing_a_partial_clone_never_fetches(repo, bench):
    partial = clone(repo, "--filter=blob:none")
    git(partial, "reset", "--soft", "HEAD~")
    packs = set(os.listdir(partial / ".git/objects/pack"))
    bench.track(partial)
    assert bench.state(partial) is None
    assert "git diff failed" in bench.problems[partial]
    assert set(os.listdir(partial / ".git/objects/pack")) == packs


def test_a_touched_lfs_file_is_clean_and_an_edited_one_is_not(repo, bench):
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.bin")
    commit(repo, {"model.bin": b"\0weights" * 100})
    bench.track(repo)
    assert not bench.agreed(repo).dirty
    os.utime(repo / "model.bin", (1, 1))
    assert not bench.agreed(repo).dirty
    write(repo, {"model.bin": b"\0retrained"})
    assert bench.agreed(repo).changed_files == 1


def test_a_conflict_counts_its_markers(repo, bench):
    commit(task := add_worktree(repo, "task"), {"README.md": "ours\n"})
    commit(repo, {"README.md": "theirs\n"})
    bench.track(task)
    git(task, "merge", "main", check=False)
    state = bench.agreed(task)
    assert (state.changed_files, state.lines_added) == (1, 4)


def test_a_rename_counts_only_the_lines_that_changed(repo, bench):
    text = "".join(f"line {number}\n" for number in range(20))
    commit(repo, {"old": text})
    bench.track(repo)
    write(repo, {"src/new": text})
    git(repo, "add", "--intent-to-add", "src/new")
    assert bench.agreed(repo).lines_added == 20
    (repo / "old").unlink()
    assert bench.agreed(repo).lines_added == 0
    write(repo, {"src/new": text + "more\n"})
    state = bench.agreed(repo)
    assert (state.lines_added, state.lines_removed, state.changed_files) == (1, 0, 1)


@pytest.mark.parametrize("name", ["*", ":(exclude)a", ":!", "--help", "[a]", "a\\b", "tab\tand\nline", "caf\udce9"])
def test_a_file_name_is_only_a_name(repo, bench, name):
    if "\udce9" in name and sys.platform != "linux":
        pytest.skip("this file system takes only UTF-8")
    commit(repo, {name: "1\n", "a": "1\n"})
    write(repo, {"a": "2\n"})
    bench.track(repo)
    bench.agreed(repo)
    write(repo, {name: "1\n2\n3\n"})
    assert bench.agreed(repo).lines_added == 3


def test_untracked_files_that_are_binary_or_huge_have_no_lines(repo, bench):
    write(repo, {"binary": b"a\n\0\n", "huge": "a\n" * 8000, "crlf": "a\r\nb", "empty": ""})
    os.truncate(repo / "huge", MAX_COUNTED_BYTES + 1)
    os.mkfifo(repo / "pipe")
    bench.track(repo)
    state = bench.state(repo)
    assert (state.lines_added, state.untracked_files) == (2, 4)


def test_work_inside_a_submodule_is_seen(repo, bench):
    git(repo, "submodule", "--quiet", "add", make_repository(repo.parent / "library"), "vendor/library")
    commit(repo)
    library = repo / "vendor/library"
    bench.track(repo)
    assert not bench.agreed(repo).dirty
    write(library, {"src/app.py": "edited\n"})
    assert bench.agreed(repo).dirty
    git(library, "checkout", "--", ".")
    assert not bench.agreed(repo).dirty
    git(library, "update-ref", "refs/heads/main", git(library, "commit-tree", "-pHEAD", "-mSame", "HEAD^{tree}"))
    assert bench.agreed(repo).dirty


def test_a_worktree_inside_another_is_one_untracked_entry_there(repo, bench):
    git(repo, "worktree", "add", "--quiet", inner := repo / "trees/inner")
    bench.track(repo, inner)
    write(inner, {"new": "1\n"})
    assert (bench.agreed(repo).untracked_files, bench.agreed(inner).lines_added) == (1, 1)
    bench.observer.untrack(str(inner))
    (inner / ".git").unlink()
    assert bench.agreed(repo).untracked_files == 4


def test_a_worktree_without_its_git_file_is_unknown_and_not_the_outer_repository(repo, bench):
    git(repo, "worktree", "add", "--quiet", inner := repo / "build/inner")
    bench.track(inner)
    bench.agreed(inner)
    (inner / ".git").rename(repo.parent / "saved")
    assert bench.state(inner) is None
    (repo.parent / "saved").rename(inner / ".git")
    assert bench.agreed(inner).branch == "inner"


@pytest.mark.parametrize(
    "damaged", ["index", "HEAD", "reftable/tables.list" if uses_reftable() else "refs/heads/main", "config"]
)
def test_a_damaged_repository_is_unknown_until_it_is_mended(repo, bench, damaged):
    bench.track(repo)
    bench.agreed(repo)
    file = repo / ".git" / damaged
    shutil.copy(file, repo.parent / "saved")
    file.write_text("[ nonsense " * 20)
    assert bench.state(repo) is None
    assert bench.problems[repo]
    shutil.copy(repo.parent / "saved", file)
    assert not bench.agreed(repo).dirty


def test_a_folder_that_git_cannot_read_is_not_taken_for_clean(repo, bench):
    bench.track(repo)
    bench.agreed(repo)
    # Permissions would not stop root, but a path past the system's limit stops everyone.
    folder = os.open(repo, os.O_RDONLY)
    for _ in range(20):
        os.mkdir("d" * 250, dir_fd=folder)
        folder, parent = os.open("d" * 250, os.O_RDONLY, dir_fd=folder), folder
        os.close(parent)
    os.close(folder)
    assert bench.state(repo) is None
    assert "could not read" in bench.problems[repo]
    shutil.rmtree(repo / ("d" * 250))
    assert not bench.agreed(repo).dirty


def test_an_excludes_file_named_by_one_worktree_is_followed(repo, bench):
    task = add_worktree(repo, "task")
    git(repo, "config", "extensions.worktreeConfig", "true")
    write(task, {"notes": "1\n"})
    bench.track(task)
    git(task, "config", "--worktree", "core.excludesFile", repo.parent / "excludes")
    assert bench.agreed(task).dirty
    write(repo.parent, {"excludes": "notes\n"})
    assert not bench.agreed(task).dirty
