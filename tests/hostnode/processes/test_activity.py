import pytest

from stead.hostnode.attention.watcher import AttentionWatcher
from stead.messages.process import SendInput
from stead.messages.terminal import TerminalSize
from tests.support.process_host import shell
from tests.support.waiting import until


@pytest.fixture
def heard(monkeypatch):
    """All but plain output, as (kind, text). Ask for it before the host."""
    heard, hear = [], AttentionWatcher._hear

    def listen(watcher, process, activity):
        if activity.kind.value != "output":
            heard.append((activity.kind.value, activity.text))
        hear(watcher, process, activity)

    monkeypatch.setattr(AttentionWatcher, "_hear", listen)
    return heard


def test_bells_notifications_and_a_persons_input_are_heard_in_order(heard, host, work):
    script = r"stty -echo; seq 50000; printf '\a'; read -r line; printf '\033]9;Done\a'"
    process = host.start(work, shell(script), terminal=TerminalSize())
    until(lambda: heard)
    host.call(SendInput(process, "writer", 1, b"\x1b[I\x1b[<35;1;2M\x1b[?62;22c\x1b[3;1R\x1b]11;rgb:0/0/0\x1b\\"))
    host.call(SendInput(process, "writer", 2, b"\r"))
    host.ended(process)
    assert heard == [("bell", ""), ("input", ""), ("notification", "Done")]


def test_a_host_that_starts_hears_what_it_missed_and_nothing_twice(heard, host, work, tmp_path):
    script = rf"printf '\a'; until [ -e {tmp_path}/go ]; do sleep 0.01; done; printf '\033]9;Away\a'; cat"
    process = host.start(work, shell(script), terminal=TerminalSize())
    until(lambda: heard)
    host.node.close()
    (tmp_path / "go").touch()
    until(lambda: b"Away" in (host.home / "host" / "processes" / process / "0.log").read_bytes())
    host.open()
    until(lambda: len(heard) > 1)
    assert heard == [("bell", ""), ("notification", "Away")]
