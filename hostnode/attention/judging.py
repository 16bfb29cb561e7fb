"""The rules of attention for one process. They do no I/O, and are told the time."""

import signal

import msgspec

from stead.messages.attention import AttentionRecord
from stead.messages.process import ProcessRecord, ProcessSpec
from stead.messages.status import AttentionState, ProcessStatus

QUIET_AFTER_S = 10.0
REPORTED_WORK_S = 60.0  # for so long a report of work stands in for output
SETTLING_S = 2.0  # a question is drawn, or a bell rung, this soon after the call that it belongs to
# A call ends once the process has got on with something at this many looks, which span at least so long.
MOVED_ON_LOOKS, MOVED_ON_S = 3, 10.0
_FORGETS_PROGRESS_S = 120.0
_INTERRUPTED = 128 + signal.SIGINT


class Claim(msgspec.Struct, frozen=True):
    """What a process has said of itself, by a bell, a notification or a report."""

    state: AttentionState
    since: float
    message: str
    renewed_at: float


class Judge:
    def __init__(self, claim: Claim | None = None) -> None:
        self.claim = claim
        self._input_at = 0.0
        self._progress_at: list[float] = []
        self._working_since: float | None = None

    @property
    def is_calling(self) -> bool:
        return self.claim is not None and self.claim.state is not AttentionState.WORKING

    def hear_alert(self, at: float, text: str) -> None:
        claim = self.claim
        if claim and claim.state is AttentionState.FINISHED and at < claim.since + SETTLING_S:
            self._claim(Claim(claim.state, claim.since, claim.message or text, at))
        else:
            self.hear_report(AttentionState.WAITING, at, text)

    def hear_report(self, state: AttentionState, at: float, text: str) -> None:
        claim = self.claim
        if claim and claim.state is state is AttentionState.WAITING:
            self._claim(Claim(state, claim.since, text or claim.message, at))
        else:
            self._claim(Claim(state, at, text, at))

    def hear_input(self, at: float) -> None:
        """It also ends a report of work, since an interrupt is input and fires no hook."""
        self._input_at = at
        self._claim(None)

    def hear_progress(self, at: float) -> None:
        if self.claim and at >= self.claim.renewed_at + SETTLING_S:
            times = self._progress_at = [each for each in self._progress_at if each > at - _FORGETS_PROGRESS_S] + [at]
            if len(times) >= MOVED_ON_LOOKS and at - times[0] >= MOVED_ON_S:
                self.move_on()

    def move_on(self) -> None:
        self._claim(None)

    def of_running(self, wrote_at: float, now: float) -> AttentionRecord:
        claim = self.claim
        if claim and self.is_calling:
            self._working_since = None
            return AttentionRecord(claim.state, claim.since, claim.message)
        active_at = max(wrote_at, self._input_at, claim.since if claim else 0.0)
        if now >= max(active_at + QUIET_AFTER_S, claim.since + REPORTED_WORK_S if claim else 0.0):
            self.claim = self._working_since = None
            return AttentionRecord(AttentionState.QUIET, active_at)
        self._working_since = self._working_since or active_at
        return AttentionRecord(AttentionState.WORKING, self._working_since, claim.message if claim else "")

    def of_ended(self, record: ProcessRecord, spec: ProcessSpec) -> AttentionRecord | None:
        if record.status is ProcessStatus.STOPPED or record.exit_code == _INTERRUPTED or _was_watched(record, spec):
            return None
        at = record.ended_at or record.last_output_at or record.started_at
        if record.status is not ProcessStatus.EXITED:
            return AttentionRecord(AttentionState.FAILED, at, record.problem or f"exit code {record.exit_code}")
        has_summed_up = self.claim and self.claim.state is AttentionState.FINISHED
        return AttentionRecord(AttentionState.FINISHED, at, self.claim.message if self.claim and has_summed_up else "")

    def _claim(self, claim: Claim | None) -> None:
        self.claim, self._progress_at = claim, []


def _was_watched(record: ProcessRecord, spec: ProcessSpec) -> bool:
    """A command in the foreground gives its caller the exit code. A long one at a terminal may have been left."""
    if spec.agent_of or not spec.followed:
        return False
    return not record.terminal or (record.ended_at or float("inf")) - record.started_at < QUIET_AFTER_S
