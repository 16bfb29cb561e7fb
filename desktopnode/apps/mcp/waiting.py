"""The tool that waits. It holds no thread meanwhile, and ends as soon as it is cancelled."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from stead import AsyncDesktopNode, AttentionState, ProcessStatus, SteadError, WorkspaceStatus
from stead.desktopnode.apps.mcp.arguments import TaskName
from stead.desktopnode.apps.mcp.results import TaskSummary, Waited
from stead.desktopnode.apps.mcp.scope import Scope
from stead.desktopnode.apps.mcp.seat import Seat
from stead.desktopnode.apps.mcp.summaries import summary

_FIRST_LOOK_S = 5.0
_REACH_AGAIN_S = 2.0
_BETWEEN_LOOKS_S = 0.05


class Waiting:
    def __init__(self, desk: AsyncDesktopNode, seat: Seat) -> None:
        self._desk = desk
        self._seat = seat

    async def wait_for_tasks(
        self,
        tasks: Annotated[list[TaskName], Field(min_length=1, max_length=50)],
        until: Annotated[Literal["any", "all"], Field(description="How many must be ready.")] = "any",
        timeout_s: Annotated[float, Field(ge=0, le=600, description="Keep it below your client's own limit.")] = 50,
    ) -> Waited:
        """Wait until a task's agent asks something, finishes or fails. Running out of time is no error: call again.

        A task stays ready until it is answered, so leave out those that you have dealt with. An agent that stays
        `quiet` may be asking without saying so: read its screen.
        """
        desk, loop = self._desk.blocking, asyncio.get_running_loop()
        deadline = loop.time() + timeout_s
        scope = Scope(desk, self._seat)
        found = await asyncio.to_thread(lambda: {task.id: task.host for task in map(scope.find_even_deleted, tasks)})
        changed = asyncio.Event()
        unsubscribe = self._desk.subscribe(lambda _: changed.set())
        try:
            hosts, reach_at = {host for host in found.values() if host}, 0.0
            while True:
                if hosts and loop.time() >= reach_at:
                    # A host that has stopped comes back, or is noticed again, only when it is called.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(asyncio.gather(*map(self._catch_up, hosts)), _FIRST_LOOK_S)
                    reach_at = loop.time() + _REACH_AGAIN_S
                changed.clear()
                state = await asyncio.to_thread(self._look, scope, [*found], until)
                if state.ready and not state.timed_out:
                    # An agent's end is heard before its last changes are seen, and it must not seem to have made none.
                    with suppress(TimeoutError):
                        ready_hosts = {each.host for each in state.ready if each.host}
                        await asyncio.wait_for(self._desk.hosts.refresh(ready_hosts), _FIRST_LOOK_S)
                    state = await asyncio.to_thread(self._look, scope, [*found], until)
                if not state.timed_out or (left_s := deadline - loop.time()) <= 0:
                    return state
                hosts = {each.host for each in state.busy if each.host and not each.reachable}
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(left_s, _REACH_AGAIN_S))
                    await asyncio.sleep(_BETWEEN_LOOKS_S)
        finally:
            unsubscribe()

    async def _catch_up(self, host: str) -> None:
        with suppress(SteadError):  # its tasks show as unreachable
            await self._desk.hosts.catch_up(host)

    def _look(self, scope: Scope, task_ids: list[str], until: str) -> Waited:
        desk = self._desk.blocking
        tasks = {task_id: desk.tasks.get(task_id) for task_id in task_ids}
        shown = [
            summary(scope, task, desk.workspaces.get(task.workspace_id, host=task.host))
            for task in tasks.values()
            if task
        ]
        busy = [*filter(_is_busy, shown)]
        return Waited(
            ready=[each for each in shown if not _is_busy(each)],
            busy=busy,
            deleted=[task_id for task_id, task in tasks.items() if task is None],
            timed_out=bool(busy) if until == "all" else len(busy) == len(tasks),
        )


def _is_busy(task: TaskSummary) -> bool:
    """By the process too, since a person who looks at a finished agent clears its mark."""
    if not task.reachable or task.worktree is WorkspaceStatus.CREATING:
        return True
    if task.agent is None or task.agent.status not in (ProcessStatus.STARTING, ProcessStatus.RUNNING):
        return False
    return task.agent.attention not in (AttentionState.WAITING, AttentionState.FINISHED, AttentionState.FAILED)
