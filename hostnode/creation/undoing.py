"""Takes back a create that failed. What Stead did not write itself goes to the trash."""

from stead.hostnode.creation.admin import WorktreeAdmin
from stead.hostnode.git import hookless
from stead.hostnode.git.checkout import Checkout, lock_reason
from stead.hostnode.git.command import Lane, git
from stead.hostnode.machine.disk import remove_tree
from stead.hostnode.runtime.cancellation import cancelled_after, raise_if_cancelled
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.workspaces.identity import stamp_anew
from stead.messages.errors import Closed
from stead.messages.workspace import Origin

_LONGEST_LOOK_S = 20.0


def undo(admin: WorktreeAdmin, store: TrashStore, *, resumed: bool) -> None:
    """A folder that an earlier attempt left may be in use by now, so it goes only if nothing in it has changed."""
    if checkout := admin.recover():
        if _is_known_to_hold_only_the_commit(admin, checkout):
            remove_tree(checkout.path)
            remove_tree(checkout.admin_dir)
        elif resumed and checkout.path.exists():
            return
        else:
            # Trashing ends an id, and this create's must live on for a replay.
            with admin.unlocked(checkout):
                store.admit(admin.id, admin.record, checkout.common_dir)
                stand_in = stamp_anew(checkout.admin_dir, Origin.MADE)
                name = f"{admin.record.spec.name if admin.record.spec else checkout.path.name} (failed create)"
                store.remove_worktree(
                    stand_in.id, admin.record, checkout.common_dir, name=name, branch=None, stage=lambda stage: None
                )
    admin.remove_leftovers()


def _is_known_to_hold_only_the_commit(admin: WorktreeAdmin, checkout: Checkout) -> bool:
    """The repository's other changes wait for this look, in which a filter or a hook can hang."""
    try:
        with cancelled_after(_LONGEST_LOOK_S), hookless.throughout(bool(admin.plan.outside)):
            return _holds_only_the_commit(admin, checkout)
    except Closed:
        raise_if_cancelled()
        return False


def _holds_only_the_commit(admin: WorktreeAdmin, checkout: Checkout) -> bool:
    admin_dir = checkout.admin_dir
    others_lock = lock_reason(admin_dir) is not None and not admin.is_locked(checkout)
    if others_lock or not checkout.is_in_place() or (admin_dir / "modules").exists():
        return False
    if not (admin_dir / "index").exists() and git(checkout.path, "read-tree", "HEAD", ok_codes=None).code != 0:
        return False
    visited = git(checkout.path, "log", "--walk-reflogs", "--format=%H", "HEAD", "--", ok_codes=None).text.split()
    status = ("status", "--porcelain", "-z", "--ignored", "--untracked-files=normal")
    changes = git(checkout.path, *status, lane=Lane.SLOW, ok_codes=None)
    only_unwritten = all(change.startswith(" D ") for change in changes.fields)
    unmoved = {*visited, git(checkout.path, "rev-parse", "HEAD", ok_codes=None).text} == {admin.plan.commit}
    return changes.code == 0 and only_unwritten and unmoved
