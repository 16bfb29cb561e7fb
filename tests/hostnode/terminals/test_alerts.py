import base64
import random

import pytest

from stead.hostnode.terminals.alerts import MAX_TEXT_CHARS, AlertScanner
from tests.support.fuzzing import cut

BELL = None
CASES = [
    (b"a\x07b", [BELL]),
    (b"\x1b]0;title\x07", []),
    (b"\x1b]0;title\x07\x07", [BELL]),
    (b"\x1b]8;;http://x\x1b\\link\x07", [BELL]),
    (b"\x1b_G\x07\x1b\\\x1bPq\x07\x1b\\", []),
    (b"\x1b]0;never ended\x18\x07", [BELL]),
    (b"\x1b]52;c;" + b"A" * 20_000 + b"\x07", []),
    (b"\x1b]9;Allow edit?\x07", ["Allow edit?"]),
    (b"\x1b]9;4 tests failed\x1b\\", ["4 tests failed"]),
    (b"\x1b]9;4;1;50\x07\x1b]9;9;/tmp\x1b\\\x1b]9;12\x07\x1b]9;4;0;\x07", []),
    (b"\x1b]777;notify;Build;a;b\x07\x1b]777;preexec\x07", ["Build: a;b"]),
    (b"\x1b]99;;Hello\x1b\\", ["Hello"]),
    (b"\x1b]99;i=1:d=0;Ti\x1b\\\x1b]99;i=1:d=0;tle\x1b\\\x1b]99;i=1:p=body;Body\x1b\\", ["Title: Body"]),
    (b"\x1b]99;i=2:d=0:e=1;w6k=\x1b\\\x1b]99;i=2:d=0:e=1;dM\x1b\\\x1b]99;i=2:e=1;Op\x1b\\", ["été"]),
    (b"\x1b]99;i=3:d=0;Asks\x07\x1b]99;i=3:d=1:a=focus;\x07", ["Asks"]),
    (b"\x1b]99;i=1:p=?;\x1b\\\x1b]99;i=1:p=close;\x1b\\", []),
    (b"\x1b]99;e=1;" + base64.b64encode("a\x1b[2J\n\u009b\u202eb".encode()) + b"\x07", ["a[2J b"]),
    (b"\x1bPtmux;\x1b\x1b]9;Wrapped\x07\x1b\\", ["Wrapped"]),
    (b"\x1bPtmux;\x1b\x1b]777;notify;A;B\x1b\x1b\\\x1b\\", ["A: B"]),
    (b"\x1bPtmux;\x1b\x1b]0;title\x07\x1b\\\x1bPtmux;\x07\x1b\\", [BELL]),
    (b"\x1b]9;" + b"x" * 20_000 + b"\x07", ["x" * MAX_TEXT_CHARS]),
]


def texts(pieces):
    scanner = AlertScanner()
    return [alert.text for piece in pieces for alert in scanner.feed(piece)]


@pytest.mark.parametrize(("output", "expected"), CASES, ids=range(len(CASES)))
def test_bells_and_notifications_are_found_whole_or_byte_by_byte(output, expected):
    assert texts([output]) == expected
    assert texts([output[at : at + 1] for at in range(min(len(output), 200))] + [output[200:]]) == expected


def test_any_output_gives_the_same_clean_alerts_however_it_is_cut(seed):
    chance = random.Random(seed)
    atoms = b"\x1b \x1b] \x1b\\ \x07 \x18 9; 99; 777; notify; ; : d=0 e=1 p=body \x1bP tmux; QQ = \xff \n".split(b" ")
    atoms += [b"\x1b]9;", b"\x1b]99;", b"\x1b]99;e=1;"]
    for _ in range(100):
        output = b"".join(chance.choices(atoms, k=40))
        assert texts(cut(output, chance)) == (whole := texts([output])), output
        assert all(text.isprintable() for text in whole if text)
