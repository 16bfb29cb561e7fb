"""Makes a worktree equal to a capture. It finishes, or leaves all as it was."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git import hookless
from stead.hostnode.git.checkout import read_stamp
from stead.hostnode.rewinding.admin_files import draft_admin_files
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.rewinding.files import FilePlan
from stead.hostnode.rewinding.head import HeadPlan, Position
from stead.hostnode.rewinding.index import draft_index
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.rewinding.transaction import Replacement, Transaction
from stead.messages.errors import Busy, NotFound, PathTaken
from stead.messages.rewinding import LeftAlone, WrittenBack

_ATTEMPTS = 5
_LONGEST_UNOBSERVED_S = 60.0


@dataclass
class WriteBack:
    """`run` checkpoints the present, then writes what differs. The caller holds the workspace's key."""

    checkpoints: Checkpoints
    workspace_id: str
    target: Capture
    cause: str  # of that checkpoint
    reason: str  # for reflogs
    paths: Sequence[str] | None = None  # only the files at and below these are written
    spared: Collection[str] = ()  # files that stay as they are
    source_id: str | None = None  # another workspace that has the capture; this one then stays on its own branch
    is_new: bool = False  # nobody has worked in it yet, so no write can have gone unseen
    standing_in: str = ""  # a folder that stays even if it is empty
    # Called before any change, with a sentence on the commits that a shared branch would lose, if any. It may refuse.
    approve: Callable[[str], None] = field(default=lambda dropped: None)

    def __post_init__(self) -> None:
        self._catalog = self.checkpoints.catalog
        self._checkout = self._catalog.checkout(self.workspace_id)
        self._reader = self._catalog.reader(self._checkout.common_dir)
        self._transaction = Transaction(self._catalog.home, self.workspace_id, self._checkout, self._reader)

    def run(self) -> WrittenBack:
        """A write that came after the checkpoint leads to a new one. A file that is written again is left alone."""
        stamp, late, spared = read_stamp(self._checkout.admin_dir), set[str](), set(self.spared)
        with hookless.throughout(hookless.is_imposed() or bool(stamp and stamp.outside)):
            for _ in range(_ATTEMPTS):
                try:
                    with self._unobserved():
                        result = self._attempt(spared)
                except WrittenMeanwhile as written:
                    spared.update(late.intersection(written.paths))
                    late.update(written.paths)
                else:
                    self._catalog.observer.look_now(self.workspace_id)
                    return result
        raise Busy("Something keeps writing to the files that would be replaced, so nothing was changed.")

    @contextmanager
    def _unobserved(self) -> Iterator[None]:
        """A look halfway would count the lines of each file that is yet to come, and hold up the last look."""
        self._catalog.observer.put_off(self.workspace_id, _LONGEST_UNOBSERVED_S)
        try:
            yield
        finally:
            self._catalog.observer.put_off(self.workspace_id, 0.0)

    def _attempt(self, spared: Collection[str]) -> WrittenBack:
        transaction, is_whole = self._transaction, self.paths is None
        with transaction.begun(self.reason, locks_index=is_whole, standing_in=self.standing_in) as changes:
            before = self.checkpoints.take(self.workspace_id, self.cause, thorough=not self.is_new)
            present = self.checkpoints.capture_of(self.workspace_id, before)
            contents = Contents(self.checkpoints, self.source_id or self.workspace_id, self.workspace_id)
            plan = FilePlan(self._checkout, contents, present, self.target, self.paths, spared, transaction.scratch)
            notes = []
            if is_whole:
                notes = self._plan_head(contents, present, changes) + plan.inner.notes
                changes.submodules = plan.inner.moves
            else:
                self._check_paths(contents, present, plan)
                self.approve("")
            plan.draft(changes.files)
            written = [change.path for change in plan.writes]
            has_new_index = is_whole and draft_index(
                self._checkout, contents, present, self.target, written, transaction.index_draft
            )
            transaction.carry_out(changes, has_new_index=has_new_index)
        with suppress(OSError):
            plan.settle_submodule_folders(changes.files)
        is_changed = bool(changes.files.steps or changes.submodules) or (
            is_whole and _apart_from_files(present) != _apart_from_files(self.target)
        )
        left_alone = LeftAlone.grouped(plan.left_alone)
        return WrittenBack(before, is_changed, len(written), len(plan.removals), left_alone, notes)

    def _check_paths(self, contents: Contents, present: Capture, plan: FilePlan) -> None:
        trees = contents.trees
        for path in self.paths or ():
            if reason := plan.left_alone.get(path):
                raise PathTaken(f"Nothing was changed. {path} cannot be rewound: {reason.in_words}.")
            if not plan.inner.knows(path) and not any(
                trees.entry(tree, path) or trees.folder(tree, path) for tree in (self.target.files, present.files)
            ):
                raise NotFound(
                    f"Neither that checkpoint nor the present one holds {path!r}. "
                    "Paths are not patterns, and no checkpoint holds an ignored file.",
                    hint="",
                )

    def _plan_head(self, contents: Contents, present: Capture, changes: Replacement) -> list[str]:
        target = self.target
        contents.give_back(target, held_commit=present.head)
        own_branch = self._catalog.record(self.workspace_id).own_branch
        wanted, operation = Position(target.branch, target.head), contents.operation_files(target)
        plan = HeadPlan(self._checkout, self._reader, wanted, operation, own_branch, is_copy=bool(self.source_id))
        if plan.move.before != Position(present.branch, present.head):
            raise WrittenMeanwhile([])
        self.approve(plan.dropped)
        changes.head = replace(
            plan.move, operation_refs_before=present.operation_refs, operation_refs_after=target.operation_refs
        )
        draft_admin_files(contents, changes.admin_files, plan.operation, present.sparse, target.sparse)
        return plan.notes


def _apart_from_files(capture: Capture) -> object:
    return capture.head, capture.branch, capture.staged, capture.special_entries, capture.operation, capture.sparse
