"""Hands a process's messages to the desktop, and drops them once that has them."""

from stead.actors.keys import KeyType
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.runtime.definition import Call, handles
from stead.messages.said import DropSaid, ReadSaid, ReadSaidText, SaidPage

_SAID_KEY = KeyType("said")


class SaidVerbs:
    def __init__(self, table: ProcessTable) -> None:
        self._table = table

    @handles(ReadSaid, lambda verb: [_SAID_KEY(verb.id)])
    def _read(self, verb: ReadSaid, call: Call) -> SaidPage:
        files = self._table.get(verb.id).said
        messages, through = files.page(verb.after, call.max_result_bytes // 2)
        return SaidPage(messages, through, files.last_unheard())

    @handles(ReadSaidText, lambda verb: [_SAID_KEY(verb.id)])
    def _read_text(self, verb: ReadSaidText, call: Call) -> str:
        return self._table.get(verb.id).said.text(verb.number, verb.offset, call.max_result_bytes // 2)

    @handles(DropSaid, lambda verb: [_SAID_KEY(verb.id)])
    def _drop(self, verb: DropSaid, call: Call) -> None:
        process = self._table.get(verb.id)
        process.said.drop(verb.through)
        self._table.look_for_messages([process])
