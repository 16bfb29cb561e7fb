"""Files that take git seconds to read. Their lines are left out, and a refresh does not wait for them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

from stead.hostnode.git.command import Lane, ask_git

LARGE_BYTES = 16 << 20
_PATIENCE_S = 0.3
_READ_IN_TIME_BYTES = 96 << 20


def large_among(root: Path, paths: Iterable[str]) -> set[str]:
    return {path for path in paths if _size_of(f"{root}/{path}") > LARGE_BYTES}


def large_and_touched(root: Path, environment: Mapping[str, str]) -> set[str]:
    """The tracked ones whose times or size differ from the index, which git tells without reading them."""
    asked = ("diff-files", "--name-only", "-z", "--ignore-submodules")
    return large_among(root, ask_git(root, *asked, env=environment, lane=Lane.OBSERVE, ok_codes=None).fields)


def are_slow_to_read(root: Path, paths: Iterable[str]) -> bool:
    return sum(_size_of(f"{root}/{path}") for path in paths) > _READ_IN_TIME_BYTES


@contextmanager
def if_it_lasts(action: Callable[[], None]) -> Iterator[threading.Event]:
    """If the block is slow, sets the event and calls the action, on a thread that has ended when the block is left."""
    has_lasted = threading.Event()

    def act() -> None:
        has_lasted.set()
        action()

    timer = threading.Timer(_PATIENCE_S, copy_context().run, [act])
    timer.start()
    try:
        yield has_lasted
    finally:
        timer.cancel()
        timer.join()


def _size_of(file: str) -> int:
    try:
        return os.lstat(file).st_size
    except OSError:
        return 0
