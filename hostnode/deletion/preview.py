"""What a delete would take and end on this host, worked out over the whole of it. Changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stead.actors.keys import KeyType
from stead.hostnode.deletion.own_branch import OwnBranch
from stead.hostnode.git.checkout import Checkout, checkout_at, stamped_admin_dir
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import list_folder
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.trash.unsaved import WorkFiles, count_inner_commits, count_unheld, may_overlook_files
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.messages.errors import SteadError
from stead.messages.preview import Asker, DeletePreview, Loss, PreviewDelete, Stopped
from stead.messages.workspace import WorkspaceKind, WorkspaceRecord

if TYPE_CHECKING:
    from stead.hostnode.processes.tracked import TrackedProcess

_KEY = KeyType("delete preview")
_MAX_SEARCHED_FOLDERS = 500  # a delete must not wait for a walk of all dependencies; the trash counts exactly


class DeletePreviews:
    def __init__(self, catalog: Catalog) -> None:
        self.processes_of: Callable[[str], list[TrackedProcess]] = lambda workspace_id: []
        self._catalog = catalog

    @handles(PreviewDelete, keys=lambda verb: (_KEY(),))
    def _answer(self, verb: PreviewDelete, call: Call) -> DeletePreview:
        return self.preview(verb)

    def preview(self, verb: PreviewDelete) -> DeletePreview:
        self._catalog.observer.scan_now([] if verb.refs_only else verb.worktrees)
        losses: dict[str, Loss] = {}
        for repository_id, worktrees in self._by_repository(verb.worktrees).items():
            losses |= self._losses(repository_id, worktrees, verb)
        return DeletePreview(losses) if verb.refs_only else self._with_programs(losses, verb)

    def running_in(self, workspace_id: str, asker: Asker | None) -> list[str]:
        """Its commands, or else the other programs that work in its folder."""
        from stead.hostnode.deletion.programs import Programs

        running = [command.record.name for command in self.processes_of(workspace_id) if command.record.is_live]
        return running or Programs(asker).working_in(Path(self._catalog.record(workspace_id).path))

    def _with_programs(self, losses: dict[str, Loss], verb: PreviewDelete) -> DeletePreview:
        from stead.hostnode.deletion.programs import Programs  # psutil is slow to import

        programs, stopped = Programs(verb.asker), {}
        for workspace_id, record, commands in self._ended(verb):
            running = [command.record.name for command in commands if command.record.is_live]
            if (left_running := programs.left_running_by(commands)) or running:
                stopped[workspace_id] = Stopped(record.path, record.repository_id, running, left_running)
        for workspace_id, loss in losses.items():
            if worktree := self._catalog.records.get(workspace_id):
                losses[workspace_id] = replace(loss, programs=programs.working_in(Path(worktree.path)))
        return DeletePreview(losses, stopped)

    def _ended(self, verb: PreviewDelete) -> Iterator[tuple[str, WorkspaceRecord, list[TrackedProcess]]]:
        """Unregistering a repository stops what runs in each of its worktrees, whoever started it."""
        whole = {
            *verb.worktrees,
            *(member for scope in verb.unregistered for member in self._catalog.records.all(scope)),
        }
        records = self._catalog.records
        for workspace_id in records.all() if verb.processes else whole:
            commands = [
                each for each in self.processes_of(workspace_id) if workspace_id in whole or each.id in verb.processes
            ]
            if commands and (record := records.get(workspace_id)):
                yield workspace_id, record, commands

    def _by_repository(self, workspace_ids: list[str]) -> dict[str, dict[str, WorkspaceRecord]]:
        found: dict[str, dict[str, WorkspaceRecord]] = defaultdict(dict)
        for workspace_id in workspace_ids:
            record = self._catalog.records.get(workspace_id)
            if record and record.kind is WorkspaceKind.WORKTREE and record.repository_id:
                found[record.repository_id][workspace_id] = record
        return found

    def _losses(
        self, repository_id: str, worktrees: Mapping[str, WorkspaceRecord], verb: PreviewDelete
    ) -> dict[str, Loss]:
        """Every branch that goes is known before any commit is counted, since one may hold another's."""
        losses = dict.fromkeys(worktrees, Loss())
        checkouts: dict[str, Checkout | None] = {}
        for workspace_id, record in worktrees.items():
            try:
                common_dir = self._catalog.repository(repository_id).common_dir
                checkout = _checkout(workspace_id, record, common_dir)
                if verb.with_branches:
                    own = OwnBranch(record, checkout and checkout.admin_dir, self._catalog.reader(common_dir))
                    branch, why_not = own.to_delete()
                    losses[workspace_id] = Loss(branch.name, branch.tip) if branch else Loss(why_no_branch=why_not)
                checkouts[workspace_id] = checkout
            except (SteadError, OSError) as error:
                losses[workspace_id] = Loss(problem=str(error))
        doomed = {loss.branch for loss in losses.values() if loss.branch}
        doomed.difference_update(verb.staying_branches.get(repository_id, ()))
        for workspace_id, checkout in checkouts.items():
            try:
                losses[workspace_id] = self._with_commits(losses[workspace_id], checkout, common_dir, doomed)
                if checkout and not verb.refs_only:
                    losses[workspace_id] = self._with_hidden_work(losses[workspace_id], workspace_id, checkout, verb)
            except (SteadError, OSError) as error:
                losses[workspace_id] = replace(losses[workspace_id], problem=str(error))
        return losses

    def _with_commits(self, loss: Loss, checkout: Checkout | None, common_dir: Path, doomed: set[str]) -> Loss:
        tips, reader = [loss.tip], self._catalog.reader(common_dir)
        if checkout:
            branch, head = reader.head(checkout)
            tips.append(head if branch is None or branch in doomed else None)
        if checkout and (operation := operation_in(checkout)):
            tips.append(operation.commit)
            loss = replace(loss, operation=operation.name, operation_branch=operation.branch)
            if operation.branch not in (None, *doomed) and (tip := reader.resolve(f"{BRANCHES}{operation.branch}")):
                own = count_unheld(common_dir, [tip], {*doomed, operation.branch or ""})
                loss = replace(loss, operation_commits=own)
        return replace(loss, commits=count_unheld(common_dir, filter(None, tips), doomed)) if any(tips) else loss

    def _with_hidden_work(self, loss: Loss, workspace_id: str, checkout: Checkout, verb: PreviewDelete) -> Loss:
        has_folder = checkout_at(checkout.path) == checkout
        files = WorkFiles(checkout.path if has_folder else checkout.admin_dir, checkout.admin_dir)
        is_sha256 = self._catalog.reader(checkout.common_dir).object_format() == "sha256"
        may_overlook = has_folder and may_overlook_files(checkout.admin_dir, 32 if is_sha256 else 20)
        observer = self._catalog.observer
        clones = {*_clones_in([checkout.path / name for name in observer.closed_folders(workspace_id)])}
        clones.update(
            filter(Path.is_dir, (checkout.path / name / ".git" for name in observer.inner_repositories(workspace_id)))
        )
        return replace(
            loss,
            inner_commits=count_inner_commits(checkout.admin_dir, checkout.common_dir, clones, lands=verb.lands),
            hidden_edits=len(files.overlooked_edits()) if may_overlook else 0,
            autostashed=len(files.autostashed()),
        )


def _checkout(workspace_id: str, record: WorkspaceRecord, common_dir: Path) -> Checkout | None:
    """Also of one whose folder is missing: its admin folder may be the last to hold some commits."""
    if checkout := verified(workspace_id, record):
        return checkout
    admin_dir = stamped_admin_dir(common_dir, workspace_id)
    return Checkout(Path(record.path), admin_dir, common_dir) if admin_dir else None


def _clones_in(folders: list[Path]) -> Iterator[Path]:
    """Their git folders, the shallowest first."""
    for folder in islice(folders, len(folders) + _MAX_SEARCHED_FOLDERS):
        for found in list_folder(folder):
            if found.is_dir(follow_symlinks=False):
                if found.name == ".git":
                    yield Path(found)
                else:
                    folders.append(Path(found))
