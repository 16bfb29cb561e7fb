import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stead import InvalidInput, ProcessFailed, TerminalSize, TextRun, TimedOut, Unsupported, Viewer
from stead.hostnode.kinds.processes import Processes
from stead.hostnode.processes import questions, screen
from stead.hostnode.processes.log_reader import read_log
from tests.support.fixtures import STEAD
from tests.support.process_host import python, shell
from tests.support.waiting import until

SIZE = TerminalSize(60, 8)
# Prints each read on a line of its own.
RAW = r"""
import os, signal, time, tty
tty.setraw(0)
def say(text): os.write(1, text.encode())
def after(path):
    while not os.path.exists(path): time.sleep(0.01)
def echo():
    while True: say(repr(os.read(0, 4096))[2:-1].replace("\\x1b", "E") + "\r\n")
"""


class Stage:
    def __init__(self, site, repo):
        self.site, self.desk = site, site.desk
        self.work = site.desk.tasks.create(site.desk.projects.add(repo, host=site.host).id, "work").workspace_id

    def start(self, program, **options):
        self.id = self.desk.processes.start(self.work, python(RAW + program), **{"terminal": SIZE} | options).id
        return self.id

    def shows(self, text):
        until(lambda: text in self.desk.terminals.screen(self.id).text)
        return self.desk.terminals.screen(self.id)

    def has_written(self, text):
        """Without a look at its screen, or a host."""
        folder = self.site.host_home / "host" / "processes" / self.id
        until(lambda: text in read_log(folder, -4096, 4096).data)

    def drawing(self, size=SIZE):
        return next(self.desk.terminals.attach(self.id, Viewer(size))).data


@pytest.fixture
def stage(local_site, repo):
    return Stage(local_site, repo)


def test_a_screen_is_read_waited_for_typed_into_and_kept_after_the_end(site, repo):
    stage, terminals = Stage(site, repo), site.desk.terminals
    process = stage.start(r"say('\x1b]2;Title\aold\r\x1b[1;31mnew\x1b[0;48;2;1;2;3m!\x1b[m\r\n'); echo()")
    first = stage.shows("new!")
    assert first.rows[0] == [TextRun("new", "bold color(1)"), TextRun("!", "on #010203")]
    assert (first.size, first.cursor.row, first.title, len(first.rows)) == (SIZE, 1, "Title", 8)
    with pytest.raises(TimedOut):
        terminals.wait_for_change(process, first, 0.05)
    terminals.send(process, "hello")
    assert terminals.wait_for_change(process, first) != first
    assert stage.shows("\\r").text == "new!\nhello\n\\r" and b"hello\r\n" in stage.drawing()
    site.desk.processes.stop(process)
    site.desk.processes.wait(process)
    site.stop_host()
    site.start_host()
    last = terminals.wait_for_change(process, terminals.screen(process))
    assert last.ended and last.text == "new!\nhello\n\\r"
    with pytest.raises(ProcessFailed, match="has ended"):
        terminals.send(process, "more")


def test_resizes_keep_their_place_in_the_log_through_a_restart(stage):
    process = stage.start(r"say('\x1b[?1049h\x1b[99;1Ha'); os.read(0, 1); say('\x1b[99;1Hb'); echo()")
    stage.shows("a")
    stage.desk.processes.resize(process, TerminalSize(60, 10))
    stage.desk.terminals.send(process)
    before = stage.shows("b")
    stage.site.stop_host()
    stage.site.start_host()
    assert stage.desk.terminals.screen(process) == before and before.lines[7:] == ["a", "", "b"]


@pytest.mark.parametrize("host_is_away", [False, True])
def test_modes_and_screen_outlast_the_log(stage, tmp_path, host_is_away):
    stage.start(rf"""
def draw(*_): say("\x1b[Htitle")
signal.signal(signal.SIGWINCH, draw)
after("{tmp_path}/go")
say("\x1b[?1049h\x1b[>1u\x1b[>4;1m\x1b[?2004;1002;1004h"); draw()
for _ in range(2200): say("\x1b[3H" + "." * 59 + "\x1b]1;" + "." * 8000 + "\a")
say("\x1b[>5u\x1b[4Hdone"); echo()""")
    if host_is_away:
        stage.site.stop_host()
    (tmp_path / "go").touch()
    stage.has_written(b"done")
    if not host_is_away:
        stage.shows("done")
        stage.site.stop_host()
    stage.site.start_host()
    assert stage.desk.processes.read(stage.id).dropped and stage.shows("title").lines[3] == "done"
    drawn = stage.drawing()
    for sequence in (b"?1049h", b">1u\x1b[>5u", b">4;1m", b"?2004h", b"?1002h", b"?1004h"):
        assert drawn.count(b"\x1b[" + sequence) == 1


def test_each_question_gets_one_answer_with_nobody_attached(stage):
    asked = r"ab\x1b[6n\x1b[c\x1b]11;?\a\x1b[?u\x1b[18t\x1b[?996n"
    process = stage.start(rf"""
for each in "{asked}": say(each); time.sleep(0.001)
answers = b""
while not answers.endswith(b"997;1n"): answers += os.read(0, 99)
say(answers.hex() + "."); echo()""")
    stage.has_written(b".")
    answers = bytes.fromhex(stage.desk.processes.read(process).data.rpartition(b"n")[2][:-1].decode())
    assert answers == b"\x1b[1;3R\x1b[?62;22c\x1b]11;rgb:0000/0000/0000\x07\x1b[?0u\x1b[8;8;60t\x1b[?997;1n"
    stage.desk.processes.input(process).write(b"\x1b[1;3R")  # as a terminal would that is shown the log
    stage.desk.terminals.send(process, "end", enter=False)
    assert "E" not in stage.shows("end").text


def test_questions_inside_a_flood_get_one_answer_each(stage):
    stage.start(r"""
say(("\x1b[31mline\x1b[m\r\n" * 5000 + "\x1b[5n") * 40 + "\x1b[c")
answers = b""
while not answers.endswith(b"c"): answers += os.read(0, 999)
say(f"{answers.count(b'[0n')} in {len(answers)} bytes"); echo()""")
    stage.has_written(b"40 in 169 bytes")


def test_a_flood_waits_for_the_emulator_and_not_for_a_host_that_is_away(stage):
    process = stage.desk.processes.start(stage.work, ["yes"], terminal=SIZE).id
    folder = stage.site.host_home / "host" / "processes" / process
    kept = stage.site.node.core.context.definition(Processes)._table.get(process).screen
    until(lambda: kept.is_loaded and kept.settled_offset > 2**20)
    for _ in range(20):
        assert read_log(folder, 0, 0).written - kept.settled_offset < 2**20
        time.sleep(0.01)
    stage.site.stop_host()
    ahead = read_log(folder, 0, 0).written + 2**20
    until(lambda: read_log(folder, 0, 0).written > ahead)


def test_after_an_outage_the_screen_is_drawn_anew_over_the_notice(site, repo):
    stage, outages = Stage(site, repo), []
    stage.start("say('here'); echo()")
    stage.shows("here")
    outputs = site.desk.terminals.attach(stage.id, Viewer(SIZE), on_outage=outages.append)
    next(outputs)
    with ThreadPoolExecutor() as pool:
        redrawn = pool.submit(next, (output for output in outputs if output.starts_over))
        site.stop_host()
        until(lambda: outages)
        site.start_host()
        assert b"here" in redrawn.result().data


def test_a_process_cannot_attach_to_itself(stage):
    process = stage.desk.processes.start(stage.work, [*STEAD, "attach", "work"], terminal=TerminalSize(200, 5)).id
    assert (
        stage.desk.processes.wait(process).exit_code and "its own output" in stage.desk.terminals.screen(process).text
    )


def test_a_host_that_starts_answers_only_what_is_still_being_waited_for(stage, tmp_path):
    stage.start(rf"""
say("\x1b[5n"); os.read(0, 99); say("one\r\n")
after("{tmp_path}/go")
say("\x1b[cgave up\r\n\x1b[?u"); echo()""")
    stage.has_written(b"one")
    stage.site.stop_host()
    (tmp_path / "go").touch()
    stage.has_written(b"?u")
    stage.site.start_host()
    stage.has_written(b"E[?0u")
    stage.site.stop_host()
    stage.site.start_host()
    stage.desk.terminals.send(stage.id, "end", enter=False)
    assert stage.shows("end").text == "one\ngave up\nE[?0u\nend"


def test_an_answer_is_not_given_again_by_the_next_host(stage):
    stage.start(r"say('\x1b[5n'); first = os.read(0, 99); open('answered', 'w'); say(repr(os.read(0, 99)))")
    until(lambda: any(stage.site.host_home.parent.rglob("answered")))
    stage.site.stop_host()
    stage.site.start_host()
    stage.desk.terminals.screen(stage.id)
    stage.desk.terminals.send(stage.id, "end", enter=False)
    assert stage.shows("b'").text == "b'end'"


def test_a_program_in_the_foreground_is_told_of_the_users_own_terminal(stage, monkeypatch):
    monkeypatch.setattr(questions, "_VIEWER_WAIT_S", 60)
    stage.start(r"say('\x1b]11;?\a\x1b[6n'); echo()", followed=True)
    stage.has_written(b"6n")
    shown = b""
    for output in stage.desk.terminals.attach(stage.id, Viewer(SIZE, 0, 0xFFEEDD, 4), from_start=True):
        if b"R" in (shown := shown + output.data):
            break
    assert shown.replace(b"\r\n", b"") == rb"E]11;rgb:ffff/eeee/dddd\x07E[5;1R"


@pytest.mark.parametrize("signal", ["SIGSTOP", "SIGTSTP"])
def test_a_program_that_suspends_itself_goes_on(stage, signal):
    process = stage.start(f"""
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
for count in range(3):
    say(f"round {{count}} "); os.read(0, 1); os.kill(0, signal.{signal}); signal.sigwait([signal.SIGCONT])""")
    stage.shows("round 0")
    stage.desk.terminals.send(process, keys=["ctrl-z"], enter=False)
    stage.shows("round 1")
    stage.desk.terminals.send(process, "x", enter=False)
    until(lambda: b"round 2" in stage.drawing())


def test_enter_comes_apart_from_the_text_and_lines_are_pasted(stage):
    process = stage.start(r"say('\x1b[?2004hready\r\n'); time.sleep(0.5); echo()")
    stage.shows("ready")
    stage.desk.terminals.send(process, "one\ntwo")
    for bad, keys in (("\x1b[201~", []), ("lost", ["no-such-key"])):
        with pytest.raises(InvalidInput):
            stage.desk.terminals.send(process, bad, keys=keys)
    subprocess.run([*STEAD, "send", "work", "end", "--key", "up"], check=True)
    stage.shows("E[A")
    shown = json.loads(subprocess.check_output([*STEAD, "screen", "work", "--json"]))
    assert shown["text"].split() == ["ready", r"E[200~one\rtwoE[201~", r"\r", "end", "E[A"]
    assert shown["size"] == {"columns": 60, "rows": 8} and shown["cursor"] == {"column": 0, "row": 5, "visible": True}


def test_a_line_from_a_file_that_windows_saved_is_typed_without_its_mark_and_its_end(stage):
    stage.start(r"say('ready\r\n'); echo()")
    stage.shows("ready")
    subprocess.run([*STEAD, "send", "work", "-", "--key", "up"], input="yes\r\n".encode("utf-8-sig"), check=True)
    assert "".join(stage.shows("E[A").text.split()) == "readyyesE[A"


def test_pipes_take_lines_and_nothing_is_sent_where_it_would_be_lost(stage):
    processes, terminals = stage.desk.processes, stage.desk.terminals
    piped = processes.start(stage.work, shell("head -n 1"), open_input=True).id
    with pytest.raises(InvalidInput, match="no screen"):
        terminals.screen(piped)
    terminals.send(piped, "line")
    assert processes.read(processes.wait(piped).id).data == b"line\n"
    with pytest.raises(ProcessFailed, match="no input"):
        terminals.send(processes.start(stage.work, ["sleep", "60"]).id, "line")
    with pytest.raises(InvalidInput, match="cuts a line"):
        terminals.send(processes.start(stage.work, ["cat"], terminal=SIZE).id, "x" * 5000)


def test_with_no_emulator_attach_replays_and_screen_says_why(stage, monkeypatch, request):
    monkeypatch.setitem(sys.modules, "stead.hostnode.terminals.emulator", None)
    screen.has_emulator.cache_clear()
    request.addfinalizer(screen.has_emulator.cache_clear)
    stage.start(r"say('\x1b[>1u\x1b[?2004h' + 'line\r\n' * 20000 + '\x1b[cend'); os.read(0, 1); say('\x1b[6n'); echo()")
    stage.has_written(b"end")
    with pytest.raises(Unsupported, match="pyghostty"):
        stage.desk.terminals.screen(stage.id)
    outputs = stage.desk.terminals.attach(stage.id, Viewer(SIZE))
    assert (drawn := next(outputs).data).startswith(b"\x1b[?2004h") and drawn.endswith(b"line\r\nend\x1b[>1u")
    stage.desk.terminals.send(stage.id)
    assert next(output.data for output in outputs if output.data) == b"\x1b[6n"
