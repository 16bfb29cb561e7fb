"""Freeing the files that git can give back byte for byte, and giving them back.

Only content that the default branch has is freed, which the entry's objects either own or borrow from a remote. All
other work stays as plain files, which outlive the repository. The list of freed files is on disk before the first of
them goes, and a listed file that is present is left as it is, so both directions can be cut short at any point.
"""

import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from stead.hostnode.git.command import Lane, git
from stead.hostnode.machine.disk import exists, walk
from stead.hostnode.objects.anchors import main_tips
from stead.hostnode.objects.linking import borrows_from_another
from stead.hostnode.objects.plumbing import look_up, plumb
from stead.hostnode.objects.store import is_partial
from stead.hostnode.trash.branches import HEADS
from stead.hostnode.trash.entry import Mark, SavedWorktree, Stage, TrashEntry
from stead.messages import codec

_BATCH_BYTES = 16 * 2**20
_MAX_FREED_FILE_BYTES = 128 * 2**20  # a blob passes through memory whole


class Node(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, or without `oid` a folder."""

    path: bytes  # relative to the worktree
    mode: int
    gid: int
    mtime_ns: int
    size: int = 0
    oid: str = ""


def compact(entry: TrashEntry, common_dir: Path, is_unused: Callable[[], bool], stage: Stage) -> bool:
    """False if someone came in meanwhile."""
    assert entry.files and entry.manifest.worktree
    root = os.fsencode(entry.files)
    stage("compare")
    files, folders, changed_at = _find_equal(
        root, common_dir, _shared_blobs(entry, entry.manifest.worktree, common_dir)
    )
    if not is_unused():
        return False
    if files:
        stage("list freed files")
        earlier = {node.path: node for node in _freed(entry)}
        nodes = {node.path: node for node in folders} | earlier | {node.path: node for node in files}
        entry.write(Mark.FREED, zlib.compress(codec.encode([nodes[path] for path in sorted(nodes)])))
        stage("free files")
    for node in files:
        with suppress(FileNotFoundError, PermissionError):
            if os.lstat(path := os.path.join(root, node.path)).st_ctime_ns == changed_at[node.path]:
                os.unlink(path)
    stage("free folders")
    for node in reversed(_freed(entry)):
        if not node.oid and node.path:
            with suppress(OSError):  # most often because it still holds something
                if _is_plain(path := os.path.join(root, node.path), os.lstat(path)):
                    os.rmdir(path)
    return True


def expand(entry: TrashEntry, common_dir: Path, stage: Stage) -> list[str]:
    """Returns the files whose content is nowhere to be had."""
    if not entry.files or not (nodes := _freed(entry)):
        return []
    entry.unmark(Mark.COMPACTED)
    root, draft = os.fsencode(entry.files), entry.files.with_name("draft")
    stage("write folders")
    real_folders = _make_folders(root, [node for node in nodes if not node.oid])
    stage("write files")
    missing = [
        node
        for node in nodes
        if node.oid
        and os.path.dirname(node.path) in real_folders
        and not os.path.lexists(os.path.join(root, node.path))
    ]
    env = entry.objects(common_dir).environment
    lost: list[Node] = []
    if missing and is_partial(common_dir):
        missing, lost = _fetch_promised(common_dir, missing, env)
    try:
        for node, content in _with_content(common_dir, missing, env):
            if content is None:
                lost.append(node)
                continue
            with open(draft, "wb") as file:
                file.write(content)
            _set_attributes(draft, node)
            os.rename(draft, os.path.join(root, node.path))
    finally:
        draft.unlink(missing_ok=True)
    stage("set times")
    for node in reversed(real_folders.values()):
        with suppress(PermissionError):  # another user's folder, which was never removed
            _set_attributes(os.path.join(root, node.path), node)
    return [os.fsdecode(node.path) for node in lost]


def salvage(entry: TrashEntry) -> None:
    """Like `expand`, with no repository: from the entry's own objects, and from whichever is at the old path."""
    if not (oid := next((node.oid for node in _freed(entry) if node.oid), None)):
        return
    with tempfile.TemporaryDirectory() as scratch:
        plumb(
            Path(scratch), "init", "--bare", "--template=", f"--object-format={'sha1' if len(oid) == 40 else 'sha256'}"
        )
        # An id names the same bytes in any repository.
        Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(f"{entry.manifest.common_dir}/objects\n"))
        expand(entry, Path(scratch), lambda name: None)


def _fetch_promised(common_dir: Path, files: list[Node], env: Mapping[str, str]) -> tuple[list[Node], list[Node]]:
    """Those that are there afterwards, and the rest. A fresh partial clone has only the files of its own checkout."""
    oids = {node.oid for node in files}
    if absent := oids - look_up(common_dir, oids, env).keys():
        git(
            common_dir,
            "cat-file",
            "--batch-check",
            stdin="\n".join(absent).encode(),
            env={"GIT_DIR": "."},
            lane=Lane.EXTERNAL,
            ok_codes=None,
        )
        absent -= look_up(common_dir, absent).keys()
    return [node for node in files if node.oid not in absent], [node for node in files if node.oid in absent]


def _freed(entry: TrashEntry) -> list[Node]:
    """Each folder comes before what it holds."""
    packed = entry.read(Mark.FREED, bytes)
    return codec.decode(zlib.decompress(packed), list[Node]) if packed else []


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
    # One pass that never fetches tells which blobs a partial clone lacks.
    listing = plumb(common_dir, "rev-list", "--objects", "--no-object-names", "--missing=print", tree.oid).text
    present = set(listing.split())
    entries = (item.partition("\t") for item in plumb(common_dir, "ls-tree", "-r", "-z", tree.oid).fields)
    return {
        os.fsencode(path): oid
        for details, _, path in entries
        if details.startswith("100") and (oid := details.rpartition(" ")[2]) in present
    }


def _find_equal(
    root: bytes, common_dir: Path, blobs: dict[bytes, str]
) -> tuple[list[Node], list[Node], dict[bytes, int]]:
    """The files that equal their blobs, the folders above them, and when each file last changed."""
    sizes = {oid: found.size for oid, found in look_up(common_dir, blobs.values()).items()}
    candidates, changed_at = [], {}
    for found in walk(Path(os.fsdecode(root))):
        if (oid := blobs.get(path := os.fsencode(found)[len(root) + 1 :])) and found.is_file(follow_symlinks=False):
            with suppress(OSError):
                status = found.stat(follow_symlinks=False)
                fits = status.st_size == sizes.get(oid) and status.st_size <= _MAX_FREED_FILE_BYTES
                if fits and status.st_nlink == 1 and _is_plain(os.fsencode(found), status):
                    candidates.append(_node(path, status, oid))
                    changed_at[path] = status.st_ctime_ns
    files = [node for node, blob in _with_content(common_dir, candidates) if _equals(root, node, blob)]
    above = {b""}
    for node in files:
        folder = node.path
        while (folder := os.path.dirname(folder)) not in above:
            above.add(folder)
    return files, [_node(folder, os.lstat(os.path.join(root, folder))) for folder in above], changed_at


def _equals(root: bytes, node: Node, blob: bytes | None) -> bool:
    try:
        with open(os.path.join(root, node.path), "rb") as file:
            return file.read(node.size + 1) == blob
    except OSError:
        return False


def _with_content(
    common_dir: Path, files: Sequence[Node], env: Mapping[str, str] | None = None
) -> Iterator[tuple[Node, bytes | None]]:
    for batch in _batches(files):
        oids = (node.oid for node in batch)
        output = plumb(common_dir, "cat-file", "--batch", "--buffer", lines=oids, env=env, lane=Lane.SLOW).stdout
        start = 0
        for node in batch:
            header_end = output.index(b"\n", start) + 1
            if output[start:header_end] == f"{node.oid} blob {node.size}\n".encode():
                yield node, output[header_end : header_end + node.size]
                start = header_end + node.size + 1
            else:
                yield node, None
                start = header_end


def _batches(files: Sequence[Node]) -> Iterator[Sequence[Node]]:
    start = size = 0
    for end, node in enumerate(files, 1):
        size += node.size
        if size >= _BATCH_BYTES or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _make_folders(root: bytes, folders: list[Node]) -> dict[bytes, Node]:
    """Those that are folders afterwards. Nothing is written through a link that has taken a folder's place."""
    real: dict[bytes, Node] = {}
    for node in folders:
        if not node.path or os.path.dirname(node.path) in real:
            if not exists(Path(os.fsdecode(path := os.path.join(root, node.path)))):
                os.mkdir(path, 0o700)
            if stat.S_ISDIR(os.lstat(path).st_mode):
                real[node.path] = node
    return real


def _node(path: bytes, status: os.stat_result, oid: str = "") -> Node:
    return Node(path, stat.S_IMODE(status.st_mode), status.st_gid, status.st_mtime_ns, status.st_size, oid)


def _is_plain(path: bytes, status: os.stat_result) -> bool:
    """Whether a Node says all there is to say about it."""
    user = os.geteuid()
    if status.st_uid != user or (user != 0 and status.st_gid not in (os.getegid(), *os.getgroups())):
        return False
    if sys.platform == "linux":
        with suppress(OSError):  # a file system without extended attributes
            return set(os.listxattr(path, follow_symlinks=False)) <= {"security.selinux"}
    return True


def _set_attributes(path: Path | bytes, node: Node) -> None:
    if os.lstat(path).st_gid != node.gid:
        with suppress(OSError):  # the user has left that group, or this machine has none of that number
            os.chown(path, -1, node.gid)
    os.chmod(path, node.mode)
    os.utime(path, ns=(node.mtime_ns, node.mtime_ns))
