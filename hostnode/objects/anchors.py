"""All that a store leaves in a repository: refs at the commits that it borrows, a note that names it, and
for a moment links to its objects.

A mirror push sends these refs. So they point only into a remote's default branch. A local one will not do: it may yet
be rewritten to purge a secret, before anything was published.
"""

import os
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from stead.hostnode.git.checkout import has_reftable
from stead.hostnode.git.default_branch import DefaultBranch, default_branch
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.reader import RefReader
from stead.hostnode.machine.disk import exists, list_folder, read_if_there, remove_tree
from stead.hostnode.objects.plumbing import plumb

NAMESPACE = "refs/stead/borrowed"

# A new reader starts git for the settings, which would be a good part of a delete.
_reader = lru_cache(maxsize=8)(RefReader)


def main_line(common_dir: Path) -> DefaultBranch | None:
    return default_branch(_reader(common_dir))


def published_tip(common_dir: Path) -> str | None:
    """What a fresh clone is sure to have."""
    branch = main_line(common_dir)
    return _reader(common_dir).resolve(branch.remote) if branch and branch.remote else None


def main_tips(common_dir: Path, *, without: str = "") -> list[str]:
    """Of the default branch, here and on its remote."""
    refs = branch.refs if (branch := main_line(common_dir)) else ()
    return [tip for ref in refs if ref != without and (tip := _reader(common_dir).resolve(ref))]


def enrol(common_dir: Path, name: str) -> None:
    _note(common_dir, name).parent.mkdir(parents=True, exist_ok=True)
    _note(common_dir, name).touch()


def is_enrolled(common_dir: Path, name: str) -> bool:
    """Tells the repository that a store was filled from, wherever it has moved, from any other clone."""
    return exists(_note(common_dir, name))


def anchor(common_dir: Path, name: str, commits: Collection[str]) -> None:
    if commits:
        _clear_locks(common_dir, f"{NAMESPACE}/{name}/")
        refs = {f"{NAMESPACE}/{name}/{oid}": oid for oid in commits}
        updates = (f"update {ref} {oid}" for ref, oid in refs.items())
        plumb(common_dir, "update-ref", "--stdin", lines=updates, locks=Locks.on(common_dir, *refs))


def anchored(common_dir: Path, name: str) -> set[str]:
    """Where its refs point now. A rewrite of all refs moves them too."""
    return set(refs_under(common_dir, f"{NAMESPACE}/{name}/").values())


def waiting_room(common_dir: Path, name: str) -> Path:
    """For links to objects that the store has yet to copy."""
    return common_dir / "stead" / "linked" / name


def drop_anchors(common_dir: Path, name: str, *, but: Collection[str] = ()) -> None:
    drop_refs(common_dir, f"{NAMESPACE}/{name}/", but=but)


def release(common_dir: Path, name: str) -> None:
    drop_anchors(common_dir, name)
    remove_tree(waiting_room(common_dir, name))
    _note(common_dir, name).unlink(missing_ok=True)


def refs_under(common_dir: Path, prefix: str) -> dict[str, str]:
    """Starts no process where the files show that there are none."""
    is_loose = list_folder(common_dir / prefix) or has_reftable(common_dir)
    if not is_loose and prefix.encode() not in read_if_there(common_dir / "packed-refs"):
        return {}
    listing = plumb(common_dir, "for-each-ref", "--format=%(refname) %(objectname)", prefix).text.split()
    return dict(zip(listing[::2], listing[1::2], strict=True))


def drop_refs(common_dir: Path, prefix: str, *, but: Collection[str] = ()) -> None:
    """For a prefix that only Stead writes under."""
    _clear_locks(common_dir, prefix)
    if refs := [ref for ref in refs_under(common_dir, prefix) if ref.removeprefix(prefix) not in but]:
        locks = Locks.on(common_dir, "packed-refs")
        plumb(common_dir, "update-ref", "--stdin", lines=(f"delete {ref}" for ref in refs), locks=locks)


def _clear_locks(common_dir: Path, prefix: str) -> None:
    """A store has one writer at a time, so a lock is what a crash left."""
    for found in list_folder(common_dir / prefix):
        if found.name.endswith(".lock"):
            os.unlink(found)


def _note(common_dir: Path, name: str) -> Path:
    return common_dir / "stead" / "borrowers" / name
