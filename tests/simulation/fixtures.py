"""A calm simulated fleet, for tests that arrange one exact order of events.

Tests both import it and name it as a plugin, hence PYTEST_DONT_REWRITE.
"""

from contextlib import ExitStack

import msgspec
import pytest

from stead.actors.keys import RESOURCE
from stead.hostnode.runtime.definition import HostHalf, Route
from stead.messages.kinds import Deletion, Kind, Verb
from stead.messages.protocol import Event, Reply, Request, unpack
from tests.simulation.actions import Hands
from tests.simulation.fleet import Fleet

_FRAME_TYPES = {"request": Request, "reply": Reply, "event": Event}


class Note(msgspec.Struct, frozen=True):
    name: str


class DeleteNote(Deletion, frozen=True):
    verb = "note.delete"


class Run(Verb[object], frozen=True):
    """Calls `Notes.handler`."""

    verb = "note.run"


NOTE = Kind("note", Note, (DeleteNote, Run))


class Notes(HostHalf):
    """A kind with no disk behind it, whose verbs do what the test says."""

    kind = NOTE

    def __init__(self, host):
        super().__init__(host)
        self.records = host.registry.of(NOTE)
        self.handler = lambda call: None
        self.delete = self.records.remove

    def routes(self):
        return (
            Route(DeleteNote, lambda verb, call: self.delete(verb.id), keys=lambda verb: [RESOURCE(verb.id)]),
            Route(Run, lambda verb, call: self.handler(call), keys=lambda verb: ()),
        )

    def observe(self):
        self.host.registry.mark_looked(NOTE.name)


class Pair(Fleet):
    """One host, `box`, and one desktop with a project on it. Every message from then on is kept in `sent`."""

    def set_up(self):
        self.host = self.add_host("box", kinds=(Notes,))
        self.desktop = self.add_desktop("laptop")
        self.project = self.add_project(self.desktop, self.host)
        self.repository = self.host.disk.repositories["/app"]
        self.hands = Hands(self)
        self.sent = []
        self.lose = lambda message: False
        self.network.tamper = self._tap
        return self

    @property
    def desk(self):
        return self.desktop.desk

    @property
    def notes(self):
        return self.host.core.context.definition(Notes)

    @property
    def session(self):
        return self.desktop.session("box")

    def task(self, name="task"):
        return self.add_task(self.desktop, self.project, name)

    def send(self, verb, on_stage=None):
        return self.desktop.send("box", verb, on_stage)

    def row(self, resource_id):
        return self.desktop.core.rows.get("box", resource_id)

    def requests(self, verb):
        """Each once, however often it was asked."""
        return [*{each.id: each for each in self.sent if isinstance(each, Request) and each.verb == verb.verb}.values()]

    def is_in_sync(self):
        return self.desktop.core.mirror.cursor("box") == (self.host.epoch, self.host.registry.revision)

    def _tap(self, direction, frame):
        self.sent.append(message := unpack(frame, _FRAME_TYPES[direction]))
        return None if self.lose(message) else frame


@pytest.fixture
def make_pair():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Pair(*arguments, **options)).set_up()


@pytest.fixture
def pair(make_pair):
    return make_pair()
