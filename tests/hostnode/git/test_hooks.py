"""Hooks in files and in settings: where they run, and where they never do."""

import os
import shutil
import time

import pytest

from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.observation.index_copy import IndexCopy
from stead.hostnode.spares.spare import Spare
from tests.support.git import commit, git, needs_git, write
from tests.support.workspace_host import RestoringHost, write_script

EVENTS = ("reference-transaction", "post-index-change", "post-checkout")


@pytest.fixture
def host_class():
    return RestoringHost


def define_hook(repo, name, command, *events):
    git(repo, "config", f"hook.{name}.command", command)
    for event in events:
        git(repo, "config", "--add", f"hook.{name}.event", event)


def imitate_git_2_54(tmp_path, monkeypatch):
    """It can turn a hook off only by its name."""
    script = f"""for word; do
        shift
        case $word in version) echo git version 2.54.0; exit;; hook.*.enabled=false) word=unknown.switch=false;; esac
        set -- "$@" "$word"
    done
    exec {shutil.which("git")} "$@" """
    monkeypatch.setenv("PATH", f"{write_script(tmp_path / 'bin/git', script).parent}:{os.environ['PATH']}")


@pytest.fixture(params=["file", *(pytest.param(kind, marks=needs_git(2, 55)) for kind in ("settings", "git 2.54"))])
def add_refusing_hook(request, repo, tmp_path, monkeypatch):
    """Returns the file that the hook makes."""
    if request.param == "git 2.54":
        imitate_git_2_54(tmp_path, monkeypatch)

    def add():
        command = f"touch {tmp_path}/heard; false"
        if request.param == "file":
            for event in EVENTS:
                write_script(repo / ".git/hooks" / event, command)
        else:
            define_hook(repo, "no=way", command, *EVENTS)
        return tmp_path / "heard"

    return add


def test_no_hook_hears_of_a_delete_or_a_restore(add_refusing_hook, host, repo, repo_id):
    made = host.create(repo_id)
    commit(host.path(made), {"new": "new\n"})
    write(host.path(made), {"staged": "staged\n"})
    git(host.path(made), "add", "staged")
    heard = add_refusing_hook()
    host.delete(made)
    restored = host.restore_only_entry()
    assert ((host.path(restored) / "staged").exists(), heard.exists()) == (True, False)


def test_no_hook_hears_of_a_spare(add_refusing_hook, home, repo):
    heard = add_refusing_hook()
    spare = Spare.begin(home / "another", checkout_at(repo), {}, git(repo, "rev-parse", "HEAD"))
    spare.fill()
    assert ((spare.tree / "README.md").exists(), heard.exists()) == (True, False)


def test_no_hook_hears_of_an_index_copy(add_refusing_hook, repo, tmp_path):
    git(repo, "update-index", "--split-index")
    for file in (repo / ".git/index", repo / "README.md"):
        os.utime(file, (time.time() - 5,) * 2)
    heard = add_refusing_hook()
    copy = IndexCopy(tmp_path / "copies", checkout_at(repo))
    copy.prepare()
    assert (bool(copy.environment), heard.exists()) == (True, False)


@needs_git(2, 54)
def test_post_checkout_hooks_in_settings_run_as_under_gits_own_add(host, repo, repo_id, tmp_path):
    report = 'echo "{} $* ${{GIT_DIR-none}} $(ls README.md)" >> .env; true'
    define_hook(repo, "Second.one", report.format("second"), "pre-commit", "post-checkout")
    define_hook(repo, "third", report.format("third"), "post-checkout")
    define_hook(repo, "off", report.format("off"), "post-checkout")
    git(repo, "config", "hook.off.enabled", "false")
    write_script(repo / ".git/hooks/post-checkout", report.format("file"))
    git(repo, "worktree", "add", tmp_path / "by-git")
    heard = (host.path(host.create(repo_id)) / ".env").read_text()
    assert heard == (tmp_path / "by-git/.env").read_text()
    assert [line.split()[0] for line in heard.splitlines()] == ["second", "third", "file"]


def test_a_hook_in_settings_runs_only_where_git_knows_such_hooks(host, repo, repo_id, tmp_path):
    define_hook(repo, "mark", "touch .env; true", "post-checkout")
    git(repo, "worktree", "add", tmp_path / "by-git")
    assert (host.path(host.create(repo_id)) / ".env").exists() == (tmp_path / "by-git/.env").exists()
