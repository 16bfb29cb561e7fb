"""`attach` in a real terminal, beside the same program run directly."""

import re
import shlex

import pytest

from stead import TerminalSize
from tests.support.fixtures import STEAD
from tests.support.process_host import shell
from tests.support.tmux import tmux
from tests.support.waiting import until

__all__ = ["tmux"]

ENVIRONMENT = ["env", "TERM=xterm-256color", "LC_ALL=C.UTF-8", "LESS=", "LESSHISTFILE=-"]
VIM = ["vim", "-n", "-R", "-u", "NONE", "-i", "NONE", "-N", "-c", "syntax on | set number mouse=a bg=dark ls=2"]


@pytest.fixture
def work(desk, project):
    return desk.tasks.create(project.id, "work").workspace_id


def open_shell(tmux, name="ours", columns=80, rows=24):
    tmux.open(name, ["env", "PS1=ready>", "sh"], columns, rows)
    tmux.shows(name, "ready>")


def attach(tmux, name="ours"):
    tmux.type(name, shlex.join([*STEAD, "attach", "work"]), "Enter")


@pytest.mark.parametrize(
    ("program", "keys", "then"),
    [(VIM, ["40Gzt"], ["jVj"]), (["less", "-N"], ["/def", "Enter"], ["j"])],
    ids=["vim", "less"],
)
def test_after_detach_resize_and_attach_the_screen_is_that_of_a_direct_run(
    desk, work, tmux, tmp_path, program, keys, then
):
    source = tmp_path / "a.py"
    source.write_text("".join(f'def f{n}(): return "漢字 é" * {n}  # {"long " * (n % 40)}\n' for n in range(300)))
    command = [*ENVIRONMENT, *program, str(source)]
    desk.processes.start(work, command, terminal=TerminalSize(80, 24))
    tmux.open("direct", command)
    open_shell(tmux)
    modes = [mode for mode in tmux.modes("ours") if not re.match("cursor_[xy]", mode)]
    attach(tmux)
    for name in ("direct", "ours"):
        tmux.shows(name, "def f1()")
        tmux.type(name, *keys)
    tmux.assert_alike("ours", "direct")

    tmux.type("ours", "C-]")
    tmux.shows("ours", "Detached")
    assert "attach work" in tmux.text("ours", "-J") and set(modes) < set(tmux.modes("ours"))
    for name in ("direct", "ours"):
        tmux.resize(name, 160, 45)
    attach(tmux)
    tmux.assert_alike("ours", "direct")
    for name in ("direct", "ours"):
        tmux.type(name, *then)
    tmux.assert_alike("ours", "direct")


def test_top_is_drawn_as_in_a_direct_run(desk, work, tmux):
    def layout(name):
        """Its figures differ from run to run."""
        lines, modes = tmux.state(name)
        return [re.sub(r"[\d.,: ]+", " ", line) for line in lines[1:]], modes

    command = [*ENVIRONMENT, "top", "-d", "600", "-u", "4000000"]
    process = desk.processes.start(work, command, terminal=TerminalSize(80, 24))
    until(lambda: "COMMAND" in desk.terminals.screen(process.id).text)
    tmux.open("direct", command)
    tmux.shows("direct", "COMMAND")
    tmux.resize("direct", 120, 30)
    open_shell(tmux, "ours", 120, 30)
    attach(tmux)
    until(lambda: layout("ours") == layout("direct"))
    tmux.type("ours", "C-]")
    tmux.shows("ours", "Detached")
    for name in ("direct", "ours"):
        tmux.resize(name, 70, 20)
    attach(tmux)
    until(lambda: layout("ours") == layout("direct"))


def test_two_people_see_the_scrollback_and_a_question_still_gets_one_answer(desk, work, tmux):
    script = r"stty raw -echo opost; seq 100; head -c 1 >/dev/null; printf '\033[c\033[6n'; sed -u 's/\x1b/E/g; q'; cat"
    process = desk.processes.start(work, shell(script), terminal=TerminalSize(80, 24))
    for name in ("one", "two"):
        open_shell(tmux, name)
        attach(tmux, name)
    for name in ("one", "two"):
        tmux.shows(name, "100")
    assert "\n".join(map(str, range(1, 101))) in tmux.text("one", "-S", "-200")
    tmux.type("one", "x")
    until(lambda: b"[6n" in desk.processes.read(process.id).data)
    desk.terminals.send(process.id, "!", enter=False, keys=["ctrl-j"])
    tmux.shows("two", "!")
    assert tmux.text("two").split()[-1] == "E[?62;22cE[24;1R!"
    tmux.assert_alike("one", "two")
