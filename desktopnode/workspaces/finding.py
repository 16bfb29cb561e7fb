"""Finds the workspace that a NAME means."""

import os
from collections.abc import Sequence
from functools import partial

from stead.actors.state.paths import is_within
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.naming.resolver import among, narrowed, only, qualified, resolve
from stead.messages.naming import is_id_prefix
from stead.messages.subjects import LOCAL_HOST


def find_among(name: str, workspaces: Sequence[Workspace]) -> Workspace | None:
    found = resolve(
        name,
        among(workspaces, lambda each, text: each.id == text),
        among(workspaces, lambda each, text: any(task.name == text for task in each.tasks)),
        narrowed(partial(_at_path, workspaces)),
        among(workspaces, lambda each, text: text == (each.git.branch if each.git else each.own_branch)),
        among(workspaces, lambda each, text: each.name == text),
        among(workspaces, lambda each, text: is_id_prefix(text, each.id)),
    )
    return only(name, [each for each in found if not each.delete_pending] or found, describe) if found else None


def describe(workspace: Workspace) -> str:
    return f"{qualified(workspace.host, workspace.project, workspace.name)}  {workspace.id[:8]}  {workspace.path}"


def _at_path(workspaces: Sequence[Workspace], text: str) -> list[Workspace]:
    """A workspace's top folder. Only `.` also means the workspace around it, so that `rm src` cannot take the whole."""
    if not text or "\0" in text:
        return []
    try:
        local_path = os.path.realpath(os.path.expanduser(text))
    except FileNotFoundError:  # the name is relative, and the current folder was removed
        return []
    if text == ".":
        around = [each.path for each in workspaces if each.host == LOCAL_HOST and is_within(local_path, each.path)]
        local_path = max(around, key=len, default=local_path)
    remote_path = text.rstrip("/") or "/"
    return [each for each in workspaces if each.path == (local_path if each.host == LOCAL_HOST else remote_path)]
