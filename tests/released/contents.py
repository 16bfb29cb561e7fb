"""What a user can see of a desktop, a checkout or a branch, as plain data. It runs on every release."""

import json
import os
import stat
from pathlib import Path

import msgspec

from tests.support.git import git

# These tell of the moment of asking, or of work that a host does when it sees fit.
_PASSING = {"reachable", "observed_at", "last_output_at", "bytes", "compacted", "location"}


def of_desktop(desk):
    conversations, automations = desk.conversations.list(), desk.automations.list()
    return plain(
        {
            "projects": _by_id(desk.projects.list()),
            "tasks": _by_id(desk.tasks.list(archived=True)),
            "workspaces": _by_id(desk.workspaces.list()),
            "branches": _by_id(desk.branches.list()),
            "processes": _by_id(desk.processes.list()),
            "trash": _by_id(desk.trash.list()),
            "pending": _by_id(desk.resources.pending()),
            "conversations": _by_id(conversations),
            "messages": {each.title: desk.conversations.messages(each.id) for each in conversations},
            "automations": _by_id(automations),
            "runs": {each.name: desk.automations.history(each.id) for each in automations},
        }
    )


def of_checkout(path):
    """Read from the disk and by git, with no help from Stead."""
    path = Path(path)
    branch = git(path, "branch", "--show-current")
    submodules = git(path, "submodule", "--quiet", "foreach", "echo $sm_path").splitlines()
    return {
        "files": {
            str(each.relative_to(path)): _of_file(each) for each in sorted(path.rglob("*")) if each.name != ".git"
        },
        "index": git(path, "ls-files", "--stage", "-v").splitlines(),
        "staged": git(path, "diff", "--cached"),
        "status": git(path, "status", "--porcelain", "--ignored").splitlines(),
        "head": git(path, "log", "--format=%H %s").splitlines(),
        "reflog": _reflog(path, "HEAD"),
        "branch": of_branch(path, branch) if branch else None,
        "submodules": {name: of_checkout(path / name) for name in submodules},
    }


def of_work(path):
    """What a checkpoint holds: no ignored file, and no time."""
    names = git(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    return {
        "files": {name: (path / name).read_text() for name in names},
        "staged": git(path, "diff", "--cached"),
        "head": git(path, "rev-parse", "HEAD"),
    }


def of_branch(repository, name):
    return {
        "name": name,
        "commits": git(repository, "log", "--format=%H %s", "--stat", f"refs/heads/{name}").splitlines(),
        "reflog": _reflog(repository, f"refs/heads/{name}"),
        "settings": git(repository, "config", "--get-regexp", rf"^branch\.{name}\.", check=False).splitlines(),
    }


def plain(value):
    def lasting(fields):
        return {name: each for name, each in fields.items() if name not in _PASSING}

    return json.loads(msgspec.json.encode(value), object_hook=lasting)


def assert_holds(found, released):
    assert (found := without_new_fields(found, released)) == released, f"{found}\nis not\n{released}"


def without_new_fields(found, released):
    """A later version may tell more about a thing. It may not tell of more things, or of fewer."""
    if isinstance(found, dict) and isinstance(released, dict):
        return {name: without_new_fields(found[name], released[name]) for name in released if name in found}
    if isinstance(found, list) and isinstance(released, list) and len(found) == len(released):
        return [without_new_fields(*pair) for pair in zip(found, released, strict=True)]
    return found


def _by_id(things):
    return sorted(things, key=lambda each: each.id)


def _of_file(path):
    status = path.lstat()
    mode = stat.filemode(status.st_mode)
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    return mode if path.is_dir() else f"{mode} {int(status.st_mtime)} {path.read_bytes()!r}"


def _reflog(folder, ref):
    """Without the line that a restore adds to a branch's."""
    lines = git(folder, "log", "--walk-reflogs", "--date=raw", "--format=%H %gd %gs", ref, "--").splitlines()
    return [line for line in lines if not line.endswith("stead: restored")]
