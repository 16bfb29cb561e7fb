"""Where a branch is checked out, and whether it may be moved there."""

from stead.actors.keys import Key
from stead.hostnode.git.branch_use import uses_branch
from stead.hostnode.git.checkout import Checkout, checkout_at, is_same_file, linked_admin_dirs, listed_path, stamp_id
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import is_true
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import BranchInUse
from stead.messages.hints import quoted


def checkouts_using(repository: Checkout, reader: RefReader, branch: str) -> list[Checkout]:
    common_dir = repository.common_dir
    main = [] if is_true(reader.settings(), "core.bare") else [repository]
    found = [checkout for checkout in main if uses_branch(common_dir, branch)]
    for admin_dir in linked_admin_dirs(common_dir):
        if uses_branch(admin_dir, branch):
            found.append(Checkout(listed_path(admin_dir) or admin_dir, admin_dir, common_dir))
    return found


def keys_to_move(catalog: Catalog, repository_id: str, branch: str) -> list[Key]:
    """The repository's, and that of the workspace whose files move too."""
    repository = catalog.repository(repository_id)
    found = checkouts_using(repository, catalog.reader(repository.common_dir), branch)
    return [REPOSITORY_KEY(repository_id), *(WORKSPACE_KEY(key) for each in found if (key := stamp_id(each.admin_dir)))]


def movable_checkout(repository: Checkout, reader: RefReader, branch: str) -> Checkout | None:
    """The checkout whose files must move with the branch. Raises if it cannot be moved now."""
    if not (found := checkouts_using(repository, reader, branch)):
        return None
    for checkout in found:
        there = None if checkout.is_bare else checkout_at(checkout.path)
        if not (there and is_same_file(there.admin_dir, checkout.admin_dir)):
            raise BranchInUse(
                f"{branch} is checked out in {checkout.path}, and those files cannot be found.",
                hint=f"git -C {quoted(repository.path)} worktree list",
            )
        if operation := operation_in(checkout):
            raise BranchInUse(
                f"{branch} cannot move while the {operation.name} in {checkout.path} is unfinished.",
                hint=f"git -C {quoted(checkout.path)} status",
            )
    if len(found) > 1:
        places = " and ".join(str(checkout.path) for checkout in found)
        raise BranchInUse(f"{branch} is checked out in {places}. Switch all but one to another branch.", hint="")
    return found[0]
