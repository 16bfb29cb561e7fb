"""One process as the host sees it: its keeper's reports as a record, its output, and its input."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

import msgspec

from stead.actors.keys import KeyType
from stead.hostnode.processes.activity import Activity, ActivityReader
from stead.hostnode.processes.channel import TICK_S, Channel, Listener
from stead.hostnode.processes.folder import Description, ProcessFolder
from stead.hostnode.processes.keeper import wire
from stead.hostnode.processes.log_reader import OVERHEAD_BYTES, last_written_at, read_log
from stead.hostnode.processes.questions import Questions
from stead.hostnode.processes.said import SaidFiles
from stead.hostnode.processes.screen import KeptScreen
from stead.hostnode.runtime.definition import Then
from stead.messages.errors import Busy, NotFound, OutcomeUnknown
from stead.messages.process import Output, ProcessRecord, ReadOutput, SendInput
from stead.messages.status import ProcessStatus
from stead.messages.terminal import TerminalSize

R = TypeVar("R")

OUTPUT_KEY = KeyType("output")

_LEAST_READ_BYTES = 256
_MAX_WAITING_SENDS = 64
_MAX_WAITING_ANSWERS = 256
_HEARD_STEP_BYTES = 16 * 1024
_FLOOD_PAUSE_S = 0.002
_LOST = "Its keeper ended without an exit code: the machine restarted, or the keeper was killed."


class TrackedProcess:
    """`on_change` is called with the record changed, before anyone who waits is woken.

    `on_activity` is called on the thread that follows the keeper, or for input on the sender's, and must not wait.
    """

    def __init__(
        self,
        folder: ProcessFolder,
        description: Description,
        on_change: Callable[[TrackedProcess], None],
        on_activity: Callable[[TrackedProcess, Activity], None],
    ) -> None:
        self.id = folder.path.name
        self.folder = folder
        self.description = description
        self.spec = description.spec
        self.state = wire.State()
        self.has_keeper = True
        self.last_read_at = 0.0
        self.said = SaidFiles(folder.path)
        self.last_unheard = self.said.last_unheard()
        self.channel = Channel(folder, Listener(self._on_message, self._on_quiet, self._on_interrupted, self._on_gone))
        self._on_change = on_change
        self._last_output_at: float | None = None
        self._next_look_s = 0.0
        self._listening_ports: tuple[int, ...] = ()
        self.record = self._describe()
        self._changed = threading.Condition()
        self._readers: dict[Callable[[], None], float] = {}  # what wakes each that waits for news, and by when
        self._input_lock = threading.Lock()
        self._sends: deque[Future[None] | None] = deque()  # None for an answer of its terminal
        self.screen: KeptScreen | None = None
        self._questions: Questions | None = None
        if size := self.spec.terminal:
            self.screen = KeptScreen(folder.path, size, lambda: self.state, self._answer, self._ask_to_redraw)
            self._questions = Questions(self.screen, expects_viewer=self.spec.followed)
        self._activity = ActivityReader(
            folder.path, lambda news: on_activity(self, news), self._questions.hear if self._questions else None
        )
        self._is_watching = False  # the keeper will say when the log grows
        self._next_watch_s = 0.0
        self._told_offset = 0

    def recover(self, state: wire.State) -> None:
        """Takes over from an earlier run of the host. Call `channel.listen` afterwards if it has a keeper."""
        if state.left_nothing or not self.channel.connect():
            self.has_keeper = False
            state = self._saved_state()
        else:
            self._activity.resume()
            if self._questions:
                self._questions.resume(self.folder.path)
        self.state = state
        self._last_output_at = last_written_at(self.folder.path)
        self.record = self._describe()

    @property
    def never_ran(self) -> bool:
        return not self.has_keeper and not self.state.keeper_pid

    @property
    def last_used_at(self) -> float:
        return max(self.last_read_at, self.record.ended_at or self.record.started_at)

    def wait_for(self, condition: Callable[[], object], timeout_s: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(condition, timeout_s))

    def note_listening(self, ports: tuple[int, ...]) -> None:
        with self._changed:
            if ports != self._listening_ports:
                self._listening_ports = ports
                self._update(self.state, self.has_keeper)

    def read(self, verb: ReadOutput, max_result_bytes: int) -> Output | Then[Output] | Future[Then[Output]]:
        max_bytes = min(verb.max_bytes, max(_LEAST_READ_BYTES, max_result_bytes - OVERHEAD_BYTES))
        if verb.pace:
            self.channel.send(wire.HOLD, verb.offset)
        output = self._read_now(verb.offset, max_bytes)
        if output.chunks or output.dropped or output.ended or not verb.wait_s:
            return output
        read_again = Then([OUTPUT_KEY(self.id)], lambda: self._read_now(output.end, max_bytes))
        return self.after_news(output.end, verb.wait_s, read_again)

    def after_news(self, offset: int, wait_s: float, then: Then[R]) -> Then[R] | Future[Then[R]]:
        """Goes on once the log is longer than that, the process has ended, or the time is over. It may be sooner."""
        answer: Future[Then[R]] = Future()
        with self._changed:
            if not self.record.is_live:
                return then
            self._readers[lambda: answer.set_result(then)] = time.monotonic() + wait_s
        self.channel.send(wire.WATCH, min(offset, self._activity.offset))  # the keeper holds one watch for both
        return answer

    def note_read(self) -> None:
        self.last_read_at = time.time()

    def welcome_viewer(self) -> None:
        if self._questions:
            self._questions.welcome_viewer()

    def _read_now(self, offset: int, max_bytes: int) -> Output:
        self.note_read()
        with self._changed:  # before the log, so that an end seen here has all its output on disk
            record, state = self.record, self.state
        try:
            output = read_log(self.folder.path, offset, max_bytes, state.end_offset)
        except FileNotFoundError:
            raise NotFound(f"The process {record.name} was removed.", hint="stead ps") from None
        end = output.written if state.exit_code is None else state.end_offset
        ended = not record.is_live and output.end >= end
        return msgspec.structs.replace(output, ended=ended, exit_code=record.exit_code, modes=list(state.modes))

    def send_input(self, send: SendInput) -> Future[None]:
        """Done once the keeper has it. Input for a process that has ended goes nowhere, as with a closed pipe."""
        accepted: Future[None] = Future()
        self._activity.hear_input(send.data)  # first, so that it cannot end a wait that it brought about
        data = b"" if self._questions and self._questions.is_second_answer(send.data) else send.data
        with self._input_lock:
            if len(self._sends) - self._sends.count(None) >= _MAX_WAITING_SENDS:
                raise Busy(f"{self.record.name} is not reading its input.", hint="stead ps")
            self._sends.append(accepted)
            if not self.channel.send(wire.INPUT, send.writer, send.number, data, send.close):
                self._answer_unsent(self._sends.pop())
        return accepted

    def _answer(self, data: bytes, question_offset: int | None) -> None:
        """The keeper takes each number of a writer once, so no question is answered twice, not even by two hosts."""
        writer = ("<answers>", question_offset) if question_offset else ("<reports>", time.time_ns())
        with self._input_lock:
            if self.record.is_live and len(self._sends) < _MAX_WAITING_ANSWERS:
                self._sends.append(None)
                if not self.channel.send(wire.INPUT, *writer, data, False):
                    self._sends.pop()

    def _ask_to_redraw(self, size: TerminalSize) -> None:
        self.channel.send(wire.RESIZE, size.columns, size.rows)

    def _on_message(self, message: wire.Message) -> None:
        if message[0] == wire.STATE:
            state = wire.State(message[1])
            while state.exit_code is not None and self._activity.offset < state.end_offset and self._read_activity():
                pass
            self._update(state, self.has_keeper)
        elif message[0] == wire.GREW:
            self._is_watching = False
            self.wake_readers()
        elif message[0] == wire.ACCEPTED and (accepted := self._sends.popleft()):
            accepted.set_result(None)

    def _on_quiet(self) -> float:
        self.wake_readers(due_by_s=time.monotonic())
        if time.monotonic() >= self._next_look_s:
            self._next_look_s = time.monotonic() + TICK_S
            self._activity.save()
            self._update(self.state, self.has_keeper)
            if self.screen:
                self.screen.rest()
        wait_s = TICK_S if self._is_watching else self._follow_log()
        return min(wait_s, (self._questions and self._questions.answer()) or wait_s)

    def _follow_log(self) -> float:
        """Returns when to go on. The pause lets a flood be read in large pieces, and holds up no reader."""
        if (pause_s := self._next_watch_s - time.monotonic()) > 0:
            return pause_s
        has_more = self._read_activity()
        if self.screen and self._activity.offset >= self._told_offset + _HEARD_STEP_BYTES:
            self._told_offset = self._activity.offset
            self.channel.send(wire.HEARD, self._told_offset)
        if has_more:
            return 0.0
        self._next_watch_s = time.monotonic() + _FLOOD_PAUSE_S
        self._is_watching = self.channel.send(wire.WATCH, self._activity.offset)
        return TICK_S

    def _read_activity(self) -> bool:
        try:
            return self._activity.read_slice()
        except FileNotFoundError:  # its folder was removed
            return False

    def _on_interrupted(self) -> None:
        self._is_watching = False
        with self._input_lock:
            while self._sends:
                self._answer_unsent(self._sends.popleft())
        self.wake_readers()

    def _on_gone(self) -> None:
        self._update(self.state if self.state.left_nothing else self._saved_state(), has_keeper=False)
        if self.screen:
            self.screen.rest(now=True)

    def _saved_state(self) -> wire.State:
        saved = self.folder.read()
        return saved[1] if saved and self.state.exit_code is None else self.state

    def _update(self, state: wire.State, has_keeper: bool) -> None:
        with suppress(OSError):
            self._last_output_at = last_written_at(self.folder.path)
        with self._changed:
            self.state, self.has_keeper = state, has_keeper
            old, self.record = self.record, self._describe()
            if self.record != old:
                self._on_change(self)
            self._changed.notify_all()
        if not self.record.is_live:
            self.wake_readers()

    def wake_readers(self, due_by_s: float = math.inf) -> None:
        with self._changed:
            woken = [wake for wake, due_s in self._readers.items() if due_s <= due_by_s]
            for wake in woken:
                del self._readers[wake]
        for wake in woken:
            wake()

    def _answer_unsent(self, accepted: Future[None] | None) -> None:
        if accepted is None:
            return
        if self.record.is_live:
            accepted.set_exception(OutcomeUnknown("The process's keeper did not answer."))
        else:
            accepted.set_result(None)

    def _describe(self) -> ProcessRecord:
        status = self._status()
        return ProcessRecord(
            self.spec.workspace_id,
            self.description.name,
            self.description.command,
            self.spec.script,
            status,
            self.description.started_at,
            self.state.exit_code,
            self.state.ended_at,
            self._last_output_at,
            terminal=self.spec.terminal is not None,
            problem=_LOST if status is ProcessStatus.LOST else self.state.problem,
            listening_ports=self._listening_ports,
        )

    def _status(self) -> ProcessStatus:
        if self.state.exit_code is not None:
            by_itself = ProcessStatus.FAILED if self.state.exit_code else ProcessStatus.EXITED
            return ProcessStatus.STOPPED if self.state.stopped else by_itself
        if not self.has_keeper:
            return ProcessStatus.LOST
        return ProcessStatus.RUNNING if self.state.started else ProcessStatus.STARTING
