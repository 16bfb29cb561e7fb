"""Freeing the files that git can give back byte for byte.

Only content that the default branch has is freed, which the entry's objects either own or borrow from a remote. All
other work stays as plain files, which outlive the repository.

The proof is that nothing has touched a file since it was written from its blob, or else the hash of its bytes.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import FIRST_INDEX_FILE
from stead.hostnode.git.hashing import consume_for_blob_id
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import list_folder, opened_folder
from stead.hostnode.objects.anchors import main_tips
from stead.hostnode.objects.linking import borrows_from_another
from stead.hostnode.objects.plumbing import GitObject, look_up, plumb
from stead.hostnode.objects.store import is_partial
from stead.hostnode.trash.entry import SavedWorktree, Stage, TrashEntry
from stead.hostnode.trash.freed import (
    Node,
    clear_drafts,
    folders_above,
    node_of,
    read_freed,
    write_freed,
)
from stead.hostnode.trash.untouched import FirstCheckout

_MAX_FREED_FILE_BYTES = 128 * 2**20  # a blob may pass through memory whole
# Noting the access would cost a write for each file.
_TO_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | getattr(os, "O_NOATIME", 0)


def compact(entry: TrashEntry, common_dir: Path, is_unused: Callable[[], bool], stage: Stage) -> bool:
    """False if someone came in meanwhile."""
    assert entry.files
    root = os.fsencode(entry.files)
    clear_drafts(entry)
    stage("compare")
    with opened_folder(entry.files) as top:
        equal = list(_find_equal(entry, common_dir, top))
        files = [node for node, _ in equal]
        above = folders_above(node.path for node in files) if files else set()
        folders = [node_of(folder, os.lstat(os.path.join(root, folder))) for folder in above]
        if not is_unused():
            return False
        (entry.admin(common_dir) / FIRST_INDEX_FILE).unlink(missing_ok=True)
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
                if _is_plain(path := os.path.join(root, node.path), os.lstat(path)):
                    os.rmdir(path)
    return True


def _shared_blobs(entry: TrashEntry, worktree: SavedWorktree, common_dir: Path) -> dict[bytes, GitObject]:
    """By path, of the newest commit that the worktree shares with the default branch."""
    # A ref cannot stop another repository from dropping the objects that this one borrows.
    if not worktree.head or borrows_from_another(common_dir):
        return {}
    others = main_tips(common_dir, without=BRANCHES + worktree.branch.name if worktree.branch else "")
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
    return {path: present[oid] for path, oid in blobs.items() if oid in present}


def _find_equal(entry: TrashEntry, common_dir: Path, top: int) -> Iterator[tuple[Node, int]]:
    """The files that equal their blobs, each with when it last changed. Follows no link."""
    assert entry.files and entry.manifest.worktree
    if not (blobs := _shared_blobs(entry, entry.manifest.worktree, common_dir)):
        return
    first = FirstCheckout(entry.admin(common_dir), common_dir, len(next(iter(blobs.values())).oid) // 2)
    folders, pending = folders_above(blobs), [b""]
    while pending:
        prefix = pending.pop()
        for found in list_folder(entry.files / os.fsdecode(prefix)):
            if (path := prefix + os.fsencode(found.name)) in folders and found.is_dir(follow_symlinks=False):
                pending.append(path + b"/")
            elif (blob := blobs.get(path)) and found.is_file(follow_symlinks=False):
                try:
                    status = os.lstat(path, dir_fd=top)
                    fits = status.st_size == blob.size <= _MAX_FREED_FILE_BYTES and status.st_nlink == 1
                    is_plain = fits and _is_plain(found.path, status)
                    if is_plain and (first.wrote(path, status, blob) or _hashes_to(path, top, blob)):
                        yield node_of(path, status, blob.oid), status.st_ctime_ns
                except OSError:
                    continue


def _hashes_to(path: bytes, top: int, blob: GitObject) -> bool:
    return consume_for_blob_id(os.open(path, _TO_READ, dir_fd=top), blob.size, blob.oid) == blob.oid


def _is_plain(path: str | bytes, status: os.stat_result) -> bool:
    """Whether a Node says all there is to say about it."""
    user = os.geteuid()
    if status.st_uid != user or (user != 0 and status.st_gid != os.getegid() and status.st_gid not in os.getgroups()):
        return False
    try:
        return sys.platform != "linux" or set(os.listxattr(path, follow_symlinks=False)) <= {"security.selinux"}
    except OSError:  # a file system without extended attributes
        return True
