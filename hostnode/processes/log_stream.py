"""Writes a process's log to a stream, one stretch after another."""

from concurrent.futures import Future

from stead.actors.links.streams.records import pack_record
from stead.actors.links.streams.stream import Stream
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.runtime.definition import Then
from stead.messages.process import QUIET_S, Extent, Output, ReadOutput, StreamOutput

_STRETCH_BYTES = 128 * 1024  # a stretch is shown once it is whole, which on a slow link must not take long
_ROOM_BYTES = 2 * 2**20


def send_log(table: ProcessTable, verb: StreamOutput, stream: Stream) -> None:
    wait_s = QUIET_S if verb.extent is Extent.TO_END else 0.0
    size = ReadOutput(verb.id).max_bytes if verb.extent is Extent.ONE_STRETCH else _STRETCH_BYTES
    # The first does not wait, so that a reader learns at once that its host is back.
    output = first = _read(table, ReadOutput(verb.id, verb.offset, 0.0, verb.pace, size))
    while True:
        stream.write(pack_record(output))
        if verb.extent.ends_with(output, first):
            return
        output = _read(table, ReadOutput(verb.id, output.end, wait_s, max_bytes=size))


def _read(table: ProcessTable, verb: ReadOutput) -> Output:
    result: object = table.get(verb.id).read(verb, _ROOM_BYTES)
    while not isinstance(result, Output):
        if isinstance(result, Future):
            try:
                result = result.result(2 * QUIET_S)
            except TimeoutError:  # nobody follows its keeper any more: it was removed, or the host has stopped
                result = table.get(verb.id).read(ReadOutput(verb.id, verb.offset), _ROOM_BYTES)
        elif isinstance(result, Then):
            result = result.step()
    return result
