"""Where in a workspace the user stands, so that another of the same project is entered at that place."""

import os
import posixpath

from stead import DesktopNode, NotFound, Workspace


def subfolder_here(desk: DesktopNode, target: Workspace) -> str:
    """Empty at a root, and outside the target's project."""
    if os.path.isdir(".git"):
        return ""
    try:
        here = desk.workspaces.find(".")
    except NotFound:
        return ""
    is_related = here.id == target.id or (here.project_id is not None and here.project_id == target.project_id)
    below = os.path.relpath(os.getcwd(), here.path)
    return below if is_related and here.host == "local" and below.partition("/")[0] not in (".", "..") else ""


def from_root(workspace: Workspace, here: str, path: str) -> str:
    """The host refuses what lies outside."""
    if not os.path.isabs(path):
        return posixpath.join(here, path) if path else path
    folder, name = os.path.split(os.path.normpath(path))
    real = os.path.join(os.path.realpath(folder), name) if workspace.host == "local" else path
    return posixpath.relpath(real, workspace.path) if f"{real}/".startswith(f"{workspace.path}/") else path
