"""Where a shallow clone's history ends. Git forgets such a place when it prunes the commit, so a store remembers it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.objects.plumbing import look_up


def commits(common_dir: Path) -> list[str]:
    return read_if_there(common_dir / "shallow").decode().split()


def cut_off(common_dir: Path, remembered: Collection[str], env: Mapping[str, str]) -> set[str]:
    """Those that still lack their parents, and that the repository does not list."""
    unlisted = set(remembered).difference(commits(common_dir))
    found = look_up(common_dir, (name for oid in unlisted for name in (oid, f"{oid}^")), env)
    return {oid for oid in unlisted if oid in found and f"{oid}^" not in found}


def assuming(common_dir: Path, more: Collection[str], scratch_folder: Path) -> dict[str, str]:
    """The environment for a git that ends history at these commits too."""
    if not more:
        return {}
    (file := scratch_folder / "shallow").write_text(_lines([*commits(common_dir), *more]))
    return {"GIT_SHALLOW_FILE": str(file)}


def add(common_dir: Path, more: Collection[str]) -> None:
    """No git command does this short of a fetch. One appended write is never seen in part."""
    if more:
        with open(common_dir / "shallow", "a") as file:
            file.write(_lines(more))


def _lines(oids: Collection[str]) -> str:
    return "".join(f"{oid}\n" for oid in oids)
