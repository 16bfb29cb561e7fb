"""The ignored files of the user's own checkout, which a new worktree lacks."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from stead.hostnode.git.branch_use import holder_of
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git, nul_ended
from stead.hostnode.git.default_branch import default_branch
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import is_true
from stead.hostnode.machine.copies import Original, backdate, copy_all

_DEPENDENCY_FOLDERS = {"node_modules", "bower_components", "site-packages", "vendor", "Pods", ".terraform"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def model_checkout(repository: Checkout, reader: RefReader) -> Path | None:
    """The main checkout. For a bare repository it is the default branch's worktree, if there is one."""
    if (repository.path / ".git").exists() and not is_true(reader.settings(), "core.bare"):
        return repository.path
    default = default_branch(reader)
    holder = default and holder_of(repository.common_dir, default.name)
    return holder if holder and (holder / ".git").exists() else None


def list_ignored(root: Path, *pathspecs: str) -> list[str]:
    return list_untracked(root, "--ignored", "--exclude-standard", "--", *pathspecs)


def outermost_ignored(root: Path) -> list[str]:
    """A folder, with a slash at its end, stands for all that is in it."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return git(root, *listing, lane=Lane.OBSERVE).fields


def list_untracked(root: Path, *options: str, stdin: bytes = b"") -> list[str]:
    """Without the repositories inside, each of which git lists as its folder with a slash at the end."""
    listing = git(root, "ls-files", "-z", "--others", *options, stdin=stdin, lane=Lane.SLOW)
    return [path for path in listing.fields if not path.endswith("/")]


def ignored_among(root: Path, paths: Iterable[str]) -> set[str]:
    # A leading colon would be read as pathspec magic.
    if not (asked := nul_ended(f"./{path}" for path in paths)):
        return set()
    ignored = git(root, "check-ignore", "-z", "--stdin", "--no-index", stdin=asked, ok_codes=(0, 1), lane=Lane.SLOW)
    return {path.removeprefix("./") for path in ignored.fields}


def copy_keeping_ignored(originals: Mapping[str, Original], source: Path, target: Path) -> list[str]:
    """Returns the files that it left out because the target's branch does not ignore them: they would get committed."""
    copied = set(copy_all(originals, source, target))
    # Asked afterwards, because a folder may bring its own .gitignore.
    exposed = sorted(copied - ignored_among(target, copied))
    for path in exposed:
        (target / path).unlink(missing_ok=True)
    # No tracked file is older than `.git`. Build output that looked newer would pass for this checkout's own.
    backdate([target / path for path in copied.difference(exposed)], (target / ".git").stat().st_mtime_ns)
    return exposed


def dependency_folder_of(path: str, root: Path) -> str | None:
    """The outermost folder above `path` that an installer fills, and may skip if it finds it there."""
    folder = ""
    for name in path.split("/")[:-1]:
        folder = os.path.join(folder, name)
        if name in _DEPENDENCY_FOLDERS or is_environment(root / folder):
            return folder
    return None


def is_environment(folder: Path) -> bool:
    return any(os.path.lexists(f"{folder}/{mark}") for mark in _ENVIRONMENT_MARKS)
