"""The conversations table, and the struct that callers get for a row of it."""

import time
import uuid
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from stead.desktopnode.naming.resolver import by_id_prefix, literally, resolve
from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.commands import decode_command
from stead.desktopnode.storage.moments import moment
from stead.desktopnode.storage.table import EntityTable


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    title: str
    task_id: str
    task: str
    project: str
    command: tuple[str, ...]
    resume_command: tuple[str, ...]
    message_count: int
    process_ids: tuple[str, ...]  # the processes that have carried it, oldest first
    created_at: datetime
    updated_at: datetime
    of_agent: bool = False  # its processes are its task's agent
    agent: str | None = None  # the named agent, whose hooks it gets
    session_id: str | None = None  # the agent's own id for it, as last reported

    @property
    def lacks_session(self) -> bool:
        """Its resume command needs a session that the agent has not reported, so resuming runs its command."""
        return self.session_id is None and any("{session}" in word for word in self.resume_command)


class ConversationTable(EntityTable[Conversation]):
    noun = "conversation"
    query = """
        SELECT e.id, e.title, e.task_id, t.name, p.name, e.command, e.resume_command, e.message_count, e.created_at,
            e.updated_at, e.of_agent, e.agent, e.session_id
        FROM conversations e JOIN tasks t ON t.id = e.task_id JOIN projects p ON p.id = t.project_id
    """

    def __init__(self, core: DesktopCore) -> None:
        super().__init__(core.store)
        self._bindings = core.bindings

    def of(self, task_id: str | None = None) -> list[Conversation]:
        condition, bindings = ("true", ()) if task_id is None else ("e.task_id = ?", (task_id,))
        return self._select(f"{condition} ORDER BY e.updated_at DESC, e.number DESC", *bindings)

    def matching(self, name: str) -> list[Conversation]:
        """One that a user added wins, so starting an agent never changes what a name means."""
        conditions = ("e.id = ?", "e.title = ?", "t.name || '/' || e.title = ?", "t.name = ?")
        among = ("NOT e.of_agent", "e.of_agent")
        exactly = (literally(partial(self._select, f"{kind} AND {each}")) for kind in among for each in conditions)
        return resolve(name, *exactly, by_id_prefix(self.with_id_prefix))

    def is_verbatim(self, conversation_id: str) -> bool:
        return bool(self._store.value("SELECT is_verbatim FROM conversations WHERE id = ?", conversation_id))

    def ids_of(self, task_id: str, deleted_at: float | None) -> list[str]:
        sql = "SELECT id FROM conversations WHERE task_id = ? AND deleted_at IS ?"
        return [conversation_id for (conversation_id,) in self._store.rows(sql, task_id, deleted_at)]

    def number_and_length(self, conversation_id: str) -> tuple[int, int]:
        sql = "SELECT number, message_count FROM conversations WHERE id = ? AND deleted_at IS NULL"
        for number, count in self._store.rows(sql, conversation_id):
            return number, count
        raise self.not_found(conversation_id)

    def nearest(self, number: int, comparison: str, wanted: Mapping[str, str]) -> tuple[int, str, str] | None:
        """The number, id and title of the closest one whose number compares so, and that has the values given."""
        rows = self._store.rows(
            f"SELECT number, id, title FROM conversations WHERE number {comparison} ? AND deleted_at IS NULL"
            f"{''.join(f' AND {column} = ?' for column in wanted)}"
            f" ORDER BY number {'DESC' if comparison == '<=' else 'ASC'} LIMIT 1",
            *(number, *wanted.values()),
        )
        return rows[0] if rows else None

    def insert(self, task_id: str, title: str, command: bytes, resume_command: bytes) -> Conversation:
        conversation_id = str(uuid.uuid4())
        self._store.change(
            "INSERT INTO conversations (id, task_id, title, command, resume_command, created_at, updated_at)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)",
            *(conversation_id, task_id, title, command, resume_command, time.time()),
        )
        return self.require(conversation_id)

    def _entity(self, row: tuple[Any, ...]) -> Conversation:
        return Conversation(
            id=row[0],
            title=row[1],
            task_id=row[2],
            task=row[3],
            project=row[4],
            command=decode_command(row[5]),
            resume_command=decode_command(row[6]),
            message_count=row[7],
            process_ids=tuple(process_id for _, process_id in self._bindings.of(row[0])),
            created_at=moment(row[8]),
            updated_at=moment(row[9]),
            of_agent=bool(row[10]),
            agent=row[11],
            session_id=row[12],
        )
