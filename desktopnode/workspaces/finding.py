"""Finds the workspace that a NAME means."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from stead.desktopnode.naming.names import Reading, is_id_prefix, only, qualified, readings
from stead.desktopnode.workspaces.view import Workspace
from stead.messages.subjects import LOCAL_HOST


def find_among(name: str, workspaces: Sequence[Workspace]) -> Workspace | None:
    for make_test in (_has_id, _has_name, _has_path, _has_branch, _has_label, _has_id_prefix):
        for reading in readings(name):
            matches = make_test(reading, workspaces)
            found = [each for each in workspaces if reading.admits(each.host, each.project) and matches(each)]
            if found:
                return only(name, [each for each in found if not each.delete_pending] or found, describe)
    return None


def describe(workspace: Workspace) -> str:
    return f"{qualified(workspace.host, workspace.project, workspace.name)}  {workspace.id[:8]}  {workspace.path}"


_Test = Callable[[Workspace], bool]


def _has_id(reading: Reading, _: object) -> _Test:
    return lambda workspace: workspace.id == reading.name


def _has_name(reading: Reading, _: object) -> _Test:
    return lambda workspace: any(task.name == reading.name for task in workspace.tasks)


def _has_branch(reading: Reading, _: object) -> _Test:
    return lambda workspace: reading.name == (workspace.git.branch if workspace.git else workspace.own_branch)


def _has_label(reading: Reading, _: object) -> _Test:
    return lambda workspace: workspace.name == reading.name


def _has_id_prefix(reading: Reading, _: object) -> _Test:
    return lambda workspace: is_id_prefix(reading.name, workspace.id)


def _has_path(reading: Reading, workspaces: Sequence[Workspace]) -> _Test:
    """A workspace's top folder. Only `.` also means the workspace around it, so that `rm src` cannot take the whole."""
    if not reading.name or "\0" in reading.name:
        return lambda workspace: False
    try:
        local_path = os.path.realpath(os.path.expanduser(reading.name))
    except FileNotFoundError:  # the name is relative, and the current folder was removed
        return lambda workspace: False
    if reading.name == ".":
        around = [each.path for each in workspaces if each.host == LOCAL_HOST and _holds(each.path, local_path)]
        local_path = max(around, key=len, default=local_path)
    remote_path = reading.name.rstrip("/")
    return lambda workspace: workspace.path == (local_path if workspace.host == LOCAL_HOST else remote_path or "/")


def _holds(folder: str, path: str) -> bool:
    return bool(folder) and (path + "/").startswith(folder.rstrip("/") + "/")
