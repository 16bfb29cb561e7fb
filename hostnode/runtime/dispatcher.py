"""Turns requests into handler calls: at most once each, only in their own epoch, and only before their deadline."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec

from stead.actors.keys import RESOURCE, ranks_of
from stead.actors.links.interface import Respond
from stead.actors.links.streams.frames import is_stream_frame
from stead.actors.state.reserve import make_room
from stead.hostnode.callers.acting import CallerSource, acting_for
from stead.hostnode.runtime.cancellation import checked_by
from stead.hostnode.runtime.definition import Call, HostContext, Keys, Route, Then, handles, routes_of
from stead.messages import codec
from stead.messages.caller import Caller
from stead.messages.errors import (
    BadMessage,
    Busy,
    Deleted,
    Failure,
    InvalidInput,
    OutcomeUnknown,
    ProtocolMismatch,
    SteadError,
    TooLarge,
    Unsupported,
)
from stead.messages.kinds import Deletion, Mutation, Repeatable, Verb, check_id
from stead.messages.protocol import (
    ENVELOPE_BYTES,
    REQUEST_LEASE_S,
    Hello,
    HostPosition,
    RecordedOutcome,
    Reply,
    ReplyState,
    Request,
    Withdraw,
    pack,
    unpack,
)

log = logging.getLogger(__name__)

StageListener = Callable[[str, str], None]

_RESULT_RETENTION_S = 60.0
_LARGE_REPLY_BYTES = 2048
_WARNING_GAP_S = 10.0
_REMEMBERED_WITHDRAWALS = 10_000


class _Running:
    def __init__(self, request: Request, call: Call, caller: CallerSource, is_remote: bool) -> None:
        self.is_remote = is_remote
        self.request = request
        self.caller = caller
        self.call = call
        self.verb: Verb[Any] | None = None
        self.keys: Keys = ()  # those that its step holds or waits for
        self.on_finished: list[Callable[[], None]] = []

    def could_block_delete_of(self, resource_id: str) -> bool:
        wants_its_key = RESOURCE(resource_id).actor in ranks_of(self.keys)
        return not isinstance(self.verb, Deletion) and (wants_its_key or getattr(self.verb, "id", None) == resource_id)


class _Result(NamedTuple):
    sent_s: float
    reply: bytes | None  # None for a repeatable verb, which runs again
    is_large: bool


class Dispatcher:
    def __init__(
        self,
        host: HostContext,
        routes: Iterable[Route[Any]],
        position: Callable[[], HostPosition],
        on_stage: StageListener,
    ) -> None:
        self._host = host
        self._routes = {route.verb.verb: route for route in (*routes, *routes_of(self))}
        self._position = position
        self._on_stage = on_stage
        self._lock = threading.Lock()
        self._running: dict[str, _Running] = {}
        self._results: OrderedDict[str, _Result] = OrderedDict()
        self._warned_s = float("-inf")
        self._withdrawn: OrderedDict[str, None] = OrderedDict()

    def handle(self, frame: bytes, respond: Respond, max_payload: int, is_remote: bool = False) -> None:
        if is_stream_frame(frame):
            self._host.streams.hear(frame, respond)
            return
        try:
            request = unpack(frame, Request)
        except (BadMessage, ProtocolMismatch) as error:
            if (now_s := self._host.clock.now()) - self._warned_s > _WARNING_GAP_S:
                self._warned_s = now_s
                log.warning("Refused a message, and will not log another for %g s: %s", _WARNING_GAP_S, error)
            respond(self._reply("", ReplyState.FAILED, failure=error.to_failure()))
            return
        call = Call(max_payload - ENVELOPE_BYTES, lambda stage: self._on_stage(request.verb, stage))
        call.respond = respond
        running = _Running(request, call, self._host.callers.in_background, is_remote)
        with self._lock:
            if not (answer := self._answer_without_running(request)):
                self._running[request.id] = running
        if answer:
            respond(answer)
        else:
            self._step(running, (), lambda: self._begin(running))

    def cancel(self, reason: SteadError, resource_id: str | None = None) -> None:
        """Every call, or those that could keep their keys from a delete of the resource."""
        with self._lock:
            for running in self._running.values():
                if resource_id is None or running.could_block_delete_of(resource_id):
                    running.call.cancel(reason)

    def is_busy(self) -> bool:
        with self._lock:
            return any(each.verb and not isinstance(each.verb, Repeatable) for each in self._running.values())

    def forget_old_results(self) -> None:
        with self._lock:
            oldest_kept_s = self._host.clock.now() - _RESULT_RETENTION_S
            while self._results and next(iter(self._results.values())).sent_s < oldest_kept_s:
                self._results.popitem(last=False)

    def _answer_without_running(self, request: Request) -> bytes | None:
        if result := self._results.get(request.id):
            # The deadline tells when the caller last heard from this host. If that was before the reply left, the
            # reply may only be slow, and a copy for each ask would choke the link. This answer settles it.
            if result.is_large and request.deadline_s <= result.sent_s + REQUEST_LEASE_S:
                return self._reply(request.id, ReplyState.RUNNING)
            if result.reply:
                self._keep(request.id, result.reply, is_repeatable=False)
                return result.reply
        if running := self._running.get(request.id):
            return self._reply(request.id, ReplyState.RUNNING, stage=running.call.current_stage)
        if request.verb == Hello.verb:
            return None
        position = self._position()
        if request.epoch != position.epoch or not position.clock_s <= request.deadline_s:
            return self._reply(request.id, ReplyState.DROPPED)
        if position.clock_s - request.first_asked_s > _RESULT_RETENTION_S:
            forgotten = OutcomeUnknown("The host no longer remembers whether it ran this request.")
            return self._reply(request.id, ReplyState.FAILED, failure=forgotten.to_failure())
        if request.attempt and request.attempt in self._withdrawn:
            return self._reply(request.id, ReplyState.FAILED, failure=Busy("That delete was withdrawn.").to_failure())
        return None

    @handles(Withdraw, keys=lambda verb: ())
    def _withdraw(self, verb: Withdraw, call: Call) -> Future[Then[object]] | None:
        with self._lock:
            self._withdrawn[verb.attempt] = None
            if len(self._withdrawn) > _REMEMBERED_WITHDRAWALS:
                self._withdrawn.popitem(last=False)
            for other in self._running.values():
                carries_it = other.request.attempt and other.request.attempt == verb.attempt
                if carries_it or (isinstance(other.verb, Deletion) and other.verb.id == verb.id):
                    ended: Future[Then[object]] = Future()
                    other.on_finished.append(partial(ended.set_result, Then((), lambda: self._withdraw(verb, call))))
                    return ended
        return None

    def _begin(self, running: _Running) -> Then[object]:
        route = self._routes.get(running.request.verb)
        if route is None:
            raise Unsupported(
                f"This host has no verb {running.request.verb[:80]!r}. It needs a newer Stead, or that kind's half."
            )
        verb = codec.decode(running.request.body, route.verb)
        if isinstance(verb, Mutation):
            check_id(verb.id)
        if isinstance(verb, Deletion):
            make_room(self._host.home)
            self.cancel(Deleted(f"This was stopped, because {verb.id} is being deleted."), verb.id)
            for callback in self._host.on_deleting:
                callback(verb.id)
        if verb.needs_caller:
            given = {field: value for field in verb.caller_fields if (value := getattr(verb, field)) is not None}
            caller = msgspec.structs.replace(running.request.caller or Caller(), **given)
            running.caller = self._host.callers.admit(caller, is_remote=running.is_remote, leads=verb.leads_background)
        elif isinstance(verb, Hello) and running.request.caller and not self._serves_a_leader():
            self._host.callers.note_staying(running.request.caller)
        running.verb = verb
        return Then(route.keys(verb), lambda: route.handle(verb, running.call))

    def _serves_a_leader(self) -> bool:
        with self._lock:
            verbs = [each.verb for each in self._running.values()]
        return any(verb and verb.needs_caller and verb.leads_background for verb in verbs)

    def _step(self, running: _Running, keys: Keys, step: Callable[[], object]) -> None:
        running.keys, step = keys, acting_for(running.caller)(checked_by(running.call.raise_if_cancelled)(step))
        if keys:
            self._continue(running, self._host.executor.submit(keys, step))
            return
        try:
            result = step()
        except Exception as error:
            self._fail(running, error)
        else:
            self._continue(running, result)

    def _continue(self, running: _Running, result: object) -> None:
        if isinstance(result, Then):
            self._step(running, result.keys, result.step)
        elif isinstance(result, Future):
            result.add_done_callback(lambda future: self._resume(running, future))
        else:
            try:
                self._succeed(running, result)
            except Exception as error:
                self._fail(running, error)

    def _resume(self, running: _Running, future: Future[object]) -> None:
        if not future.cancelled() and (error := future.exception()):
            self._fail(running, error)
        else:
            self._step(running, (), future.result)

    def _succeed(self, running: _Running, result: object) -> None:
        body = codec.encode(result)
        if len(body) > running.call.max_result_bytes:
            raise TooLarge(f"The result has {len(body)} bytes, and this link carries {running.call.max_result_bytes}.")
        if isinstance(running.verb, Mutation):
            outcome = self._host.registry.outcome(running.verb.id)
            if outcome and outcome.verb == running.verb.verb:
                self._set_outcome(running.verb.id, None)
        self._finish(running, self._reply(running.request.id, ReplyState.DONE, body=body))

    def _fail(self, running: _Running, cause: BaseException) -> None:
        error = SteadError.wrap(cause)
        error.stage = error.stage or running.call.current_stage
        log.log(
            logging.INFO if error is cause else logging.ERROR,
            "%s failed: %s",
            running.request.verb[:80],
            error,
            exc_info=None if error is cause else cause,
        )
        failure = _sendable(error.to_failure(), running.call.max_result_bytes)
        if isinstance(running.verb, Mutation):
            outcome = RecordedOutcome(running.verb.verb, failure, time.time(), running.request.attempt)
            self._set_outcome(running.verb.id, outcome)
        self._finish(running, self._reply(running.request.id, ReplyState.FAILED, failure=failure))

    def _set_outcome(self, resource_id: str, outcome: RecordedOutcome | None) -> None:
        try:
            self._host.registry.set_outcome(resource_id, outcome)
        except SteadError:  # a full disk must not hide the outcome that reports it
            self._host.registry.set_outcome(resource_id, outcome, durable=False)

    def _finish(self, running: _Running, reply: bytes) -> None:
        with self._lock:
            self._running.pop(running.request.id, None)
            self._keep(running.request.id, reply, is_repeatable=isinstance(running.verb, Repeatable))
        running.call.respond(reply)
        for callback in running.on_finished:
            callback()

    def _keep(self, request_id: str, reply: bytes, *, is_repeatable: bool) -> None:
        is_large = len(reply) > _LARGE_REPLY_BYTES
        if is_large or not is_repeatable:
            self._results[request_id] = _Result(self._host.clock.now(), None if is_repeatable else reply, is_large)
            self._results.move_to_end(request_id)

    def _reply(self, request_id: str, state: ReplyState, **fields: Any) -> bytes:
        return pack(Reply(request_id, self._position(), state, **fields))


def _sendable(failure: Failure, max_bytes: int) -> Failure:
    """A failure that cannot be sent would leave its caller asking for ever."""
    with suppress(InvalidInput):
        if len(codec.encode(failure)) <= max_bytes:
            return failure
    message = failure.message.encode(errors="backslashreplace")[: max_bytes // 2].decode(errors="ignore")
    return Failure(failure.code, message, SteadError.hint, failure.class_)
