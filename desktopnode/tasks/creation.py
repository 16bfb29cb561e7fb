"""Creates a task with a new worktree. Its id and spec are saved before they are sent, so it can be replayed."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from stead.actors.keys import KeyType
from stead.desktopnode.catalog.branches import branch_tips
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project
from stead.desktopnode.catalog.subtasks import SubtaskOrigin
from stead.desktopnode.catalog.tasks import Task, name_taken
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.sync.rows import MirrorRows
from stead.messages.branch import BRANCH, BRANCHES
from stead.messages.errors import (
    DeletePending,
    HostUnreachable,
    InvalidInput,
    OutcomeUnknown,
    SpecMismatch,
    SteadError,
    TimedOut,
    Unsupported,
)
from stead.messages.hints import pasteable
from stead.messages.protocol import RecordedOutcome
from stead.messages.starting import Start
from stead.messages.status import UNFINISHED_STATUSES, WorkspaceStatus
from stead.messages.stream import Upload
from stead.messages.subjects import LOCAL_HOST
from stead.messages.updating import AskedRefs
from stead.messages.workspace import (
    WORKSPACE,
    CreateCopy,
    CreateFromParcel,
    CreateFromSent,
    CreateWorktree,
    Origin,
    WorkspaceKind,
    WorkspaceRecord,
    WorktreeSpec,
    ref_part,
)

_PENDING_DELETE_WAIT_S = 5.0
_STEM_CHARS = 10
_SETTLING = KeyType("creations")


class Creation(Feature):
    def __init__(
        self, foundation: Foundation, project: Project, host: str, spec: WorktreeSpec, origin: SubtaskOrigin | None
    ) -> None:
        super().__init__(foundation)
        self._project = project
        self._host = host
        self._spec = spec
        self._origin = origin
        self._is_replay = False

    def run(
        self,
        *,
        wait: bool,
        activate: bool,
        fetch: bool,
        on_stage: Callable[[str], None] | None,
        local_from_id: str | None = None,
    ) -> Task:
        """`local_from_id` is the checkout on this machine whose HEAD is meant, for a task on another host."""
        self._unfinished_task()
        connection = self._hosts.reach(self._host)
        if self._spec.branch_prefix and connection.is_first_release:
            cause = f"The Stead on host {self._host} is too old for branch_prefix. Upgrade it, or name the branch."
            raise Unsupported(cause, hint=pasteable("stead new", self._spec.name, branch="BRANCH"))
        own = self._branches_on_this_machine()
        reserved = [*self._reserved_branches(), *filter(self._could_be_named_after_task, own)]
        tips = {name: own[name] for name in self._branches_meant() & own.keys()} if own else {}
        parcel = self._bring_original(on_stage)
        start, notes = self._send_what_it_needs(local_from_id, fetch, on_stage)
        task = self._save(start, reserved)
        assert task.workspace_id
        if start:
            tips = {start.branch: start.branch_tip} if start.branch and start.branch_tip else {}
        verb = self._verb_type(start, parcel)(
            task.workspace_id, self._spec, reserved, activate, fetch=fetch, callers_tips=tips, callers_notes=notes
        )
        if not wait:
            connection.send(verb).add_done_callback(lambda result: self._settle_later(task, result))
            return task
        try:
            self._hosts.call(self._host, verb, on_stage=on_stage)
        except SteadError as error:
            self._settle(task, error, keep_refused=False)
            raise
        return task

    def _verb_type(self, start: Start | None, parcel: bytes | Upload | None) -> Callable[..., CreateWorktree]:
        if parcel is not None:
            return partial(CreateFromParcel, parcel=parcel, copies_base=self._host != LOCAL_HOST)
        if start:
            return partial(CreateFromSent, start=start)
        return CreateCopy if self._spec.copy_of else CreateWorktree

    def _send_what_it_needs(
        self, local_from_id: str | None, fetch: bool, on_stage: Callable[[str], None] | None
    ) -> tuple[Start | None, list[str]]:
        if all(each.host == self._host for each in self._project.repositories) or self._host == LOCAL_HOST:
            return None, []
        from stead.desktopnode.transfers.starts import StartSender

        starts, start = StartSender(self._foundation), None
        if not self._spec.copy_of:
            start = starts.send(self._project, self._host, self._spec, local_from_id, fetch=fetch, on_stage=on_stage)
        return start, starts.send_files(self._project, self._host, local_from_id)

    def _bring_original(self, on_stage: Callable[[str], None] | None) -> bytes | Upload | None:
        """If it is a copy of a workspace on another host."""
        source = self._spec.copy_of
        original = self._catalog.workspaces.get(source.workspace_id) if source else None
        if not (source and original and original.host != self._host):
            return None
        from stead.desktopnode.transfers.worktrees import send_worktree
        from stead.messages.moving import PackWorktree

        repository, target = (self._project.repository_on(host) for host in (original.host, self._host))
        if not (target and repository and repository.workspace_id == original.repository_id):
            raise InvalidInput(f"{original.path} is not a checkout of this project's repository.", hint="stead ls")
        if on_stage:
            on_stage("send")
        verb = PackWorktree(original.id, checkpoint=source.checkpoint)
        return send_worktree(self._hosts, original, target, verb, None).parcel

    def _save(self, start: Start | None, reserved: list[str]) -> Task:
        with self._core.store.write():
            self._catalog.projects.require(self._project.id)
            task = self._unfinished_task()
            self._is_replay = task is not None
            task = task or self._catalog.tasks.insert(self._project.id, self._spec.name, self._host, str(uuid.uuid4()))
            if self._origin and not self._is_replay:
                self._catalog.subtasks.insert(task, self._origin)
            if not self._is_replay:  # its spec then comes from the host
                spec, meant = self._spec, start or self._spec
                asked = AskedRefs(meant.branch or spec.branch, meant.base, spec.name, spec.branch_prefix, reserved)
                self._catalog.tasks.note_asked_refs(task.id, asked)
            assert task.workspace_id
            intend_worktree(self._core.rows, self._host, task.workspace_id, self._spec)
            return task

    def _unfinished_task(self) -> Task | None:
        """The task whose create this call replays, with the spec that was saved for it."""
        name = self._spec.name
        if (task := self._catalog.tasks.named(self._project.id, name)) is None:
            return None
        workspace = self._catalog.workspaces.get(task.workspace_id, host=task.host)
        row = workspace and self._core.rows.get(workspace.host, workspace.id)
        record = row.body(WORKSPACE) if row else None
        is_anothers = self._origin and self._catalog.subtasks.made_for(self._origin) != task.id
        if is_anothers or not (workspace and workspace.status in UNFINISHED_STATUSES and record and record.spec):
            raise name_taken(self._project, name)
        saved = record.spec
        is_same = self._spec.branch in (None, saved.branch) and self._spec.base in (None, saved.base)
        if task.host != self._host or not is_same or self._spec.copy_of not in (None, saved.copy_of):
            raise SpecMismatch(
                f"The task {name!r} was begun with another host, branch, base or original. Leave those out to finish "
                "it, or delete it to start again.",
                hint=pasteable("stead rm", name),
            )
        self._spec = saved
        return task

    def _branches_on_this_machine(self) -> dict[str, str]:
        """With their tips. Another host resolves names in its own repository, where they mean other work or none."""
        here, spec = self._project.repository_on(LOCAL_HOST), self._spec
        if here is None or self._host == LOCAL_HOST or (spec.from_default_branch and not (spec.branch or spec.base)):
            return {}
        self._hosts.refresh([LOCAL_HOST])
        return branch_tips(self._core.rows, LOCAL_HOST, here.workspace_id)

    def _branches_meant(self) -> set[str]:
        spec = self._spec
        names = {ref_part(name).removeprefix(BRANCHES) for name in (spec.branch, spec.base) if name}
        root = self._catalog.workspaces.get(spec.repository_id, host=self._host)
        if not (names - {"HEAD", "@"}) and root and root.git:
            return {root.git.branch or ""}
        return names

    def _could_be_named_after_task(self, branch: str) -> bool:
        """Errs towards yes, since the host makes that name."""
        stem = _letters(self._spec.branch_prefix) + _letters(self._spec.name)[:_STEM_CHARS]
        return not self._spec.branch and _letters(branch).startswith(stem)

    def _reserved_branches(self) -> list[str]:
        """Refuses what a tombstone is waiting for, after giving a delete that is under way a moment to end."""
        if self._pending_clash():
            with suppress(TimedOut):
                self._core.journal.wait_until(
                    lambda: not (clash := self._pending_clash()) or clash[1], _PENDING_DELETE_WAIT_S
                )
        if clash := self._pending_clash():
            retry, restore, untrack = (pasteable(f"stead {verb}", clash[0]) for verb in ("retry", "restore", "untrack"))
            raise DeletePending(
                f"{clash[0]!r} is still waiting to be deleted, and holds the branch or folder that this needs. Finish "
                f"that with `{retry}`, or release it with `{restore}` or `{untrack}`.",
                hint=retry,
            )
        return sorted({branch for _, branches, _ in self._pending() for branch in branches})

    def _pending_clash(self) -> tuple[str, bool] | None:
        for name, branches, has_failed in self._pending():
            if (self._spec.branch in branches) if self._spec.branch else self._spec.name in (name, *branches):
                return name, has_failed
        return None

    def _pending(self) -> list[tuple[str, set[str], bool]]:
        rows = self._core.rows.tombstones_in(self._host, self._spec.repository_id)
        workspaces = self._catalog.workspaces.get_many((row.host, row.id) for row in rows)
        branches = [(row, record) for row in rows if row.kind == BRANCH.name and (record := row.body(BRANCH))]
        return [(each.name, _branches_of(each), each.outcome is not None) for each in workspaces] + [
            (record.name, {record.name}, row.outcome is not None) for row, record in branches
        ]

    def _settle_later(self, task: Task, result: Future[None]) -> None:
        if isinstance(error := result.exception(), SteadError):
            # Nobody is waiting to be told of a refusal, so the task stays to show it.
            self._core.executor.submit((_SETTLING(),), lambda: self._settle(task, error, keep_refused=True))

    def _settle(self, task: Task, error: SteadError, *, keep_refused: bool) -> None:
        """Where the host has a record, the mirror already shows the outcome and this changes nothing."""
        assert task.workspace_id
        was_sent = not isinstance(error, HostUnreachable)
        may_drop = not (was_sent and keep_refused)
        with self._core.store.write():
            if may_drop and self._core.rows.drop_intent(
                self._host, task.workspace_id, error, is_replay=self._is_replay
            ):
                self._core.bindings.release(task.id)
                self._catalog.tasks.erase(task.id)
            elif was_sent and not isinstance(error, OutcomeUnknown):
                outcome = RecordedOutcome(CreateWorktree.verb, error.to_failure(), time.time())
                self._core.rows.note_unmet_intent(self._host, task.workspace_id, outcome)
        if isinstance(error, OutcomeUnknown):
            error.hint = pasteable("stead new", task.name, project=task.project, host=self._host)


def intend_worktree(rows: MirrorRows, host: str, workspace_id: str, spec: WorktreeSpec) -> None:
    record = WorkspaceRecord(
        WorkspaceKind.WORKTREE, "", WorkspaceStatus.CREATING, Origin.MADE, spec.repository_id, spec=spec
    )
    rows.intend(host, workspace_id, WORKSPACE, spec.repository_id, record)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _branches_of(workspace: Workspace) -> set[str]:
    return {branch for branch in (workspace.own_branch, workspace.git and workspace.git.branch) if branch}
