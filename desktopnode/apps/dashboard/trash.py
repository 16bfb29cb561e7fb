"""Deleting, and what follows: restore, retry, untrack and empty."""

from stead import TrashItem
from stead.desktopnode.apps.dashboard.delete_dialog import DeleteDialog
from stead.desktopnode.apps.dashboard.dialogs import Question
from stead.desktopnode.apps.dashboard.rows import PendingRow, Row, TrashRow
from stead.desktopnode.apps.dashboard.text import line, paragraph
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import emptying, wording


class Trash:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._desk, self._overview = bench, bench.desk, bench.overview
        self._deleted: list[str] = []  # the ids of what was deleted here, for undoing in turn

    @property
    def can_undo(self) -> bool:
        return bool(self._deleted)

    async def delete(self, row: Row) -> None:
        target = row.task(self._overview) or row.workspace(self._overview) or row.project(self._overview)
        if target is None or row.pending(self._overview):
            self._bench.tell("Select a task, a worktree or a project to delete.")
        elif plan := await self._bench.ask(DeleteDialog(self._desk, target)):
            self._deleted.append(target.id)
            self._bench.tell(f"Deleting {target.name}. Press u to undo.")
            await self._bench.announce_delete_notes(removal.workspace for removal in plan.removals)

    async def restore(self, row: Row) -> None:
        selected = pending.id if (pending := row.pending(self._overview)) else None
        if isinstance(row, TrashRow):
            selected = row.item.id
        elif isinstance(row, PendingRow):  # its delete may have ended since the row was drawn
            _, selected = row.key
        if not (selected or self._deleted):
            self._bench.tell("Nothing to undo. Select what to restore in the trash, on page 3.")
            return
        wanted = selected or self._deleted.pop()  # after a failure it is still in the trash
        restored = await self._desk.trash.restore(wanted)
        tasks = restored.workspace.tasks if restored.workspace else ()
        back = {wanted, *(task.id for task in tasks)}
        self._deleted = [each for each in self._deleted if each not in back]
        self._bench.tell(" ".join([f"Restored {restored.name}.", *restored.notes]))
        if tasks:
            self._bench.select_task(tasks[0].id)

    async def retry(self, row: Row) -> None:
        if pending := row.pending(self._overview):
            await self._desk.resources.retry(pending.id, host=pending.host)
            self._bench.tell(f"Trying again to delete {pending.name}.")
        else:
            self._bench.tell("Retry is for a pending or failed delete. They are all on page 3.")

    async def untrack(self, row: Row) -> None:
        if (pending := row.pending(self._overview)) is None:
            self._bench.tell("Untrack is for a pending or failed delete. They are all on page 3.")
            return
        facts = line("Stead gives up deleting ", (pending.name, "bold"), f" and hides it. It stays on {pending.host}.")
        if await self._bench.ask(Question("Untrack anyway?", facts, "untrack")):
            await self._desk.resources.untrack(pending.id, host=pending.host)

    async def empty(self, row: Row) -> None:
        if isinstance(row, TrashRow):
            await self._empty([row.item])
        else:
            self._bench.tell("Select what to empty in the trash, on page 3.")

    async def empty_all(self, row: Row) -> None:
        await self._empty(await self._desk.trash.list())

    async def _empty(self, items: list[TrashItem]) -> None:
        self._bench.tell("Measuring")
        await self._desk.trash.measure(items)
        wanted = {(item.host, item.id) for item in items if not item.pending}
        if not (items := [item for item in await self._desk.trash.list() if (item.host, item.id) in wanted]):
            self._bench.tell("There is nothing to empty.")
            return
        self._bench.app.clear_notifications()
        if await self._bench.ask(Question(emptying.QUESTION, paragraph(emptying.before_emptying(items)), "empty")):
            taken = await self._desk.trash.empty(items)
            gone = {each for item in taken for each in (item.id, item.workspace_id)}
            self._deleted = [each for each in self._deleted if each not in gone]
            self._bench.tell(f"Emptying {wording.counted(len(taken), 'item')}.")
