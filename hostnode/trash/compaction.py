"""Freeing the files that git can give back byte for byte.

Only content that the default branch has is freed, which the entry's objects either own or borrow from a remote. All
other work stays as plain files, which outlive the repository.

The proof is the hash of the bytes on disk. The index is none: it also calls a file clean that a filter had changed,
and does not remember which filters there were.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import list_folder, opened_folder
from stead.hostnode.objects.anchors import main_tips
from stead.hostnode.objects.linking import borrows_from_another
from stead.hostnode.objects.plumbing import look_up, plumb
from stead.hostnode.objects.store import is_partial
from stead.hostnode.trash.branches import HEADS
from stead.hostnode.trash.entry import SavedWorktree, Stage, TrashEntry
from stead.hostnode.trash.freed import (
    Node,
    clear_drafts,
    folders_above,
    node_of,
    object_format,
    read_freed,
    write_freed,
)

_MAX_FREED_FILE_BYTES = 128 * 2**20  # a blob may pass through memory whole
_CHUNK_BYTES = 2**18
# Noting the access would cost a write for each file.
_TO_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | getattr(os, "O_NOATIME", 0)


def compact(entry: TrashEntry, common_dir: Path, is_unused: Callable[[], bool], stage: Stage) -> bool:
    """False if someone came in meanwhile."""
    assert entry.files and entry.manifest.worktree
    root = os.fsencode(entry.files)
    clear_drafts(entry)
    stage("compare")
    with opened_folder(entry.files) as top:
        equal = list(_find_equal(entry.files, top, _shared_blobs(entry, entry.manifest.worktree, common_dir)))
        files = [node for node, _ in equal]
        above = folders_above(node.path for node in files) if files else set()
        folders = [node_of(folder, os.lstat(os.path.join(root, folder))) for folder in above]
        if not is_unused():
            return False
        if not (nodes := [*folders, *read_freed(entry), *files]):
            return True
        stage("list freed files")
        nodes = write_freed(entry, nodes)
        stage("free files")
        for node, changed_at in equal:
            try:
                if os.lstat(node.path, dir_fd=top).st_ctime_ns == changed_at:
                    os.unlink(node.path, dir_fd=top)
            except (FileNotFoundError, PermissionError):
                continue
    stage("free folders")
    for node in reversed(nodes):
        if not node.oid and node.path:
            with suppress(OSError):  # most often because it still holds something
                if _is_own(os.lstat(path := os.path.join(root, node.path))) and not _has_attributes(path):
                    os.rmdir(path)
    return True


def _shared_blobs(entry: TrashEntry, worktree: SavedWorktree, common_dir: Path) -> dict[bytes, str]:
    """By path, of the newest commit that the worktree shares with the default branch."""
    # A ref cannot stop another repository from dropping the objects that this one borrows.
    if not worktree.head or borrows_from_another(common_dir):
        return {}
    others = main_tips(common_dir, without=HEADS + worktree.branch.name if worktree.branch else "")
    env = entry.objects(common_dir).environment
    if (
        walked := plumb(common_dir, "rev-list", "--boundary", worktree.head, "--not", *others, env=env, ok_codes=None)
    ).code:
        return {}  # its history is lost, and its files are all that is left
    commits = walked.text.split()
    shared = next((oid[1:] for oid in commits if oid.startswith("-")), None) if commits else worktree.head
    if not shared or not (tree := look_up(common_dir, [f"{shared}^{{tree}}"]).get(f"{shared}^{{tree}}")):
        return {}
    entries = (item.partition(b"\t") for item in plumb(common_dir, "ls-tree", "-r", "-z", tree.oid).stdout.split(b"\0"))
    blobs = {path: details.rpartition(b" ")[2].decode() for details, _, path in entries if details.startswith(b"100")}
    oids = set(blobs.values())
    if is_partial(common_dir):  # one pass that never fetches tells which blobs it lacks
        oids &= set(
            plumb(common_dir, "rev-list", "--objects", "--no-object-names", "--missing=print", tree.oid).text.split()
        )
    present = look_up(common_dir, oids)
    return {path: oid for path, oid in blobs.items() if oid in present}


def _find_equal(root: Path, top: int, blobs: dict[bytes, str]) -> Iterator[tuple[Node, int]]:
    """The files that equal their blobs, each with when it last changed. Follows no link."""
    folders, pending, start = folders_above(blobs), [str(root)], len(os.fsencode(root)) + 1
    while pending:
        for found in list_folder(pending.pop()):
            if (path := os.fsencode(found.path)[start:]) in folders and found.is_dir(follow_symlinks=False):
                pending.append(found.path)
            elif (
                (oid := blobs.get(path))
                and found.is_file(follow_symlinks=False)
                and (status := _status_if_blob(top, path, oid))
            ):
                yield node_of(path, status, oid), status.st_ctime_ns


def _status_if_blob(top: int, path: bytes, oid: str) -> os.stat_result | None:
    """From before it was read. None unless a Node says all there is to say about the file."""
    try:
        file = os.open(path, _TO_READ, dir_fd=top)
        try:
            status = os.fstat(file)
            if status.st_size > _MAX_FREED_FILE_BYTES or status.st_nlink != 1:
                return None
            if not _is_own(status) or _has_attributes(file):
                return None
            digest = hashlib.new(object_format(oid), b"blob %d\0" % status.st_size, usedforsecurity=False)
            while chunk := os.read(file, _CHUNK_BYTES):
                digest.update(chunk)
            return status if digest.hexdigest() == oid else None
        finally:
            os.close(file)
    except OSError:
        return None


def _is_own(status: os.stat_result) -> bool:
    """Whether this user could give a new file that owner and group."""
    user = os.geteuid()
    return status.st_uid == user and (user == 0 or status.st_gid == os.getegid() or status.st_gid in os.getgroups())


def _has_attributes(file: int | bytes) -> bool:
    try:
        return sys.platform == "linux" and not set(os.listxattr(file)) <= {"security.selinux"}
    except OSError:  # a file system without extended attributes
        return False
