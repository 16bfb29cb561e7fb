"""One create request, from its spec to a ready worktree.

Only naming the worktree and adding its entry hold the repository's key. Between two steps another request for the same
id may run, so each step reads the record again.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, NoReturn, TypeVar

from msgspec.structs import replace

from stead.hostnode.creation import copies
from stead.hostnode.creation.admin import WorktreeAdmin
from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.hooks import copy_ignored_hooks, find_hooks, run_post_checkout
from stead.hostnode.creation.naming import check_branch_name, default_folder
from stead.hostnode.creation.planning import Planner
from stead.hostnode.creation.refreshing import BASE_REFRESH_KEY, FETCH_KEY, Refreshes
from stead.hostnode.creation.sent_start import SentBases, follow_upstream
from stead.hostnode.creation.starting_point import StartingPoint
from stead.hostnode.creation.submodules import has_submodules, populate_submodules
from stead.hostnode.creation.undoing import undo
from stead.hostnode.git import hookless
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.filling import check_out, resume_check_out
from stead.hostnode.git.guard import guarded
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.sent_copies import keep_copies
from stead.hostnode.runtime.definition import Call, Then
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.hostnode.spares import handover
from stead.hostnode.spares.dating import date_anew, may_keep_times
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.spares.preparation import Preparation, has_edited_input, is_outdated_by
from stead.hostnode.spares.spare import Spare
from stead.hostnode.spares.surroundings import text_of_script
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.prepared import unmark_prepared
from stead.messages.errors import Deleted, InvalidInput, NotReady, SpecMismatch, SteadError, TooLarge
from stead.messages.kinds import Mutation
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import CopySource, CreateFromSent, CreateWorktree, Origin, WorkspaceKind, WorkspaceRecord

log = logging.getLogger(__name__)

_MAX_NAME_CHARS = 10_000

Step = Then[None] | None
V = TypeVar("V", bound=Mutation[None])


@dataclass
class WorktreeFlow(Generic[V]):
    """What the steps of one create or delete share."""

    _catalog: Catalog
    _store: TrashStore
    _verb: V
    _call: Call
    _finish: Callable[[], None]

    def __post_init__(self) -> None:
        self._id = self._verb.id
        self._records = self._catalog.records

    def _admin(self, record: WorkspaceRecord, repository: Checkout) -> WorktreeAdmin:
        return WorktreeAdmin(self._id, record, repository, self._catalog.home)

    def _stage(self, name: str) -> None:
        self._records.update(self._id, durable=False, stage=name)
        self._call.stage(name)


@dataclass
class Creation(WorktreeFlow[CreateWorktree]):
    _spares: SparePool
    _refreshes: Refreshes
    _usual_base: Callable[[str], str | None]
    _open_original: Callable[[CopySource], copies.Original]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._spec = self._verb.spec
        self._branch = self._spec.branch and self._spec.branch.removeprefix(BRANCHES)
        self._sent = self._verb.start if isinstance(self._verb, CreateFromSent) else None
        if self._sent and self._branch:
            self._branch = self._sent.branch
        self._repository_id = self._spec.repository_id
        self._resumed = False
        self._preparation: Preparation | None = None
        self._earlier: WorkspaceRecord | None = None
        self._copied: tuple[copies.Original, str | None] | None = None  # with the source of any outside code

    def begin(self) -> Step:
        """Holds the workspace's key."""
        if not self._catalog.registry.has_looked(self._repository_id):
            self._catalog.survey(self._repository_id)  # a lost registry learns from the stamp that this id exists
        if self._is_done():
            return None
        if len(self._spec.name) > _MAX_NAME_CHARS:
            raise TooLarge(f"A name may have {_MAX_NAME_CHARS} characters, and this one has {len(self._spec.name)}.")
        if self._branch is not None:
            check_branch_name(self._branch)
        self._repository = self._catalog.repository(self._repository_id)
        self._reader = self._catalog.reader(self._repository.common_dir)
        with self._catalog.surveys_paused(self._repository_id):  # so that no other request is between plan and entry
            self._earlier = self._records.get(self._id)
        if self._earlier and (checkout := self._admin(self._earlier, self._repository).recover()):
            self._records.update(self._id, status=WorkspaceStatus.CREATING, path=str(checkout.path))
            self._resumed = True
            return self._fill()
        self._start = StartingPoint(self._verb, self._repository, self._reader, self._bases)
        if source := self._spec.copy_of:
            return self._start_from_copy(source)
        if self._sent:
            self._start.base = self._bases.head() if self._spec.base else None
            return Then((REPOSITORY_KEY(self._repository_id),), self._add)
        if self._branch is None:
            self._start.fall_back_on(self._usual_base(self._repository_id))
        return self._refresh_start()

    def _is_done(self) -> bool:
        record = self._records.get(self._id)
        if record is None:
            if self._catalog.registry.is_dead(self._id):
                raise Deleted(f"The workspace {self._id} was deleted, and an id is never used again.")
            return False
        if record.spec != self._spec:
            raise SpecMismatch(
                f"The workspace {self._id} was made for something else, at {record.path}.", hint="stead ls"
            )
        if record.status is WorkspaceStatus.DELETING:
            raise Deleted(f"The workspace {self._id} is being deleted.")
        return record.plan is None

    @cached_property
    def _bases(self) -> Bases:
        if self._sent:
            return SentBases(self._repository, self._reader, self._sent)
        here = self._catalog.checkout(self._spec.from_id) if self._spec.from_id else self._repository
        if here.common_dir != self._repository.common_dir:
            raise InvalidInput(f"{here.path} is not a worktree of {self._repository.path}.", hint="stead ls")
        return Bases(self._repository, self._reader, here)

    def _start_from_copy(self, source: CopySource) -> Step:
        self._call.stage("copy")
        planned = self._earlier and self._earlier.plan and self._earlier.plan.copied
        original = self._open_original(planned or source)
        self._start.base, outside = original.starting_point()
        self._copied = original, outside
        return Then((REPOSITORY_KEY(self._repository_id),), self._add)

    def _refresh_start(self) -> Step:
        if not self._start.needs_refresh:
            return self._find_start()
        self._stage("fetch")

        def refresh() -> Step:
            self._start.refresh(self._refreshes)
            return Then((WORKSPACE_KEY(self._id),), self._find_start)

        return Then((BASE_REFRESH_KEY(self._repository_id),), refresh)

    def _find_start(self) -> Step:
        self._start.find()
        if self._start.needs_asking:
            self._stage("fetch")
            self._start.ask()
        if self._branch and self._start.fall_back_on(self._usual_base(self._repository_id)):
            return self._refresh_start()

        def fetch() -> Step:
            self._stage("fetch")
            self._start.fetch()
            return Then((REPOSITORY_KEY(self._repository_id),), self._add)

        if self._start.needs_fetch:
            return Then((FETCH_KEY(self._repository_id),), fetch)
        return Then((REPOSITORY_KEY(self._repository_id),), self._add)

    def _add(self) -> Step:
        with self._catalog.surveys_paused(self._repository_id):
            if self._is_done():
                return None
            self._catalog.record(self._repository_id)  # it may have been unregistered meanwhile
            record = self._records.get(self._id)
            if record and (self._earlier is None or record.plan is not self._earlier.plan):
                return Then((WORKSPACE_KEY(self._id),), self.begin)  # another request got in first
            admin = self._admin(self._plan(), self._repository)
            try:
                self._stage("add")
                admin.add()
            except Exception as error:
                self._fail(error)
        return Then((WORKSPACE_KEY(self._id),), self._fill)

    def _plan(self) -> WorkspaceRecord:
        others = [old for key, old in self._records.all(self._repository_id).items() if key != self._id]
        planner = Planner(self._repository, self._reader, self._bases, others)
        place = planner.place(
            self._spec, partial(default_folder, self._catalog, self._repository_id, self._repository.path)
        )
        base, sent = self._start.base, self._sent
        if sent:
            keep_copies(self._reader, sent.lines)
        if self._copied and (own := self._copied[0].own_plan(planner, self._verb.reserved_branches)):
            plan = own
        elif self._branch is None:
            base = base or self._bases.head()
            plan = planner.derived_branch(self._spec, base, self._verb.reserved_branches)
        elif sent and sent.branch_tip and not self._reader.resolve(BRANCHES + self._branch):
            plan = planner.sent_branch(self._branch, sent.branch_tip)
        else:
            plan = planner.given_branch(self._branch, base, place)
            if plan.start and not plan.track:
                base = base or self._bases.head()
        if self._copied and self._spec.copy_of:
            copied = replace(self._spec.copy_of, checkpoint=self._copied[0].checkpoint_id)
            plan, notes = replace(plan, copied=copied, outside=self._copied[1]), []
        elif sent and plan.commit == sent.commit:
            plan, notes = replace(plan, outside=sent.outside), sent.notes
            if plan.start and sent.upstream and not plan.track:
                follow_upstream(self._reader, plan.branch, sent.upstream)
        else:
            plan, notes = planner.with_source(plan, base, self._spec.base), self._start.notes_on(plan, base)
        if place.stale_entry:
            self._store.remove_stale_entry(self._repository_id, self._repository.common_dir, place.stale_entry)
        record = WorkspaceRecord(
            WorkspaceKind.WORKTREE,
            str(place.path),
            WorkspaceStatus.CREATING,
            Origin.MADE,
            self._repository_id,
            base=base.name if base and base.name not in ("", BRANCHES + plan.branch) else None,
            spec=self._spec,
            own_branch=plan.branch,
            stage="add",
            plan=plan,
            start_notes=[*notes, *self._verb.callers_notes],
        )
        self._records.put(self._id, record, scope=self._repository_id)
        return record

    def _fill(self) -> Step:
        if self._is_done():
            return None
        record = self._catalog.record(self._id)
        if record.status is not WorkspaceStatus.CREATING:  # a delete came between, and failed
            return self.begin()
        try:
            self._stage("checkout")
            checkout = self._catalog.checkout(self._id)
            with self._spares.held_back() if self._spec.copy_of else nullcontext():
                untouched = self._populate(self._admin(record, self._repository), checkout)
                self._observe(checkout, record.base, untouched)
            self._stage("activate")
            self._finish()
            if not (record.plan and record.plan.outside):  # no spare is built from outside code
                self._spares.note_create(self._repository_id, checkout.path, record.base)
            self._become_ready(checkout)
        except Exception as error:
            failure = error
            return Then((REPOSITORY_KEY(self._repository_id), WORKSPACE_KEY(self._id)), lambda: self._fail(failure))
        return None

    def _populate(self, admin: WorktreeAdmin, checkout: Checkout) -> bool:
        """Returns whether git alone wrote there, so that the worktree is known to be clean."""
        with guarded(self._catalog.home, self._id) as guard, hookless.throughout(bool(admin.plan.outside)):
            if fresh := admin.is_locked(checkout) and os.listdir(checkout.path) == [".git"]:
                (checkout.admin_dir / "index.lock").unlink(missing_ok=True)
                fresh = self._check_out(checkout, guard, may_be_prepared=self._verb.activate and not admin.plan.outside)
            elif admin.is_locked(checkout):
                resume_check_out(checkout, guard)
            admin.unlock(checkout)
            original = None
            if admin.plan.copied and not copies.is_written(checkout):
                original = self._open_original(admin.plan.copied)
            # Only the original's submodules have the commits that were made in them.
            model = original.model if original else self._repository
            if submodules := has_submodules(model, checkout):
                self._stage("submodules")
                populate_submodules(model, checkout, guard)
            if original:
                self._copy(original, checkout, admin.record.base)
                fresh = False
            if admin.plan.outside:
                return fresh and not submodules
            copy_ignored_hooks(self._repository, self._reader, checkout)
            if hooks := find_hooks(self._repository, self._reader, "post-checkout"):
                self._stage("hook")
                commit = self._reader.head(checkout)[1] or admin.plan.commit
                self._catalog.add_start_notes(self._id, run_post_checkout(hooks, checkout, commit, guard))
                # Prepare ran too early to see the hooks' work. A resumed create no longer knows its inputs.
                if self._preparation is None or has_edited_input(self._preparation, checkout.path):
                    unmark_prepared(checkout.admin_dir)
        return fresh and not (submodules or hooks)

    def _copy(self, original: copies.Original, checkout: Checkout, base: str | None) -> None:
        self._stage("copy")
        self._observe(checkout, base, untouched=False)
        changed, notes = original.write_into(self._id, checkout)
        copies.mark_written(checkout)
        self._catalog.add_start_notes(self._id, notes)
        if self._preparation is None or is_outdated_by(self._preparation, changed):
            unmark_prepared(checkout.admin_dir)

    def _check_out(self, checkout: Checkout, guard: tuple[int], *, may_be_prepared: bool) -> bool:
        """Returns whether it is known to be clean."""
        settings = self._reader.settings()
        branch, commit = self._reader.head(checkout)
        locks = Locks.on_head(checkout, f"{BRANCHES}{branch}")
        is_clean = True
        with self._spares.lend(self._repository_id, checkout.path, may_be_prepared=may_be_prepared) as spare:
            if (
                spare
                and commit
                and handover.bring_to(spare, checkout, settings, commit)
                and self._spares.ahead.serves(self._repository_id, spare, commit)
            ):
                if may_keep_times(self._scripts_to_come(spare), spare.tree):
                    date_anew(spare)
                # Git's own checkout then writes what is left, and calls those who watch the index.
                watched = (
                    find_hooks(self._repository, self._reader, "post-index-change") or "core.fsmonitor" in settings
                )
                if complete := not (spare.description.uses_filters or watched):
                    handover.note_reset(checkout, guard, locks)
                if preparation := spare.description.preparation:
                    self._preparation = preparation
                    is_clean = preparation.commit == commit and not preparation.leaves_untracked
                if handover.move_in(spare, self._id, checkout, self._spares.links) and complete:
                    return is_clean
            check_out(checkout, guard, locks, workers_configured="checkout.workers" in settings)
        return is_clean

    def _scripts_to_come(self, spare: Spare) -> Iterator[str]:
        yield self._spares.ahead.setup_script(self._repository_id, spare)
        for hook in find_hooks(self._repository, self._reader, "post-checkout"):
            yield hook.command[-1] if isinstance(hook.command[-1], str) else text_of_script(hook.command[-1])
            yield text_of_script(spare.tree / ".husky" / "post-checkout")  # which husky's hook runs without naming it

    def _observe(self, checkout: Checkout, base: str | None, untouched: bool) -> None:
        observer = self._catalog.observer
        self._catalog.surveyor(self._repository_id).note_tracked(self._id, checkout)
        if untouched:
            with suppress(SteadError):  # the full look records the problem, and the create goes on
                state = observer.track_fresh(self._id, self._repository_id, checkout, base)
                with self._catalog.registry.batch():
                    if self._catalog.record(self._id).git is None:
                        self._records.update(self._id, durable=False, git=state)
                return
        observer.track(self._id, self._repository_id, checkout, base)
        observer.look_now(self._id)

    def _become_ready(self, checkout: Checkout) -> None:
        with self._catalog.surveys_paused(self._repository_id), self._catalog.registry.batch():
            if not self._records.update(self._id, status=WorkspaceStatus.READY, stage="", plan=None):
                raise NotReady(f"The repository of {checkout.path} was unregistered meanwhile.")
            self._catalog.registry.set_outcome(self._id, None)

    def _fail(self, error: Exception) -> NoReturn:
        surveyor = self._catalog.surveyor(self._repository_id)
        with surveyor.lock:
            surveyor.untrack(self._id)
            record = self._records.get(self._id)
            if record and record.status is WorkspaceStatus.CREATING:
                try:
                    undo(self._admin(record, self._repository), self._store, resumed=self._resumed)
                except (SteadError, OSError) as obstacle:
                    log.warning(
                        "What a failed create made at %s stays for a replay or a delete: %s", record.path, obstacle
                    )
                failed = {"status": WorkspaceStatus.CREATE_FAILED, "stage": "", "git": None}
                self._records.update(self._id, durable=False, **failed)  # saved with the outcome, if the disk has room
        raise error
