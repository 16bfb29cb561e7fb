"""What a process has said, which its host keeps until a desktop has it. These are verbs of the process kind."""

from typing import Annotated

import msgspec

from stead.messages.kinds import Query, Verb
from stead.messages.stream import Offer

CONVERSATION_VARIABLE = "STEAD_CONVERSATION_ID"

Number = Annotated[int, msgspec.Meta(ge=0, lt=10**12)]


class Said(msgspec.Struct, frozen=True):
    at: Annotated[float, msgspec.Meta(ge=2**26, le=2**33)]
    role: str
    text: str
    session: str = ""  # the agent's own id for the conversation
    number: Number = 0  # from 1 in each process


class SaidPage(msgspec.Struct, frozen=True):
    messages: Offer  # an encoded list of `Said`
    through: Number  # the last number that this page accounts for
    last_unheard: Number  # 0 if the host holds none


class ReadSaid(Query[SaidPage], frozen=True):
    verb = "process.said"
    needs_caller = False
    id: str
    after: Number = 0


class DropSaid(Verb[None], frozen=True):
    """The desktop has these for good."""

    verb = "process.drop-said"
    needs_caller = False
    id: str
    through: Number
