"""What the keys do to the selected row. Each only calls the API; the screen changes when the events arrive."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from textual.app import App

from stead import AsyncDesktopNode, DeletePlan, Overview, Process, SteadError, Workspace
from stead.desktopnode.apps.dashboard import details
from stead.desktopnode.apps.dashboard.deleting import DeleteDialog
from stead.desktopnode.apps.dashboard.dialogs import Choice, Question
from stead.desktopnode.apps.dashboard.logs import LogScreen
from stead.desktopnode.apps.dashboard.new_task import NewTaskDialog
from stead.desktopnode.apps.dashboard.rows import HostHeading, Row, TrashRow
from stead.desktopnode.apps.dashboard.text import line
from stead.desktopnode.apps.shared import terminal, wording
from stead.desktopnode.apps.shared.output import printable

_NOTE_S = 15


class Actions:
    def __init__(
        self, app: App[Any], desk: AsyncDesktopNode, overview: Overview, select_task: Callable[[str], None]
    ) -> None:
        self._app = app
        self._desk = desk
        self._overview = overview
        self._select_task = select_task
        self._deleted: list[str] = []  # the ids of what was deleted here, for undoing in turn

    def offered(self, row: Row) -> list[tuple[str, str]]:
        if row.pending(self._overview):
            return [("r", "retry"), ("x", "untrack anyway"), ("u", "restore")]
        if isinstance(row, TrashRow):
            return [("u", "restore")]
        workspace = row.workspace(self._overview)
        applicable = {
            ("n", "new"): True,
            ("d", "delete"): workspace or row.task(self._overview) or row.project(self._overview),
            ("u", "undo"): self._deleted,
            ("l", "logs"): workspace and workspace.processes,
            ("a", "attach"): workspace and workspace.active,
        }
        return [key for key, applies in applicable.items() if applies]

    async def new(self, row: Row) -> None:
        owner, project = row.task(self._overview) or row.workspace(self._overview), row.project(self._overview)
        project_id = owner.project_id if owner else project.id if project else None
        host = owner.host if owner else row.name if isinstance(row, HostHeading) else None
        dialog = NewTaskDialog(self._desk, self._overview.projects.values(), project_id, host)
        await self._app.push_screen(dialog, lambda task: self._select_task(task.id) if task else None)

    async def delete(self, row: Row) -> None:
        target = row.task(self._overview) or row.workspace(self._overview) or row.project(self._overview)
        if target is None or row.pending(self._overview):
            self._tell("Select a task, a worktree or a project to delete.")
        elif plan := await self._app.push_screen_wait(DeleteDialog(self._desk, target)):
            self._deleted.append(target.id)
            self._tell(f"Deleting {target.name}. Press u to undo.")
            self._app.run_worker(self._announce_notes(plan), group="delete notes")

    async def _announce_notes(self, plan: DeletePlan) -> None:
        """What only the delete itself found out, such as a failed teardown. The row shows one that fails or waits."""
        for workspace in (removal.workspace for removal in plan.removals):
            with suppress(SteadError):
                await self._desk.resources.wait_deleted(workspace.id, host=workspace.host)
                if (item := await self._desk.trash.entry_of(workspace.id, host=workspace.host)) and item.note:
                    note = printable(f"Deleted {workspace.name}. {item.note}")
                    self._app.notify(note, markup=False, severity="warning", timeout=_NOTE_S)

    async def restore(self, row: Row) -> None:
        selected = row.item if isinstance(row, TrashRow) else row.pending(self._overview)
        if not (selected or self._deleted):
            self._tell("Nothing to undo. Select what to restore in the trash, on page 4.")
            return
        wanted = selected.id if selected else self._deleted.pop()  # after a failure it is still in the trash
        restored = await self._desk.trash.restore(wanted)
        tasks = restored.workspace.tasks if restored.workspace else ()
        back = {wanted, *(task.id for task in tasks)}
        self._deleted = [each for each in self._deleted if each not in back]
        self._tell(" ".join([f"Restored {restored.name}.", *restored.notes]))
        if tasks:
            self._select_task(tasks[0].id)

    async def retry(self, row: Row) -> None:
        if pending := row.pending(self._overview):
            await self._desk.resources.retry(pending.id, host=pending.host)
            self._tell(f"Trying again to delete {pending.name}.")
        else:
            self._tell("Retry is for a pending or failed delete. They are all on page 3.")

    async def untrack(self, row: Row) -> None:
        if (pending := row.pending(self._overview)) is None:
            self._tell("Untrack is for a pending or failed delete. They are all on page 3.")
            return
        facts = line("Stead gives up deleting ", (pending.name, "bold"), f" and hides it. It stays on {pending.host}.")
        if await self._app.push_screen_wait(Question("Untrack anyway?", facts, "untrack")):
            await self._desk.resources.untrack(pending.id, host=pending.host)

    async def logs(self, row: Row) -> None:
        if process := await self._choose(row.workspace(self._overview), live_only=False):
            await self._app.push_screen_wait(LogScreen(self._desk, process))

    async def attach(self, row: Row) -> None:
        if (process := await self._choose(row.workspace(self._overview), live_only=True)) is None:
            return
        if not (process.terminal and terminal.has_terminal()):
            self._tell(f"{process.name} has no terminal to attach to, so this follows its output.")
            await self._app.push_screen_wait(LogScreen(self._desk, process))
            return
        await self._desk.processes.read(process.id, -1)  # an absent host fails here, before the screen is given up
        failure = None
        with self._app.suspend():
            print(f"Attached to {printable(process.name)}. {terminal.DETACH_KEY} returns to the dashboard.", flush=True)
            try:
                terminal.attach(self._desk.blocking, process)
            except SteadError as error:  # Textual takes the terminal back only if nothing is raised
                failure = error
        if failure:
            raise failure

    async def copy_path(self, row: Row) -> None:
        if workspace := row.workspace(self._overview):
            self._app.copy_to_clipboard(printable(workspace.path))
            self._tell(f"Copied {workspace.path}")

    async def sync(self, row: Row) -> None:
        await self._desk.sync()
        reachable = sum(host.reachable for host in await self._desk.hosts.list())
        self._tell(f"In sync with {wording.counted(reachable, 'host')}.")

    async def _choose(self, workspace: Workspace | None, *, live_only: bool) -> Process | None:
        processes = details.by_interest(workspace) if workspace else []
        processes = [each for each in processes if each.is_live or not live_only]
        if not processes:
            self._tell(f"Nothing {'is running' if live_only else 'has run'} here. Start something with: stead run")
            return None
        index: int | None = 0
        if len(processes) > 1:
            options = [line(details.of_process(each)) for each in processes]
            index = await self._app.push_screen_wait(Choice("Which process?", options))
        return None if index is None else await self._desk.processes.get(processes[index].id)

    def _tell(self, message: str) -> None:
        self._app.clear_notifications()
        self._app.notify(printable(message), markup=False, timeout=4)
