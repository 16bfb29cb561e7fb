"""A workspace as a place to run things, verified just now."""

from pathlib import Path
from typing import NamedTuple

from stead.hostnode.activation.settings import Settings, read_settings
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import RefReader
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WorkspaceKind

_NOT_USABLE = (WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED, WorkspaceStatus.DELETING)


class LocatedWorkspace(NamedTuple):
    id: str
    path: Path
    repository_id: str  # a plain folder is its own
    repository_path: Path
    checkout: Checkout | None
    stands_in_for: str | None = None  # the path of a worktree whose folder is gone

    def settings(self) -> Settings:
        """A worktree without the file uses the main checkout's, which need not be committed."""
        return read_settings(self.path, self.repository_path)

    def variables(self, port: int | None) -> dict[str, str]:
        branch = self.checkout and RefReader(self.checkout.common_dir).head(self.checkout)[0]
        return {
            "PWD": str(self.path),
            "STEAD_WORKSPACE_ID": self.id,
            "STEAD_WORKSPACE_PATH": self.stands_in_for or str(self.path),
            "STEAD_REPO_PATH": str(self.repository_path),
            "STEAD_BRANCH": branch or "",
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
    return LocatedWorkspace(workspace_id, path, repository_id, Path(repository.path), catalog.checkout(workspace_id))
