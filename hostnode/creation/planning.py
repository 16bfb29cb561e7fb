"""Decides the branch and the folder of a new worktree, or refuses. Changes nothing."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stead.hostnode.creation.bases import Base, Bases
from stead.hostnode.creation.naming import check_branch_name
from stead.hostnode.git.branch_use import holder_of
from stead.hostnode.git.checkout import Checkout, entry_listing, has_reftable, lock_reason
from stead.hostnode.git.outside import OutsideCode
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS, RefReader
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.workspaces.locating import host_path
from stead.messages.errors import BranchClash, BranchInUse, NotReady, PathTaken
from stead.messages.hints import pasteable
from stead.messages.naming import numbered, slug
from stead.messages.workspace import CreatePlan, WorkspaceRecord, WorktreeSpec


class Place(NamedTuple):
    path: Path
    stale_entry: Path | None  # an admin folder that still lists the removed folder that was there


class Planner:
    def __init__(
        self, repository: Checkout, reader: RefReader, bases: Bases, others: Sequence[WorkspaceRecord]
    ) -> None:
        """Other creates that are unfinished keep their names, whether or not they are on disk yet."""
        self._repository = repository
        self._reader = reader
        self._bases = bases
        self._others = others
        self._unfinished = [record for record in others if record.plan]

    def place(self, spec: WorktreeSpec, default_parent: Callable[[], Path]) -> Place:
        parent = host_path(spec.parent_folder) if spec.parent_folder else default_parent()
        nearest = next(folder for folder in (parent, *parent.parents) if os.path.lexists(folder))
        if not nearest.is_dir() or parent.is_relative_to(self._repository.common_dir / "worktrees"):
            raise PathTaken(
                f"{parent} cannot hold worktrees: {nearest} is a file, or is git's own.", hint="stead project ls"
            )
        if spec.parent_folder and nearest != parent:
            self._require_not_away(parent)
        promised = {record.path for record in self._unfinished}
        for path in (parent / name for name in numbered(slug(spec.name))):
            if not os.path.lexists(path) and str(path) not in promised:
                stale_entry = entry_listing(self._repository.common_dir, path)
                if stale_entry is None or lock_reason(stale_entry) is None:
                    break
        return Place(path, stale_entry)

    def derived_branch(self, spec: WorktreeSpec, base: Base, reserved: Sequence[str]) -> CreatePlan:
        branch = self._free_branch(spec.name, reserved, spec.branch_prefix)
        if spec.branch_prefix:
            check_branch_name(branch)
            self._require_no_clash(branch)
        return CreatePlan(branch, base.commit, base.start)

    def sent_branch(self, branch: str, tip: str) -> CreatePlan:
        self._require_no_clash(branch)
        return CreatePlan(branch, tip, tip)

    def is_free(self, branch: str, reserved: Sequence[str]) -> bool:
        """Whether a new local branch can have exactly this name."""
        return not (
            self.is_promised(branch, reserved) or self._reader.resolve(BRANCHES + branch) or self._clashing(branch)
        )

    def free_beside(self, branch: str, reserved: Sequence[str]) -> str:
        """That name with a number. Where a branch is in the way of its folder, the name has no folder."""
        if self._clashing(f"{branch}-2") and "/" in branch:
            return self._free_branch(branch, reserved)
        return next(name for name in numbered(branch) if self.is_free(name, reserved))

    def is_promised(self, branch: str, reserved: Sequence[str]) -> bool:
        return branch in (*reserved, *(record.plan.branch for record in self._unfinished if record.plan))

    def given_branch(self, branch: str, base: Base | None, place: Place) -> CreatePlan:
        remote = None
        if not self._reader.resolve(BRANCHES + branch):
            if (named := self._bases.split_remote(branch)) and (remote := self._bases.find(named.copy)):
                branch = named.branch
            else:
                remote = self._bases.remote_branch(branch)
        if tip := self._reader.resolve(BRANCHES + branch):
            self._require_unheld(branch, place)
            if remote and not self._reader.holds(tip, remote.commit):
                raise BranchClash(
                    f"There is a local branch {branch} too, and it lacks commits that {remote.name} has. "
                    f"Name the local one, or start a new branch from the remote's.",
                    hint=pasteable("stead new NAME", base=remote.name.removeprefix(REMOTES)),
                )
            plan = CreatePlan(branch, tip)
        else:
            self._require_no_clash(branch)
            if not (remote or base) and self._reader.resolve(f"refs/tags/{branch}"):
                raise BranchClash(
                    f"{branch} is a tag, and not a branch. A new branch can start from it.",
                    hint=pasteable("stead new NAME", base=branch),
                )
            start = remote or base or self._bases.head()
            plan = CreatePlan(branch, start.commit, remote.name if remote else start.start, track=remote is not None)
        if base and base.commit != plan.commit:
            raise BranchClash(
                f"The branch {branch} already exists{'' if tip else ' on a remote'}, and is not at {base.name}.",
                hint=pasteable("stead new NAME", branch=branch),
            )
        return plan

    def with_source(self, plan: CreatePlan, base: Base | None, asked_for: str | None) -> CreatePlan:
        """Notes code that is not the project's own. It must come before the new branch, which would hold that code."""
        name = base.name if base and plan.start and not plan.track else plan.start or BRANCHES + plan.branch
        source = OutsideCode(self._reader).source_of(name, plan.commit)
        is_fetched_ref = source and asked_for and "/" in asked_for and name == plan.commit  # which has no name here
        return replace(plan, outside=asked_for if is_fetched_ref else source)

    def _require_not_away(self, absent_parent: Path) -> None:
        """A worktree made under an empty mount point is hidden once the disk is back, and may take another's entry."""
        if any(Path(record.path).parent == absent_parent for record in self._others if not record.plan):
            raise NotReady(
                f"{absent_parent} is gone, with the worktrees that it held. If its disk is not mounted, mount it. "
                "If you removed it, make it again.",
                hint=pasteable("mkdir -p", absent_parent),
            )

    def _free_branch(self, name: str, reserved: Sequence[str], beginning: str = "") -> str:
        """A name that a remote or a tag has would make the first push, or the name itself, ambiguous."""
        remotes = self._bases.remotes()
        promised = (record.plan.branch for record in self._unfinished if record.plan)
        # A slug has no slash, so only a first part can clash with it.
        others = (
            each.removeprefix(beginning) for each in (*reserved, *promised, *remotes) if each.startswith(beginning)
        )
        spoken_for = {branch.partition("/")[0] for branch in others}
        prefixes = (BRANCHES, TAGS, *(f"{REMOTES}{remote}/" for remote in remotes))

        def is_taken(ref: str) -> bool:
            return bool(self._reader.resolve(ref) or self._refs_below(ref))

        candidates = (beginning + branch for branch in numbered(slug(name)) if branch not in spoken_for)
        return next(branch for branch in candidates if not any(is_taken(prefix + branch) for prefix in prefixes))

    def _clashing(self, branch: str) -> list[str]:
        above = (BRANCHES + branch[:index] for index, letter in enumerate(branch) if letter == "/")
        return [*filter(self._reader.resolve, above), *self._refs_below(BRANCHES + branch)]

    def _require_no_clash(self, branch: str) -> None:
        if clashing := self._clashing(branch):
            raise BranchClash(
                f"The branch {branch} cannot exist beside {clashing[0].removeprefix(BRANCHES)}: "
                "git keeps one name as a folder for the other.",
                hint=pasteable("stead new NAME", branch=self._free_branch(branch, ())),
            )

    def _refs_below(self, ref: str) -> list[str]:
        """A listing reads every ref, so the files are asked first whether there can be any."""
        common_dir = self._repository.common_dir
        on_disk = os.path.isdir(common_dir / ref) or has_reftable(common_dir)
        if on_disk or os.fsencode(f" {ref}/") in read_if_there(common_dir / "packed-refs"):
            return list(self._reader.refs(f"{ref}/"))
        return []

    def _require_unheld(self, branch: str, place: Place) -> None:
        holder = holder_of(self._repository.common_dir, branch)
        if holder is None or (place.stale_entry and holder == place.path):
            return
        if holder == self._repository.common_dir.parent:  # not so for a submodule, or with --separate-git-dir
            holder = self._repository.path
        message = f"The branch {branch} is checked out at {holder}"
        if holder.exists():
            raise BranchInUse(
                f"{message}. Run the task there, or start a new branch from it with --base.",
                hint=pasteable("stead new NAME", in_place=True, repo=holder),
            )
        raise BranchInUse(
            f"{message}, which is missing. Remove that worktree, or start a new branch from it with --base.",
            hint=pasteable("git -C", self._repository.path, "worktree", "remove", holder),
        )
