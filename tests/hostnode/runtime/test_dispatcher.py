import uuid
from unittest import mock

import pytest
from msgspec.structs import replace

from stead.actors.state.store import Store
from stead.messages import codec
from stead.messages.errors import DiskFull, Locked, SteadError, TooLarge
from stead.messages.protocol import Reply, ReplyState, Request, pack, unpack
from stead.messages.version import PROTOCOL
from tests.simulation.fixtures import DeleteNote, Note, Run

pytest_plugins = ["tests.simulation.fixtures"]


@pytest.fixture
def asking(pair):
    now_s = pair.host.process.now()
    return Request("id", Run.verb, codec.encode(Run()), pair.host.epoch, now_s, now_s + 1)


def answer(pair, request):
    replies = []
    pair.host.link.handle(request if isinstance(request, bytes) else pack(request), replies.append)
    pair.run_for(0.01)
    (reply,) = replies
    return unpack(reply, Reply)


def raising(error):
    return mock.Mock(side_effect=error)


def test_a_repeated_request_gets_the_first_result(pair, asking):
    pair.notes.handler = mock.Mock(side_effect=["first", "second"])
    assert [codec.decode(answer(pair, asking).body, str) for _ in range(2)] == ["first", "first"]


@pytest.mark.parametrize("wrong", [{"epoch": "another"}, {"deadline_s": 0.0}, {"deadline_s": float("nan")}])
def test_a_request_that_is_late_or_for_another_run_is_dropped(pair, asking, wrong):
    pair.notes.handler = mock.Mock()
    assert answer(pair, replace(asking, **wrong)).state is ReplyState.DROPPED
    pair.notes.handler.assert_not_called()


def test_a_request_whose_result_was_forgotten_does_not_run_again(pair, asking):
    pair.notes.handler = mock.Mock(return_value=None)
    answer(pair, asking)
    pair.run_for(120)
    assert answer(pair, replace(asking, deadline_s=pair.host.process.now() + 1)).failure.code == "outcome-unknown"
    pair.notes.handler.assert_called_once()


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"verb": "from the future"}, "unsupported"),
        ({"body": b"\xc1"}, "bad-message"),
        ({"verb": DeleteNote.verb, "body": codec.encode(DeleteNote("../x"))}, "invalid-input"),
    ],
)
def test_a_request_that_cannot_be_served_gets_a_clear_error(pair, asking, wrong, code):
    assert answer(pair, replace(asking, **wrong)).failure.code == code


def test_another_protocol_is_answered_in_this_one(pair):
    assert answer(pair, b"S%c?" % (PROTOCOL + 1)).failure.code == "protocol-mismatch"


@pytest.mark.parametrize("error", [Locked("half of a pair: \ud800"), Locked("long hint", hint="x" * 2**20)])
def test_a_failure_that_cannot_be_sent_as_it_is_still_ends_the_call(pair, error):
    pair.notes.handler = raising(error)
    with pytest.raises(Locked, match=error.message[:9]):
        pair.result(pair.send(Run()), within_s=0.1)


def test_a_result_too_large_for_the_link_is_an_error_and_no_silence(pair):
    pair.notes.handler = lambda call: b"x" * 2**20
    with pytest.raises(TooLarge):
        pair.result(pair.send(Run()), within_s=0.1)


def test_an_outcome_is_in_the_mirror_when_the_call_ends_even_on_a_full_disk(pair):
    pair.notes.records.put(note := str(uuid.uuid4()), Note("a note"))
    pair.notes.delete = raising(DiskFull("No room."))
    full = mock.Mock(Store, wraps=pair.host.registry._store, write=raising(DiskFull("No room at all.")))
    with mock.patch.object(pair.host.registry, "_store", full), pytest.raises(SteadError):
        pair.result(pair.send(DeleteNote(note)))
    assert pair.row(note).outcome.failure.message == "No room."
    pair.notes.delete = lambda note: None
    pair.result(pair.send(DeleteNote(note)))
    assert pair.row(note).outcome is None
