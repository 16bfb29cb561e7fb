"""Giving an entry its freed files back: from a spare where that has them, and else from git's objects."""

import logging
import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from stead.hostnode.machine.disk import opened_folder, stat_if_there
from stead.hostnode.objects.store import is_partial
from stead.hostnode.trash import drafting
from stead.hostnode.trash.entry import Mark, Stage, TrashEntry
from stead.hostnode.trash.freed import DRAFTS, Node, clear_drafts, parent_of, read_freed
from stead.hostnode.trash.grafting import graft, set_attributes
from stead.hostnode.trash.index_stats import note_rewritten
from stead.messages.errors import SteadError

log = logging.getLogger(__name__)

# For a repository's id and the folder that files go to, gives a tree to use up and the blob of each of its files.
TakeSpare = Callable[[str, Path], AbstractContextManager[tuple[Path, dict[bytes, str]] | None]]

_FILES_WORTH_A_SPARE = 500


def expand(entry: TrashEntry, common_dir: Path, stage: Stage, take_spare: TakeSpare | None = None) -> list[str]:
    """Returns the files whose content is nowhere to be had."""
    if not entry.files or not (nodes := read_freed(entry)):
        return []
    entry.unmark(Mark.COMPACTED)
    folders, missing = _survey(entry.files, nodes)
    placed: dict[bytes, os.stat_result] = {}
    stage("write files")
    if take_spare and len(missing) >= _FILES_WORTH_A_SPARE:
        _graft_spare(take_spare, entry.manifest.repository_id, missing, entry.files, placed)
    if rest := [node for node in missing if node.path not in placed]:
        _graft_drafts(entry, common_dir, rest, placed)
    stage("set times")
    _finish_folders(entry.files, folders)
    stage("note in index")
    note_rewritten(entry.admin(common_dir), {node.path: node for node in missing}, placed)
    clear_drafts(entry)
    return [os.fsdecode(node.path) for node in rest if node.path not in placed]


def salvage(entry: TrashEntry) -> None:
    """Like `expand`, with no repository: from the entry's own objects, and from whichever is at the old path."""
    if not (oid := next((node.oid for node in read_freed(entry) if node.oid), None)):
        return
    with tempfile.TemporaryDirectory() as scratch:
        drafting.make_empty_repository(Path(scratch), oid)
        # An id names the same bytes in any repository.
        Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(f"{entry.manifest.common_dir}/objects\n"))
        expand(entry, Path(scratch), lambda name: None)


def _survey(root: Path, nodes: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """The folders that are or can be there, and the missing files. Nothing goes where a link has a folder's place."""
    folders, missing = [], []
    is_there: dict[bytes, bool] = {}
    with opened_folder(root) as top:
        for node in nodes:
            if (in_place := is_there.get(parent_of(node.path)) if node.path else True) is None:
                continue
            found = stat_if_there(node.path or b".", dir_fd=top) if in_place else None
            if node.oid:
                if found is None:
                    missing.append(node)
            elif found is None or stat.S_ISDIR(found.st_mode):
                is_there[node.path] = found is not None
                folders.append(node)
    return folders, missing


def _graft_spare(
    take: TakeSpare, repository_id: str, missing: list[Node], root: Path, placed: dict[bytes, os.stat_result]
) -> None:
    try:
        with take(repository_id, root) as spare:
            if spare:
                tree, blobs = spare
                graft(tree, (node for node in missing if blobs.get(node.path) == node.oid), root, placed)
    except (SteadError, OSError) as error:
        log.info("A spare cannot serve %s: %s", root, error)


def _graft_drafts(entry: TrashEntry, common_dir: Path, files: list[Node], placed: dict[bytes, os.stat_result]) -> None:
    assert entry.files
    env = entry.objects(common_dir).environment
    if is_partial(common_dir):
        files = drafting.fetch_promised(common_dir, files, env)
    for write in (drafting.check_out, drafting.write_each):
        if not (files := [node for node in files if node.path not in placed]):
            return
        clear_drafts(entry)
        # A new name, because the git of a host that crashed may still be writing.
        (tree := entry.files.with_name(DRAFTS) / os.urandom(4).hex()).mkdir(parents=True)
        try:
            graft(tree, write(tree, files, common_dir, env), entry.files, placed)
        finally:
            clear_drafts(entry)


def _finish_folders(root: Path, folders: Sequence[Node]) -> None:
    with opened_folder(root) as top:
        for node in folders:
            with suppress(FileExistsError):
                os.mkdir(node.path or b".", 0o700, dir_fd=top)
        for node in reversed(folders):
            with suppress(PermissionError):  # another user's folder, which was never removed
                set_attributes(node, top)
