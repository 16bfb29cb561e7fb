"""From what a process reports to what its host reads, with any text and with files that it has damaged."""

import random

import pytest

from stead._reporting import FOLDER_VARIABLE, MAX_TEXT_CHARS, STATES, report, report_said
from stead.hostnode.attention.files import AttentionFiles, StateReport
from stead.hostnode.processes.said import SaidFiles
from stead.messages import codec
from stead.messages.said import Said
from tests.support.fuzzing import damaged

ATOMS = ["word ", '"', "\\", "\\u", "\0", "\x1b[2J", "\r\n", "\u2028", "é", "漢", "👩‍💻", "\udc80", "{", "x" * 290]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "processes" / "one").mkdir(parents=True)
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    SaidFiles(folder).create()
    return folder


def texts(chance, count):
    """Each with what is kept of it, since half a character cannot be stored."""
    made = ("".join(chance.choices(ATOMS, k=chance.randint(1, 12))) for _ in range(count))
    return [(text, text.replace("\udc80", "?")) for text in made]


def all_said(files, room_bytes):
    heard, through = [], 0
    while through < files.last_unheard():
        messages, reached = files.page(through, room_bytes)
        if reached == through:  # it has met what passes for a newer Stead's
            break
        for said in messages:
            text = codec.decode(codec.encode(said), Said).text
            while said.is_cut and (part := files.text(said.number, len(text), room_bytes)):
                text += part
            heard.append((said.number, text))
        through = reached
    return heard


def test_a_state_arrives_as_reported_and_a_damaged_one_is_dropped_or_fit_to_send(folder, seed):
    chance, files, file = random.Random(seed), AttentionFiles(folder), folder / "reports" / "state"
    for text, kept in texts(chance, 50):
        report(state := chance.choice(STATES), text)
        assert (files.report().state, files.report().text) == (state, kept[:MAX_TEXT_CHARS])
        file.write_bytes(damaged(file.read_bytes(), chance))
        if read := files.report():
            assert codec.decode(codec.encode(read), StateReport) == read


def test_messages_arrive_whole_and_in_order_in_pages_of_any_size_and_a_damaged_one_costs_no_other(folder, seed):
    chance, files = random.Random(seed), SaidFiles(folder)
    for text, _ in (sent := texts(chance, 20)):
        report_said("user", text)
    wanted = [(number, kept) for number, (_, kept) in enumerate(sent, 1)]
    for _ in range(10):
        number = chance.randrange(1, len(sent))
        content = (file := folder / "said" / str(number)).read_bytes()
        start = content.index(b",")  # its version stays, for a newer one rightly stops the reading
        file.write_bytes(content[: start + 1] + damaged(content[start + 1 :], chance))
        heard = all_said(files, chance.choice([8, 200, 10**6]))
        assert [each for each in heard if each[0] != number] == [each for each in wanted if each[0] != number]
        file.write_bytes(content)
