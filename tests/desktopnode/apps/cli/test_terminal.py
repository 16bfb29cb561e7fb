import pytest

from stead import TerminalSize
from stead.desktopnode.apps.shared.escapes import LogFilter
from tests.support.git import commit
from tests.support.process_host import python, shell
from tests.support.waiting import until
from tests.support.window import Window

FULL_SCREEN = python(r"""
import os, signal, tty
def draw(*_):
    os.write(1, b"<%dx%d>" % tuple(os.get_terminal_size()))
signal.signal(signal.SIGWINCH, draw)
tty.setraw(0)
os.write(1, b"\x1b[?1049h" + b"." * 100_000 + b"\x1b[6n")
os.read(0, 99)
os.write(1, b"<ready>")
while (key := os.read(0, 1)) != b"q":
    os.write(1, b"<key %d>" % key[0])
raise SystemExit(9)
""")


def test_a_full_screen_program_is_driven_detached_from_and_attached_to_again(site, repo):
    site.desk.tasks.create(site.desk.projects.add(repo, host=site.host).id, "work")
    with Window("run", "work", "--", *FULL_SCREEN) as window:
        window.shows(b".<ready>")
        window.type(b"\x03\r")
        window.shows(b"<key 3><key 13>")
        window.resize(90, 20)
        window.shows(b"<90x20>")
        window.type(b"\x1d")
        assert window.exit_code() == 0 and b"\x1b[?1049l" in window.seen
    with Window("attach", "work") as window:
        window.shows(b"<100x30>")
        assert b"\x1b[?1049h" in window.seen
        window.type(b"q")
        assert window.exit_code() == 9


def test_an_attach_that_is_terminated_gives_the_terminal_back(desk, project):
    work = desk.tasks.create(project.id, "work").workspace_id
    process = desk.processes.start(work, FULL_SCREEN, terminal=TerminalSize(100, 30))
    until(lambda: desk.processes.read(process.id, -7).data == b"<ready>")
    with Window("attach", "work") as window:
        window.shows(b"<ready>")
        window.command.terminate()
        assert window.exit_code() == 143 and b"\x1b[?1049l" in window.seen
    assert desk.processes.get(process.id).is_live


def test_old_output_does_not_act_on_the_terminal_that_is_shown_it(desk, project):
    work = desk.tasks.create(project.id, "work").workspace_id
    hostile = shell(r"printf '\033]52;c;eA==\007\033[6na\342\200\256'; printf '\033]2;title\007shown' >&2")
    for command, terminal in (("attach", None), ("screen", TerminalSize())):
        process = desk.processes.wait(desk.processes.start(work, hostile, terminal=terminal).id)
        with Window(command, process.id) as window:
            assert b"\x1b" not in window.shows(b"shown")
    assert rb"\u202eshown" in window.seen


def test_in_a_pipeline_lines_go_to_the_command_and_a_pagers_keys_to_the_pager(desk, project):
    desk.tasks.create(project.id, "work")
    pager = "{ head -n 1; exec </dev/tty; stty -icanon; echo paging; sleep 0.2; head -c 4 | tr a-z A-Z; stty icanon; }"
    with Window("run", "work", "--", *shell("read line; echo got $line; cat"), piped_to=pager) as window:
        window.type(b"line\n")
        assert b"got line" in window.shows(b"paging")
        window.type(b"keys")
        window.shows(b"KEYS")


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 4), (b"\n", 125)])
def test_run_asks_for_approval_on_a_terminal(desk, repo, answer, code):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "echo 4 > code"'})
    desk.tasks.create(desk.projects.add(repo).id, "work")
    with Window("run", "work", "--", *shell("exit $(cat code)")) as window:
        window.shows(b"[y/N]")
        window.type(answer)
        assert window.exit_code() == code


@pytest.mark.parametrize("size", [1, 4, 100])
@pytest.mark.parametrize("to_terminal", [False, True])
def test_a_log_is_filtered_the_same_however_it_is_cut(size, to_terminal):
    log = b"\x1b[?1049h\x1b[31mred\x1b[m\x1b]52;c;eA==\x07\x1b[6n\x1bc\r\nend\r"
    log_filter = LogFilter(from_terminal=True, to_terminal=to_terminal)
    pieces = [log_filter.feed(log[start : start + size], is_last=False) for start in range(0, len(log), size)]
    shown = b"".join(pieces) + log_filter.feed(b"", is_last=True)
    assert shown == (b"\x1b[31mred\x1b[m\r\nend\r" if to_terminal else log.replace(b"\r\n", b"\n"))


def test_a_log_cannot_steer_a_terminal_without_esc_wherever_it_is_cut():
    log = "é\u009b2J\x0e".encode() + b"\xc2\x1b[A\x9d0;title"
    for cut in range(len(log)):
        log_filter = LogFilter(from_terminal=False, to_terminal=True)
        shown = log_filter.feed(log[:cut], is_last=False) + log_filter.feed(log[cut:], is_last=True)
        assert shown.decode() == "é\ufffd2J\ufffd\ufffd0;title"
