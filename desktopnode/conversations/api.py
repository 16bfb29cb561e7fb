"""`desk.conversations`. Only starting and collecting need a host."""

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.conversations.exporting import FORMATS
from stead.desktopnode.conversations.processes import ConversationProcesses, next_process_id
from stead.desktopnode.conversations.search import Search, SearchHit
from stead.desktopnode.conversations.table import Conversation
from stead.desktopnode.conversations.transcript import Message, NewMessage, Transcripts
from stead.desktopnode.naming.names import checked_name
from stead.desktopnode.naming.resolver import only
from stead.desktopnode.processes.api import Process
from stead.desktopnode.processes.starting import StartOptions
from stead.desktopnode.storage.commands import encode_command
from stead.messages.errors import InvalidInput, NotFound
from stead.messages.terminal import TerminalSize


class Conversations(Feature):
    def __init__(self, foundation: Foundation, processes: ConversationProcesses) -> None:
        super().__init__(foundation)
        self._table = processes.table
        self._processes = processes
        self._transcripts = Transcripts(self._core.store, self._table)

    def list(self, task_id: str | None = None) -> builtins.list[Conversation]:
        """Lists the conversations, beginning with the one that was last added to."""
        return self._table.of(task_id)

    def get(self, conversation_id: str) -> Conversation | None:
        """Returns the conversation with this id, or None."""
        return self._table.get(conversation_id)

    def require(self, conversation_id: str) -> Conversation:
        """Returns the conversation with this id, or raises `NotFound`."""
        return self._table.require(conversation_id)

    def find(self, name: str) -> Conversation:
        """Finds a conversation by id, title, `task/title`, the name of its task, or id prefix."""
        if found := self._table.matching(name):
            return only(name, found, lambda each: f"{each.task}/{each.title}  {each.id[:8]}")
        raise NotFound(f"No conversation matches {name!r}.", hint="stead conversation ls")

    def create(
        self, task_id: str, title: str, command: Sequence[str] = (), *, resume_command: Sequence[str] = ()
    ) -> Conversation:
        """Adds a conversation to a task. In either command, `{id}` stands for its id."""
        with self._core.store.write():
            task, title = self._catalog.tasks.require(task_id), checked_name(title, "conversation")
            return self._table.insert(task.id, title, encode_command(command), encode_command(resume_command))

    def rename(self, conversation_id: str, title: str) -> Conversation:
        """Gives the conversation another title."""
        return self._table.update(conversation_id, title=checked_name(title, "conversation"))

    def set_commands(
        self, conversation_id: str, command: Sequence[str] | None = None, *, resume_command: Sequence[str] | None = None
    ) -> Conversation:
        """Changes its commands. None leaves one as it is, and a process that is running is not touched."""
        given = {"command": command, "resume_command": resume_command}
        values = {key: encode_command(each) for key, each in given.items() if each is not None}
        return self._table.update(conversation_id, **values, **({} if command is None else {"is_verbatim": False}))

    def append(self, conversation_id: str, role: str, text: str) -> Message:
        """Adds one message, and returns it."""
        with self._core.store.write():
            (number,) = self._transcripts.append(conversation_id, [(role, text)])
            return self._transcripts.page(conversation_id, number - 1, None, 1)[0]

    def append_many(self, conversation_id: str, messages: Iterable[NewMessage | tuple[str, str]]) -> range:
        """Adds all the messages or none, in one transaction, and returns the numbers that they got."""
        return self._transcripts.append(conversation_id, messages)

    def messages(
        self, conversation_id: str, *, after: int | None = None, before: int | None = None, limit: int = 100
    ) -> builtins.list[Message]:
        """Returns a page, oldest first: the messages next `after` a number, or else the last, up to `before`."""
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
        """Finds messages that hold every word, newest conversation and message first. `after` turns the page."""
        return Search(self._table, self._transcripts, query, id=conversation_id, task_id=task_id).page(after, limit)

    def export(self, conversation_id: str, format: str = "markdown") -> Iterator[str]:
        """Yields the text, in pieces, of the messages that it has now, as `markdown` or `jsonl`."""
        if format not in FORMATS:
            raise InvalidInput(f"A conversation is exported as {' or '.join(FORMATS)}, and not as {format!r}.")
        conversation = self.require(conversation_id)
        return FORMATS[format](conversation, self._transcripts.all(conversation.id, conversation.message_count))

    def start(
        self,
        conversation_id: str,
        *,
        resume: bool = False,
        prompt: str | None = None,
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
        conversation = self.require(conversation_id)
        options = StartOptions(
            process_id=next_process_id(conversation),
            env=env,
            terminal=terminal,
            open_input=open_input,
            followed=followed,
            skip_setup=skip_setup,
        )
        return self._processes.start(conversation, options, prompt, resume=resume)

    def collect(self, task_id: str | None = None) -> builtins.list[str]:
        """Imports what agents have reported, and returns the names of the hosts that could not be asked.

        `desk.refresh` does too, and so does a node that stays connected, as each message comes.
        """
        self._hosts.refresh(hosts := self._processes.importer.hosts(task_id))
        self._processes.importer.import_announced(task_id)
        return [host for host in hosts if not self._hosts.is_connected(host)]

    def collect_all_of(self, task_id: str) -> None:
        """Imports all that the task's agents have reported so far, or raises, as when their host is away."""
        self._processes.importer.import_all(task_id)

    def delete(self, conversation_id: str) -> None:
        """Erases it for good, leaving no trace in the desktop file, and tombstones its processes. It needs no host."""
        with self._core.store.write():
            self._processes.cascade.remove(self.require(conversation_id).id)
            self._table.erase(conversation_id)
        self._core.scrubber.scrub()
