"""A host's real logic on real actors, called without a link or a desktop."""

import queue
import uuid

from stead.actors.clock import SystemClock
from stead.actors.router import Router
from stead.hostnode.runtime.core import HostCore
from stead.messages import codec
from stead.messages.errors import SteadError
from stead.messages.kinds import result_type
from stead.messages.protocol import Event, Refresh, Reply, Request, pack, unpack


def new_id():
    return str(uuid.uuid4())


class DirectHost:
    max_payload = 2**20

    def __init__(self, home, halves, on_stage=lambda verb, stage: None):
        self.clock = SystemClock()
        self.router = Router(self.clock)
        self.core = HostCore(home, halves, self.clock, self.router, on_stage)
        self.registry = self.core.registry
        self.kind = self.core.context.definition
        self.events = []
        self.core.start()
        self.core.serve(self)

    def serve(self, handle, on_connected):
        self.handle = handle
        on_connected()

    def publish(self, frame):
        self.events.append(unpack(frame, Event))

    def send(self, request):
        """Returns the queue that the reply arrives on."""
        replies = queue.SimpleQueue()
        self.handle(pack(request), lambda frame: replies.put(unpack(frame, Reply)))
        return replies

    def request(self, verb):
        now = self.clock.now()
        return Request(new_id(), verb.verb, codec.encode(verb), self.events[-1].position.epoch, now, now + 60)

    def call(self, verb):
        reply = self.send(self.request(verb)).get(timeout=120)
        if reply.failure:
            raise SteadError.from_failure(reply.failure)
        return codec.decode(reply.body, result_type(type(verb)))

    def refresh(self):
        self.call(Refresh())

    def close(self):
        self.core.begin_stopping()
        self.router.close()
        self.core.stop()
        self.clock.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
