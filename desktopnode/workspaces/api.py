"""`desk.workspaces`."""

from __future__ import annotations

import builtins
import os
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stead.desktopnode.naming.names import only
from stead.desktopnode.workspaces.assembly import assemble
from stead.desktopnode.workspaces.finding import describe, find_among
from stead.desktopnode.workspaces.view import Workspace
from stead.messages.errors import InvalidInput, NotFound, UnknownPath
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import WORKSPACE, Register, WorkspaceKind

if TYPE_CHECKING:
    from stead.desktopnode.deletion.api import DeletePlan
    from stead.desktopnode.node import DesktopNode


class Workspaces:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._core = desk.core

    def list(self, *, host: str | None = None, project_id: str | None = None) -> builtins.list[Workspace]:
        found = assemble(self._core, self._desk.hosts, self._core.rows.of_kind(WORKSPACE.name, host))
        return sorted((each for each in found if project_id in (None, each.project_id)), key=_listing_order)

    def get(self, workspace_id: str | None, *, host: str | None = None) -> Workspace | None:
        if workspace_id is None:
            return None
        row = self._core.rows.get(host, workspace_id) if host else self._core.rows.find(workspace_id)
        return assemble(self._core, self._desk.hosts, [row])[0] if row and row.kind == WORKSPACE.name else None

    def get_many(self, keys: Iterable[tuple[str, str]]) -> builtins.list[Workspace]:
        """By host and id, leaving out those that are gone."""
        rows = [row for key in keys if (row := self._core.rows.get(*key)) and row.kind == WORKSPACE.name]
        return assemble(self._core, self._desk.hosts, rows)

    def find(self, name: str) -> Workspace:
        """By id, task name, path, branch or id prefix, in that order, optionally narrowed as `host:project/name`."""
        if workspace := self._by_task(name):
            return workspace
        if workspace := find_among(name, self.list()):
            return workspace
        if tasks := self._desk.tasks.matching(name):
            raise NotFound(
                f"The task {tasks[0].name!r} has no workspace here: its host was forgotten.",
                hint=f"stead host add {shlex.quote(tasks[0].host or 'NAME')}",
            )
        raise NotFound(f"No task, branch, path or id matches {name!r}.")

    def register(
        self,
        path: str | os.PathLike[str],
        *,
        host: str = LOCAL_HOST,
        require_git: bool = False,
        keep_listed: bool = True,
    ) -> Workspace:
        """The repository, worktree or plain folder that holds the path. This also undoes an Untrack of it.

        With `keep_listed`, a worktree that was made by hand will show as missing once it is gone.
        """
        registered = self._desk.hosts.call(host, Register(host_path(path, host), require_git, keep_listed=keep_listed))
        for resource_id in {registered.id, registered.repository_id or registered.id}:
            self._core.tombstones.track_again(host, resource_id)
        if workspace := self.get(registered.id, host=host):
            return workspace
        raise UnknownPath(f"{os.fspath(path)} was gone as soon as it was registered.")

    def preview_delete(self, workspace_id: str, *, delete_branch: bool = False) -> DeletePlan:
        return self._desk.deletions.preview(workspaces=[workspace_id], delete_branch=delete_branch)

    def delete(self, workspace_id: str, *, delete_branch: bool = False) -> DeletePlan:
        """For one that no task uses. A worktree goes to the trash; anything else is only unregistered."""
        return self._desk.deletions.delete(workspaces=[workspace_id], delete_branch=delete_branch)

    def _by_task(self, name: str) -> Workspace | None:
        """The usual case, answered without reading every workspace."""
        tasks = self._desk.tasks.matching(name, by_id_prefix=False)
        found = self.get_many({(task.host, task.workspace_id) for task in tasks if task.host and task.workspace_id})
        return only(name, found, describe) if found else None


def host_path(path: str | os.PathLike[str], host: str) -> str:
    """A path on another machine is left for that machine to expand."""
    text = os.fspath(path)
    if not text or "\0" in text:
        raise InvalidInput(f"{text!r} is not a path.")
    if host == LOCAL_HOST:
        try:
            return os.path.abspath(os.path.expanduser(text))
        except FileNotFoundError:
            raise UnknownPath("The current folder no longer exists.", hint="cd") from None
    if not text.startswith(("/", "~")):
        raise InvalidInput(f"A path on host {host} must begin with / or ~, and {text!r} does not.")
    return text


def _listing_order(workspace: Workspace) -> tuple[object, ...]:
    return (
        workspace.project is None,
        workspace.project or "",
        workspace.host != LOCAL_HOST,
        workspace.host,
        workspace.kind is WorkspaceKind.WORKTREE,
        workspace.name.casefold(),
        workspace.id,
    )
