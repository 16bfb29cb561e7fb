"""The verbs that carry a process's output and input."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.log_reader import OVERHEAD_BYTES
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.runtime.definition import Call, Route, Then
from stead.messages.process import Output, ReadOutput, Resize, SendInput

_LEAST_READ_BYTES = 256


class Streams:
    def __init__(self, table: ProcessTable) -> None:
        self._table = table

    def routes(self) -> Sequence[Route[Any]]:
        return (
            Route(ReadOutput, self._read, lambda verb: (f"output {verb.id}",)),
            Route(SendInput, self._send_input, lambda verb: (f"input {verb.id}",)),
            Route(Resize, self._resize, lambda verb: (f"input {verb.id}",)),
        )

    def _read(self, verb: ReadOutput, call: Call) -> Output | Future[Then[Output]]:
        process = self._table.get(verb.id)
        max_bytes = min(verb.max_bytes, max(_LEAST_READ_BYTES, call.max_result_bytes - OVERHEAD_BYTES))
        if verb.pace:
            process.channel.send(wire.HOLD, verb.offset)
        output = process.read(verb.offset, max_bytes)
        if output.chunks or output.dropped or output.ended or not verb.wait_s:
            return output
        answer: Future[Then[Output]] = Future()
        read_again = Then((f"output {verb.id}",), lambda: process.read(output.end, max_bytes))
        process.news_after(output.end, verb.wait_s).add_done_callback(lambda _: answer.set_result(read_again))
        return answer

    def _send_input(self, verb: SendInput, call: Call) -> Future[None]:
        return self._table.get(verb.id).send_input(verb)

    def _resize(self, verb: Resize, call: Call) -> None:
        self._table.get(verb.id).channel.send(wire.RESIZE, verb.size.columns, verb.size.rows)
