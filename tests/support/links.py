"""Both ends of a link, as a test watches them, and a client that speaks NATS by hand."""

import base64
import json
import socket
import ssl
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import nkeys

from stead.actors.links.nats.client import NatsClient
from stead.actors.links.nats.invitation import CERTIFICATE_NAME
from stead.actors.links.nats.loading import load_access
from stead.actors.links.nats.server import NatsServerLink
from tests.support.waiting import until


def access_to(*urls):
    return load_access(Path("unused"), "desktop", url=",".join(urls))


class Caller:
    """Subscribes to a client link and keeps all that it hears."""

    def __init__(self, link):
        self.link = link
        self.connected = False
        self.connections = 0
        self.reasons, self.events, self.replies, self.undelivered = [], [], [], []
        self.on_event, self.on_reply = self.events.append, self.replies.append
        self.on_undelivered = self.undelivered.append
        link.subscribe(self)

    def on_connected(self):
        self.connections += 1
        self.connected = True

    def on_disconnected(self, reason):
        self.connected = False
        self.reasons.append(reason)

    def ready(self):
        until(lambda: self.connected)
        return self

    def send(self, frame):
        return self.link.request(uuid.uuid4().hex, frame)

    def round_trip(self):
        """Asks until an echo comes back. Everything sent earlier has been dealt with by then."""
        frame = b"echo " + uuid.uuid4().bytes
        until(lambda: frame in self.replies or (self.send(frame) and False))

    def refusal(self, words):
        return until(lambda: next((reason for reason in self.reasons if words in reason), None))


class Responder:
    """Serves a server link. It answers a frame that begins `echo` with itself, and holds any other."""

    def __init__(self, link):
        self.link = link
        self.held = {}
        self.received = []
        self.announcements = 0
        link.serve(self._handle, self._on_connected)

    def _handle(self, frame, respond):
        if frame.startswith(b"echo"):
            respond(frame)
        else:
            self.held[frame] = respond
            self.received.append(frame)

    def _on_connected(self):
        self.announcements += 1


class Wire:
    """Logs in as a member, then sends whatever a test says, which the link itself never would."""

    def __init__(self, access):
        [endpoint] = access.endpoints
        self._socket = socket.create_connection((endpoint.host, endpoint.port), timeout=30)
        with self._socket.makefile("rb", buffering=0) as plain:
            greeting = json.loads(plain.readline().removeprefix(b"INFO "))
        options = {"verbose": False, "headers": True}
        if endpoint.tls:
            context = ssl.create_default_context(cadata=access.pinned_ca)
            self._socket = context.wrap_socket(self._socket, server_hostname=CERTIFICATE_NAME)
        if access.seed:
            key = nkeys.from_seed(access.seed.encode())
            signature = base64.b64encode(key.sign(greeting["nonce"].encode()))
            options |= {"nkey": key.public_key.decode(), "sig": signature.decode()}
        elif endpoint.user:
            options |= {"user": endpoint.user, "pass": endpoint.password}
        self._reader = self._socket.makefile("rb")
        self.login_answer = self.say(f"CONNECT {json.dumps(options)}")

    def say(self, *lines):
        """Returns all that the server sent up to having dealt with these lines."""
        self._socket.sendall("".join(f"{line}\r\n" for line in [*lines, "PING"]).encode("latin-1"))
        heard = ""
        while (line := self._reader.readline()) not in (b"PONG\r\n", b""):
            if line == b"PING\r\n":
                self._socket.sendall(b"PONG\r\n")
            elif not line.startswith(b"INFO"):
                heard += line.decode("latin-1")
            if b"Authorization Violation" in line:
                break
        return heard

    def publish(self, subject, text="", reply=""):
        return self.say(f"PUB {subject} {reply} {len(text)}", text)

    def subscribe(self, subject):
        return self.say(f"SUB {subject} {uuid.uuid4().hex}")

    def close(self):
        self._reader.close()
        self._socket.close()


class Ends(ExitStack):
    """Opens ends of the NATS link, and closes them afterwards."""

    def client(self, access):
        return self.enter_context(closing(NatsClient(access)))

    def caller(self, access, host="box"):
        return Caller(self.client(access).link(host))

    def server_link(self, access, host="box"):
        return self.enter_context(closing(NatsServerLink(access, host)))

    def responder(self, access, host="box"):
        responder = Responder(self.server_link(access, host))
        assert responder.link.wait_connected(30)
        return responder

    def wire(self, access):
        return self.enter_context(closing(Wire(access)))
