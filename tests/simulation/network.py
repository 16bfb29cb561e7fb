"""Links in memory that drop, duplicate, delay and reorder, which is all that a real link may do and more."""

import math

from tests.simulation.world import Violation

_LATENCY_S = 0.002


class Network:
    def __init__(self, world, max_payload):
        self.world = world
        self.max_payload = max_payload
        self.clients = []
        self.servers = []
        self.tamper = lambda direction, frame: frame  # may return another frame, or None to lose it
        self.bytes_per_s = math.inf
        self._busy_until_s = {}
        self.calm()

    def calm(self):
        self.drop_rate = self.duplicate_rate = self.delay_rate = self.longest_delay_s = 0.0
        self.cut = set()  # of (sender, receiver): nothing gets through, and neither is told

    def carry(self, direction, frame, sender, receiver, receive):
        """The direction is "request", "reply" or "event"."""
        world = self.world
        if len(frame) > self.max_payload:
            raise Violation("frames fit their link", f"{len(frame)} bytes from {sender.name}")
        if (frame := self.tamper(direction, frame)) is None:
            return
        if (sender.name, receiver.name) in self.cut:
            world.counts["message lost to a partition"] += 1
        elif world.chance(self.drop_rate):
            world.note("message dropped", direction, "to", receiver.name)
        else:
            receiver.call_later(self._queue_s(sender, receiver, frame) + self._delay_s(), lambda: receive(frame))
            if world.chance(self.duplicate_rate):
                world.counts["message duplicated"] += 1
                receiver.call_later(self._delay_s(), lambda: receive(frame))

    def _queue_s(self, sender, receiver, frame):
        start_s = max(self.world.now, self._busy_until_s.get((sender, receiver), 0))
        end_s = self._busy_until_s[sender, receiver] = start_s + len(frame) / self.bytes_per_s
        return end_s - self.world.now

    def _delay_s(self):
        if self.world.chance(self.delay_rate):
            self.world.counts["message delayed past later ones"] += 1
            return self.world.random.uniform(0, self.longest_delay_s)
        return _LATENCY_S


class ClientLink:
    def __init__(self, network, process, host):
        self.process = process
        self.host = host
        self.connected = False
        self.max_payload = network.max_payload
        self._network = network

    def subscribe(self, listener):
        self.listener = listener
        self._network.clients.append(self)
        self.process.call_later(_LATENCY_S, self.connect)

    def connect(self):
        if not self.connected and self in self._network.clients:
            self.connected = True
            self.listener.on_connected()

    def disconnect(self, for_s):
        if self.connected:
            self.connected = False
            self.process.call_later(for_s, self.connect)
            self.listener.on_disconnected("the broker is away")

    def request(self, token, frame):
        if not self.connected:
            return False
        servers = [server for server in self._network.servers if server.host == self.host]
        for server in servers:
            self._network.carry("request", frame, self.process, server.process, server.receiver_for(self))
        if not servers and not self._network.world.chance(self._network.drop_rate):
            self.process.call_later(_LATENCY_S, lambda: self.connected and self.listener.on_undelivered(token))
        return True

    def on_reply(self, frame):
        if self.connected:
            self.listener.on_reply(frame)

    def on_event(self, frame):
        if self.connected:
            self.listener.on_event(frame)

    def close(self):
        self.connected = False
        if self in self._network.clients:
            self._network.clients.remove(self)


class ServerLink:
    def __init__(self, network, process, host):
        self.process = process
        self.host = host
        self.max_payload = network.max_payload
        self._network = network

    def serve(self, handle, on_connected):
        self.handle = handle
        self._network.servers.append(self)
        on_connected()

    def receiver_for(self, client):
        def respond(frame):
            self._network.carry("reply", frame, self.process, client.process, client.on_reply)

        return lambda frame: self.handle(frame, respond)

    def publish(self, frame):
        for client in self._network.clients:
            if client.host == self.host:
                self._network.carry("event", frame, self.process, client.process, client.on_event)

    def close(self):
        if self in self._network.servers:
            self._network.servers.remove(self)
