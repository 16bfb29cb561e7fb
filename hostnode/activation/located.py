"""A workspace as a place to run things, verified just now."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.activation.settings import SettingsFile, read_settings
from stead.hostnode.creation.ignored import model_checkout
from stead.hostnode.git.checkout import Checkout, read_stamp
from stead.hostnode.git.outside import OutsideCode
from stead.hostnode.git.reader import BRANCHES, RefReader, short_name
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import Origin, WorkspaceKind

_NOT_USABLE = (WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED, WorkspaceStatus.DELETING)


class LocatedWorkspace(NamedTuple):
    id: str
    path: Path
    repository_id: str  # a plain folder is its own
    repository_path: Path
    checkout: Checkout | None
    stands_in_for: str | None = None  # the path of a worktree whose folder is gone
    was_activated: bool = False
    open_reader: Callable[[Path], RefReader] = RefReader  # a new one starts git to read the settings
    base: str | None = None  # as on its record

    def repository(self) -> Checkout | None:
        return self.checkout and Checkout(self.repository_path, self.checkout.common_dir, self.checkout.common_dir)

    def model(self) -> Path | None:
        """The user's own checkout, whose ignored files and settings the others get."""
        repository = self.repository()
        return model_checkout(repository, self.open_reader(repository.common_dir)) if repository else self.path

    def is_users_own(self) -> bool:
        """Not a worktree that Stead made, even if that is on the default branch of a bare repository."""
        if not (self.checkout and self.checkout.is_linked):
            return True
        stamp = self.model() == self.path and read_stamp(self.checkout.admin_dir)
        return bool(stamp and stamp.origin is not Origin.MADE)

    def outside_source(self) -> str | None:
        """Where its code is from, if not from the project's own branches."""
        if not (self.checkout and self.checkout.is_linked and (stamp := read_stamp(self.checkout.admin_dir))):
            return None
        reader = self.open_reader(self.checkout.common_dir)
        branch, commit = reader.head(self.checkout)
        is_made = stamp.origin is Origin.MADE
        # Its own branch was judged by its create. A HEAD that was detached after it was set up holds its user's work.
        if commit is None or (branch == stamp.own_branch if branch else is_made or self.was_activated):
            return stamp.outside
        return OutsideCode(reader).source_of(BRANCHES + branch if branch else commit, commit) or stamp.outside

    def settings(self) -> SettingsFile:
        """A worktree without the file uses the main checkout's, which need not be committed."""
        return read_settings(self.path, self.model() or self.repository_path)

    def variables(self, port: int | None) -> dict[str, str]:
        branch = self.checkout and RefReader(self.checkout.common_dir).head(self.checkout)[0]
        return {
            "PWD": str(self.path),
            #: Sets STEAD_WORKSPACE_ID, STEAD_WORKSPACE_PATH: The workspace's id and folder.
            "STEAD_WORKSPACE_ID": self.id,
            "STEAD_WORKSPACE_PATH": self.stands_in_for or str(self.path),
            #: Sets STEAD_REPO_PATH: The repository's main checkout.
            "STEAD_REPO_PATH": str(self.repository_path),
            #: Sets STEAD_BRANCH: The workspace's branch, or empty if it has none.
            "STEAD_BRANCH": branch or "",
            #: Sets STEAD_BASE: The workspace's base, such as `main`, or empty. For a landing's check it is the target.
            "STEAD_BASE": short_name(self.base or ""),
            #: Sets STEAD_PORT: The first of ten ports that no other workspace on the host has. They were free when
            #: given out, and stay the same until the workspace is deleted.
            **({"STEAD_PORT": str(port)} if port else {}),
        }


def locate(catalog: Catalog, workspace_id: str, *, usable: bool = False) -> LocatedWorkspace:
    record = catalog.record(workspace_id)
    if usable and record.status in _NOT_USABLE:
        raise NotReady(f"Nothing can run in {record.path}: its status is {record.status}.")
    path = Path(record.path)
    if record.kind is WorkspaceKind.DIRECTORY:
        if not path.is_dir():
            raise NotReady(f"The folder {path} is missing.")
        return LocatedWorkspace(workspace_id, path, workspace_id, path, None)
    repository_id = record.repository_id or workspace_id
    repository = catalog.records.get(repository_id) or record
    checkout, activated = catalog.checkout(workspace_id), bool(record.activation and record.activation.activated)
    return LocatedWorkspace(
        workspace_id, path, repository_id, Path(repository.path), checkout, None, activated, catalog.reader, record.base
    )
