"""One process's attention: it feeds the judge, keeps the verdict across restarts, and limits how often that changes."""

import threading
import time
from contextlib import suppress

from stead.hostnode.attention.files import AttentionFiles, Memory
from stead.hostnode.attention.judging import SETTLING_S, Judge
from stead.hostnode.attention.progress import Progress, lines_added, text_of
from stead.hostnode.attention.prompts import as_one_line, may_ask, question_in
from stead.hostnode.processes.activity import Activity, ActivityKind
from stead.hostnode.processes.log_reader import log_length, read_log
from stead.hostnode.processes.screen import has_emulator
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.attention import AttentionRecord
from stead.messages.process import ProcessRecord
from stead.messages.status import AttentionState, ProcessStatus

_BURST, _CHANGES_PER_S = 100.0, 2.0
_NEW_MESSAGE_S = 1.0
_EARLIER_BYTES, _LOOK_BYTES = 32 * 1024, 16 * 1024
# A log has no times. So of what was written while no host ran, more than any question takes up counts as work.
_MOVED_ON_LINES = 100


class Watched:
    """Thread-safe."""

    def __init__(self, process: TrackedProcess) -> None:
        self._process = process
        self._files = AttentionFiles(process.folder.path)
        self._saved = self._files.recall()
        self._judge = Judge(self._saved.claim)
        self._claim_offset = self._looked_offset = self._saved.offset
        self._report_at = self._saved.report_at
        self._lock = threading.RLock()
        self._progress: Progress | None = None
        self._shown: AttentionRecord | None = None
        self._allowance, self._changed_s = _BURST, time.monotonic()
        self._wrote_at = 0.0
        self._question = (0.0, "")  # which silence or call it belongs to, by its start, and the text
        self._asked_at = 0.0
        self._watched_since = time.time()
        self._missed_end = self._length()
        self.take_report()
        if self._saved.claim and self._saved.claim == self._judge.claim and process.record.is_live:
            self._judge_missed(self._read(self._claim_offset, self._missed_end, _EARLIER_BYTES))

    def hear(self, activity: Activity) -> None:
        with self._lock:
            if activity.kind is ActivityKind.OUTPUT:
                self._wrote_at = activity.at
                return
            self.take_report()
            if activity.kind is ActivityKind.INPUT:
                self._judge.hear_input(activity.at)
            elif activity.at >= self._report_at:
                self._judge.hear_alert(activity.at, activity.text)
                self._note_claim(activity.offset)
                if activity.at < self._watched_since:
                    self._judge_missed(self._read(0, self._missed_end, _EARLIER_BYTES).rpartition(b"\a")[2])

    def take_report(self) -> None:
        with self._lock:
            if (report := self._files.report()) and report.at != self._report_at:
                self._report_at = report.at
                self._judge.hear_report(AttentionState(report.state), report.at, as_one_line(report.text))
                self._note_claim(self._length())

    def look_for_progress(self) -> None:
        """About once a second, so that each look takes in whole frames."""
        with self._lock:
            if not self._judge.is_calling or (end := self._length()) <= self._looked_offset:
                return
            start, self._looked_offset = self._looked_offset, end
            self._progress = self._progress or Progress(self._read(0, start, _EARLIER_BYTES))
            if self._progress.is_in(self._read(start, end, _LOOK_BYTES), follows_a_gap=end - start > _LOOK_BYTES):
                self._judge.hear_progress(time.time())

    def look_for_question(self) -> None:
        """Once in each silence, and after a call without words until what goes with it has been drawn."""
        with self._lock:
            verdict = self._judged(self._process.record)
        has_called = verdict.state is AttentionState.WAITING and not verdict.message
        is_due = verdict.since != self._question[0] or (has_called and self._asked_at < verdict.since + SETTLING_S)
        if is_due and (has_called or verdict.state is AttentionState.QUIET):
            self._asked_at = time.time()
            question = self._read_question(has_called)  # without the lock, since it may wait for the screen
            self._question = (verdict.since, question)

    def attention(self, record: ProcessRecord) -> AttentionRecord | None:
        with self._lock:
            if not record.is_live:
                self.take_report()
                return self._judge.of_ended(record, self._process.spec)
            if record.status is ProcessStatus.STARTING:
                return None
            verdict = self._verdict(record)
            if verdict != self._shown and self._may_show(verdict):
                self._shown = verdict
                self.save()
            return self._shown

    def has_news(self) -> bool:
        with self._lock:
            before, record = self._shown, self._process.record
            return record.is_live and self.attention(record) != before

    def save(self) -> None:
        with self._lock:
            memory = Memory(self._judge.claim, self._claim_offset, self._report_at)
            if memory != self._saved:
                self._files.remember(memory)
                self._saved = memory

    def _judged(self, record: ProcessRecord) -> AttentionRecord:
        wrote_at = max(self._wrote_at, record.last_output_at or 0.0, self._process.state.began_at)
        return self._judge.of_running(wrote_at, time.time())

    def _verdict(self, record: ProcessRecord) -> AttentionRecord:
        verdict = self._judged(record)
        is_wordless = verdict.state in (AttentionState.QUIET, AttentionState.WAITING) and not verdict.message
        is_asked = is_wordless and verdict.since == self._question[0]
        return AttentionRecord(verdict.state, *self._question) if is_asked else verdict

    def _read_question(self, has_called: bool) -> str:
        output = text_of(self._read(0, self._length(), _LOOK_BYTES))
        if self._process.screen and may_ask(output) and has_emulator():
            with suppress(OSError):  # its folder may have been removed
                return question_in(self._process.screen.read(ended=False).lines, has_called=has_called)
        return question_in(output.splitlines(), has_called=has_called)

    def _may_show(self, verdict: AttentionRecord) -> bool:
        """What is held back shows at a later look."""
        passed_s, shown = time.monotonic() - self._changed_s, self._shown
        is_reworded = shown and shown.message and (shown.state, shown.since) == (verdict.state, verdict.since)
        allowance = min(_BURST, self._allowance + passed_s * _CHANGES_PER_S)
        if allowance < 1 or (is_reworded and passed_s < _NEW_MESSAGE_S):
            return False
        self._allowance, self._changed_s = allowance - 1, time.monotonic()
        return True

    def _note_claim(self, offset: int) -> None:
        self._claim_offset = self._looked_offset = offset
        self._progress = None

    def _judge_missed(self, output: bytes) -> None:
        if lines_added(output) > _MOVED_ON_LINES:
            self._judge.move_on()

    def _length(self) -> int:
        with suppress(OSError):  # its folder may have been removed
            return log_length(self._process.folder.path)
        return 0

    def _read(self, start: int, end: int, max_bytes: int) -> bytes:
        """The last `max_bytes` of that stretch."""
        start = max(start, end - max_bytes)
        with suppress(OSError):
            return read_log(self._process.folder.path, start, max(0, end - start)).data
        return b""
