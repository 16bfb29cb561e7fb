"""`desk.conversations`. Only `start` needs a host."""

from __future__ import annotations

import builtins
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from stead.desktopnode.conversations.exporting import FORMATS
from stead.desktopnode.conversations.processes import Carriers
from stead.desktopnode.conversations.search import Search, SearchHit
from stead.desktopnode.conversations.table import Conversation, no_conversation, select
from stead.desktopnode.conversations.transcript import Message, NewMessage, Transcripts
from stead.desktopnode.naming.names import checked_name, is_id_prefix, only
from stead.desktopnode.storage.commands import encode_command
from stead.messages.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode
    from stead.desktopnode.processes.api import Process
    from stead.messages.process import TerminalSize


class Conversations:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
        self._store = desk.core.store
        self._transcripts = Transcripts(desk.core.store)
        self._carriers = Carriers(desk)

    def list(self, task_id: str | None = None) -> builtins.list[Conversation]:
        """The one that was last added to comes first."""
        condition, bindings = ("true", ()) if task_id is None else ("c.task_id = ?", (task_id,))
        return select(self._desk.core, f"{condition} ORDER BY c.updated_at DESC, c.number DESC", *bindings)

    def get(self, conversation_id: str) -> Conversation | None:
        return next(iter(select(self._desk.core, "c.id = ?", conversation_id)), None)

    def require(self, conversation_id: str) -> Conversation:
        if conversation := self.get(conversation_id):
            return conversation
        raise no_conversation(conversation_id)

    def find(self, name: str) -> Conversation:
        """By id, title, `task/title`, the name of its task, or id prefix."""
        for condition in ("c.id = ?", "c.title = ?", "t.name || '/' || c.title = ?", "t.name = ?"):
            if found := select(self._desk.core, condition, name):
                return only(name, found, _describe)
        if found := [
            each for each in select(self._desk.core, "instr(c.id, ?) = 1", name) if is_id_prefix(name, each.id)
        ]:
            return only(name, found, _describe)
        raise NotFound(f"No conversation matches {name!r}.", hint="stead conversation ls")

    def create(
        self, task_id: str, title: str, command: Sequence[str] = (), *, resume_command: Sequence[str] = ()
    ) -> Conversation:
        """In either command, an argument that is exactly `{id}` stands for the conversation's id."""
        conversation_id = str(uuid.uuid4())
        with self._store.write():
            self._store.change(
                "INSERT INTO conversations (id, task_id, title, command, resume_command, created_at, updated_at)"
                " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)",
                conversation_id,
                self._desk.tasks.require(task_id).id,
                checked_name(title, "conversation"),
                encode_command(command),
                encode_command(resume_command),
                time.time(),
            )
            return self.require(conversation_id)

    def rename(self, conversation_id: str, title: str) -> Conversation:
        return self._set(conversation_id, title=checked_name(title, "conversation"))

    def set_commands(
        self, conversation_id: str, command: Sequence[str] | None = None, *, resume_command: Sequence[str] | None = None
    ) -> Conversation:
        """None leaves one as it is. A process that is running is not touched."""
        given = {"command": command, "resume_command": resume_command}
        return self._set(
            conversation_id, **{key: encode_command(each) for key, each in given.items() if each is not None}
        )

    def append(self, conversation_id: str, role: str, text: str) -> Message:
        with self._store.write():
            (number,) = self._transcripts.append(conversation_id, [(role, text)])
            return self._transcripts.page(conversation_id, number - 1, None, 1)[0]

    def append_many(self, conversation_id: str, messages: Iterable[NewMessage | tuple[str, str]]) -> range:
        """All of them or none, in one transaction. Returns the numbers that they got."""
        return self._transcripts.append(conversation_id, messages)

    def messages(
        self, conversation_id: str, *, after: int | None = None, before: int | None = None, limit: int = 100
    ) -> builtins.list[Message]:
        """A page, oldest first: those next `after` a number, or else the last ones, up to `before`."""
        return self._transcripts.page(conversation_id, after, before, limit)

    def search(
        self,
        query: str,
        *,
        conversation_id: str | None = None,
        task_id: str | None = None,
        after: SearchHit | None = None,
        limit: int = 50,
    ) -> builtins.list[SearchHit]:
        """Messages that hold every word: newest conversation first, then newest message. `after` turns the page."""
        return Search(self._store, query, conversation_id, task_id).page(after, limit)

    def export(self, conversation_id: str, format: str = "markdown") -> Iterator[str]:
        """The text in pieces, as `markdown` or `jsonl`, of the messages that it has now."""
        if format not in FORMATS:
            raise InvalidInput(f"A conversation is exported as {' or '.join(FORMATS)}, and not as {format!r}.")
        conversation = self.require(conversation_id)
        return FORMATS[format](conversation, self._transcripts.all(conversation.id, conversation.message_count))

    def start(
        self,
        conversation_id: str,
        *,
        resume: bool = False,
        terminal: TerminalSize | None = None,
        open_input: bool = False,
        followed: bool = False,
        env: Mapping[str, str] | None = None,
        skip_setup: bool = False,
    ) -> Process:
        """Runs its command, or with `resume` its resume command, in its task's workspace.

        If a process is carrying it already, that one is returned and nothing starts. The other options are those of
        `desk.processes.start`.
        """
        options = {"terminal": terminal, "open_input": open_input, "followed": followed, "skip_setup": skip_setup}
        return self._carriers.start(conversation_id, resume, env or {}, **options)

    def delete(self, conversation_id: str) -> None:
        """Erases its messages for good and tombstones its processes, in one transaction that waits for no host."""
        with self._store.write():
            self._carriers.release(self.require(conversation_id).id)
            self._store.change("DELETE FROM conversations WHERE id = ?", conversation_id)

    def delete_with(self, owner_id: str, deleted_at: float) -> None:
        """Only hides them, so that it costs the same however many messages they have, and a restore finds them."""
        for conversation_id in self._of_task(owner_id, None):
            self._store.change("UPDATE conversations SET deleted_at = ? WHERE id = ?", deleted_at, conversation_id)
            self._carriers.suspend(conversation_id)

    def revive_with(self, owner_id: str, deleted_at: float) -> None:
        for conversation_id in self._of_task(owner_id, deleted_at):
            self._store.change("UPDATE conversations SET deleted_at = NULL WHERE id = ?", conversation_id)
            self._carriers.revive(conversation_id, deleted_at)

    def _of_task(self, task_id: str, deleted_at: float | None) -> builtins.list[str]:
        sql = "SELECT id FROM conversations WHERE task_id = ? AND deleted_at IS ?"
        return [conversation_id for (conversation_id,) in self._store.rows(sql, task_id, deleted_at)]

    def _set(self, conversation_id: str, **values: object) -> Conversation:
        with self._store.write():
            for column, value in values.items():
                self._store.change(f"UPDATE conversations SET {column} = ? WHERE id = ?", value, conversation_id)
            return self.require(conversation_id)


def _describe(conversation: Conversation) -> str:
    return f"{conversation.task}/{conversation.title}  {conversation.id[:8]}"
