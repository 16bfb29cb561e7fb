"""Decides the branch and the folder of a new worktree, or refuses. Changes nothing."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.creation.bases import REMOTES, Base, Bases
from stead.hostnode.creation.naming import check_no_clash, free_branch, numbered, slug
from stead.hostnode.git.checkout import Checkout, linked_admin_dirs, listed_path, lock_reason
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.trash.branches import holder_of
from stead.hostnode.workspaces.locating import host_path
from stead.messages.errors import BranchClash, BranchInUse, PathTaken
from stead.messages.workspace import CreatePlan, WorkspaceRecord, WorktreeSpec


class Place(NamedTuple):
    path: Path
    stale_entry: Path | None  # an admin folder that still lists the removed folder that was there


class Planner:
    def __init__(self, repository: Checkout, reader: RefReader, unfinished: Sequence[WorkspaceRecord]) -> None:
        """Other creates that are unfinished keep their names, whether or not they are on disk yet."""
        self._repository = repository
        self._reader = reader
        self._bases = Bases(repository, reader)
        self._unfinished = unfinished

    def place(self, spec: WorktreeSpec, default_parent: Path) -> Place:
        parent = host_path(spec.parent_folder) if spec.parent_folder else default_parent
        nearest = next(folder for folder in (parent, *parent.parents) if os.path.lexists(folder))
        if not nearest.is_dir() or parent.is_relative_to(self._repository.common_dir / "worktrees"):
            raise PathTaken(
                f"{parent} cannot hold worktrees: {nearest} is a file, or is git's own.", hint="stead project ls"
            )
        listed = {listed_path(admin_dir): admin_dir for admin_dir in linked_admin_dirs(self._repository.common_dir)}
        promised = {record.path for record in self._unfinished}

        def is_free(path: Path) -> bool:
            locked = path in listed and lock_reason(listed[path]) is not None
            return not (os.path.lexists(path) or str(path) in promised or locked)

        path = next(filter(is_free, (parent / name for name in numbered(slug(spec.name)))))
        return Place(path, listed.get(path))

    def derived_branch(self, name: str, base: Base, reserved: Sequence[str]) -> CreatePlan:
        remotes = self._bases.remotes()
        # A name that a remote or a tag has would make the first push, or the name itself, ambiguous.
        taken = [*self._reader.branches(), *reserved, *remotes]
        for prefix in ("refs/tags/", *(f"{REMOTES}{remote}/" for remote in remotes)):
            taken += (ref.removeprefix(prefix) for ref in self._reader.refs(prefix))
        taken += (record.plan.branch for record in self._unfinished if record.plan)
        return CreatePlan(free_branch(name, taken), base.commit, base.start)

    def given_branch(self, branch: str, base: Base | None, place: Place) -> CreatePlan:
        remote = None
        if not self._reader.resolve(BRANCHES + branch):
            if (named := self._bases.split_remote(branch)) and (remote := self._bases.find(REMOTES + "/".join(named))):
                branch = named[1]
            else:
                remote = self._bases.remote_branch(branch)
        if tip := self._reader.resolve(BRANCHES + branch):
            self._require_unheld(branch, place)
            plan = CreatePlan(branch, tip)
        else:
            check_no_clash(branch, self._reader.branches())
            start = remote or base or self._bases.head()
            plan = CreatePlan(branch, start.commit, start.start, track=remote is not None)
        if base and base.commit != plan.commit:
            raise BranchClash(
                f"The branch {branch} already exists{'' if tip else ' on a remote'}, and is not at {base.name}.",
                hint=f"stead new NAME --branch {shlex.quote(branch)}",
            )
        return plan

    def _require_unheld(self, branch: str, place: Place) -> None:
        holder = holder_of(self._repository.common_dir, branch)
        if holder is None or (place.stale_entry and holder == place.path):
            return
        message = f"The branch {branch} is checked out at {holder}"
        if holder.exists():
            raise BranchInUse(
                f"{message}. Run the task there, or start a new branch from it with --base.",
                hint=shlex.join(["stead", "new", "NAME", "--in-place", "--repo", str(holder)]),
            )
        raise BranchInUse(
            f"{message}, which is missing. Remove that worktree, or start a new branch from it with --base.",
            hint=shlex.join(["git", "-C", str(self._repository.path), "worktree", "remove", str(holder)]),
        )
