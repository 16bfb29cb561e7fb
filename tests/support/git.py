import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

REFTABLE_SWITCH = "TESTS_USE_REFTABLE"

GIT_CONFIG = """\
[user]
    name = Test
    email = test@example.com
[init]
    defaultBranch = main
[protocol "file"]
    allow = always
[gc]
    auto = 0
[maintenance]
    auto = false
"""


@cache
def git_version():
    words = subprocess.run(["git", "version"], capture_output=True, text=True, check=True).stdout.split()
    return tuple(map(int, words[2].split(".")[:2]))


def needs_git(major, minor):
    return pytest.mark.skipif(git_version() < (major, minor), reason=f"needs git {major}.{minor} or later")


def uses_reftable():
    return REFTABLE_SWITCH in os.environ


def needs_ref_files(reason):
    return pytest.mark.skipif(uses_reftable(), reason=reason)


def sealed_environment(user_home):
    user_home.mkdir(parents=True, exist_ok=True)
    ref_format = "[init]\n    defaultRefFormat = reftable\n" if uses_reftable() else ""
    (user_home / ".gitconfig").write_text(GIT_CONFIG + ref_format)
    # A remote host finds git as a login shell does, and the system's profile may put another first.
    if (tested := shutil.which("git")) != shutil.which("git", path="/usr/local/bin:/usr/bin:/bin"):
        (user_home / ".profile").write_text(f'PATH={shlex.quote(os.path.dirname(tested))}:"$PATH"\n')
    return {"HOME": str(user_home), "STEAD_HOME": str(user_home / ".stead"), "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *args, check=True, input=None):
    result = subprocess.run(["git", "-C", folder, *args], capture_output=True, input=input)
    assert not check or result.returncode == 0, f"git {args}: {os.fsdecode(result.stderr)}"
    return os.fsdecode(result.stdout).rstrip("\n")


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, files=None, message="Change"):
    write(folder, files or {})
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def make_repository(path, files=None, init_args=()):
    path.mkdir(parents=True)
    git(path, "init", "--quiet", *init_args)
    commit(path, files or {"README.md": "one\ntwo\n", "src/app.py": "print('app')\n", ".gitignore": ".env\nbuild/\n"})
    return path.resolve()


def branches(repository):
    return git(repository, "branch", "--format=%(refname:short)").split()


def nest_repository(worktree, how):
    """Returns the folder of a repository in the worktree that is no submodule, and has a commit of its own."""
    if how == "among tracked files":
        git(worktree / "src", "init", "--quiet")
        commit(worktree / "src")
        return worktree / "src"
    folder = make_repository(worktree / "nested")
    if how == "committed":
        git(worktree, "-c", "advice.addEmbeddedRepo=false", "add", "nested")
        commit(worktree)
    return folder
