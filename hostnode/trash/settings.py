"""A branch's section of its repository's config. A value may be a URL with a token, so none is ever an argument."""

import os
import shutil
from pathlib import Path

from stead.hostnode.git.locks import Locks, noted
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.objects.plumbing import plumb
from stead.messages.errors import Busy
from stead.messages.hints import pasteable

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def read_settings(common_dir: Path, branch: str) -> list[tuple[str, str]]:
    if os.fsencode(f"{_quoted(branch)[1:]}]") not in read_if_there(common_dir / "config"):
        return []
    section = f"branch.{branch}."
    settings = (item.partition("\n") for item in plumb(common_dir, "config", "--local", "--list", "-z").fields)
    return [
        (key.removeprefix(section), value if has_value else "true")
        for key, has_value, value in settings
        if key.rpartition(".")[0] + "." == section
    ]


def remove_settings(common_dir: Path, branch: str) -> None:
    locks = Locks.on(common_dir, "config")
    plumb(common_dir, "config", "--local", "--remove-section", f"branch.{branch}", ok_codes=None, locks=locks)


def replace_settings(common_dir: Path, branch: str, settings: list[tuple[str, str]]) -> None:
    """`git config` takes values only as arguments, so this writes as git does: into the lock, which it then renames."""
    remove_settings(common_dir, branch)
    lines = [f"[branch {_quoted(branch)}]\n", *(f"\t{key} = {_quoted(value)}\n" for key, value in settings)]
    config = Path(os.path.realpath(common_dir / "config"))
    lock = Path(f"{config}.lock")
    with noted(Locks.on(common_dir, "config")):
        try:
            lock.touch(0o600, exist_ok=False)
        except FileExistsError:
            raise Busy(f"Another git holds {lock}.", hint=pasteable("ls -l", lock)) from None
        try:
            lock.write_bytes(config.read_bytes().removesuffix(b"\n") + b"\n" + os.fsencode("".join(lines)))
            shutil.copymode(config, lock)
            lock.replace(config)
        except OSError:
            lock.unlink()
            raise


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
