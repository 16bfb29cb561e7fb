"""A place for the teardown of a worktree whose folder is gone."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stead.hostnode.activation.located import LocatedWorkspace
from stead.hostnode.activation.settings import SETTINGS_FILE
from stead.hostnode.git.checkout import Checkout, stamped_admin_dir
from stead.hostnode.git.command import Lane, git
from stead.hostnode.machine.disk import remove_what_can_go
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady


@contextmanager
def stand_in_for(catalog: Catalog, workspace_id: str) -> Iterator[LocatedWorkspace]:
    """A temporary folder with the worktree's settings file. In the main checkout, its script would end the user's own.

    It has the worktree's name, from which tools such as Docker Compose derive the names of what they made.
    """
    record = catalog.record(workspace_id)
    repository_id = record.repository_id or workspace_id
    repository = catalog.repository(repository_id)
    if (admin_dir := stamped_admin_dir(repository.common_dir, workspace_id)) is None:
        raise NotReady(f"The folder {record.path} is missing, and git no longer knows it.")
    temporary = Path(os.path.realpath(tempfile.mkdtemp(prefix="stead-teardown-")))
    try:
        (folder := temporary / Path(record.path).name).mkdir()
        checkout = Checkout(folder, admin_dir, repository.common_dir)
        _check_out(checkout, "--quiet", "--", SETTINGS_FILE, ok_codes=(0, 1))  # 1 if the branch has none
        yield LocatedWorkspace(
            workspace_id,
            folder,
            repository_id,
            repository.path,
            checkout,
            record.path,
            was_activated=True,
            base=record.base,
        )
    finally:
        remove_what_can_go(temporary)


def fill(stand_in: LocatedWorkspace) -> None:
    """With the other tracked files, which a script may need. This is slow, so it waits until one is to run."""
    assert stand_in.checkout
    _check_out(stand_in.checkout, "--all", "--force", ok_codes=(0,))


def _check_out(checkout: Checkout, *args: str, ok_codes: tuple[int, ...]) -> None:
    places = {"GIT_DIR": str(checkout.admin_dir), "GIT_WORK_TREE": str(checkout.path)}
    git(checkout.path, "checkout-index", *args, env=places, lane=Lane.SLOW, ok_codes=ok_codes)
