"""Git's entry for a worktree that is being made.

Git writes the lock's reason before anything else, and the reason holds the id. So the entry can be recognised at any
moment, even before its stamp exists. The lock stays until every file is checked out.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stead.hostnode.callers.acting import make_folders
from stead.hostnode.creation.git_crypt import share_git_crypt_keys
from stead.hostnode.creation.hooks import put_off_post_checkout
from stead.hostnode.git.branch_use import holder_of
from stead.hostnode.git.checkout import (
    GITDIR,
    Checkout,
    Stamp,
    checkout_at,
    has_stamp,
    is_same_file,
    link_to,
    linked_admin_dirs,
    listed_path,
    lock_reason,
    read_pointer,
    write_stamp,
)
from stead.hostnode.git.command import git, settings_environment
from stead.hostnode.git.guard import guarded, was_cut_off
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.outside import branch_mark
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.machine.disk import read_if_there, remove_tree
from stead.hostnode.workspaces.probing import creation_lock
from stead.messages.errors import GitFailed
from stead.messages.workspace import Origin, WorkspaceRecord


class WorktreeAdmin:
    def __init__(self, workspace_id: str, record: WorkspaceRecord, repository: Checkout, home: Path) -> None:
        assert record.plan
        self.id = workspace_id
        self.record = record
        self.plan = record.plan
        self.repository = repository
        self.home = home
        self._path = Path(record.path)

    def add(self) -> None:
        """Makes the branch, the entry and an empty folder."""
        plan = self.plan
        new_branch = ("--track" if plan.track else "--no-track", "-b", plan.branch) if plan.start else ()
        lock = ("--lock", "--reason", creation_lock(self.id))
        with guarded(self.home, self.id) as guard:
            git(
                self.repository.path,
                *("worktree", "add", "--quiet", "--no-checkout", *lock, *new_branch),
                *("--", self._path, plan.start or plan.branch),
                profile=CHANGING_REFS,
                env=self._tracking_environment(),
                pass_fds=guard,
                locks=Locks.on(
                    self.repository.common_dir, BRANCHES + plan.branch, *(("config",) if plan.track else ())
                ),
            )
        checkout = checkout_at(self._path)
        if checkout is None:
            raise GitFailed(f"Git made no worktree at {self._path}.")
        self._stamp(checkout)

    def recover(self) -> Checkout | None:
        """What an earlier attempt left, as a stamped worktree. An entry that git never finished is cleared away."""
        cut_off = was_cut_off(self.home, self.id)
        with guarded(self.home, self.id):
            admin_dir = next(filter(self._is_ours, linked_admin_dirs(self.repository.common_dir)), None)
        if admin_dir is None:
            if cut_off:
                self._remove_branch_lock()
                self.remove_leftovers()
            return None
        path = listed_path(admin_dir) or self._path
        checkout = Checkout(path, admin_dir, self.repository.common_dir)
        if not has_stamp(admin_dir, self.id):
            if not checkout.is_in_place() or not _is_on_a_branch(checkout):
                if is_same_file(read_pointer(path / ".git", GITDIR), admin_dir):
                    (path / ".git").unlink()
                remove_tree(admin_dir)
                self.remove_leftovers()
                return None
            self._stamp(checkout)
        elif self.is_locked(checkout) and not os.path.lexists(path / ".git"):
            make_folders(path)
            (path / ".git").write_bytes(link_to(admin_dir, path))
        return checkout

    def is_locked(self, checkout: Checkout) -> bool:
        return lock_reason(checkout.admin_dir) == creation_lock(self.id)

    def unlock(self, checkout: Checkout) -> None:
        if self.is_locked(checkout):
            (checkout.admin_dir / "locked").unlink()

    @contextmanager
    def unlocked(self, checkout: Checkout) -> Iterator[None]:
        """For the removal gate, which refuses any lock. A failure puts this one back."""
        was_locked = self.is_locked(checkout)
        self.unlock(checkout)
        try:
            yield
        except BaseException:
            if was_locked and checkout.admin_dir.exists():
                (checkout.admin_dir / "locked").write_text(creation_lock(self.id))
            raise

    def remove_leftovers(self) -> None:
        """Once the entry is gone: the folder if it is empty, and the branch if it is this create's and unused."""
        with suppress(OSError):
            self._path.rmdir()
        branch, common_dir = self.plan.branch, self.repository.common_dir
        unmoved = RefReader(common_dir).resolve(BRANCHES + branch) == self.plan.commit
        if self.plan.start and unmoved and not holder_of(self.repository.common_dir, branch):
            locks = Locks.on(common_dir, BRANCHES + branch, "packed-refs", "config")
            git(
                self.repository.path,
                "update-ref",
                "-d",
                BRANCHES + branch,
                self.plan.commit,
                profile=CHANGING_REFS,
                locks=locks,
            )
            if self.plan.track or self.plan.outside:
                git(self.repository.path, "config", "--remove-section", f"branch.{branch}", ok_codes=None, locks=locks)

    def _tracking_environment(self) -> dict[str, str]:
        """Git tracks only what a remote is set to fetch, which leaves out most branches in a bare or shallow clone."""
        plan = self.plan
        if not (plan.track and plan.start):
            return {}
        remote = plan.start.removeprefix(REMOTES).removesuffix(f"/{plan.branch}")
        return settings_environment(
            {f"remote.{remote}.fetch": f"+{BRANCHES}{plan.branch}:{REMOTES}{remote}/{plan.branch}"}
        )

    def _remove_branch_lock(self) -> None:
        """Left by a git that died while it made this create's branch."""
        lock = self.repository.common_dir / f"{BRANCHES}{self.plan.branch}.lock"
        if self.plan.start and self.plan.commit.encode().startswith(read_if_there(lock).strip()):
            with suppress(FileNotFoundError, NotADirectoryError):
                lock.unlink()

    def _is_ours(self, admin_dir: Path) -> bool:
        return lock_reason(admin_dir) == creation_lock(self.id) or has_stamp(admin_dir, self.id)

    def _stamp(self, checkout: Checkout) -> None:
        record = self.record
        share_git_crypt_keys(self.repository, checkout)
        if outside := self.plan.outside:
            put_off_post_checkout(checkout)
        if outside and self.plan.start:
            mark = ("config", "--", branch_mark(self.plan.branch), outside)
            git(self.repository.path, *mark, locks=Locks.on(self.repository.common_dir, "config"))
        stamp = Stamp(self.id, Origin.MADE, record.base, record.spec, record.own_branch, outside=outside)
        write_stamp(checkout.admin_dir, stamp)


def _is_on_a_branch(checkout: Checkout) -> bool:
    """Setting HEAD is the last thing that git does to a new entry."""
    return git(checkout.path, "symbolic-ref", "--quiet", "HEAD", ok_codes=None).code == 0
