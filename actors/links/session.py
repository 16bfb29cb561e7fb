"""A desktop's standing with one host: whether it is there, which run it is, and the calls that it owes an answer."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol, TypeVar

from stead.actors.clock import Clock
from stead.actors.links.calls import ASK_AGAIN_S, PendingCall, new_request_id
from stead.actors.links.interface import ClientLink
from stead.actors.links.streams.frames import is_stream_frame, unpack_frame
from stead.actors.links.streams.stream import LANE_ID_BYTES, Stream, StreamLane
from stead.messages import codec
from stead.messages.caller import Caller
from stead.messages.errors import (
    BadMessage,
    Closed,
    HostConflict,
    HostUnreachable,
    OutcomeUnknown,
    ProtocolMismatch,
    SteadError,
    TooLarge,
)
from stead.messages.protocol import (
    HEARTBEAT_S,
    SILENCE_LIMIT_S,
    Event,
    Hello,
    HostInfo,
    HostPosition,
    RecordChanges,
    Reply,
    ReplyState,
    Request,
    pack,
    unpack,
)
from stead.messages.status import PRESENCES, Presence

log = logging.getLogger(__name__)

T = TypeVar("T")

_UNANSWERED_LIMIT_S = 2 * SILENCE_LIMIT_S
_GREETING_GAP_S = 0.05
_RIVAL_WAIT_S = 0.25
_CONFLICT_HOLD_S = 2.5 * HEARTBEAT_S
_REMEMBERED_GREETINGS = 32


class SessionListener(Protocol):
    """Called with the session's lock held, so none may block."""

    def before_presence(self, presence: Presence) -> None:
        """Before other threads can see it. Also called with REACHABLE when a new run has replaced the last."""

    def after_presence(self) -> None: ...

    def on_position(self, position: HostPosition, changes: RecordChanges | None) -> None: ...


class HostSession:
    """Only the answer to a fresh hello settles which run is current: an event may be a dead run's, arriving late."""

    def __init__(
        self, host: str, link: ClientLink, clock: Clock, listener: SessionListener, known_registry_id: str | None
    ) -> None:
        self.host = host
        self.link = link
        self.presence = Presence.UNKNOWN
        self.reason = ""
        self.is_silent = False  # connected and not answering, as a frozen host is
        self.position: HostPosition | None = None
        self.info: HostInfo | None = None  # from the latest answer to a hello
        self._clock = clock
        self._listener = listener
        self._registry_id = known_registry_id
        self._lock = threading.RLock()
        self._calls: dict[str, PendingCall] = {}
        self._heard_s = clock.now()
        self._greetings: dict[str, str | None] = {}  # each recent hello, with the epoch that answered it first
        self._fresh_greetings: set[str] = set()  # those sent since the current run was settled
        self._greeted_s = self._conflict_s = float("-inf")
        self._watching = self._connected = self._closed = self._warned = False
        self._lane_id = os.urandom(LANE_ID_BYTES)
        self._lane = StreamLane(clock, lambda frame: link.request("stream", frame), link.max_payload)

    def start(self) -> None:
        self._watch_for_silence()
        self.link.subscribe(self)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._become(Presence.UNREACHABLE, "this desktop is closing")
            for call in list(self._calls.values()):
                self._abandon(call, self.reason)
            self._lane.abort(Closed("This desktop node was closed."))
        self.link.close()

    def refusal(self) -> HostUnreachable:
        error_type = _REFUSALS.get(self.presence, HostUnreachable)
        return error_type(f"Host {self.host} is unreachable: {self.reason or 'it has not answered yet'}.")

    def call(
        self,
        verb: str,
        body: bytes,
        *,
        attempt: str = "",
        caller: Caller | None = None,
        on_stage: Callable[[str], None] | None = None,
    ) -> Future[Reply]:
        """Fails with HostUnreachable only if the request cannot have arrived, and otherwise with OutcomeUnknown."""
        with self._lock:
            if self.presence is not Presence.REACHABLE or self.position is None:
                refused: Future[Reply] = Future()
                refused.set_exception(self.refusal())
                return refused
            call = PendingCall(verb, body, attempt, caller, on_stage, self.position, self._clock.now())
            self._calls[call.id] = call
            self._ask(call)
            return call.future

    def new_stream(self, *, outlasts_cuts: bool) -> Stream:
        """A verb must then tell the host of it. Unless it `outlasts_cuts`, it fails as soon as the host is away."""
        with self._lock:
            if self.presence is not Presence.REACHABLE:
                raise self.refusal()
            self._lane.max_payload = self.link.max_payload
            stream = self._lane.open(self._lane_id + os.urandom(LANE_ID_BYTES))
            stream.is_opening, stream.outlasts_cuts = True, outlasts_cuts
            return stream

    def on_connected(self) -> None:
        with self._lock:
            self._connected = True
            self._greeted_s = float("-inf")
            self._greet()

    def on_disconnected(self, reason: str) -> None:
        with self._lock:
            self._connected = False
            self._become(Presence.UNREACHABLE, reason)

    def on_undelivered(self, token: str) -> None:
        with self._lock:
            call = self._calls.get(PendingCall.id_in(token))
            if call or token in self._fresh_greetings:
                self._become(Presence.UNREACHABLE, "it is not connected to the broker")
            if call:
                call.undelivered.add(token)
                if not call.may_have_arrived:
                    self._abandon(call, self.reason)

    def on_event(self, frame: bytes) -> None:
        if event := self._unpacked(frame, Event):
            with self._lock:
                if not self._is_current(event.position):
                    if not event.goodbye:
                        self._greet()
                elif event.goodbye:
                    self._become(Presence.UNREACHABLE, "it stopped")
                else:
                    self._hear(event.position, event.changes)

    def on_reply(self, frame: bytes) -> None:
        if is_stream_frame(frame):
            self._lane.hear(unpack_frame(frame))
        elif reply := self._unpacked(frame, Reply):
            with self._lock:
                if reply.request_id in self._greetings:
                    with suppress(BadMessage):
                        self.info = codec.decode(reply.body, HostInfo)
                    self._on_greeting_answered(reply.request_id, reply.position)
                    return
                if self._is_current(reply.position):
                    self._hear(reply.position, None)
                else:
                    self._greet()
                call = self._calls.get(reply.request_id)
                if call and call.epoch == reply.position.epoch and reply.state is not ReplyState.DROPPED:
                    self._on_answer(call, reply)

    def _on_answer(self, call: PendingCall, reply: Reply) -> None:
        if reply.state is not ReplyState.RUNNING:
            self._end(call).set_result(reply)
            return
        call.answered_s = self._clock.now()
        if call.on_stage and reply.stage:
            call.on_stage(reply.stage)

    def _ask(self, call: PendingCall) -> None:
        with self._lock:
            if call.id not in self._calls:
                return
            now_s = self._clock.now()
            try:
                if self.presence is not Presence.REACHABLE or self.position is None:
                    self._abandon(call, self.reason)
                elif self.position.epoch != call.epoch:
                    self._abandon(call, "it restarted")
                elif now_s - call.answered_s > _UNANSWERED_LIMIT_S:
                    self._abandon(call, "it sends heartbeats but does not answer")
                elif call.is_due(now_s) and not call.ask(self.link, self.position, now_s) and not call.may_have_arrived:
                    self._abandon(call, "the connection is down")
                elif call.id in self._calls:
                    call.timer = self._clock.call_later(ASK_AGAIN_S, lambda: self._ask(call))
            except TooLarge as error:
                self._end(call).set_exception(error)

    def _abandon(self, call: PendingCall, reason: str) -> None:
        error: SteadError = HostUnreachable(f"Host {self.host} is unreachable: {reason}.")
        if call.may_have_arrived:
            error = OutcomeUnknown(f"Host {self.host} did not answer: {reason}. The request may or may not have run.")
        self._end(call).set_exception(error)

    def _end(self, call: PendingCall) -> Future[Reply]:
        del self._calls[call.id]
        if call.timer:
            call.timer.cancel()
        return call.future

    def _is_current(self, position: HostPosition) -> bool:
        return (
            self.presence is Presence.REACHABLE and self.position is not None and position.epoch == self.position.epoch
        )

    def _hear(self, position: HostPosition, changes: RecordChanges | None) -> None:
        if self.position is None or position.clock_s > self.position.clock_s:
            self.position, self._heard_s = position, self._clock.now()
        self._listener.on_position(position, changes)

    def _greet(self) -> None:
        now_s = self._clock.now()
        if self._closed or now_s - self._greeted_s < _GREETING_GAP_S:
            return
        self._greeted_s = now_s
        hello = Request(new_request_id(), Hello.verb, codec.encode(Hello()))
        self._greetings[hello.id] = None
        self._fresh_greetings.add(hello.id)
        if len(self._greetings) > _REMEMBERED_GREETINGS:
            oldest = next(iter(self._greetings))
            del self._greetings[oldest]
            self._fresh_greetings.discard(oldest)
        self.link.request(hello.id, pack(hello))
        if self.presence is Presence.UNKNOWN:
            self._clock.call_later(ASK_AGAIN_S, self._greet_while_unknown)

    def _greet_while_unknown(self) -> None:
        with self._lock:
            if self.presence is Presence.UNKNOWN:
                self._greet()

    def _on_greeting_answered(self, greeting: str, position: HostPosition) -> None:
        first_epoch = self._greetings[greeting] = self._greetings[greeting] or position.epoch
        if first_epoch != position.epoch:
            self._conflict_s = self._heard_s = self._clock.now()
            self._become(Presence.CONFLICT, "two hosts answer to that name; stop one, or give it another")
        elif self._registry_id in (None, position.registry_id):
            self._settle_on(greeting, position)
        else:
            # A stranger under a known name. If the known host is still there, its answer is about to arrive.
            self._clock.call_later(_RIVAL_WAIT_S, lambda: self._settle_on(greeting, position))

    def _settle_on(self, greeting: str, position: HostPosition) -> None:
        with self._lock:
            contested = self._clock.now() - self._conflict_s < _CONFLICT_HOLD_S
            if greeting not in self._fresh_greetings or contested or self._closed or not self._connected:
                return
            self._fresh_greetings.clear()
            if not self._is_current(position):
                self.position, self._heard_s, self._registry_id = position, self._clock.now(), position.registry_id
                self._become(Presence.REACHABLE, "")
            self._hear(position, None)

    def _become(self, presence: Presence, reason: str, *, silent: bool = False) -> None:
        changed = presence is not self.presence or presence is Presence.REACHABLE
        if changed:
            self._listener.before_presence(presence)
        self.reason, self.is_silent, self.presence = reason, silent, PRESENCES.move(self.presence, presence)
        if presence is not Presence.UNREACHABLE:
            self._watch_for_silence()
        if presence is Presence.REACHABLE:
            self._lane.resume()
        else:
            self._lane.abort(self.refusal(), lambda stream: not stream.outlasts_cuts)
        if changed:
            self._listener.after_presence()

    def _watch_for_silence(self) -> None:
        if not self._watching:
            self._watching = True
            self._clock.call_later(self._heard_s + SILENCE_LIMIT_S - self._clock.now() + 0.001, self._check_silence)

    def _check_silence(self) -> None:
        with self._lock:
            self._watching = False
            if self.presence is Presence.UNREACHABLE:
                return
            if self._clock.now() - self._heard_s < SILENCE_LIMIT_S:
                self._watch_for_silence()
            else:
                self._become(Presence.UNREACHABLE, f"it has been silent for {SILENCE_LIMIT_S:g} s", silent=True)

    def _unpacked(self, frame: bytes, as_type: type[T]) -> T | None:
        try:
            return unpack(frame, as_type)
        except ProtocolMismatch as error:
            with self._lock:
                if not self._closed:
                    self._heard_s = self._clock.now()
                    self._become(Presence.INCOMPATIBLE, error.message.rstrip("."))
        except BadMessage as error:
            # Only the first is a warning, or a host could fill this machine's log.
            log.log(
                logging.DEBUG if self._warned else logging.WARNING, "Ignored a message from %s: %s", self.host, error
            )
            self._warned = True
        return None


_REFUSALS = {Presence.CONFLICT: HostConflict, Presence.INCOMPATIBLE: ProtocolMismatch}
