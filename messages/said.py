"""What a process has said, which its host keeps until a desktop has it. These are verbs of the process kind."""

from typing import Annotated

import msgspec

from stead.messages.kinds import Query, Verb

#: Sets STEAD_CONVERSATION_ID: For an agent, its conversation.
CONVERSATION_VARIABLE = "STEAD_CONVERSATION_ID"
UNHEARD_FIELD = "last_unheard"  # a process's record leaves it out while it is 0, so it is found without decoding

Number = Annotated[int, msgspec.Meta(ge=0, lt=10**12)]


class Said(msgspec.Struct, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=2**26, le=2**33)]
    role: str
    text: str
    session: str = ""  # the agent's own id for the conversation
    number: Number = 0  # from 1 in each process
    is_cut: bool = False  # the reply had no room for all of the text


class SaidPage(msgspec.Struct, frozen=True):
    messages: list[Said]
    through: Number  # the last number that this page accounts for
    last_unheard: Number  # 0 if the host holds none


class ReadSaid(Query[SaidPage], frozen=True):
    """It uses no stream, whose file would outlast the erasing of a conversation."""

    verb = "process.said"
    needs_caller = False
    id: str
    after: Number = 0


class ReadSaidText(Query[str], frozen=True):
    """The next part of a text that was cut. It is empty at the end, and for a message that has been dropped."""

    verb = "process.said-text"
    needs_caller = False
    id: str
    number: Number
    offset: Number


class DropSaid(Verb[None], frozen=True):
    """The desktop has these for good."""

    verb = "process.drop-said"
    needs_caller = False
    id: str
    through: Number
