"""The requests that one host has not answered yet. Each is asked again, under the same id, until it is."""

import os
from collections.abc import Callable
from concurrent.futures import Future

from stead.actors.clock import Timer
from stead.actors.links.interface import ClientLink
from stead.messages.caller import Caller
from stead.messages.errors import TooLarge
from stead.messages.protocol import REQUEST_LEASE_S, HostPosition, Reply, Request, pack

ASK_AGAIN_S = 0.25
_LONGEST_GAP_S = 1.0


def new_request_id() -> str:
    return os.urandom(12).hex()


class PendingCall:
    def __init__(
        self,
        verb: str,
        body: bytes,
        attempt: str,
        caller: Caller | None,
        on_stage: Callable[[str], None] | None,
        position: HostPosition,
        now_s: float,
    ) -> None:
        self.id = new_request_id()
        self.future: Future[Reply] = Future()
        self.future.set_running_or_notify_cancel()
        self.epoch = position.epoch
        self.answered_s = self._asked_s = now_s
        self.asks = 0
        self.undelivered: set[str] = set()
        self.timer: Timer | None = None
        self.on_stage = on_stage
        self._request = (verb, body, position.epoch, position.clock_s)
        self._attempt = attempt
        self._caller = caller

    @property
    def may_have_arrived(self) -> bool:
        return self.asks > len(self.undelivered)

    def is_due(self, now_s: float) -> bool:
        """Less often while nothing comes back: on a slow link each ask may put another large reply in the queue."""
        return now_s - self._asked_s >= min(self._asked_s - self.answered_s, _LONGEST_GAP_S)

    def ask(self, link: ClientLink, position: HostPosition, now_s: float) -> bool:
        """The deadline runs from when the host was last heard, so it passes before the host is given up."""
        frame = pack(Request(self.id, *self._request, position.clock_s + REQUEST_LEASE_S, self._attempt, self._caller))
        if len(frame) > link.max_payload:
            raise TooLarge(f"The request has {len(frame)} bytes, and this link carries {link.max_payload}.")
        sent = link.request(f"{self.id}-{self.asks}", frame)
        self.asks += sent
        self._asked_s = now_s
        return sent

    @staticmethod
    def id_in(token: str) -> str:
        return token.partition("-")[0]
