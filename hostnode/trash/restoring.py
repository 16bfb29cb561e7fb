"""Bringing an entry back. Nothing is overwritten: a taken path or branch gives way to a free one.

The folder's rename is the point of no return for recovery. Every later step can be repeated.
"""

import errno
import itertools
import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from stead.hostnode.callers.acting import make_folders
from stead.hostnode.git.branch_use import branch_of
from stead.hostnode.git.checkout import (
    GITDIR,
    Stamp,
    linked_admin_dirs,
    listed_path,
    read_pointer,
    repository_path,
    stamp_id,
    stamped_admin_dir,
    write_stamp,
)
from stead.hostnode.machine.disk import Mounts, exists, move_folder, remove_tree
from stead.hostnode.objects import anchors
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.trash import branches, foreign_worktrees, holdings, links
from stead.hostnode.trash.entry import Mark, SavedBranch, SavedWorktree, Stage, TrashEntry, repository_trash
from stead.hostnode.trash.expansion import TakeSpare, expand
from stead.hostnode.trash.filling import Owed, owe
from stead.hostnode.trash.lfs import return_large_files
from stead.hostnode.trash.lost_admin import replace_lost_admin
from stead.hostnode.trash.measuring import last_measurement
from stead.hostnode.trash.ref_formats import follow_ref_format
from stead.hostnode.workspaces.prepared import unmark_prepared
from stead.messages.errors import NotReady
from stead.messages.hints import pasteable
from stead.messages.naming import numbered
from stead.messages.trash import Restored
from stead.messages.workspace import Origin

_MAX_STEM_BYTES = 200


class Plan(msgspec.Struct, frozen=True):
    repository_id: str
    workspace_id: str
    path: str = ""
    from_index: bool = False  # the folder was already missing, so its files are checked out


def prepare(entry: TrashEntry, common_dir: Path, stage: Stage, take_spare: TakeSpare | None = None) -> None:
    """Moves nothing. Whether or not it raises, the entry's folder then has every file that can be had."""
    lost = expand(entry, common_dir, stage, take_spare)
    stage("write objects")
    bring_objects_back(entry, common_dir, lost)


def bring_objects_back(entry: TrashEntry, common_dir: Path, lost_files: Sequence[str] = ()) -> None:
    if (
        entry.objects(common_dir).give_back()
        and not lost_files
        and set(entry.tips) <= look_up(common_dir, entry.tips).keys()
    ):
        return
    plan = entry.read(Mark.RESTORING, Plan)
    files = plan.path if plan else entry.files
    but = f", except for {_some(lost_files)}" if lost_files else "."
    raise NotReady(
        f"The repository lacks history that {entry.manifest.name} was built on, so it cannot be restored. "
        "If a remote or another clone still has that history, fetch it and restore again."
        + (f" Its files are in {files}{but}" if files else ""),
        hint=pasteable("ls -A", files) if files else "git fetch",
    )


def begin(entry: TrashEntry, common_dir: Path, plan: Plan, taken: Collection[str], stage: Stage) -> None:
    """`taken` are the paths of other workspaces, whether or not they are on disk."""
    stage("plan")
    if not anchors.is_enrolled(common_dir, entry.id):  # another clone, where recovery must go on
        entry.save(common_dir, repository_id=plan.repository_id, common_dir=str(common_dir))
    if worktree := entry.manifest.worktree:
        has_returned = not entry.files and _has_returned(worktree, common_dir)
        path = Path(worktree.path) if has_returned else _free_path(entry, worktree, common_dir, taken)
        plan = msgspec.structs.replace(plan, path=str(path), from_index=not entry.files and not has_returned)
    entry.write(Mark.RESTORING, plan)
    if entry.files:
        stage("move folder")
        move_folder(entry.files, Path(plan.path))


def resume(entry: TrashEntry, common_dir: Path, stage: Stage) -> Restored | None:
    """Finishes a restore whose folder has left the trash. Rolls back any other, and then returns None."""
    plan, worktree = entry.read(Mark.RESTORING, Plan), entry.manifest.worktree
    if plan is None or (entry.files and exists(entry.files)):
        entry.unmark(Mark.RESTORING)
        return None
    stage("branch")
    return_large_files(common_dir, entry.admin_holder(common_dir))
    own, deleted = worktree.branch if worktree else None, entry.manifest.deleted_branch
    names = {}
    if deleted and deleted.name != (own and own.name):
        names[deleted.name] = branches.revive_branch(common_dir, deleted, to_check_out=False)
    if worktree:
        admin_dir = stamped_admin_dir(common_dir, plan.workspace_id) or _move_admin(entry, common_dir, plan, stage)
        if own:
            names[own.name] = branch_of(admin_dir) or own.name
        if plan.from_index or entry.has(Mark.EXPIRED):
            unmark_prepared(admin_dir)
        stage("link")
        _bring_to_life(entry, worktree, admin_dir, plan)
    restored = _result(entry, plan, own or deleted, names)
    if not anchors.is_enrolled(common_dir, entry.id):
        clone = repository_path(common_dir)
        adding = "" if stamp_id(common_dir) else f" To list it: {pasteable('stead project add', clone)}"
        restored.notes.append(f"Its repository is gone, so it came back in the clone at {clone}.{adding}")
    return restored


def _has_returned(worktree: SavedWorktree, common_dir: Path) -> bool:
    """Whether the folder that was missing is back, still pointing at its old admin name."""
    path, old_admin = Path(worktree.path), common_dir / "worktrees" / worktree.admin_name
    return read_pointer(path / ".git", GITDIR) == old_admin and listed_path(old_admin) != path


def _free_path(entry: TrashEntry, worktree: SavedWorktree, common_dir: Path, taken: Collection[str]) -> Path:
    wanted = Path(worktree.path)
    parent = _usable_folder(wanted.parent, entry.files)
    if parent is None:
        parent = (entry.files.parent if entry.files else entry.folder).parent.parent / "restored"
        parent.mkdir(exist_ok=True)
    listed = {*taken, *(str(listed_path(admin_dir)) for admin_dir in linked_admin_dirs(common_dir))}
    stem = os.fsdecode(os.fsencode(wanted.name)[:_MAX_STEM_BYTES])
    paths = (parent / name for name in itertools.chain([wanted.name], numbered(f"{stem}-restored")))
    return next(path for path in paths if str(path) not in listed and not exists(path))


def _usable_folder(folder: Path, files: Path | None) -> Path | None:
    folder = Path(os.path.realpath(folder))
    nearest = next(above for above in (folder, *folder.parents) if os.path.lexists(above))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK) or (files and not Mounts().can_rename(files, nearest)):
        return None
    make_folders(folder)
    return folder


def _move_admin(entry: TrashEntry, common_dir: Path, plan: Plan, stage: Stage) -> Path:
    """Git sees the admin folder only once it is complete, with its new identity."""
    worktree, admin = entry.manifest.worktree, entry.admin(common_dir)
    assert worktree
    replace_lost_admin(entry, common_dir)
    links.attach(admin, common_dir)
    # A git command that the delete cut off could not remove its lock.
    for lock in (*admin.glob("*.lock"), *admin.glob("reftable/*.lock")):
        lock.unlink()
    follow_ref_format(admin, common_dir, worktree.head)
    holdings.rewrite_cached_trees(admin)
    stamp = msgspec.structs.replace(worktree.stamp or Stamp("", Origin.ADOPTED), id=plan.workspace_id)
    if worktree.branch:
        name = branches.revive_branch(common_dir, worktree.branch, to_check_out=True)
        branches.switch_name(admin, name)
        if stamp.own_branch == worktree.branch.name:
            stamp = msgspec.structs.replace(stamp, own_branch=name)
    write_stamp(admin, stamp)
    if plan.from_index:
        make_folders(Path(plan.path))
        (Path(plan.path) / ".git").touch()
        owe(admin, Owed.FILES)
    elif entry.has(Mark.FREED) and not (admin / "info/sparse-checkout").exists():
        owe(admin, Owed.REFRESH)  # git 2.39 can damage an index in the writing, if it is both sparse and split
    stage("move admin folder")
    make_folders(common_dir / "worktrees")
    places = (common_dir / "worktrees" / name for name in numbered(worktree.admin_name, "{}"))
    place = next(place for place in places if not exists(place))
    links.point_back(admin, Path(plan.path, ".git"), seen_from=place)
    try:
        return admin.rename(place)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    # The repository has moved to another file system since.
    remove_tree(copy := repository_trash(common_dir) / f"{entry.id}.copy")
    return Path(shutil.copytree(admin, copy, symlinks=True)).rename(place)


def _bring_to_life(entry: TrashEntry, worktree: SavedWorktree, admin_dir: Path, plan: Plan) -> None:
    path = Path(plan.path)
    links.attach(admin_dir, admin_dir.parent.parent)
    if not path.is_dir():  # someone took it away between a crash and its recovery
        return
    links.join(path, admin_dir, worktree.links)
    if plan.path != worktree.path:
        foreign_worktrees.follow(path, Path(worktree.path))
    foreign_worktrees.release(last_measurement(entry).foreign_admins, entry.id)


def _some(names: Sequence[str]) -> str:
    return f"{', '.join(names[:5])}{', ...' if names[5:] else '.'}"


def _result(entry: TrashEntry, plan: Plan, branch: SavedBranch | None, names: dict[str, str]) -> Restored:
    worktree = entry.manifest.worktree
    renamed = {old: new for old, new in names.items() if old != new}
    notes = [f"The branch {old} has moved or is in use, so it came back as {new}." for old, new in renamed.items()]
    if path_differs := worktree is not None and plan.path != worktree.path:
        notes.insert(0, f"Its path was not free, so it came back at {plan.path}.")
    if plan.from_index:
        notes.append("Its folder was already missing when it was deleted, so its files were checked out from git.")
    if expired := entry.read(Mark.EXPIRED, list[str]):
        notes.append(f"These dependency caches had expired: {_some(expired)}")
    return Restored(
        plan.repository_id,
        plan.workspace_id if worktree else None,
        plan.path or None,
        names[branch.name] if branch else None,
        path_differs,
        bool(renamed),
        notes,
    )
