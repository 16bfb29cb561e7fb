"""Whether a process needs a person. It is the host's fact; that the person has seen it is the desktop's."""

import msgspec

from stead.messages.status import AttentionState

# The most pressing first. A workspace shows the first that any of its processes has.
BY_URGENCY = (
    AttentionState.WAITING,
    AttentionState.FAILED,
    AttentionState.FINISHED,
    AttentionState.WORKING,
    AttentionState.QUIET,
)
NEEDS_A_PERSON = (AttentionState.FAILED, AttentionState.WAITING, AttentionState.FINISHED)
UNTIL_SEEN = (AttentionState.FAILED, AttentionState.FINISHED)


class AttentionRecord(msgspec.Struct, frozen=True):
    state: AttentionState
    since: float  # tells one event from the next, so for one that needs a person it lasts through a restart
    message: str = ""
