"""Which prepare script's work a worktree has. The mark lies in its admin folder, so it passes through the trash."""

import os
from pathlib import Path

from stead.hostnode.machine.disk import read_if_there

_MARK = "stead-prepared"


def prepared_by(admin_dir: Path) -> str:
    """The script's digest, or nothing."""
    return os.fsdecode(read_if_there(admin_dir / _MARK))


def mark_prepared(admin_dir: Path, script_digest: str) -> None:
    (admin_dir / _MARK).write_text(script_digest)


def unmark_prepared(admin_dir: Path) -> None:
    (admin_dir / _MARK).unlink(missing_ok=True)
