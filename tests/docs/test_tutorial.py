"""Types the tutorial's commands into one bash, and compares what each prints with the page."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.generator.files import ROOT
from tests.support.broker import free_port, is_listening
from tests.support.fixtures import stop_any_host
from tests.support.process_host import end_processes_under
from tests.support.waiting import until

PAGE_PORT, PAGE_HOME, PAGE_FOLDER, LEFT_OUT = "4333", "/home/you", "stead-tour", "..."
ENDED = "The command ended with"


def steps(page):
    """Each command, which goes on in lines that begin with `> `, and the output below it."""
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for command, output in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            yield command.replace("\n> ", "\n"), output


def masked(output):
    """Without ids, ages, the widths of columns, and lines of progress, which come only when a step is slow."""
    output = re.sub(r"\b[0-9a-f]{7,40}\b", "ID", output)
    output = re.sub(r"\b\d+[sm]\b", "AGE", output)
    return [" ".join(line.split()) for line in output.splitlines() if not line.endswith(" ...")]


def matches(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line == LEFT_OUT else re.escape(f"{line}\n") for line in masked(shown))
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in masked(printed)))


@pytest.fixture
def type_in(tmp_path, monkeypatch, pytestconfig):
    programs = Path(pytestconfig.getoption("programs") or Path(sys.executable).parent)
    assert (programs / "stead").exists() and (programs / "stead-host").exists()
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}:/usr/sbin")
    monkeypatch.setenv("COLUMNS", "80")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], cwd=Path.home(), encoding="utf-8", start_new_session=True, **pipes) as shell:

        def run(command):
            print(f"{{ {command}}} </dev/null; echo {ENDED} $?", file=shell.stdin, flush=True)
            printed = ""
            while ENDED not in printed:
                line = shell.stdout.readline()
                assert line, printed
                printed += line
            printed, _, code = printed.partition(ENDED)
            assert int(code) == 0, f"$ {command}{printed}"
            return printed

        yield run
        os.killpg(shell.pid, signal.SIGKILL)  # with the servers, if the test failed before the page's clean-up
    stop_any_host(Path.home() / PAGE_FOLDER / "laptop")
    end_processes_under(tmp_path)


def test_the_tutorial_prints_what_it_shows(type_in):
    port, folder = free_port(), Path.home() / PAGE_FOLDER
    page = (ROOT / "docs/tutorial.md").read_text().replace(PAGE_PORT, str(port))
    typed = list(steps(page))
    assert len(typed) == page.count("\n$ ") > 0
    for command, shown in typed:
        printed = type_in(command).replace(str(Path.home()), PAGE_HOME)
        assert matches(shown, printed), f"$ {command}{printed}"
        # A reader takes longer to type the next command than a server takes to start.
        if "stead broker serve" in command:
            until(lambda: is_listening(port))
        if "stead-host serve" in command:
            until(lambda: (log := folder / "box.log").exists() and "Connected to the broker" in log.read_text())
    assert not folder.exists()
