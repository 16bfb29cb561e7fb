"""Where a machine keeps its state, and how small files there are written."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from stead.actors.state.network import claim_for_this_machine
from stead.messages.errors import DiskError, InvalidInput

SETTINGS_FILE = "settings.toml"  # the user's own
DEFAULT_HOME = "~/.stead"

_HINT = "export STEAD_HOME=~/.stead"
# How the names of Stead's own entries in a state folder begin, up to a dot.
_OWN_NAMES = {
    "broker",
    "claims",
    "desktop",
    "host",
    "machine",
    "repositories",
    "reserve",
    "settings",
    "spares",
    "trash",
    "worktrees",
}


def state_home(home: str | os.PathLike[str] | None = None) -> Path:
    """Creates the folder if need be, for its user alone."""
    #: Reads STEAD_HOME: The state folder, by default `~/.stead`.
    given = os.fspath(home or os.environ.get("STEAD_HOME") or DEFAULT_HOME)
    if (expanded := os.path.expanduser(given)).startswith("~") or "\0" in given:
        cause = "it holds a NUL" if "\0" in given else f"{given.partition('/')[0]} is no user's home"
        raise InvalidInput(f"{given!r} cannot be Stead's state folder, STEAD_HOME: {cause}.", hint=_HINT)
    try:
        path = Path(os.path.realpath(expanded))
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_private(path)
        claim_for_this_machine(path)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else str(error.strerror)
        raise DiskError(f"{expanded} cannot be Stead's state folder, STEAD_HOME: {cause}.", hint=_HINT) from error
    return path


def is_default_home(home: Path) -> bool:
    return str(home) == os.path.realpath(os.path.expanduser(DEFAULT_HOME))


def variable_for(home: Path) -> dict[str, str]:
    """For a host to find this state folder. Left unset where the user did, since that decides where worktrees go."""
    return {} if not os.environ.get("STEAD_HOME") and is_default_home(home) else {"STEAD_HOME": str(home)}


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers find the old content or the new, never a part. Only the user can read it."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            if durable:
                file.flush()
                flush_to_disk(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        flush_folder(path.parent)


def remove_drafts(folder: Path) -> None:
    """Those that a kill left of `write_atomically`. For a folder in which nothing is being written."""
    for draft in folder.glob(".*." + "[0-9a-f]" * 8):
        with suppress(OSError):
            draft.unlink()


def flush_to_disk(descriptor: int) -> None:
    """So that a power cut cannot lose it. On macOS, `fsync` leaves it in the drive's own cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # only some file systems have it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def flush_folder(folder: Path) -> None:
    """A rename is a change to the folder. Windows opens none, and some file systems cannot flush one."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            flush_to_disk(descriptor)
        finally:
            os.close(descriptor)


def _make_private(home: Path) -> None:
    """A folder that has another use, such as the user's home, keeps its mode. Stead's own entries in it are closed."""
    if sys.platform == "win32" or not (found := home.stat()).st_mode & 0o077:
        return
    if _is_for_stead_alone(home, found):
        with suppress(OSError):  # some file systems keep no modes
            home.chmod(stat.S_IMODE(found.st_mode) & ~0o077)
        return
    for name in ("host", "desktop.db", "host.toml"):
        with suppress(FileNotFoundError):
            if os.geteuid() and (home / name).lstat().st_uid not in (0, os.geteuid()):
                message = f"{home / name} is another user's, and a state folder serves one. Set STEAD_HOME to your own."
                raise DiskError(message, hint=_HINT)
    # The other entries are private from the start.
    with suppress(OSError):
        (home / "worktrees").mkdir(mode=0o700)
    for entry in (home / "worktrees", home / "host.log"):
        with suppress(OSError):
            if (home / "host" / "registry.db").exists() and not entry.is_symlink():
                entry.chmod(entry.stat().st_mode & 0o700)


def _is_for_stead_alone(home: Path, found: os.stat_result) -> bool:
    is_shared = found.st_uid != os.geteuid() or found.st_mode & stat.S_ISVTX
    if is_shared or Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(home):
        return False
    visible = (name for name in os.listdir(home) if name == ".git" or not name.startswith("."))
    return home.name == ".stead" or all(name.partition(".")[0] in _OWN_NAMES for name in visible)
