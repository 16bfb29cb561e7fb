"""The conversations table, and the struct that callers get for a row of it."""

from __future__ import annotations

from datetime import datetime

import msgspec

from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.storage.commands import decode_command
from stead.desktopnode.storage.moments import moment
from stead.messages.errors import NotFound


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


_SELECT = """
    SELECT c.id, c.title, c.task_id, t.name, p.name, c.command, c.resume_command, c.message_count, c.created_at,
        c.updated_at
    FROM conversations c JOIN tasks t ON t.id = c.task_id JOIN projects p ON p.id = t.project_id
    WHERE c.deleted_at IS NULL
"""


def select(core: DesktopCore, condition: str, *bindings: object) -> list[Conversation]:
    """The condition names conversations `c`, tasks `t` and projects `p`."""
    return [
        Conversation(
            id=row[0],
            title=row[1],
            task_id=row[2],
            task=row[3],
            project=row[4],
            command=decode_command(row[5]),
            resume_command=decode_command(row[6]),
            message_count=row[7],
            process_ids=tuple(process_id for _, process_id in core.bindings.of(row[0])),
            created_at=moment(row[8]),
            updated_at=moment(row[9]),
        )
        for row in core.store.rows(f"{_SELECT} AND {condition}", *bindings)
    ]


def no_conversation(conversation_id: str) -> NotFound:
    return NotFound(f"There is no conversation with the id {conversation_id!r}.", hint="stead conversation ls")
