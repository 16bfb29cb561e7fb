"""Brings what processes have said from their hosts into their conversations.

Messages and the count of those imported commit together, and the host drops its copy only after that. So each
arrives once, whichever program imports it and wherever that is killed.
"""

import zlib
from collections.abc import Sequence
from contextlib import suppress

from stead._reporting import is_role, is_session_id
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.conversations.carriers import Carriers
from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.conversations.transcript import MAX_MESSAGE_CHARS, NewMessage, Transcripts
from stead.desktopnode.storage.moments import moment
from stead.messages import codec
from stead.messages.errors import NotFound, SteadError, Unsupported
from stead.messages.process import PROCESS
from stead.messages.said import DropSaid, ReadSaid, Said, SaidPage

_USER = "user"
_MAX_ECHOES = 50


class Importer(Feature):
    def __init__(self, foundation: Foundation, table: ConversationTable) -> None:
        super().__init__(foundation)
        self._table = table
        self._transcripts = Transcripts(self._core.store, table)
        self.carriers = Carriers(self._core.store)

    def hosts(self, task_id: str | None) -> list[str]:
        return sorted({host for host, _, _ in self.carriers.on_hosts(task_id)})

    def import_announced(self, task_id: str | None = None) -> None:
        """What the mirror shows to be waiting, on the hosts that are connected. The rest stays where it is."""
        for host, process_id, has_prompt in self.carriers.on_hosts(task_id):
            if has_prompt:
                self.record(process_id)
            row, connection = self._core.rows.get(host, process_id), self._core.connections.get(host)
            if connection and connection.is_reachable and row and (body := row.body(PROCESS)) and body.last_unheard:
                with suppress(SteadError):
                    self.import_from(host, process_id)

    def import_all(self, task_id: str) -> None:
        for host in self.hosts(task_id):
            self._hosts.catch_up(host)
        for host, process_id, _ in self.carriers.on_hosts(task_id):
            self.import_from(host, process_id)

    def import_from(self, host: str, process_id: str) -> None:
        """All that the process had said when this was called."""
        goal = None
        with suppress(NotFound, Unsupported):  # it or its conversation is gone, or its host keeps no messages
            while (carrier := self.carriers.get(process_id)) and (goal is None or carrier.heard < goal):
                page = self._hosts.call(host, ReadSaid(process_id, carrier.heard))
                goal = page.last_unheard if goal is None else goal
                if page.through > carrier.heard or carrier.prompt:
                    self.record(process_id, self._read(host, page), page.through)
                if page.last_unheard:
                    self._hosts.call(host, DropSaid(process_id, max(page.through, carrier.heard)))
                if page.through <= carrier.heard:
                    return

    def note_sent(self, host: str, process_id: str, text: str, request_id: str | None) -> None:
        """Call it before the line is typed, so that it comes before the answer and before its own echo."""
        if self.carriers.get(process_id):
            self.import_from(host, process_id)
            with suppress(NotFound), self._core.store.write():
                if request_id is None or self.carriers.claim_request(process_id, request_id):
                    self.record(process_id, sent=text.encode(errors="replace").decode()[:MAX_MESSAGE_CHARS])

    def record(self, process_id: str, reported: Sequence[Said] = (), through: int = 0, sent: str = "") -> None:
        with self._core.store.write():
            if (carrier := self.carriers.get(process_id)) is None:
                return
            own = [text for text in (carrier.prompt, sent) if text]
            messages = [NewMessage(_USER, text) for text in own]
            echoes = [*carrier.echoes.split(), *map(_digest, own)][-_MAX_ECHOES:]
            news = [each for each in reported if each.number > carrier.heard]
            for each in news:
                if each.role == _USER and (digest := _digest(each.text)) in echoes:
                    del echoes[: echoes.index(digest) + 1]  # those before it were answers to dialogs, and get none
                elif each.text and is_role(each.role):
                    messages.append(NewMessage(each.role, each.text[:MAX_MESSAGE_CHARS], moment(each.at)))
            self._transcripts.append(carrier.conversation_id, messages)
            if sessions := [each.session for each in news if is_session_id(each.session)]:
                self._table.set(carrier.conversation_id, session_id=sessions[-1])
            self.carriers.advance(process_id, max(carrier.heard, through), " ".join(echoes))

    def _read(self, host: str, page: SaidPage) -> list[Said]:
        return codec.decode(self._hosts.read_whole(host, page.messages), list[Said])


def _digest(text: str) -> str:
    """An agent may trim what it is told, and a terminal changes line ends."""
    words = " ".join(text.split()).encode()
    return f"{len(words):x}-{zlib.crc32(words):x}"
