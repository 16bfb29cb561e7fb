"""A tmux server of a test's own, as a real terminal whose screen and modes can be read."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress

import pytest
from rich.ansi import AnsiDecoder

from tests.support.waiting import until

_FLAGS = "alternate_on cursor_flag cursor_x cursor_y keypad_cursor_flag keypad_flag mouse_any_flag mouse_sgr_flag"
_FLAGS += " wrap_flag insert_flag scroll_region_upper scroll_region_lower"


class Tmux:
    def __init__(self, folder):
        self._command = ["tmux", "-u", "-S", f"{folder}/socket", "-f", f"{folder}/settings"]
        with open(f"{folder}/settings", "w") as settings:
            settings.write("set -g status off\nset -g default-terminal xterm-256color\nset -g escape-time 0\n")

    def __call__(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        return subprocess.check_output([*self._command, *map(str, arguments)], text=True, env=environment)

    def open(self, name, command, columns=80, rows=24, folder="/"):
        self("new-session", "-d", "-s", name, "-x", columns, "-y", rows, "-c", folder, *command)

    def resize(self, name, columns, rows):
        self("resize-window", "-t", name, "-x", columns, "-y", rows)

    def type(self, name, *keys):
        self("send-keys", "-t", name, *keys)

    def text(self, name, *options):
        return self("capture-pane", "-p", "-t", name, *options)

    def shows(self, name, text):
        until(lambda: text in self.text(name))

    def modes(self, name):
        return self("display", "-p", "-t", name, " ".join(f"{flag}=#{{{flag}}}" for flag in _FLAGS.split())).split()

    def state(self, name):
        """Each row as the styles and texts in it, less the blanks at its end."""
        rows = list(AnsiDecoder().decode(self.text(name, "-e")))
        for row in rows:
            row.rstrip()
        return [re.sub(r"\[(\S[^]]*)]\[/\1]", "", row.markup) for row in rows], self.modes(name)

    def assert_alike(self, one, other):
        with suppress(AssertionError):
            until(lambda: self.state(one) == self.state(other), 15)
        ours, theirs = ([*lines, *modes] for lines, modes in map(self.state, (one, other)))
        assert ours == theirs, [pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]]


@pytest.fixture
def tmux():
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        yield (server := Tmux(folder))
        with suppress(subprocess.CalledProcessError):
            server("kill-server")
