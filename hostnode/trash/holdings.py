"""The objects that a worktree or a branch may be the last to hold."""

import mmap
import os
import re
import shutil
from functools import partial
from pathlib import Path

from stead.hostnode.git.checkout import has_reftable
from stead.hostnode.git.command import failure
from stead.hostnode.git.operation_state import STATE_FOLDERS, STATE_REF_FOLDERS, STATE_REFS, ids_named_in
from stead.hostnode.machine.disk import list_folder, read_if_there, stat_if_there, walk
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.entry import SavedBranch
from stead.hostnode.trash.reflogs import oids_in, saved_reflog
from stead.messages.errors import RemovalRefused
from stead.messages.hints import pasteable

_OWN_REF_FOLDERS = (*STATE_REF_FOLDERS, "refs/worktree")
ROOT_REFS = (*STATE_REFS, "AUTO_MERGE")

_STATE_FILE = re.compile(r"(?!FETCH_HEAD|.*MSG)[A-Z_]+")
_HOLDING_FOLDERS = ("logs", "refs", "reftable", *STATE_FOLDERS)
_DAMAGED_INDEX = re.compile(rb"index file (smaller than expected|corrupt)")
_SUBMODULE_MODE = "160000"
_SPARSE_INDEX = b"sdir\0\0\0\0"
_RESOLVE_UNDO = b"REUC"
_INDEX_TAIL_BYTES = 128
_ENTRY_COUNT = slice(8, 12)
_MIN_ENTRY_BYTES = 64


def names_of(branch: SavedBranch | None) -> set[str]:
    return oids_in(branch.reflog) | ({branch.tip} if branch.tip else set()) if branch else set()


def fingerprint(admin_dir: Path) -> set[tuple[str, int, int, int]]:
    """Differs once git has changed anything that `names_held_by` reads."""
    files = ((file.name, stat_if_there(file)) for file in (*_state_files(admin_dir), admin_dir / "index"))
    return {(name, found.st_ino, found.st_size, found.st_mtime_ns) for name, found in files if found}


def names_held_by(admin_dir: Path) -> set[str]:
    """Names for all that a worktree may be the last to hold. Some may name nothing."""
    names = {"HEAD", *_staged(admin_dir)}
    for file in _state_files(admin_dir):
        top, content = file.relative_to(admin_dir).parts[0], read_if_there(file)
        if top == "logs":
            names |= oids_in(content)
        elif top != "reftable":
            names |= ids_named_in(file.name, content)
    if has_reftable(admin_dir):
        names.update(_held_in_reftable(admin_dir))
    return {name for name in names if name.strip("0")}


def rewrite_cached_trees(admin_dir: Path) -> None:
    """An index may remember trees that no commit has. They are not kept, since they follow from its entries.

    Git's own `gc` and `fsck` fail on a worktree whose index names a tree that is gone.
    """
    check = ("rev-list", "--single-worktree", "--indexed-objects", "--objects", "--quiet")
    if not (admin_dir / "index").is_file() or plumb(admin_dir, *check, ok_codes=None).code == 0:
        return
    copy = Path(shutil.copy(admin_dir / "index", admin_dir.with_name("index")))
    copy.with_suffix(".lock").unlink(missing_ok=True)
    on_copy = partial(plumb, admin_dir, "-c", "core.splitIndex=false", env={"GIT_INDEX_FILE": str(copy)}, ok_codes=None)
    if on_copy("write-tree", "--missing-ok").code != 0:
        conflicts = on_copy("ls-files", "--unmerged").text.split("\n")
        on_copy("update-index", "--index-info", lines=(f"0 {line.partition(' ')[2]}" for line in conflicts))
        on_copy("write-tree", "--missing-ok")


def own_refs(admin_dir: Path) -> list[str]:
    listing = plumb(admin_dir, "for-each-ref", "--format=%(refname)", *_OWN_REF_FOLDERS).text
    return list(filter(None, listing.split("\n")))


def _state_files(admin_dir: Path) -> list[Path]:
    found: list[os.DirEntry[str]] = []
    for child in list_folder(admin_dir):
        if child.name in _HOLDING_FOLDERS:
            found += walk(Path(child))
        elif _STATE_FILE.fullmatch(child.name):
            found.append(child)
    return [Path(file) for file in found if file.is_file()]


def _held_in_reftable(admin_dir: Path) -> list[str]:
    # Git tells no reflog of a HEAD before its branch's first commit, except among all the others.
    every_reflog = ("rev-list", "--no-walk", "--single-worktree", "--reflog")
    visited = oids_in(saved_reflog(admin_dir, "HEAD")) or plumb(admin_dir, *every_reflog).text.split()
    refs = [*ROOT_REFS, *own_refs(admin_dir)]
    logged = plumb(admin_dir, "rev-list", "--walk-reflogs", "--ignore-missing", *refs, "--").text.split()
    return [*refs, *visited, *logged]


def _staged(admin_dir: Path) -> list[str]:
    """What the index holds beyond HEAD. Unlike `write-tree`, this writes nothing and bears a conflict."""
    try:
        with open(admin_dir / "index", "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index:
            # Extensions follow the entries. A chance match only costs a listing.
            past_most_entries = int.from_bytes(index[_ENTRY_COUNT]) * _MIN_ENTRY_BYTES
            has_undo = index.rfind(_RESOLVE_UNDO, past_most_entries) >= 0
            is_sparse = _SPARSE_INDEX in index[-_INDEX_TAIL_BYTES:]
    except (FileNotFoundError, ValueError):  # none, or an empty file
        return []
    undone = _listed(admin_dir, "--resolve-undo") if has_undo else []
    if not is_sparse:
        options = ("--cached", "--raw", "-z", "--no-renames", "--ignore-submodules")
        result = plumb(admin_dir, "diff-index", *options, "HEAD", "--", ok_codes=None)
        if result.code == 0:  # before the first commit there is no HEAD to compare with
            changes = [change.split(" ") for change in result.fields[::2]]
            conflicts = _listed(admin_dir, "--unmerged") if any(change[4] == "U" for change in changes) else []
            return [*undone, *conflicts, *(change[3] for change in changes)]
    return [*undone, *_listed(admin_dir, "--stage", "--sparse")]


def _listed(admin_dir: Path, *options: str) -> list[str]:
    result = plumb(admin_dir, "ls-files", "-z", *options, ok_codes=None)
    if result.code and _DAMAGED_INDEX.search(result.stderr):
        index = str(admin_dir / "index")
        raise RemovalRefused(
            f"{index} is damaged, so what is staged in it cannot be kept. Set it aside, and retry.",
            hint=pasteable("mv", index, f"{index}.damaged"),
        )
    if result.code:
        raise failure(["ls-files"], result)
    entries = (entry.split(" ", 2) for entry in result.fields)
    return [oid for mode, oid, _ in entries if mode != _SUBMODULE_MODE]
