"""Turns a spare into the files and index of a worktree that was added without a checkout."""

import logging
import os
import shutil
from collections.abc import Sequence

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.readers.config import ConfigCache, Settings
from stead.hostnode.spares.links import Links
from stead.hostnode.spares.recipe import decisive, read_recipe
from stead.hostnode.spares.spare import ATTRIBUTE_FILES, Spare
from stead.hostnode.spares.verbatim import keep_first_index
from stead.hostnode.workspaces.prepared import mark_prepared
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)


def bring_to(spare: Spare, checkout: Checkout, settings: Settings, commit: str) -> bool:
    """Brings the spare to the commit where it lies. False if it cannot serve; the worktree is untouched either way."""
    try:
        if not _suits(spare, checkout, settings) or not spare.is_intact():
            return False
        # Git reads every file again that is as new as the index. The seal shows that none has changed since.
        os.utime(spare.admin_dir / "index")
        if (built_from := spare.description.commit) != commit:
            if spare.git("diff-tree", "-r", "--name-only", built_from, commit, "--", ATTRIBUTE_FILES).stdout:
                return False
            spare.git("-c", "checkout.workers=0", "read-tree", "-m", "-u", built_from, commit)
        for filtered in spare.filtered_files() if spare.description.uses_filters else ():
            (spare.tree / filtered).unlink(missing_ok=True)
    except (SteadError, OSError) as error:
        log.info("The spare %s cannot serve: %s", spare.folder, error)
        return False
    return True


def move_in(spare: Spare, workspace_id: str, checkout: Checkout, links: Links) -> bool:
    """False if the folder cannot be replaced. The index comes last, as in git's own checkout."""
    dot_git = checkout.path / ".git"
    shutil.copy(dot_git, spare.tree / ".git")
    os.utime(spare.tree / ".git", ns=(spare.begun_ns, spare.begun_ns))  # as in any checkout, no file is older
    if preparation := spare.description.preparation:
        links.assign(spare, checkout)  # first, so that a host that dies after the move still makes the link
    dot_git.unlink()
    try:
        spare.tree.rename(checkout.path)  # the kernel refuses unless the folder is empty
    except OSError as error:
        log.info("The spare %s cannot be moved: %s", spare.folder, error)
        shutil.copy(spare.tree / ".git", dot_git)
        links.assign(None, checkout)
        return False
    if preparation:
        links.lead_to(workspace_id, checkout)
        mark_prepared(checkout.admin_dir, preparation.script_digest)
    keep_first_index(spare, checkout.admin_dir)
    for shared in spare.admin_dir.glob("sharedindex.*"):
        shutil.move(shared, checkout.admin_dir / shared.name)
    # In two steps, because the repository may be on another file system, where a move is a copy.
    shutil.move(spare.admin_dir / "index", checkout.admin_dir / "index.lock")
    (checkout.admin_dir / "index.lock").rename(checkout.admin_dir / "index")
    return True


def note_reset(checkout: Checkout, guard: Sequence[int], locks: Locks) -> None:
    """Writes the reflog entry and ORIG_HEAD of git's own checkout. Before there is an index to read, this is quick."""
    git(checkout.path, "reset", "--soft", "--quiet", "--no-recurse-submodules", pass_fds=guard, locks=locks)


def _suits(spare: Spare, checkout: Checkout, settings: Settings) -> bool:
    if any(key.startswith(("includeif.", "extensions.worktreeconfig")) for key in settings):
        settings = ConfigCache(checkout.admin_dir).read()
    return spare.description.recipe == read_recipe(
        decisive(settings), checkout.path, checkout.admin_dir, checkout.common_dir
    )
