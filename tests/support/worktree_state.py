"""A worktree's state as plain git and the disk tell it."""

import os
from pathlib import Path

from tests.support.git import git

_OPERATION = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "MERGE_MSG", "BISECT_LOG", "BISECT_START")


def admin_dir(path):
    return Path(git(path, "rev-parse", "--absolute-git-dir"))


def on_disk(path):
    """Each file's bytes and whether it is a program, and each link's target. Ignored ones too."""
    found = {}
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if name != ".git"]
        for file in (Path(folder, name) for name in (*folders, *files) if name != ".git"):
            if file.is_symlink():
                found[str(file.relative_to(path))] = os.readlink(file)
            elif file.is_file():
                found[str(file.relative_to(path))] = file.read_bytes(), bool(file.stat().st_mode & 0o100)
    return found


def git_state(path):
    admin = admin_dir(path)
    files = (file for name in _OPERATION for file in (admin / name, *(admin / name).rglob("*")) if file.is_file())
    return {
        "head": git(path, "rev-parse", "--quiet", "--verify", "HEAD", check=False),
        "branch": git(path, "symbolic-ref", "--quiet", "HEAD", check=False),
        "index": git(path, "ls-files", "--stage", "-v", "-z").split("\0"),
        "staged": git(path, "diff", "--cached", "--name-status", "--no-renames", "-z").split("\0"),
        "operation": {str(file.relative_to(admin)): file.read_bytes() for file in files},
    }


def state(path):
    status = git(path, "--no-optional-locks", "status", "--porcelain", "-z", "-uall").split("\0")
    return {"files": on_disk(path), "status": status, **git_state(path)}


def prune_everything(path):
    git(path, "reflog", "expire", "--expire=now", "--expire-unreachable=now", "--all")
    git(path, "gc", "--quiet", "--prune=now")
