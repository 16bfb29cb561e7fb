"""The files of a spare that are as git stores them, which spares the trash from writing or reading them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stead.hostnode.git.checkout import CONVERSIONS, FIRST_INDEX_FILE
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.spares.spare import Spare


@contextmanager
def take_files(
    pool: SparePool, repository_id: str, destination: Path
) -> Iterator[tuple[Path, dict[bytes, str]] | None]:
    """A tree to use up, and blobs by path. Each file there that has its blob's size has its bytes."""
    with pool.lend(repository_id, destination, may_be_prepared=False, is_create=False) as spare:
        if spare:
            pool.note_use(repository_id)
        yield (spare.tree, _unconverted(spare)) if spare and spare.is_intact() else None


def keep_first_index(spare: Spare, admin_dir: Path) -> None:
    """Git replaces an index and never writes into one, so a link keeps it as it is."""
    may_be_converted = spare.is_prepared or spare.description.uses_filters or _has_outside_conversions(spare)
    if not may_be_converted and not any(spare.admin_dir.glob("sharedindex.*")):
        with suppress(OSError):  # the repository may be on another file system
            os.link(spare.admin_dir / "index", admin_dir / FIRST_INDEX_FILE)


def _has_outside_conversions(spare: Spare) -> bool:
    """Attributes from outside its commit may have changed since it was built."""
    recipe = spare.description.recipe
    outside = b"".join(filter(None, recipe.attributes))
    return "attr.tree" in recipe.settings or any(name.encode() in outside for name in CONVERSIONS)


def _unconverted(spare: Spare) -> dict[bytes, str]:
    if _has_outside_conversions(spare):
        return {}
    without = f":(attr:!filter {' '.join(f'!{name}' for name in CONVERSIONS)})"
    entries = (
        item.partition(b"\t") for item in spare.git("ls-files", "--stage", "-z", "--", without).stdout.split(b"\0")
    )
    return {path: details.split()[1].decode() for details, _, path in entries if details.startswith(b"100")}
