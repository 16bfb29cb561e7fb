"""Brings what processes have said from their hosts into their conversations.

Messages and the count of those imported commit together, and the host drops its copy only after that. So each
arrives once, whichever program imports it and wherever that is killed.
"""

import zlib
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from stead._reporting import is_role, is_session_id
from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.conversations.import_states import ImportStates
from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.conversations.transcript import MAX_MESSAGE_CHARS, NewMessage, Transcripts
from stead.desktopnode.storage.moments import moment
from stead.messages.errors import NotFound, SteadError, Unsupported
from stead.messages.process import StopProcess
from stead.messages.said import DropSaid, ReadSaid, ReadSaidText, Said

_USER = "user"
_MAX_ECHOES = 50


class Importer(Feature):
    def __init__(self, foundation: Foundation, table: ConversationTable) -> None:
        super().__init__(foundation)
        self._table = table
        self._transcripts = Transcripts(self._core.store, table)
        self.states = ImportStates(self._core.store)

    def hosts(self, task_id: str | None) -> list[str]:
        return sorted({host for host, _ in self.states.on_hosts(task_id)})

    def import_announced(self, task_id: str | None = None) -> None:
        """What the mirror shows to be waiting, on the hosts that are connected. The rest stays where it is."""
        for host, process_id in self.states.on_hosts(task_id, with_news=True):
            if self._hosts.is_connected(host):
                with suppress(SteadError):
                    self.import_from(host, process_id)

    def import_all(self, task_id: str) -> None:
        for host in self.hosts(task_id):
            self._hosts.catch_up(host)
        for host, process_id in self.states.on_hosts(task_id):
            self.import_from(host, process_id)

    def import_from(self, host: str, process_id: str) -> None:
        """All that the process had said when this was called."""
        if (state := self.states.get(process_id)) and state.prompt and self._core.rows.is_listed(host, process_id):
            self.record(process_id)
        goal = None
        with suppress(NotFound, Unsupported):  # it or its conversation is gone, or its host keeps no messages
            while (state := self.states.get(process_id)) and (goal is None or state.heard < goal):
                page = self._hosts.call(host, ReadSaid(process_id, state.heard))
                goal = page.last_unheard if goal is None else goal
                if page.through > state.heard:
                    messages = [self._whole(host, process_id, each) for each in page.messages]
                    self.record(process_id, messages, page.through)
                if page.last_unheard:
                    self._hosts.call(host, DropSaid(process_id, max(page.through, state.heard)))
                if page.through <= state.heard:
                    return

    def import_last_words(self, host: str, process_id: str) -> None:
        """Before it is removed, which drops them on its host. It is stopped first, so that it says no more."""
        if self.states.get(process_id):
            with suppress(NotFound):
                self._hosts.call(host, StopProcess(process_id))
            self.import_from(host, process_id)

    def note_sent(self, host: str, process_id: str, text: str, request_id: str | None) -> None:
        """Call it before the line is typed, so that it comes before the answer and before its own echo."""
        if self.states.get(process_id):
            self.import_from(host, process_id)
            with suppress(NotFound), self._core.store.write():
                if request_id is None or self.states.claim_request(process_id, request_id):
                    self.record(process_id, sent=text.encode(errors="replace").decode()[:MAX_MESSAGE_CHARS])

    def record(self, process_id: str, reported: Sequence[Said] = (), through: int = 0, sent: str = "") -> None:
        with self._core.store.write():
            if (state := self.states.get(process_id)) is None:
                return
            own = [text for text in (state.prompt, sent) if text]
            messages = [NewMessage(_USER, text) for text in own]
            echoes = [*state.echoes.split(), *map(_digest, own)][-_MAX_ECHOES:]
            news = [each for each in reported if each.number > state.heard]
            for each in news:
                if each.role == _USER and (digest := _digest(each.text)) in echoes:
                    del echoes[: echoes.index(digest) + 1]  # those before it were answers to dialogs, and get none
                elif each.text and is_role(each.role):
                    messages.append(NewMessage(each.role, each.text, moment(each.at)))
            self._transcripts.append(state.conversation_id, messages)
            if sessions := [each.session for each in news if is_session_id(each.session)]:
                self._table.set(state.conversation_id, session_id=sessions[-1])
            self.states.advance(process_id, max(state.heard, through), " ".join(echoes))

    def _whole(self, host: str, process_id: str, said: Said) -> Said:
        """It stays short only if another program has imported it meanwhile, and then it is passed over."""
        text = said.text
        while said.is_cut and len(text) < MAX_MESSAGE_CHARS:
            if not (part := self._hosts.call(host, ReadSaidText(process_id, said.number, len(text)))):
                break
            text += part
        return replace(said, text=text[:MAX_MESSAGE_CHARS])


def _digest(text: str) -> str:
    """An agent may trim what it is told, and a terminal changes line ends."""
    words = " ".join(text.split()).encode()
    return f"{len(words):x}-{zlib.crc32(words):x}"
