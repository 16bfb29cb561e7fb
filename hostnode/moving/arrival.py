"""The target's half: the original of a create, when that is on another host."""

from collections.abc import Sequence
from dataclasses import replace

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.checkpoints.submodules import states_in
from stead.hostnode.creation.bases import Base
from stead.hostnode.creation.planning import Planner
from stead.hostnode.creation.submodules import populate_submodules
from stead.hostnode.git.branch_settings import configured_upstream, set_upstream
from stead.hostnode.git.branch_use import holder_of
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.default_branch import default_branch, remote_names
from stead.hostnode.git.reader import BRANCHES, REMOTES, short_name
from stead.hostnode.git.readers.config import is_true
from stead.hostnode.git.reflog import PULLED, read_reflog
from stead.hostnode.git.sent_copies import keep_copies, sent_copy
from stead.hostnode.moving import marks
from stead.hostnode.moving.converting import converted_in
from stead.hostnode.moving.unpacking import Unpacked
from stead.hostnode.moving.verifying import verify
from stead.hostnode.objects.anchors import main_tips
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.rewinding.head import BranchMove, move_branch
from stead.hostnode.rewinding.writing_back import WriteBack
from stead.hostnode.runtime.definition import Call
from stead.messages.hints import MOVED_HERE
from stead.messages.quantities import counted
from stead.messages.workspace import CreateFromParcel, CreatePlan

_WRITING_S = 1.0  # for so long no look sees the files half written, only to be outdated at once


class Arrival:
    def __init__(self, checkpoints: Checkpoints, verb: CreateFromParcel, unpacked: Unpacked, call: Call) -> None:
        self._call = call
        self._checkpoints, self._catalog = checkpoints, checkpoints.catalog
        self._task_id, self._unpacked, self._manifest = verb.task_id, unpacked, unpacked.manifest
        self._copies_base = verb.copies_base
        self.model = self._catalog.repository(verb.spec.repository_id)
        self._reader = self._catalog.reader(self.model.common_dir)
        self.checkpoint_id = self._manifest.saved[-1].checkpoint.id

    def starting_point(self) -> tuple[Base, str | None]:
        manifest = self._manifest
        base = (
            manifest.base if self._base_tips() or (self._copies_base and self._has_branch_for_base()) else manifest.fork
        )
        return Base(base or "", manifest.tip, manifest.tip), manifest.outside

    def own_plan(self, planner: Planner, reserved: Sequence[str]) -> CreatePlan | None:
        branch, goal = self._manifest.branch, self._manifest.tip
        self._copy_base()
        if self._task_id is None:
            return None
        if planner.is_free(branch, reserved):
            return CreatePlan(branch, goal, goal)
        tip = self._reader.resolve(BRANCHES + branch)
        if not tip or planner.is_promised(branch, reserved) or not self._is_the_tasks(self._task_id, tip):
            return CreatePlan(planner.free_beside(branch, reserved), goal, goal)
        marks.keep_for(self._reader, branch, self._task_id)
        if tip != goal:
            move_branch(self.model, BranchMove(branch, tip, goal), "stead move: Fast-forward")
        return CreatePlan(branch, goal)

    def write_into(self, workspace_id: str, checkout: Checkout) -> tuple[list[str], list[str]]:
        checkpoints, branch = self._checkpoints, self._catalog.record(workspace_id).own_branch or ""
        fresh, cause = checkpoints.current(workspace_id), "move" if self._task_id else "copy"
        conversions = converted_in(fresh, Contents(checkpoints, workspace_id).trees)
        history = self._unpacked.history(branch, checkout, conversions)
        wanted = history[-1].capture
        checkpoints.take_over(workspace_id, history + self._early_work(workspace_id, history), self._unpacked.packs)
        if (
            wanted.sparse
            and wanted.sparse.settings
            and not is_true(self._reader.settings(), "extensions.worktreeConfig")
        ):
            git(checkout.path, "sparse-checkout", "set", "--no-cone", "/*", lane=Lane.SLOW)  # which switches that on
        stays_detached = self._task_id and not self._unpacked.is_on_branch
        reason, source_id = f"stead {cause}: checkpoint {self.checkpoint_id}", None if stays_detached else workspace_id
        writing = WriteBack(checkpoints, workspace_id, wanted, cause, reason, source_id=source_id, is_new=True)
        self._catalog.observer.put_off(workspace_id, _WRITING_S)
        writing.run()
        self._catalog.observer.put_off(workspace_id, 0)
        contents, early = Contents(checkpoints, workspace_id), self._early_work(workspace_id, history)
        self._call.stage("verify")
        found = checkpoints.current(workspace_id)
        if found.submodules != wanted.submodules and wanted.submodules:
            self._add_submodules(checkout, contents, found, wanted)
            replace(writing, is_new=False).run()
            found = checkpoints.current(workspace_id, thorough=True)
        verify(checkout, contents, found, wanted)
        changed = [change.path for change in contents.trees.differences(fresh.files, wanted.files)]
        checkpoints.take_over(workspace_id, (history if self._task_id else []) + early)
        checkpoints.take(workspace_id, cause, thorough=False)
        notes = [*self._settle_branch(branch), *self._settle_base(checkout), *self._unpacked.notes]
        notes += [f"Checkpoint {each.checkpoint.id} has what was written here before it was ready." for each in early]
        return changed, [*notes, MOVED_HERE] if self._task_id else notes

    def add_label(self, workspace_id: str) -> None:
        """For a replay. A label changes no checkpoint's id, so one may have been given since the first attempt."""
        if label := self._manifest.saved[-1].checkpoint.label:
            self._checkpoints.take(workspace_id, "move", label, thorough=False)

    def _early_work(self, workspace_id: str, history: list[Saved]) -> list[Saved]:
        """The checkpoints of what somebody wrote in the unfinished worktree, as after a try that was cut short."""
        trees, sent = Contents(self._checkpoints, workspace_id).trees, {each.checkpoint.id for each in history}
        wanted = history[-1].capture
        own_views = wanted.view, *map(trees.of_commit, (self._manifest.tip, wanted.head))
        return [
            each
            for each in self._checkpoints.saved(workspace_id)
            if each.checkpoint.id not in sent and each.capture.view not in own_views
        ]

    def _is_the_tasks(self, task_id: str, tip: str) -> bool:
        """It was left or pulled here, or holds some of the task's own commits and no others."""
        branch, reader, common_dir = self._manifest.branch, self._reader, self.model.common_dir
        if holder_of(common_dir, branch) or ((default := default_branch(reader)) and default.name == branch):
            return False
        if not reader.holds(self._manifest.tip, tip):
            return False
        shared = filter(None, (self._manifest.fork, *main_tips(common_dir)))
        is_pulled = any(each.message.startswith(PULLED) for each in read_reflog(common_dir, BRANCHES + branch)[:1])
        return (
            marks.is_kept_for(reader, branch, task_id)
            or is_pulled
            or not any(reader.holds(each, tip) for each in shared)
        )

    def _add_submodules(self, checkout: Checkout, contents: Contents, found: Capture, wanted: Capture) -> None:
        """A write-back neither clones a submodule that is not committed yet, nor makes a branch in one."""
        here, states = (states_in(each, contents.trees, contents.objects) for each in (found, wanted))
        populate_submodules(self.model, checkout, (), only=states.keys() - here)
        for path, state in states.items():
            inner = checkout_at(checkout.path / path)
            if (
                state.branch and inner and checkout.admin_dir in inner.admin_dir.parents
            ):  # a clone of this worktree's own
                plumb(inner.admin_dir, "update-ref", "--", BRANCHES + state.branch, state.head, ok_codes=None)

    def _settle_branch(self, branch: str) -> list[str]:
        manifest, reader = self._manifest, self._reader
        if self._task_id and branch != manifest.branch:
            return [f"Its branch is {branch} here, since {manifest.branch} is in use or has other commits."]
        remote, settings = manifest.remote, reader.settings()
        if self._task_id and remote and remote in remote_names(settings) and not configured_upstream(branch, settings):
            set_upstream(reader.common_dir, branch, (remote, BRANCHES + branch))
        return []

    def _copy_base(self) -> None:
        """So that no commit of its base counts as the task's own."""
        base, fork = self._manifest.base, self._manifest.fork
        if self._copies_base and base and fork and self._has_branch_for_base() and self._lacking_commits() != 0:
            keep_copies(self._reader, {base: fork})

    def _settle_base(self, checkout: Checkout) -> list[str]:
        if not ((base := self._manifest.base) and base.startswith("refs/")):
            return []
        if not self._base_tips():
            marks.note_absent_base(checkout, base)
            return [f"Its base {short_name(base)} is not on this host, so its work counts from where it left that."]
        if lacking := self._lacking_commits():
            return [f"Its base {short_name(base)} lacks {counted(lacking, 'commit')} here that the task started from."]
        return []

    def _has_branch_for_base(self) -> bool:
        return bool(self._manifest.fork) and (self._manifest.base or "").startswith((BRANCHES, REMOTES))

    def _base_tips(self) -> list[str]:
        if not ((base := self._manifest.base) and base.startswith("refs/")):
            return []
        return [*filter(None, map(self._reader.resolve, (base, sent_copy(base))))]

    def _lacking_commits(self) -> int | None:
        """Of those that the task has from its base. None if there is no base here."""
        fork = self._manifest.fork
        return min((self._reader.ahead_behind(fork, tip)[0] for tip in self._base_tips() if fork), default=None)
