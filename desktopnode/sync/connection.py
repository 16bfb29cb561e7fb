"""One host as a desktop uses it: its session, its follower, and calls that end when the mirror shows their result."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import msgspec

from stead.actors.clock import Clock
from stead.actors.links.interface import ClientLink
from stead.actors.links.local import LocalClientLink
from stead.actors.links.session import HostSession
from stead.actors.links.streams.stream import Stream
from stead.actors.router import KeyedExecutor
from stead.desktopnode.sync.follower import Follower
from stead.desktopnode.sync.mirror import Mirror
from stead.messages import codec
from stead.messages.caller import Caller
from stead.messages.errors import SteadError
from stead.messages.hints import from_host, naming_host
from stead.messages.kinds import Repeatable, Verb, result_type
from stead.messages.protocol import Hello, HostPosition, RecordChanges, Refresh, Reply
from stead.messages.status import Presence
from stead.messages.stream import OpenStream

R = TypeVar("R")


class HostConnection:
    def __init__(
        self,
        host: str,
        link: ClientLink,
        registry_id: str | None,
        mirror: Mirror,
        clock: Clock,
        executor: KeyedExecutor,
        before_presence: Callable[[str, Presence], None],
        after_presence: Callable[[str], None],
        recalls: Callable[[str], dict[str, Verb[Any]]],
    ) -> None:
        """`recalls` gives, for each scope that the host no longer lists, the verb that makes it look there again."""
        self.session = HostSession(host, link, clock, self, registry_id)
        self.follower = Follower(self.session, mirror, clock, executor, self._recall_scopes, self.after_presence)
        self.recalling: dict[str, Future[Any]] = {}
        self._before_presence = before_presence
        self._after_presence = after_presence
        self._recalls = recalls

    @property
    def is_reachable(self) -> bool:
        return self.session.presence is Presence.REACHABLE

    @property
    def is_first_release(self) -> bool:
        """Whether the host runs 0.1, which skips the fields that were added since."""
        return not ((info := self.session.info) and info.acts_as_caller)

    def before_presence(self, presence: Presence) -> None:
        self.follower.follow(self.session.position if presence is Presence.REACHABLE else None)
        self._before_presence(self.session.host, presence)

    def after_presence(self) -> None:
        self._after_presence(self.session.host)

    def on_position(self, position: HostPosition, changes: RecordChanges | None) -> None:
        self.follower.on_position(position, changes)

    def send(self, verb: Verb[R], on_stage: Callable[[str], None] | None = None) -> Future[R]:
        """Done callbacks and `on_stage` run on a link's thread, so they must not block."""
        as_type = result_type(type(verb))
        # A refresh starts only background work, which takes no share, and every listing sends one.
        caller = self._caller(with_share=not isinstance(verb, Refresh)) if verb.needs_caller else None
        if caller and self.is_first_release:
            unset = [field for field in verb.caller_fields if getattr(verb, field) is None]
            verb = msgspec.structs.replace(verb, **{field: getattr(caller, field) for field in unset})
        answer = self.session.call(verb.verb, codec.encode(verb), caller=caller, on_stage=on_stage)
        return self._mirrored(answer, lambda reply: codec.decode(reply.body, as_type), not isinstance(verb, Repeatable))

    def open_stream(self, verb: Callable[[bytes], OpenStream[Any]], *, outlasts_cuts: bool = False) -> Stream:
        """`verb` is given the stream's id. Nothing waits for its answer: if it fails, so does the stream."""
        stream = self.session.new_stream(outlasts_cuts=outlasts_cuts)

        def on_answer(answer: Future[Any]) -> None:
            stream.is_opening = False
            if error := answer.exception():
                stream.abort(SteadError.wrap(error), quietly=True)

        self.send(verb(stream.id)).add_done_callback(on_answer)
        return stream

    def send_encoded(self, verb: str, body: bytes, attempt: str) -> Future[HostPosition]:
        """A tombstone stores no caller, so its delete acts for the process that sends it."""
        answer = self.session.call(verb, body, attempt=attempt, caller=self._caller() if attempt else None)
        return self._mirrored(answer, lambda reply: reply.position, True)

    def say_still_here(self) -> None:
        self.session.call(Hello.verb, codec.encode(Hello()), caller=self._caller(with_share=False))

    def recall_again(self) -> None:
        if self.is_reachable:
            self.follower.post(self._recall_scopes)

    def _caller(self, *, with_share: bool = True) -> Caller | None:
        """It means nothing on another machine, and its secrets stay on this one."""
        if not isinstance(self.session.link, LocalClientLink):
            return None
        from stead.actors.state.inheritance import own_caller

        return own_caller(with_share=with_share)

    def _mirrored(self, answer: Future[Reply], read: Callable[[Reply], R], awaits_mirror: bool) -> Future[R]:
        result: Future[R] = Future()
        result.set_running_or_notify_cancel()

        def finish(answer: Future[Reply], reached: Future[None] | None) -> None:
            try:
                reply = answer.result()
                if reply.failure:
                    refusal = SteadError.from_failure(reply.failure)
                    refusal.hint = from_host(self.session.host, refusal.hint)
                    refusal.message = naming_host(self.session.host, refusal.message)
                    refusal.args = (refusal.message,)
                    raise refusal
                if reached:
                    reached.result()
                value = read(reply)
            except SteadError as error:
                result.set_exception(error)
            else:
                result.set_result(value)

        def on_answer(answer: Future[Reply]) -> None:
            # An argument and not the closure's: that cycle would keep each reply until the collector runs.
            if awaits_mirror and not answer.exception():
                self.follower.reached(answer.result().position).add_done_callback(lambda done: finish(answer, done))
            else:
                finish(answer, None)

        answer.add_done_callback(on_answer)
        return result

    def _recall_scopes(self) -> None:
        running = {scope: call for scope, call in self.recalling.items() if not call.done()}
        wanted = self._recalls(self.session.host)
        self.recalling = running | {scope: self.send(verb) for scope, verb in wanted.items() if scope not in running}
