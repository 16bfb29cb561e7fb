"""From a path or a record to the checkout on disk."""

import os
from pathlib import Path

from stead.hostnode.callers.acting import expand_home
from stead.hostnode.git.checkout import Checkout, checkout_at, has_stamp, is_same_file, listed_path
from stead.hostnode.git.command import ask_git, git
from stead.messages.errors import InvalidInput, UnknownPath
from stead.messages.hints import pasteable, quoted
from stead.messages.workspace import WorkspaceRecord


def host_path(text: str) -> Path:
    """A path as a user gave it. The host's own working folder means nothing to them, so it must be absolute."""
    expanded = "" if "\0" in text else expand_home(text)
    if expanded.startswith("~"):
        raise UnknownPath(f"{text[:200]!r} is not a path on the host: it begins with no user's home.", hint="")
    if not os.path.isabs(expanded):
        raise InvalidInput(f"{text[:200]!r} is not a path on the host: it must begin with / or ~.")
    return Path(os.path.realpath(expanded))


def checkout_around(folder: Path) -> Checkout | None:
    """Searches upward as git does: within one file system, and never past a `.git` file that leads nowhere."""
    device = folder.stat().st_dev
    for candidate in (folder, *folder.parents):
        if candidate.stat().st_dev != device:
            break
        if (checkout := checkout_at(candidate)) and not _is_committed(checkout):
            _require_listed(checkout)
            return checkout
        if (candidate / ".git").is_file():
            raise UnknownPath(
                f"{candidate / '.git'} does not lead to a repository. If that was moved, repair the link from there.",
                hint=pasteable("git worktree repair", candidate),
            )
    return None


def main_checkout(member: Checkout) -> Checkout:
    """The repository's own checkout, or its admin folder where it has none that can be found."""
    common_dir = member.common_dir
    if git(common_dir, "config", "--type=bool", "core.bare", ok_codes=(0, 1)).text != "true":
        if not member.is_linked and not member.is_bare:
            return member
        configured = git(common_dir, "config", "core.worktree", ok_codes=(0, 1)).text
        checkout = checkout_at(common_dir / (configured or ".."))
        if checkout and is_same_file(checkout.admin_dir, common_dir):
            return checkout
    return Checkout(common_dir, common_dir, common_dir)


def verified(workspace_id: str, record: WorkspaceRecord) -> Checkout | None:
    """The checkout at the record's path, if it carries that id now."""
    checkout = checkout_at(Path(record.path))
    return checkout if checkout and has_stamp(checkout.admin_dir, workspace_id) else None


def _is_committed(checkout: Checkout) -> bool:
    """A bare repository among a project's files came with a clone, and its hooks and settings are a stranger's."""
    if not checkout.is_bare:
        return False
    outers = (outer for outer in map(checkout_at, checkout.path.parents) if outer and not outer.is_bare)
    outer = next(outers, None)
    return bool(outer and ask_git(outer.path, "ls-files", "--", checkout.path / "HEAD", ok_codes=None).stdout)


def _require_listed(checkout: Checkout) -> None:
    if checkout.is_linked and not is_same_file(listed := listed_path(checkout.admin_dir), checkout.path):
        raise UnknownPath(
            f"{checkout.path} was moved or copied without git's knowledge: its repository lists it at {listed}.",
            hint=f"git -C {quoted(checkout.path)} worktree repair",
        )
