"""`desk.workspaces`."""

import builtins
import os
from collections.abc import Iterable

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.tasks import lacks_workspace
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.deletion.plan import DeletePlan
from stead.desktopnode.naming.resolver import only
from stead.desktopnode.workspaces.finding import describe, find_among
from stead.messages.errors import InvalidInput, NotFound, UnknownPath
from stead.messages.kinds import is_id
from stead.messages.subjects import LOCAL_HOST
from stead.messages.workspace import Register


class Workspaces(Feature):
    def __init__(self, foundation: Foundation, deletions: Deletions) -> None:
        super().__init__(foundation)
        self._deletions = deletions

    def list(self, *, host: str | None = None, project_id: str | None = None) -> builtins.list[Workspace]:
        """Lists the workspaces, by project, host and name."""
        return self._catalog.workspaces.all(host, project_id)

    def get(self, workspace_id: str | None, *, host: str | None = None) -> Workspace | None:
        """Returns the workspace with this id, or None."""
        return self._catalog.workspaces.get(workspace_id, host)

    def get_many(self, keys: Iterable[tuple[str, str]]) -> builtins.list[Workspace]:
        """Returns the workspaces for these pairs of host and id, leaving out those that are gone."""
        return self._catalog.workspaces.get_many(keys)

    def find(self, name: str) -> Workspace:
        """Finds one by id, task name, path, branch or id prefix, in that order. `host:project/name` narrows it."""
        if workspace := self._by_task(name) or find_among(name, self.list()):
            return workspace
        if tasks := self._catalog.tasks.matching(name):
            raise lacks_workspace(tasks[0])
        raise self._catalog.tasks.refusal_of_deleted(name) or NotFound(f"No task, branch, path or id matches {name!r}.")

    def register(
        self,
        path: str | os.PathLike[str],
        *,
        host: str = LOCAL_HOST,
        require_git: bool = False,
        keep_listed: bool = True,
        wait: bool = True,
    ) -> Workspace:
        """Registers the repository, worktree or plain folder that holds the path, and undoes an Untrack of it.

        With `keep_listed`, a worktree that was made by hand will show as missing once it is gone. Without `wait`, its
        `git` may be None until the host has read its files.
        """
        verb = Register(host_path(path, host), require_git, keep_listed=keep_listed, wait=wait)
        registered = self._hosts.call(host, verb)
        for resource_id in {registered.id, registered.repository_id or registered.id}:
            self._core.tombstones.track_again(host, resource_id)
        if workspace := self.get(registered.id, host=host):
            return workspace
        raise UnknownPath(f"{os.fspath(path)} was gone as soon as it was registered.")

    def preview_delete(self, workspace_id: str, *, delete_branch: bool = False) -> DeletePlan:
        """Returns what `delete` would do, and changes nothing."""
        return self._deletions.preview(workspaces=[workspace_id], delete_branch=delete_branch)

    def delete(self, workspace_id: str, *, delete_branch: bool = False) -> DeletePlan:
        """Deletes one that no task uses. A worktree goes to the trash; anything else is only unregistered."""
        return self._deletions.delete(workspaces=[workspace_id], delete_branch=delete_branch)

    def _by_task(self, name: str) -> Workspace | None:
        """The usual case, answered without reading every workspace. A task's name never hides a workspace's id."""
        if is_id(name) and self.get(name):
            return None
        tasks = self._catalog.tasks.matching(name, or_id_prefix=False)
        found = self.get_many({(task.host, task.workspace_id) for task in tasks if task.host and task.workspace_id})
        return only(name, found, describe) if found else None


def host_path(path: str | os.PathLike[str], host: str) -> str:
    """A path on another machine is left for that machine to expand."""
    text = os.fspath(path)
    if not text or "\0" in text:
        raise InvalidInput(f"{text!r} is not a path.")
    if host == LOCAL_HOST:
        expanded = os.path.expanduser(text)
        if expanded.startswith("~") and not os.path.lexists(user := expanded.partition("/")[0]):
            raise UnknownPath(f"{text!r} is not a path: {user} is no user's home.", hint="")
        try:
            return os.path.abspath(expanded)
        except FileNotFoundError:
            raise UnknownPath("The current folder no longer exists.", hint="cd") from None
    if not text.startswith(("/", "~")):
        raise InvalidInput(f"A path on host {host} must begin with / or ~, and {text!r} does not.")
    return text
