"""Where a machine keeps its state, and how small files there are written."""

import os
from pathlib import Path

from stead.messages.errors import DiskError


def state_home(home: str | os.PathLike[str] | None = None) -> Path:
    """Creates the folder if need be, for its user alone."""
    path = Path(home or os.environ.get("STEAD_HOME") or "~/.stead").expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise DiskError(
            f"{path} cannot be Stead's state folder: {error.strerror}.", hint="export STEAD_HOME=~/.stead"
        ) from error
    return path


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers find the old content or the new, never a part. Only the user can read it."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
