import random
import re

import pytest

from stead import TerminalSize, Viewer
from stead.desktopnode.apps.shared.keyboard import KeyReader
from stead.desktopnode.processes.keys import encode_key
from stead.messages.sequences import QUESTION, WholeSequences
from stead.messages.terminal import Keyboard

DETACHING = [b"\x1d", b"\x1b[27;5;93~", b"\x1b[221;27;29;1;8;1_"]
DETACHING += [b"\x1b[%bu" % key for key in (b"93;5", b"93;5:1", b"93;133:2", b"93:125;69", b"1098::93;5", b"93;5;29")]


def read(data, cut, answered=True):
    reader = KeyReader()
    reader.awaits_answers = not answered
    return reader.feed(data[:cut]) + (b"" if reader.detached else reader.feed(data[cut:])), reader


@pytest.mark.parametrize("key", DETACHING)
def test_the_detach_key_works_in_each_encoding_wherever_it_is_cut(key):
    for cut in range(len(key) + 2):
        keys, reader = read(b"a" + key + b"b", cut)
        assert reader.detached and keys in (b"a", b"a\x1b")


@pytest.mark.parametrize("key", [b"\x1b", b"\x1b[93u", b"\x1b[93;5:3u", b"\x1b[93;7u", b"\x1b[193;5u", b"\x1b[1;5R"])
def test_other_keys_pass_whole_and_at_once(key):
    for cut in range(len(key) + 1):
        keys, reader = read(key, cut)
        assert keys == key and not reader.detached


def test_the_terminals_answers_about_itself_are_not_keys():
    answers = b"a\x1b]10;rgb:1111/2222/3333\x1b\\\x1b]11;rgb:f/ee/ddd\x07b\x1b[7;1R\x1b[?62;4cc"
    for cut in range(len(answers)):
        keys, reader = read(answers, cut, answered=False)
        assert keys == b"abc" and reader.viewer(TerminalSize()) == Viewer(TerminalSize(), 0x112233, 0xFFEEDD, 6)


@pytest.mark.parametrize(
    ("name", "plain", "xterm", "kitty"),
    [
        ("Enter", b"\r", b"\r", b"\r"),
        ("escape", b"\x1b", b"\x1b", b"\x1b[27u"),
        ("C-c", b"\x03", b"\x1b[27;5;99~", b"\x1b[99;5u"),
        ("shift+tab", b"\x1b[Z", b"\x1b[Z", b"\x1b[9;2u"),
        ("up", b"\x1b[A", b"\x1bOA", b"\x1b[A"),
        ("ctrl-page-down", b"\x1b[6;5~", b"\x1b[6;5~", b"\x1b[6;5~"),
        ("Y", b"Y", b"Y", b"Y"),
    ],
)
def test_a_named_key_is_spelled_as_the_program_asked(name, plain, xterm, kitty):
    keyboards = (Keyboard(), Keyboard([1], other_keys=2), Keyboard(kitty_flags=[1]))
    assert [encode_key(name, keyboard) for keyboard in keyboards] == [plain, xterm, kitty]


def test_the_same_questions_are_found_however_the_output_is_cut(seed):
    chance = random.Random(seed)
    atoms = b"\x1b \x1b[ \x1b] \x1b\\ \x07 6n c ?u 11;? 4;1;? \x1bP$qm \x1b[6n \x1b]11;? x ; \x1b_Ga=q".split(b" ")
    for _ in range(200):
        output, whole, size = b"".join(chance.choices(atoms, k=30)), WholeSequences(), chance.randint(1, 9)
        pieces = [whole.feed(output[at : at + size]) for at in range(0, len(output), size)]
        assert b"".join(pieces) + whole.held == output
        assert [found for piece in pieces for found in re.findall(QUESTION, piece)] == re.findall(QUESTION, output)
