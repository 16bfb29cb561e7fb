import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import write_script


def new(stead, repo, name="task", *options):
    return Path(stead.json("new", name, *options, cwd=repo)["path"])


def await_spare(stead, home, repo):
    stead("project", "add", repo)
    until(lambda: list(home.glob("spares/*/*/ready")))


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
@pytest.mark.parametrize("from_spare", [False, True])
def test_an_unlocked_git_crypt_repository_gives_a_decrypted_worktree(stead, home, repo, from_spare):
    subprocess.run(["git-crypt", "init"], cwd=repo, check=True, capture_output=True)
    commit(repo, {".gitattributes": "secret filter=git-crypt diff=git-crypt\n", "secret": "plain"})
    if from_spare:
        await_spare(stead, home, repo)
    path = new(stead, repo)
    assert (path / "secret").read_text() == "plain" and git(path, "status", "--porcelain") == ""
    write(path, {"secret": "changed"})
    stead("rm", "task", "--yes")
    stead("restore", "task")
    assert (path / "secret").read_text() == "changed"
    commit(path)
    assert "GITCRYPT" in git(repo, "cat-file", "blob", "task:secret")


@pytest.mark.parametrize("options", [(), ("--no-setup",)])
def test_hooks_run_from_an_ignored_folder_as_husky_makes_it(stead, repo, options):
    commit(repo, {".husky/pre-commit": "echo linted > linted\n"})
    write(repo, {".husky/_/.gitignore": "*"})
    write_script(repo / ".husky/_/pre-commit", 'sh "$(dirname "$0")/../pre-commit"')
    git(repo, "config", "core.hooksPath", ".husky/_")
    path = new(stead, repo, "task", *options)
    assert git(path, "status", "--porcelain") == ""
    commit(path)
    assert (path / "linted").exists()


def test_new_says_once_what_was_not_copied_and_which_hook_failed(stead, repo):
    write(repo, {".stead.toml": 'copy = ["notes"]', "notes": ""})
    write_script(repo / ".git/hooks/post-checkout", "echo no node_modules; exit 1")
    said = stead("new", "task", cwd=repo).stderr
    assert said.count("git does not ignore it: notes") == said.count("no node_modules") == 1
    assert "notes" not in stead("ls").stderr + stead("run", "task", "--", "true").stderr
    write(repo, {".stead.toml": 'copy = ["notes", "absent"]'})
    said = stead("new", "next", cwd=repo).stderr
    assert "notes" not in said and "absent" in said and "no node_modules" in said
    assert "git does not ignore it: notes" in stead("show", "next").stdout


def test_outside_code_is_approved_only_by_its_name(site, stead, repo):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "touch set-up"'})
    unheld = git(repo, "commit-tree", "-m", "On no branch", "HEAD^{tree}")
    place = ("--repo", repo, "--host", site.host)
    assert "Review it, then: stead trust review" in stead("new", "review", "--base", unheld, *place).stderr
    assert "stead trust review" in stead("trust", "--yes", *place).stderr
    assert stead.json("run", "review", "--", "true", code=125)["error"]["code"] == "needs-trust"
    assert unheld[:12] in stead("trust", "review", "--yes").stderr
    stead("run", "review", "--", "ls", "set-up")


def test_without_stead_home_worktrees_go_under_a_private_folder_with_no_dot(stead, home, repo, monkeypatch):
    old = new(stead, repo, "old")
    stead("host", "stop")
    monkeypatch.delenv("STEAD_HOME")
    await_spare(stead, home, repo)
    (spare,) = home.glob("spares/**/README.md")
    inode, path = spare.stat().st_ino, new(stead, repo)
    assert path == home.parent / "stead/app/task" and path.parents[1].stat().st_mode & 0o777 == 0o700
    assert (path / "README.md").stat().st_ino == inode
    for name, folder in (("task", path), ("old", old)):
        write(folder, {"notes": name})
        stead("rm", name, "--yes")
        stead("restore", name)
        assert (folder / "notes").read_text() == name
    assert old.is_relative_to(home) and new(stead, repo, "next").parent == path.parent


@pytest.mark.parametrize("make", [make_repository, Path.touch], ids=["a clone", "a file"])
def test_something_else_of_that_name_is_left_alone(stead, home, repo, monkeypatch, make):
    monkeypatch.delenv("STEAD_HOME")
    make(taken := home.parent / "stead")
    before = taken.stat()
    assert new(stead, repo) == home.parent / "stead-worktrees/app/task"
    assert taken.stat().st_ctime_ns == before.st_ctime_ns
