"""The tables of what agents have asked for: who made each sub-task, and which processes do an agent's bidding."""

import json
import os
import time
from typing import NamedTuple

import msgspec

from stead.actors.state.store import Store
from stead.desktopnode.catalog.tasks import Task
from stead.messages.errors import NotAllowed, TooMany

#: Limit: Sub-tasks below one task at a time, or in one project for a server outside any task.
MAX_SUBTASKS = 20
#: Limit: Sub-tasks started there in an hour.
MAX_SUBTASKS_AN_HOUR = 100  # deleted ones too, which fill the trash


class SubtaskOrigin(msgspec.Struct, frozen=True):
    parent_id: str | None  # None for an agent that runs in no task
    request: str  # the same for each repeat of one call


class AgentRequest(NamedTuple):
    process_id: str
    is_done: bool


class SubtaskTable:
    def __init__(self, store: Store) -> None:
        self._store = store

    def ancestors(self) -> dict[str, tuple[str, ...]]:
        rows = self._store.rows("SELECT task_id, ancestors FROM subtasks")
        return {task_id: tuple(json.loads(ancestors)) for task_id, ancestors in rows}

    def made_for(self, origin: SubtaskOrigin) -> str | None:
        """The id of the task that this request made, unless that was deleted."""
        task_id: str | None = self._store.value(
            "SELECT task_id FROM subtasks JOIN tasks ON id = task_id"
            " WHERE deleted_at IS NULL AND request = ? AND ancestors ->> 0 IS ?",
            origin.request,
            origin.parent_id,
        )
        return task_id

    def insert(self, task: Task, origin: SubtaskOrigin) -> None:
        """In the task's own transaction, so that no crash leaves it without a maker and no race passes a limit."""
        ancestors, family = [origin.parent_id] if origin.parent_id else [], origin.parent_id or task.project_id
        for above, its_family in self._store.rows(
            "SELECT ancestors, family FROM subtasks WHERE task_id = ?", origin.parent_id
        ):
            ancestors, family = ancestors + json.loads(above), its_family
        [(present, recent)] = self._store.rows(
            "SELECT total(deleted_at IS NULL), total(created_at > ?) FROM subtasks JOIN tasks ON id = task_id"
            " WHERE family = ?",
            time.time() - 3600,
            family,
        )
        if present >= MAX_SUBTASKS:
            raise TooMany(
                f"There are {MAX_SUBTASKS} sub-tasks already, counting those that they made, and that is the limit. "
                "Land or delete one first."
            )
        if recent >= MAX_SUBTASKS_AN_HOUR:
            raise TooMany(f"{MAX_SUBTASKS_AN_HOUR} sub-tasks were started in the last hour, and that is the limit.")
        self._store.change(
            "INSERT INTO subtasks VALUES (?, ?, ?, ?)", task.id, json.dumps(ancestors), family, origin.request
        )

    def begin(self, task_id: str, request: str, process_id: str) -> AgentRequest:
        """A repeat gets the process of the first try."""
        with self._store.write():
            self._store.change("INSERT OR IGNORE INTO agent_requests VALUES (?, ?, ?, 0)", task_id, request, process_id)
            sql = "SELECT process_id, is_done FROM agent_requests WHERE task_id = ? AND request = ?"
            return AgentRequest(*self._store.rows(sql, task_id, request)[0])

    def finish(self, task_id: str, request: str) -> None:
        self._store.change("UPDATE agent_requests SET is_done = 1 WHERE task_id = ? AND request = ?", task_id, request)

    def pass_on(self, process_id: str) -> None:
        """What such a process has Stead start does that agent's bidding too."""
        if task_id := self._bidding_task():
            self.begin(task_id, process_id, process_id)

    def require_person(self, action: str) -> None:
        """Otherwise an agent could have it done by naming it as a sub-task's command, or by typing it into a shell."""
        if self._bidding_task():
            raise NotAllowed(
                f"Only a person may {action}, and this runs in a process that an agent started or typed into. "
                "Do it from a terminal of your own."
            )

    def _bidding_task(self) -> str | None:
        """The task for whose sake an agent started, or typed into, the process that this runs in."""
        process_id, sql = os.environ.get("STEAD_PROCESS_ID"), "SELECT task_id FROM agent_requests WHERE process_id = ?"
        return self._store.value(sql, process_id) if process_id else None
