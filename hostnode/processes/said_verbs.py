"""Hands a process's messages to the desktop, and drops them once that has them."""

from stead.actors.keys import KeyType
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.runtime.definition import Call, HostContext, handles
from stead.messages import codec
from stead.messages.said import DropSaid, ReadSaid, SaidPage

_SAID_KEY = KeyType("said")


class SaidVerbs:
    def __init__(self, host: HostContext, table: ProcessTable) -> None:
        self._host = host
        self._table = table

    @handles(ReadSaid, lambda verb: [_SAID_KEY(verb.id)])
    def _read(self, verb: ReadSaid, call: Call) -> SaidPage:
        files = self._table.get(verb.id).said
        messages, through = files.page(verb.after)
        return SaidPage(self._host.streams.offer(codec.encode(messages), call), through, files.last_unheard())

    @handles(DropSaid, lambda verb: [_SAID_KEY(verb.id)])
    def _drop(self, verb: DropSaid, call: Call) -> None:
        process = self._table.get(verb.id)
        process.said.drop(verb.through)
        self._table.look_for_messages([process])
