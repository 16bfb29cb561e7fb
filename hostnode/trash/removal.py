"""Moving a worktree or a branch into the trash.

The first rename, or for a lone branch its deletion, is the point of no return for recovery: a crash before it is
rolled back, and one after it is finished.
"""

from pathlib import Path

import msgspec

from stead.hostnode.git.branch_use import branch_of, holder_of
from stead.hostnode.git.checkout import stamp_id
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import Mounts, exists, move_folder
from stead.hostnode.objects.plumbing import GitObject, look_up, plumb
from stead.hostnode.trash import branches, holdings, links
from stead.hostnode.trash.emptying import discard
from stead.hostnode.trash.entry import Mark, SavedBranch, SavedWorktree, Stage, TrashEntry
from stead.hostnode.trash.gate import Target, confirm
from stead.hostnode.trash.holdings import names_of
from stead.hostnode.trash.lfs import keep_large_files
from stead.hostnode.trash.lost_admin import replace_lost_admin
from stead.hostnode.trash.other_volumes import trash_on_volume_of
from stead.hostnode.trash.reflogs import oids_in, saved_reflog
from stead.messages.errors import SteadError


class Holdings:
    """What a worktree's admin folder holds at one moment."""

    def __init__(self, admin_dir: Path, common_dir: Path, doomed: SavedBranch | None) -> None:
        self.fingerprint = holdings.fingerprint(admin_dir)
        name = branch_of(admin_dir)
        branch = branches.save_branch(common_dir, name, None) if name else None
        ref = BRANCHES + name if name else "HEAD"
        self.objects = look_up(
            admin_dir, {ref, *holdings.names_held_by(admin_dir), *names_of(branch), *names_of(doomed)}
        )
        self.head = self._oid("HEAD")
        self.branch = branch and msgspec.structs.replace(branch, tip=self._oid(ref))

    def _oid(self, name: str) -> str | None:
        return self.objects[name].oid if name in self.objects else None


def plan(target: Target, held: Holdings, folder: Path, workspace_id: str | None) -> SavedWorktree:
    """The admin folder stays out of the repository where it can: it has the submodules' commits."""
    mounts, trash = Mounts(), folder.parent
    files_holder = admin_holder = None
    if target.has_folder:
        at_home = mounts.can_rename(target.path, trash)
        files_holder = "" if at_home else str(trash_on_volume_of(target.path, mounts) / folder.name)
    if mounts.can_rename(target.admin_dir, trash):
        admin_holder = ""
    elif files_holder and mounts.can_rename(target.admin_dir, target.path):
        admin_holder = files_holder
    found = links.find_links(target.path, target.admin_dir, has_folder=target.has_folder)
    place = str(target.path), target.admin_dir.name
    return SavedWorktree(*place, target.stamp, files_holder, admin_holder, held.head, held.branch, found, workspace_id)


def trash_worktree(entry: TrashEntry, common_dir: Path, target: Target, held: Holdings, stage: Stage) -> None:
    try:
        _begin(entry, common_dir, held.objects, stage)
        stage("move folder")
        confirm(target, common_dir)
        if entry.files:
            move_folder(target.path, entry.files)
        _follow_folder(entry, common_dir, stage)
        stage("keep again")
        if holdings.fingerprint(entry.admin(common_dir)) != held.fingerprint:
            _keep_again(entry, common_dir)
    except Exception:
        _move_back(entry, common_dir)
        discard(entry, common_dir)
        raise
    _finish(entry, common_dir, stage)


def trash_branch(entry: TrashEntry, common_dir: Path, branch: SavedBranch, stage: Stage) -> None:
    try:
        _begin(entry, common_dir, look_up(common_dir, names_of(branch)), stage)
        stage("delete branch")
        branches.delete_branch(common_dir, branch)
    except Exception:
        if branches.tip_of(common_dir, branch.name):
            discard(entry, common_dir)
        else:
            settle(entry, common_dir)
        raise
    stage("finish")
    branches.forget_settings(common_dir, branch)
    entry.unmark(Mark.DELETING)


def settle(entry: TrashEntry, common_dir: Path) -> bool:
    """Ends an interrupted delete, and says whether the entry remains."""
    branch = entry.manifest.deleted_branch
    if entry.manifest.worktree:
        if not exists(entry.files or entry.admin(common_dir)):
            discard(entry, common_dir)
            return False
        _follow_folder(entry, common_dir, lambda name: None)
        replace_lost_admin(entry, common_dir)
        _keep_again(entry, common_dir)
    elif branch and (current_tip := branches.tip_of(common_dir, branch.name)):
        if plumb(common_dir, "merge-base", "--is-ancestor", branch.tip or "", current_tip, ok_codes=None).code == 0:
            discard(entry, common_dir)
            return False
        # The name may have been given to another branch since, and then only the entry holds this one's commits.
        entry.unmark(Mark.DELETING)
        return True
    _finish(entry, common_dir, lambda name: None)
    return True


def why_kept(common_dir: Path, name: str, tip: str | None, current_tip: str) -> str:
    if current_tip != tip:
        return f"The branch {name} was kept, because it has moved since the delete was asked for."
    if holder := holder_of(common_dir, name):
        return f"The branch {name} was kept, because {holder} uses it."
    return ""


def _begin(entry: TrashEntry, common_dir: Path, objects: dict[str, GitObject], stage: Stage) -> None:
    stage("manifest")
    entry.folder.mkdir(mode=0o700)
    entry.mark(Mark.DELETING)
    entry.save(common_dir)
    stage("keep")
    _keep(entry, common_dir, objects)


def _keep(entry: TrashEntry, common_dir: Path, objects: dict[str, GitObject]) -> None:
    entry.objects(common_dir).keep(objects.values())
    keep_large_files(common_dir, [each.oid for each in objects.values()], entry.admin_holder(common_dir))


def _keep_again(entry: TrashEntry, common_dir: Path) -> None:
    held = Holdings(entry.admin(common_dir), common_dir, None)
    _keep(entry, common_dir, held.objects)
    saved = entry.manifest.worktree
    assert saved
    # After a crash, the branch may have been deleted, or moved on from another checkout.
    visited = oids_in(saved_reflog(entry.admin(common_dir), "HEAD"))
    if held.head and (not visited or held.head in visited):
        branch = saved.branch if held.branch and not held.branch.tip else held.branch
        entry.save(common_dir, worktree=msgspec.structs.replace(saved, head=held.head, branch=branch))


def _follow_folder(entry: TrashEntry, common_dir: Path, stage: Stage) -> None:
    worktree = entry.manifest.worktree
    assert worktree
    if files := entry.files:
        stage("cut links")
        links.cut(files, worktree.links)
    stage("move admin folder")
    source, admin = common_dir / "worktrees" / worktree.admin_name, entry.admin(common_dir)
    if not exists(admin):
        # After a crash, git may have pruned it and given its name to another.
        if not exists(source) or stamp_id(source) != (worktree.stamp and worktree.stamp.id):
            return
        source.rename(admin)
    links.attach(admin, common_dir)


def _move_back(entry: TrashEntry, common_dir: Path) -> None:
    worktree = entry.manifest.worktree
    assert worktree
    admin_dir = common_dir / "worktrees" / worktree.admin_name
    if exists(entry.admin(common_dir)):
        admin_dir.parent.mkdir(exist_ok=True)
        entry.admin(common_dir).rename(admin_dir)
        links.attach(admin_dir, common_dir)
    if entry.files and exists(entry.files):
        for link in worktree.links:
            links.overwrite(entry.files / link.folder / ".git", link.content)
        move_folder(entry.files, Path(worktree.path))


def _finish(entry: TrashEntry, common_dir: Path, stage: Stage) -> None:
    if branch := entry.manifest.deleted_branch:
        stage("delete branch")
        if note := _delete_unless_needed(common_dir, branch):
            entry.save(common_dir, deleted_branch=None, note=f"{entry.manifest.note} {note}".strip())
    stage("finish")
    entry.unmark(Mark.DELETING)


def _delete_unless_needed(common_dir: Path, branch: SavedBranch) -> str:
    if current_tip := branches.tip_of(common_dir, branch.name):
        if note := why_kept(common_dir, branch.name, branch.tip, current_tip):
            return note
        try:
            branches.delete_branch(common_dir, branch)
        except SteadError as error:
            return f"The branch {branch.name} was kept: {error}"
    branches.forget_settings(common_dir, branch)
    return ""
