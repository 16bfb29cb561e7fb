"""Giving a spare up for its files, to work that needs them as git stores them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stead.hostnode.spares.pool import SparePool
from stead.hostnode.spares.spare import Spare

# These can change a file and keep its size, which a change of line endings cannot.
_CONVERSIONS = ("filter", "ident", "working-tree-encoding")


@contextmanager
def take_files(
    pool: SparePool, repository_id: str, destination: Path
) -> Iterator[tuple[Path, dict[bytes, str]] | None]:
    """A tree to use up, and blobs by path. Each file there that has its blob's size has its bytes."""
    with pool.lend(repository_id, destination, may_be_prepared=False) as spare:
        if spare:
            pool.note_use(repository_id)
        yield (spare.tree, _unconverted(spare)) if spare and spare.is_intact() else None


def _unconverted(spare: Spare) -> dict[bytes, str]:
    recipe = spare.description.recipe
    # Attributes from outside its commit may have changed since it was built.
    outside = b"".join(filter(None, recipe.attributes))
    if "attr.tree" in recipe.settings or any(name.encode() in outside for name in _CONVERSIONS):
        return {}
    without = f":(attr:{' '.join(f'!{name}' for name in _CONVERSIONS)})"
    entries = (
        item.partition(b"\t") for item in spare.git("ls-files", "--stage", "-z", "--", without).stdout.split(b"\0")
    )
    return {path: details.split()[1].decode() for details, _, path in entries if details.startswith(b"100")}
