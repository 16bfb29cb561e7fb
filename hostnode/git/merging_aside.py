"""Keeps a merge that nobody has asked for out of every checkout.

Git starts a merge driver in the top folder and puts its temporary files there, and some drivers write the merged file.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from posixpath import normpath

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.profiles import ASKING
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.git.trial_merge import trial_merge

_REMEMBERED_ANSWERS = 1024


def merge_drivers(settings: Settings) -> list[str]:
    """Their commands."""
    return [values[-1] for key, values in settings.items() if key.startswith("merge.") and key.endswith(".driver")]


@contextmanager
def place_to_merge(
    checkout: Checkout, settings: Settings, paths: Iterable[str]
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields a top folder and git's variables. A stand-in has the attributes of `paths`, and the drivers' scripts."""
    if not (drivers := merge_drivers(settings)):
        yield checkout.path, {}
        return
    wanted = {str(folder / ".gitattributes") for path in paths for folder in Path(path).parents}
    for command in drivers:
        with suppress(ValueError):  # a quote that is not closed
            wanted.update(map(normpath, shlex.split(command)))
    with tempfile.TemporaryDirectory(prefix="stead-merge-", ignore_cleanup_errors=True) as folder:
        for path in wanted:
            if path.partition("/")[0] not in ("", "..") and os.path.isfile(checkout.path / path):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(checkout.path / path, Path(folder, path))
        yield Path(folder), {"GIT_DIR": str(checkout.admin_dir), "GIT_WORK_TREE": folder}


def adds_nothing(reader: RefReader, commit: str, tip: str) -> bool:
    """Whether `tip` has the changes of `commit`, as after a squash."""
    return bool(merge_base(reader, commit, tip)) and _merged(reader.common_dir, tip, commit) == reader.tree_of(tip)


@lru_cache(_REMEMBERED_ANSWERS)
def _merged(common_dir: Path, ours: str, theirs: str) -> str | None:
    with tempfile.TemporaryDirectory(prefix="stead-merge-", ignore_cleanup_errors=True) as folder:
        Path(folder, "info").mkdir()
        Path(folder, "info", "alternates").write_bytes(bytes(common_dir / "objects"))
        places = {"GIT_DIR": str(common_dir), "GIT_WORK_TREE": folder, "GIT_OBJECT_DIRECTORY": folder}
        trial = trial_merge(Path(folder), ours, theirs, places, profile=ASKING)
    return trial.tree if trial.is_clean else None
