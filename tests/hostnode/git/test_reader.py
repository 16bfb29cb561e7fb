"""One contract, for the repositories that libgit2 reads and for those left to the git command."""

import random
import shutil
import sys
from pathlib import Path

import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.reader import RefReader, choose_backend
from stead.hostnode.git.readers.by_command import CommandBackend
from stead.hostnode.git.readers.in_process import LibraryBackend
from stead.messages.errors import GitFailed
from tests.support.git import commit, git, git_version, make_repository, uses_reftable, write

BACKENDS = {"plain": LibraryBackend, "shallow": LibraryBackend, "sha256": CommandBackend, "grafts": CommandBackend}
if git_version() >= (2, 45):
    BACKENDS["reftable"] = CommandBackend
if uses_reftable():
    BACKENDS = dict.fromkeys(BACKENDS, CommandBackend)


@pytest.fixture(params=BACKENDS)
def repo(request, tmp_path):
    init_args = {"sha256": ["--object-format=sha256"], "reftable": ["--ref-format=reftable"]}.get(request.param, [])
    root = make_repository(tmp_path / "app", init_args=init_args)
    if request.param == "shallow":
        commit(root)
        git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{root}", root := tmp_path / "shallow")
    if request.param == "grafts":
        write(root, {".git/info/grafts": commit(root) + "\n"})
    assert isinstance(choose_backend(root / ".git"), BACKENDS[request.param])
    return root


@pytest.fixture
def reader(repo):
    return RefReader(repo / ".git")


def test_branches_are_current_whether_loose_or_packed(repo, reader):
    old = reader.branches()["main"]
    names = ["team/a", "é", *["caf\udce9"] * (sys.platform == "linux")]
    for name in names:
        git(repo, "branch", name)
    git(repo, "tag", "not-a-branch")
    git(repo, "pack-refs", "--all")
    new = commit(repo)
    assert reader.branches() == dict.fromkeys(names, old) | {"main": new}
    assert [reader.resolve(f"refs/heads/{name}") for name in names] == [old] * len(names)


def test_only_a_full_and_exact_name_resolves(repo, reader):
    git(repo, "branch", "team/a")
    git(repo, "symbolic-ref", "refs/remotes/up/HEAD", "refs/heads/main")
    git(repo, "symbolic-ref", "refs/remotes/down/HEAD", "refs/heads/gone")
    assert reader.resolve("refs/remotes/up/HEAD") == git(repo, "rev-parse", "HEAD")
    assert "refs/remotes/down/HEAD" not in reader.refs()
    for name in ("team", "team/*", "main~0", "main/x", "../heads/main", "", "a\0b", "/main", "x" * 300):
        assert reader.resolve(f"refs/heads/{name}") is None, name
    for name in ("main", "--all", "refs/remotes/down/HEAD"):
        assert reader.resolve(name) is None, name


def test_each_worktree_has_its_own_head(repo, reader):
    git(repo, "worktree", "add", "--quiet", task := repo.parent / "task")
    tip, checkout = commit(task), checkout_at(task)
    assert reader.head(checkout) == ("task", tip)
    assert reader.head(checkout_at(repo)) == ("main", git(repo, "rev-parse", "HEAD"))
    git(task, "switch", "--quiet", "--detach")
    assert reader.head(checkout) == (None, tip)
    git(task, "switch", "--quiet", "--orphan", "new")
    assert reader.head(checkout) == ("new", None)


def test_ahead_and_behind_count_both_sides(repo, reader):
    git(repo, "worktree", "add", "--quiet", task := repo.parent / "task")
    commit(task, message="First")
    assert reader.ahead_behind(commit(task), commit(repo)) == (2, 1)
    with pytest.raises(GitFailed):
        reader.ahead_behind(tip := commit(task), "1" * len(tip))


def test_counts_are_right_when_commits_share_a_date(repo, reader):
    generator, ancestors, script = random.Random(0), {}, ""
    for number in range(1, 61):
        parents = generator.sample(range(max(1, number - 8), number), min(number - 1, generator.choice([1, 1, 1, 2])))
        ancestors[number] = {number}.union(*(ancestors[parent] for parent in parents))
        script += f"commit refs/heads/{number}\nmark :{number}\ncommitter a <a@b> 1 +0000\ndata 2\n{number:02}\n"
        script += "".join(f"{word} :{parent}\n" for word, parent in zip(("from", "merge"), parents, strict=False))
    git(repo, "fast-import", "--quiet", input=script.encode())
    tips = reader.branches()
    for one, other in (generator.sample(range(1, 61), 2) for _ in range(200)):
        expected = len(ancestors[one] - ancestors[other]), len(ancestors[other] - ancestors[one])
        assert reader.ahead_behind(tips[str(one)], tips[str(other)]) == expected


def test_settings_are_current_in_every_file_that_git_reads(repo, reader):
    assert (reader.config("user.name"), reader.config("a.Sub.key")) == ("Test", None)
    git(repo, "config", "--global", "include.path", "extra")
    assert reader.config("a.Sub.key") is None
    write(Path.home(), {"extra": '\ufeff[A "Sub"]\r\n\tKey = included\r\n\tflag\r\n'})
    assert [reader.config(key) for key in ("A.Sub.KEY", "a.sub.key", "a.Sub.flag")] == ["included", None, "true"]
    git(repo, "config", "a.Sub.key", "two\nlines")
    assert reader.config("a.Sub.key") == "two\nlines"


@pytest.mark.parametrize("lost", ["", "refs"])
def test_a_repository_that_has_gone_raises_rather_than_having_no_branches(repo, reader, lost):
    assert reader.branches()
    shutil.rmtree(repo / ".git" / lost)
    with pytest.raises((OSError, GitFailed)):
        reader.branches()
