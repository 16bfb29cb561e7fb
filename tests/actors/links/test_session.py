from concurrent.futures import Future

import msgspec
import pytest

from stead.messages.errors import HostConflict, HostUnreachable, OutcomeUnknown, ProtocolMismatch, TooLarge
from stead.messages.protocol import Reply, Request
from stead.messages.status import Presence
from stead.messages.version import PROTOCOL
from stead.messages.workspace import Register
from tests.simulation.fixtures import Notes, Run

pytest_plugins = ["tests.simulation.fixtures"]


@pytest.fixture
def runs(pair):
    calls = []
    pair.notes.handler = calls.append
    return calls


@pytest.mark.parametrize("lost", [Request, Reply])
def test_a_call_whose_messages_are_lost_for_a_while_still_ends_and_runs_once(pair, runs, lost):
    pair.lose = lambda message: isinstance(message, lost)
    answer = pair.send(Run())
    pair.run_for(3)
    assert not answer.done()
    pair.lose = lambda message: False
    pair.result(answer, within_s=1.5)
    assert len(runs) == 1


def test_a_slow_verb_is_not_timed_out_and_shows_its_stage(pair):
    done, stages = Future(), []
    pair.notes.handler = lambda call: call.stage("checkout") or done
    answer = pair.send(Run(), stages.append)
    pair.run_for(600)
    assert not answer.done() and set(stages) == {"checkout"}
    done.set_result("at last")
    assert pair.result(answer) == "at last"


def test_a_host_that_beats_but_never_answers_hangs_no_call_and_is_not_flooded(pair):
    pair.lose = lambda message: isinstance(message, Reply)
    with pytest.raises(OutcomeUnknown, match="does not answer"):
        pair.result(pair.send(Run()))
    assert sum(isinstance(message, Request) for message in pair.sent) < 16


def test_a_frozen_host_is_unreachable_within_5_s_and_runs_nothing_that_was_sent_meanwhile(pair, runs):
    pair.host.process.freeze()
    answer = pair.send(Run())
    pair.expect(lambda: pair.session.presence is Presence.UNREACHABLE and answer.done(), within_s=5)
    assert isinstance(answer.exception(), OutcomeUnknown)
    assert isinstance(pair.send(Run()).exception(timeout=0), HostUnreachable)
    pair.host.process.thaw()
    pair.expect(lambda: pair.session.presence is Presence.REACHABLE, within_s=2)
    pair.run_for(10)
    assert runs == []


def test_a_request_that_reached_no_host_is_reported_as_not_sent(pair):
    pair.host.kill()
    with pytest.raises(HostUnreachable):
        pair.result(pair.send(Run()), within_s=0.1)


def test_a_host_that_says_goodbye_is_unreachable_at_once(pair):
    pair.host.stop()
    pair.expect(lambda: pair.session.presence is Presence.UNREACHABLE, within_s=0.1)


def test_a_call_that_spans_a_restart_has_an_unknown_outcome_and_does_not_run_again(pair):
    pair.notes.handler = lambda call: Future()
    answer = pair.send(Run())
    pair.run_for(0.1)
    pair.host.kill()
    pair.host.start()
    pair.notes.handler = (runs := []).append
    with pytest.raises(OutcomeUnknown, match="restarted"):
        pair.result(answer)
    pair.run_for(5)
    assert runs == []


def test_a_request_too_large_for_the_link_is_refused_unsent(make_pair):
    pair = make_pair(max_payload=4096)
    assert isinstance(pair.send(Register("/" + "x" * 5000)).exception(timeout=0), TooLarge)
    assert pair.requests(Register) == []


def test_two_hosts_on_one_name_are_reported_and_no_request_runs_on_both(pair, runs):
    rival = pair.add_host("rival", answers_to="box", kinds=(Notes,))
    rival.core.context.definition(Notes).handler = (rival_runs := []).append
    pair.send(Run())
    pair.expect(lambda: pair.session.presence is Presence.CONFLICT, within_s=2)
    pair.run_for(30)
    assert isinstance(pair.send(Run()).exception(timeout=0), HostConflict)
    assert (len(runs), rival_runs) == (1, []) and pair.is_in_sync()
    rival.kill()
    pair.expect(lambda: pair.session.presence is Presence.REACHABLE, within_s=5)


@pytest.mark.parametrize(("version", "older"), [(PROTOCOL + 1, "this machine"), (PROTOCOL - 1, "the other machine")])
def test_another_protocol_is_refused_with_the_machine_to_upgrade(pair, version, older):
    pair.network.tamper = lambda direction, frame: frame if direction == "request" else b"S%c?" % version
    pair.expect(lambda: pair.session.presence is Presence.INCOMPATIBLE, within_s=2)
    with pytest.raises(ProtocolMismatch, match=f"Upgrade Stead on {older}"):
        pair.send(Run()).result(timeout=0)
    pair.network.tamper = lambda direction, frame: frame
    pair.expect(lambda: pair.session.presence is Presence.REACHABLE, within_s=2)


def test_fields_that_a_later_version_adds_are_ignored_by_both_nodes(pair):
    def widened(value):
        if not isinstance(value, dict):
            return value
        maps = ("callers_tips", "environment", "limits")  # their keys are data, not fields
        fields = {key: item if key in maps else widened(item) for key, item in value.items()}
        if "records" in fields:
            fields["records"] = [[*record, "later"] for record in fields["records"]]
        if "verb" in fields:
            fields["body"] = msgspec.msgpack.encode(widened(msgspec.msgpack.decode(fields["body"])))
        return fields | {"later": [1, {"x": None}]}

    pair.network.tamper = lambda _, frame: (
        frame[:2] + msgspec.msgpack.encode(widened(msgspec.msgpack.decode(frame[2:])))
    )
    assert pair.row(pair.task().workspace_id).listing == "listed"
