"""Real messages, mutated, and plain garbage: always a clean error, and both nodes keep running."""

import random
from contextlib import suppress

import msgspec
import pytest

from stead.messages import codec
from stead.messages.errors import BadMessage, InvalidInput, ProtocolMismatch
from stead.messages.protocol import Event, Reply, Request, pack, unpack
from stead.messages.status import Presence
from tests.simulation.actions import Users

pytest_plugins = ["tests.simulation.fixtures"]

QUICK_SEEDS = 6

_ODD_VALUES = [
    *(None, True, 0, -1, 2**62, 2**64 - 1, -(2**63), 1e308, float("nan"), float("-inf"), b"", b"\xc1", [], [[]], {}),
    *("", "\0", "\x1b[2J", "x" * 300, "../..", msgspec.msgpack.Ext(1, b"\xff"), msgspec.msgpack.Ext(9, b"")),
]
# Lengths that promise far more than follows, and nesting past any limit.
_BOMBS = [
    b"\xdd\x00\xff\xff\xff",
    b"\xdf\xff\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xdb\xff\xff\xff\xff",
    b"\x91" * 1500,
]


def mutated(frame, chance):
    at = chance.randrange(len(frame))
    match chance.randrange(10):
        case 0:
            return chance.choice([b"", frame[:2]]) + chance.randbytes(chance.randrange(40))
        case 1:
            return frame[:at]
        case 2:
            return frame[:at] + chance.choice(_BOMBS) + frame[at:]
        case 3 | 4:
            return frame[:at] + chance.randbytes(1) + frame[at + 1 :]
    return frame[:2] + _with_odd_value(frame[2:], chance)


def _with_odd_value(value, chance):
    """Keeps the encoding sound, so that the change gets past the decoder, and reaches into encoded bodies."""
    if isinstance(value, bytes):
        with suppress(msgspec.DecodeError, ValueError):
            return msgspec.msgpack.encode(_with_odd_value(msgspec.msgpack.decode(value), chance))
    if isinstance(value, dict | list) and value and chance.random() < 0.95:
        key = chance.choice([*value] if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.1:
            del value[key]
        else:
            value[key] = _with_odd_value(value[key], chance)
        return value
    return chance.choice(_ODD_VALUES)


def keep_busy(pair, chance, rounds):
    users = Users(pair)
    for _ in range(rounds):
        users.perform(chance.choice(["create", "create", "delete_task", "retry", "refresh"]))
        pair.hands.perform(chance.choice(["add", "work", "lock", "remove"]))
        pair.run_for(0.3)


def test_decoding_gives_a_message_or_a_clean_error(make_pair, seed):
    pair, chance, refused = make_pair(seed), random.Random(seed), 0
    keep_busy(pair, chance, 10)
    for _ in range(2000):
        message = chance.choice(pair.sent)
        try:
            assert isinstance(unpack(mutated(pack(message), chance), type(message)), Request | Reply | Event)
        except (BadMessage, ProtocolMismatch):
            refused += 1
    assert 0 < refused < 2000


@pytest.mark.parametrize("directions", [("request",), ("reply", "event")], ids=["host", "desktop"])
def test_a_node_that_is_sent_mutated_messages_keeps_running(make_pair, seed, directions):
    pair, chance = make_pair(seed, max_payload=2**16), random.Random(seed)
    pair.witness.checks_mirrors = pair.witness.checks_requests = False
    pair.network.tamper = lambda way, frame: (
        mutated(frame, chance) if way in directions and chance.random() < 0.3 else frame
    )
    keep_busy(pair, chance, 40)
    pair.desk.workspaces.list()

    # A mutation that still decodes may have misled the mirror, for as long as this run of the host lasts.
    pair.network.tamper = lambda way, frame: frame
    pair.host.stop()
    pair.host.start()
    pair.expect(lambda: pair.session.presence is Presence.REACHABLE and pair.is_in_sync(), within_s=5)
    assert pair.row(pair.task("after").workspace_id).listing == "listed"
    pair.witness.check_work([pair.host.disk])


def test_text_that_is_not_utf8_survives_anywhere_in_a_message():
    environment = {"N\udcffME": "v\udcfe", "plain": "é"}
    assert codec.decode(codec.encode([environment]), list[dict[str, str]]) == [environment]


def test_text_that_no_bytes_stand_for_is_refused():
    with pytest.raises(InvalidInput):
        codec.encode({"name": "\ud800"})
