"""Where a checkout keeps its parts, and the stamp that gives it an identity."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.actors.state.formats import Format
from stead.messages.errors import InvalidInput, StoreCorrupt, StoreTooNew
from stead.messages.kinds import check_id
from stead.messages.workspace import Origin, WorktreeSpec

GITDIR = b"gitdir: "  # begins a `.git` file
STAMP_FILE = "stead-stamp"
FIRST_INDEX_FILE = "stead-first-index"  # of a checkout that only its own attributes files can have converted
# Besides a filter, these attributes can change a file and keep its size. A change of line endings cannot.
CONVERSIONS = ("ident", "working-tree-encoding")

_STAMP_FORMAT = Format(1)


class Checkout(NamedTuple):
    """All paths are absolute, with links resolved."""

    path: Path
    admin_dir: Path  # its own HEAD and index
    common_dir: Path  # the repository's objects, refs and config

    @property
    def is_linked(self) -> bool:
        return self.admin_dir != self.common_dir

    @property
    def is_bare(self) -> bool:
        return self.path == self.admin_dir

    def is_in_place(self) -> bool:
        """Whether its folder still leads to these admin folders, by whichever spelling."""
        found = checkout_at(self.path)
        return found is not None and found.path == self.path and all(map(is_same_file, found[1:], self[1:]))


class Stamp(msgspec.Struct, frozen=True):
    """Kept in the admin folder, so that an id survives a move and a lost registry."""

    id: str
    origin: Origin
    base: str | None = None
    spec: WorktreeSpec | None = None
    own_branch: str | None = None
    place: str | None = None  # the admin folder that it was written in, which tells a copy from its original
    outside: str | None = None  # the source of its code, if that is not one of the project's own branches
    format: int = _STAMP_FORMAT.version


def repository_path(common_dir: Path) -> Path:
    """Its main checkout where that is laid out as usual, and else its own folder."""
    return common_dir.parent if common_dir.name == ".git" else common_dir


def is_same_file(one: Path | None, other: Path) -> bool:
    """A bind mount, or a file system that ignores letter case, gives one file several paths without any link."""
    try:
        return one is not None and (one == other or one.samefile(other))
    except OSError:
        return False


def has_reftable(git_dir: Path) -> bool:
    return (git_dir / "reftable").is_dir()


def keeps_refs_elsewhere(common_dir: Path) -> bool:
    """From git 2.54 on, `extensions.refStorage` can name any folder."""
    return not has_reftable(common_dir) and (common_dir / "refs" / "heads").is_file()


def is_linked_admin_dir(folder: Path) -> bool:
    return (folder / "commondir").is_file() and not os.path.lexists(folder / ".git")


def read_stamp(admin_dir: Path) -> Stamp | None:
    """None only if there is none. One that cannot be read raises, because that is unknown and not absent."""
    try:
        if stamp := _STAMP_FORMAT.read(admin_dir / STAMP_FILE, Stamp):
            check_id(stamp.id)
    except InvalidInput as error:
        raise StoreCorrupt(f"{admin_dir / STAMP_FILE} is damaged: {error}") from error
    return stamp


def write_stamp(admin_dir: Path, stamp: Stamp) -> None:
    _STAMP_FORMAT.write(admin_dir / STAMP_FILE, msgspec.structs.replace(stamp, place=str(admin_dir)))


def stamp_id(admin_dir: Path) -> str | None:
    return stamp.id if (stamp := read_stamp(admin_dir)) else None


def has_stamp(admin_dir: Path, resource_id: str) -> bool:
    """False also where that cannot be known."""
    try:
        return stamp_id(admin_dir) == resource_id
    except (StoreCorrupt, StoreTooNew, OSError):
        return False


def read_pointer(file: Path, prefix: bytes = b"") -> Path | None:
    """The path in one of git's one-line files: `.git` (after `gitdir: `), `gitdir` or `commondir`."""
    try:
        content = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    target = content.removeprefix(prefix).rstrip(b"\r\n")
    if not content.startswith(prefix) or not target or b"\0" in target:
        return None
    return Path(os.path.realpath(file.parent / os.fsdecode(target)))


def checkout_at(path: Path) -> Checkout | None:
    """The checkout or bare repository whose root is exactly `path`. Never searches upward."""
    path = Path(os.path.realpath(path))
    dot_git = path / ".git"
    admin_dir = Path(os.path.realpath(dot_git)) if dot_git.is_dir() else read_pointer(dot_git, GITDIR)
    if admin_dir is None and (path / "objects").is_dir() and (path / "refs").is_dir():
        admin_dir = path
    if admin_dir is None or not os.path.lexists(admin_dir / "HEAD"):
        return None
    return Checkout(path, admin_dir, read_pointer(admin_dir / "commondir") or admin_dir)


def listed_path(admin_dir: Path) -> Path | None:
    """Where git believes that a linked worktree is."""
    dot_git = read_pointer(admin_dir / "gitdir")
    return dot_git and dot_git.parent


def git_file_for(admin_dir: str | Path) -> bytes:
    return GITDIR + os.fsencode(admin_dir) + b"\n"


def link_to(admin_dir: Path, path: Path) -> bytes:
    """What the `.git` file of the worktree at `path` must hold. It is relative if the admin folder's link back is."""
    is_relative = not os.path.isabs((admin_dir / "gitdir").read_bytes())
    return git_file_for(os.path.relpath(admin_dir, path) if is_relative else admin_dir)


def linked_admin_dirs(common_dir: Path) -> list[Path]:
    """Raises if the repository cannot be read, so an empty list is proof."""
    folder = common_dir / "worktrees"
    return [folder / name for name in linked_admin_names(common_dir)]


def stamped_admin_dir(common_dir: Path, workspace_id: str) -> Path | None:
    return next((admin for admin in linked_admin_dirs(common_dir) if has_stamp(admin, workspace_id)), None)


def linked_admin_names(common_dir: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(common_dir / "worktrees") if entry.is_dir())
    except FileNotFoundError:
        os.lstat(common_dir / "HEAD")
        return []


def entry_listing(common_dir: Path, path: Path) -> Path | None:
    """The admin folder that lists a worktree at `path`. Only those that mention its name are worth resolving."""
    ending = os.fsencode(f"{path.name}/.git")
    for name in linked_admin_names(common_dir):
        with suppress(OSError), open(f"{common_dir}/worktrees/{name}/gitdir", "rb", buffering=0) as file:
            if ending in file.readall() and is_same_file(listed_path(common_dir / "worktrees" / name), path):
                return common_dir / "worktrees" / name
    return None


def lock_reason(admin_dir: Path) -> str | None:
    """None if the worktree is not locked; a lock's reason may be empty."""
    try:
        return os.fsdecode((admin_dir / "locked").read_bytes()).strip()
    except FileNotFoundError:
        return None
