"""A process's attention less what was seen, and which of its processes a workspace speaks for."""

from collections.abc import Sequence

from stead.desktopnode.catalog.views import Attention, ProcessSummary
from stead.desktopnode.storage.moments import moment
from stead.messages.attention import BY_URGENCY, UNTIL_SEEN
from stead.messages.process import ProcessRecord
from stead.messages.status import ATTENTION_STATES, PROCESS_STATUSES, AttentionState, ProcessStatus, Severity, worst


def unseen(process_id: str, record: ProcessRecord, seen_since: float | None) -> Attention | None:
    if (told := record.attention) is None:
        return None
    if told.state in UNTIL_SEEN and told.since == seen_since:
        return Attention(AttentionState.QUIET, moment(told.since), "", process_id) if record.is_live else None
    return Attention(told.state, moment(told.since), told.message, process_id)


def most_pressing(processes: Sequence[ProcessSummary]) -> Attention | None:
    """Of processes in the order of their start. Beside an agent, another counts only while it asks for a person."""
    agents = _agents(processes)
    others = [each for each in processes if each.agent_of is None and (not agents or _asks(each))]
    found = [each.attention for each in (*agents, *reversed(others)) if each.attention]
    return min(found, key=lambda each: BY_URGENCY.index(each.state), default=None)


def severity_of(processes: Sequence[ProcessSummary], attention: Attention | None, seen: bool) -> Severity:
    """Without an agent, the last process counts however it was run, unless its end was `seen`."""
    agents = _agents(processes)
    starting = [each for each in agents if each.status is ProcessStatus.STARTING]
    telling = starting if agents or seen else processes[-1:]
    states = [attention.state] if attention else []
    return worst((ATTENTION_STATES.fold(states), PROCESS_STATUSES.fold(each.status for each in telling)))


def _agents(processes: Sequence[ProcessSummary]) -> list[ProcessSummary]:
    """Each task's latest."""
    return [*{each.agent_of: each for each in processes if each.agent_of}.values()]


def _asks(process: ProcessSummary) -> bool:
    return bool(process.is_live and process.attention and process.attention.needs_person)
