"""Moving freed files into an entry from a tree that has their content, by whole folders where that can be."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import opened_folder
from stead.hostnode.trash.freed import Node, folders_above


def graft(tree: Path, files: Iterable[Node], root: Path, placed: dict[bytes, os.stat_result]) -> None:
    """Uses `tree` up. Each file has its mode and time before it arrives, and its status in `placed` once it has.

    Nothing in `root` may be in the way of these files.
    """
    with opened_folder(tree) as source, opened_folder(root) as target:
        wanted = {node.path: node for node in files}
        contents = _trim(tree, source, wanted)
        pending = [b""]
        while pending:
            for path, status in contents[pending.pop()].items():
                if status is None and _is_there(path, target):
                    pending.append(path)
                    continue
                os.rename(path, path, src_dir_fd=source, dst_dir_fd=target)
                if status is None:
                    _note_all(contents, path, placed)
                else:
                    placed[path] = os.lstat(path, dir_fd=target)  # a rename changes its ctime


def set_attributes(node: Node, top: int) -> os.stat_result:
    path = node.path or b"."
    os.utime(path, ns=(node.mtime_ns, node.mtime_ns), dir_fd=top, follow_symlinks=False)
    status = os.lstat(path, dir_fd=top)
    if status.st_gid == node.gid and stat.S_IMODE(status.st_mode) == node.mode:
        return status
    if status.st_gid != node.gid:
        with suppress(OSError):  # the user has left that group, or this machine has none of that number
            os.chown(path, -1, node.gid, dir_fd=top)
    os.chmod(path, node.mode, dir_fd=top)
    return status if not node.oid else os.lstat(path, dir_fd=top)


_Contents = dict[bytes, dict[bytes, os.stat_result | None]]  # by folder: its files, and with None its folders


def _trim(tree: Path, top: int, wanted: Mapping[bytes, Node]) -> _Contents:
    """Leaves only the wanted files in the tree, each with its attributes."""
    contents: _Contents = {}
    folders, pending = folders_above(wanted), [b""]
    while pending:
        inside = contents[folder := pending.pop()] = {}
        prefix = folder and folder + b"/"
        for found in list(os.scandir(b"%s/%s" % (bytes(tree), folder))):
            node = wanted.get(path := prefix + found.name)
            if node and found.is_file(follow_symlinks=False):
                status = set_attributes(node, top)
                if status.st_size == node.size and status.st_nlink == 1:  # a change of line endings changes the size
                    inside[path] = status
                    continue
            if not found.is_dir(follow_symlinks=False):
                os.unlink(path, dir_fd=top)
            elif path in folders:
                inside[path] = None
                pending.append(path)
            elif folder:  # set aside, for whoever clears the tree away
                os.rename(path, os.urandom(16).hex(), src_dir_fd=top, dst_dir_fd=top)
    return contents


def _note_all(contents: _Contents, folder: bytes, placed: dict[bytes, os.stat_result]) -> None:
    pending = [folder]
    while pending:
        for path, status in contents[pending.pop()].items():
            if status is None:
                pending.append(path)
            else:
                placed[path] = status


def _is_there(path: bytes, top: int) -> bool:
    return os.access(path, os.F_OK, dir_fd=top)
