"""Everything that reads a program's output, on sequences that are broken, nested or never end."""

import random
import re
import time

import pytest

from stead.desktopnode.apps.shared.escapes import LogFilter, plain_text
from stead.desktopnode.apps.shared.terminal_modes import Restorer
from stead.hostnode.attention.progress import Progress
from stead.hostnode.attention.prompts import may_ask, question_in
from stead.hostnode.processes.keeper.modes import Modes
from stead.hostnode.terminals import drawing
from stead.hostnode.terminals.alerts import MAX_TEXT_CHARS, AlertScanner
from stead.hostnode.terminals.stored import Snapshot, TerminalFiles
from stead.messages.sequences import QUESTION, WholeSequences
from tests.hostnode.terminals.test_drawing import KEYBOARD, MODES, MOTION, OTHERS, PENS, TEXT, emulator, looks, new
from tests.support.fuzzing import cut, damaged

SCRAPS = b"\x1b \x1b[ \x1b[? \x1b[> \x1b] \x1bP \x1b_ \x1b\\ \x07 \x18 \0 \r \n \xc2 \x9b \xff".split(b" ")
SCRAPS += b"1 25 1049 ; ? h l m u c 9;".split()
SCRAPS += [b" ", b"ok?", b"> 1. yes", b"\x1b]99;d=0;", b"\x1b]8;"]
WHOLE = [each.encode() for each in TEXT + PENS + MOTION + MODES + KEYBOARD + OTHERS]


def outputs(chance, count):
    return (b"".join(chance.choices(SCRAPS * 3 + WHOLE, k=30)) for _ in range(count))


def filtered(pieces, to_terminal):
    log_filter = LogFilter(from_terminal=True, to_terminal=to_terminal)
    return b"".join(log_filter.feed(piece, is_last=False) for piece in pieces) + log_filter.feed(b"", is_last=True)


def test_a_log_that_is_shown_again_has_no_sequence_but_colours_however_it_is_cut(seed):
    chance = random.Random(seed)
    for output in outputs(chance, 100):
        pieces = cut(output, chance)
        assert filtered(pieces, to_terminal=False) == output.replace(b"\r\n", b"\n"), pieces
        assert not re.search(rb"\x1b(?!\[[0-9;:]*[mK])|\xc2[\x80-\x9f]|[\x0e\x0f]", filtered(pieces, True)), pieces
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", plain_text(output)), output


def test_the_keeper_finds_the_same_modes_however_it_is_cut(seed):
    chance = random.Random(seed)
    for output in outputs(chance, 100):
        pieces, modes = cut(output, chance), Modes()
        assert [*map(modes.feed, pieces)][-1] == Modes().feed(output), pieces
    assert [*map(Modes().feed, (b"\x1b[?\0", b"1h"))][-1] == Modes().feed(b"\x1b[?1h")


def test_a_question_is_short_and_printable_and_was_on_the_screen(seed):
    texts = (output.decode(errors="replace") + "ok?" for output in outputs(random.Random(seed), 100))
    asking = {text: question for text in texts if (question := question_in(text.splitlines()))}
    assert len(asking) > 50
    for text, question in asking.items():
        assert may_ask(text) and question.isprintable(), text
        assert len(question) <= MAX_TEXT_CHARS and set(question) <= {" ", *text}


def test_a_screen_that_is_saved_at_any_byte_goes_on_as_one_that_never_was(seed, tmp_path):
    chance, files = random.Random(seed), TerminalFiles(tmp_path)
    for output in outputs(chance, 30):
        output = output.replace(b"\x9b", b"\xff")  # Ghostty's snapshot loses its place after this byte inside a string
        first, second, at = new(), new(), chance.randrange(len(output))
        first.feed(output + b"\x18")
        second.feed(output[:at])
        files.write(Snapshot(offset=at, content=second.snapshot()))
        second = emulator.Emulator.restore((saved := files.read(Snapshot)).content)
        second.feed(output[saved.offset :] + b"\x18")
        assert looks(second) == looks(first), (output, at)
        assert all(line.isprintable() for line in drawing.screen_of(second, 0, False).lines), output


def test_a_damaged_saved_screen_is_refused_or_is_still_the_same(seed):
    chance = random.Random(seed)
    for output in outputs(chance, 5):
        terminal = new()
        terminal.feed(output + b"\x18")
        snapshot, wanted = terminal.snapshot(), looks(terminal)
        for _ in range(20):
            restored = emulator.Emulator.restore(damaged(snapshot, chance))
            assert restored is None or looks(restored) == wanted, output


READERS = {
    "alerts": lambda: AlertScanner().feed,
    "modes": lambda: Modes().feed,
    "whole sequences": lambda: WholeSequences().feed,
    "questions": lambda: re.compile(QUESTION).findall,
    "restorer": lambda: Restorer().follow,
    "log": lambda: lambda data: filtered([data], to_terminal=True),
    "plain text": lambda: plain_text,
    "progress": lambda: lambda data: Progress(b"").is_in(data, follows_a_gap=True) | Progress(b"").is_in(data),
    "prompts": lambda: lambda data: may_ask(data.decode(errors="replace")),
}


@pytest.mark.parametrize("name", READERS)
def test_no_flood_takes_quadratic_time(name, seed):
    """Linear time is some milliseconds here, and quadratic time several seconds."""
    chance = random.Random(seed)
    for repeated in (*chance.sample(SCRAPS, 2), b"".join(chance.choices(SCRAPS, k=3)), b"\r"):
        before, after = chance.choice(SCRAPS), chance.choice([b"\n", *chance.sample(SCRAPS, 1)])
        read, started_s = READERS[name](), time.thread_time()
        read(before + repeated * (2**16 // len(repeated)) + after)
        assert time.thread_time() - started_s < 0.5, (before, repeated, after)
