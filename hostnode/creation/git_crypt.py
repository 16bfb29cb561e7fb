"""git-crypt looks for its keys in each checkout's own admin folder, and its filter fails without them."""

import os
from contextlib import suppress

from stead.hostnode.git.checkout import Checkout, linked_admin_dirs

_FOLDER = "git-crypt"


def share_git_crypt_keys(repository: Checkout, checkout: Checkout) -> None:
    """By a link, so that locking the repository leaves no key behind. A bare one was unlocked in a worktree."""
    holders = [repository.common_dir, *(linked_admin_dirs(repository.common_dir) if repository.is_bare else ())]
    if holder := next((each for each in holders if (each / _FOLDER / "keys").is_dir()), None):
        with suppress(FileExistsError):
            (checkout.admin_dir / _FOLDER).symlink_to(os.path.relpath((holder / _FOLDER).resolve(), checkout.admin_dir))
