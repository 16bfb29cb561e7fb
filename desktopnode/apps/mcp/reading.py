"""The tools that change nothing. Each docstring is what the agent is told."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from pydantic import Field

from stead import DesktopNode, Diff, DiffTotal, Message, NotFound, Process, Task
from stead.desktopnode.apps.mcp import paging
from stead.desktopnode.apps.mcp.arguments import Cursor, TaskName
from stead.desktopnode.apps.mcp.paging import Cursors
from stead.desktopnode.apps.mcp.results import (
    AnswerPage,
    ChangedFile,
    Conflict,
    ConflictPage,
    DiffPage,
    LogPage,
    Result,
    ScreenText,
    TaskPage,
)
from stead.desktopnode.apps.mcp.scope import Scope
from stead.desktopnode.apps.mcp.seat import Seat
from stead.desktopnode.apps.mcp.summaries import changes, summary
from stead.desktopnode.apps.shared import escapes

_MAX_LISTED_FILES = 100
_LATEST_MESSAGES = 100


class Reading:
    def __init__(self, desk: DesktopNode, seat: Seat) -> None:
        self._desk = desk
        self._seat = seat

    def list_tasks(
        self,
        everyones: Annotated[bool, Field(description="Also those that you may only read.")] = False,
        cursor: Cursor = None,
    ) -> TaskPage:
        """List your task and the sub-tasks below it, oldest first, with each one's branch, changes and agent."""
        scope = Scope(self._desk, self._seat)
        tasks = [
            task
            for task in self._desk.tasks.list(archived=True)
            if (everyones or scope.holds(task.id)) and (not task.archived_at or task.id in scope.ancestors)
        ]
        if cursor is None:
            self._desk.refresh({task.host for task in tasks if task.host})
        keys = {(task.host, task.workspace_id) for task in tasks if task.host and task.workspace_id}
        workspaces = {each.id: each for each in self._desk.workspaces.get_many(keys)}
        page, next_cursor = paging.page_after(
            ((f"{task.created_at.timestamp():018.6f}-{task.id[:8]}", task) for task in tasks),
            Cursors("tasks", everyones),
            cursor,
            lambda task: _size(summary(scope, task, workspaces.get(task.workspace_id or ""))),
        )
        shown = [summary(scope, task, workspaces.get(task.workspace_id or "")) for task in page]
        return TaskPage(own_task_id=scope.own_id, tasks=shown, next_cursor=next_cursor)

    def read_diff(
        self,
        task: TaskName,
        paths: Annotated[tuple[str, ...], Field(description="Only these files and folders, from the top.")] = (),
        cursor: Cursor = None,
    ) -> DiffPage:
        """Read all that a task has changed since it left its base, committed or not, as a git patch.

        Later pages show the same moment as the first, even if the task has changed since.
        """
        scope = Scope(self._desk, self._seat)
        workspace = scope.workspace_of(scope.find(task))
        cursors = Cursors("diff", workspace.id, paths)
        if cursor:
            start, end, offset = cursors.read(cursor, paging.OBJECT, paging.OBJECT, paging.NUMBER)
            diff = Diff(
                workspace_id=workspace.id,
                host=workspace.host,
                base=None,
                start=start,
                end=end,
                paths=paths,
                total=DiffTotal(files=1),
                files=(),
                left_out=(),
                notes=(),
            )
        else:
            diff, offset = self._desk.review.diff(workspace.id, paths=paths), "0"
        data, has_more = paging.take(self._desk.review.patch(diff, binary=False), int(offset))
        data = paging.to_last_line(data) if has_more else data
        return DiffPage(
            changes=None if cursor else changes(diff.total),
            files=[ChangedFile.model_validate(each, from_attributes=True) for each in diff.files[:_MAX_LISTED_FILES]],
            notes=[*diff.notes, *(f"Not in the patch: {path}" for path in diff.left_out[:_MAX_LISTED_FILES])],
            patch=data.decode(errors="replace"),
            next_cursor=cursors.write(diff.start, diff.end, int(offset) + len(data)) if has_more else None,
        )

    def read_answer(self, task: TaskName, cursor: Cursor = None) -> AnswerPage:
        """Read all of what a task's agent last said, such as its report. Claude Code and Codex end each turn so."""
        found = Scope(self._desk, self._seat).find(task)
        cursors = Cursors("answer", found.id)
        if cursor:
            conversation_id, number, offset = cursors.read(cursor, paging.KEY, paging.NUMBER, paging.NUMBER)
            messages = self._desk.conversations.messages(conversation_id, after=max(0, int(number) - 1), limit=1)
            if [each.number for each in messages] != [int(number)]:
                raise paging.foreign_cursor()
            [answer] = messages
        else:
            answer, offset = self._last_answer(found), "0"
        data, has_more = paging.take(iter([answer.text.encode()]), int(offset))
        data = paging.to_last_line(data) if has_more else data
        position = (answer.conversation_id, answer.number, int(offset) + len(data))
        return AnswerPage(
            text=data.decode(errors="replace"), next_cursor=cursors.write(*position) if has_more else None
        )

    def read_screen(self, task: TaskName) -> ScreenText:
        """Read what the terminal of a task's agent shows now, such as the question that it is asking."""
        process = self._process(Scope(self._desk, self._seat).find(task), None)
        screen = self._desk.terminals.screen(process.id, styles=False)
        return ScreenText(text=screen.text, ended=screen.ended)

    def read_log(
        self,
        task: TaskName,
        process: Annotated[
            str | None, Field(description="Another process than its agent, such as `setup` or `land.check`.")
        ] = None,
        from_start: Annotated[bool, Field(description="Begin at the start, and not with the last page.")] = False,
        cursor: Cursor = None,
    ) -> LogPage:
        """Read the output of a task's agent as plain text. While it runs, `next_cursor` later gives what is new.

        For a full-screen program, read_screen is clearer.
        """
        found = Scope(self._desk, self._seat).find(task)
        cursors = Cursors("log", found.id, process)
        if cursor:
            process_id, position = cursors.read(cursor, paging.KEY, paging.NUMBER)
            offset = int(position)
        else:
            process_id, offset = self._process(found, process).id, 0 if from_start else -paging.PAGE_BYTES
        first = last = self._desk.processes.read(process_id, offset)

        def later() -> Iterator[bytes]:
            nonlocal last
            while last.end < first.written and (more := self._desk.processes.read(process_id, last.end)).chunks:
                if more.dropped:
                    return  # the next page tells of the gap
                last = more
                yield more.data

        data, _ = paging.take(chain([first.data], later()))
        has_more = first.start + len(data) < first.written
        ended = last.ended and first.start + len(data) == last.end
        if not ended:
            data = paging.to_last_line(data) if has_more else paging.to_last_character(data)
            data = escapes.without_unfinished(data)
        skipped = first.start - max(offset, 0)
        return LogPage(
            text=escapes.plain_text(paging.from_first_character(data) if skipped else data),
            skipped_bytes=skipped,
            has_more=has_more,
            ended=ended,
            next_cursor=None if ended else cursors.write(process_id, first.start + len(data)),
        )

    def list_conflicts(
        self,
        task: Annotated[str | None, Field(description="Only this task's. By default, those of all of yours.")] = None,
        cursor: Cursor = None,
    ) -> ConflictPage:
        """List the files in which tasks conflict with their base or with another task. Uncommitted work counts."""
        scope = Scope(self._desk, self._seat)
        only = scope.workspace_of(scope.find(task)).id if task else None
        found = self._desk.review.conflicts(only)
        workspaces = self._desk.workspaces.list()
        names = {each.id: each.name for each in workspaces}
        wanted = {only} if only else {each.id for each in workspaces if any(scope.holds(t.id) for t in each.tasks)}
        entries = []
        for pair in found.pairs:
            if sides := [each for each in (pair.workspace_id, pair.with_) if each in wanted]:
                other = pair.with_ if sides[0] == pair.workspace_id else pair.workspace_id
                conflict = Conflict(
                    task=names.get(sides[0], sides[0]),
                    against=other if other == "base" else f"task {names.get(other, other)}",
                    paths=[*pair.paths],
                    more_paths=pair.more_paths,
                    unknown="",
                )
                entries.append(("+".join(sorted((sides[0], other))), conflict))
        entries += [
            (key, Conflict(task=names.get(key, key), against="", paths=[], more_paths=0, unknown=why))
            for key, why in found.unknown.items()
            if key in wanted
        ]
        page, next_cursor = paging.page_after(entries, Cursors("conflicts", only), cursor, _size)
        return ConflictPage(conflicts=page, next_cursor=next_cursor)

    def _last_answer(self, task: Task) -> Message:
        self._desk.conversations.collect_all_of(task.id)
        talk = self._desk.agents.conversation(task.id)
        for message in reversed(self._desk.conversations.messages(talk.id, limit=_LATEST_MESSAGES) if talk else []):
            if message.role == "assistant":
                return message
        raise NotFound(f"The agent of {task.name!r} has reported no answer.", hint="Use read_screen or read_log.")

    def _process(self, task: Task, name: str | None) -> Process:
        if task.host:
            self._desk.hosts.catch_up(task.host)
        if name is None:
            process = self._desk.agents.get(task.id)
        else:
            process = next(iter(self._desk.processes.matching(name, workspace_id=task.workspace_id or "")), None)
        if process:
            return process
        others = ", ".join(sorted({each.name for each in self._desk.processes.list(task.workspace_id or "")}))
        raise NotFound(
            f"{task.name!r} has no {'agent' if name is None else f'process {name[:200]!r}'}.",
            hint=f"read_log takes one of these as `process`: {others}." if others else "Nothing has run there yet.",
        )


def _size(result: Result) -> int:
    return len(result.model_dump_json(indent=2).encode())
