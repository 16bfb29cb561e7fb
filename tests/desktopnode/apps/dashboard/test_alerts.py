import shlex
from contextlib import contextmanager

import pytest

from stead import TerminalSize
from stead.desktopnode.apps.dashboard import alerts
from tests.support.process_host import shell
from tests.support.waiting import until
from tests.support.window import Window

ASKS = r"""while read -r line; do printf '\033]9;%s\a' "$line"; done"""


@contextmanager
def alerting(desk):
    """What it writes to the terminal, and its complaints."""
    heard = []
    stop = alerts.Alerts(desk, heard.append, heard.append).start()
    try:
        yield heard
    finally:
        stop()


def on_attention(home, command):
    (home / "settings.toml").write_text(f"on_attention = '''{command} '''\n")


def test_each_event_is_announced_once_and_its_facts_stay_text(home, remote_site, repo, tmp_path, closing):
    desk, log = remote_site.desk, tmp_path / "log"
    log.touch()
    on_attention(home, f'echo "$STEAD_ALERT_TASK $STEAD_ALERT_STATE $STEAD_ALERT_MESSAGE" >>{shlex.quote(str(log))}')
    task = desk.tasks.create(desk.projects.add(repo, host="box").id, "$(echo x)")
    keys = desk.processes.input(desk.agents.start(task.id, shell(ASKS)).id)

    def ask(words, count):
        keys.write(words.encode() + b"\n")
        until(lambda: len(log.read_text().splitlines()) >= count)

    with alerting(desk) as one, alerting(closing(remote_site.open_desk())) as other:
        ask("`echo first`", 1)
        remote_site.stop_host()
        remote_site.start_host()
        ask("second", 2)
        until(lambda: all(heard and "second" in heard[-1] for heard in (one, other)))
    assert max(len(one), len(other)) == 2
    with alerting(desk) as restarted:
        ask("third", 3)
    assert len(restarted) == 1 and "$(echo x) is waiting: third" in restarted[0]
    assert log.read_text().splitlines() == [f"$(echo x) waiting {each}" for each in ("`echo first`", "second", "third")]


def test_a_slow_command_holds_up_no_other_and_failures_are_reported(home, desk, project, monkeypatch):
    monkeypatch.setattr(alerts, "COMMAND_LIMIT_S", 2)
    on_attention(home, '[ "$STEAD_ALERT_STATE" = failed ] && sleep 60; echo no luck >&2; exit 4')
    with alerting(desk) as heard:
        for name in ("false", "true"):
            desk.agents.start(desk.tasks.create(project.id, name).id, [name])
        until(lambda: len(heard) == 4)
    assert {each for each in heard if "on_attention" in each} == {
        "Your on_attention command ended with code 4. no luck",
        "Your on_attention command was stopped after 2 s.",
    }


def test_each_task_of_a_shared_workspace_is_announced(desk, project):
    one = desk.tasks.create(project.id, "one")
    two = desk.tasks.create(project.id, "two", workspace_id=one.workspace_id)
    with alerting(desk) as heard:
        desk.processes.input(desk.agents.start(one.id, shell(ASKS)).id).write(b"Which?\n")
        until(lambda: heard)
        desk.agents.start(two.id, ["true"])
        until(lambda: len(heard) == 2)
    assert "one is waiting: Which?" in heard[0] and "two finished" in heard[1]


def test_an_attached_process_is_announced_only_if_it_is_left_unanswered(desk, project, monkeypatch):
    monkeypatch.setattr(alerts, "UNANSWERED_S", 1.5)
    agent, heard = desk.agents.start(desk.tasks.create(project.id, "work").id, shell(ASKS)), []
    alerter, keys = alerts.Alerts(desk, heard.append, heard.append), desk.processes.input(agent.id)
    stop = alerter.start()
    with alerter.attached_to(agent.id):
        keys.write(b"answered\n")
        until(lambda: (told := desk.processes.get(agent.id).attention) and told.message == "answered")
        keys.write(b"left\n")
        until(lambda: heard)
    stop()
    assert len(heard) == 1 and "work is waiting: left" in heard[0]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, "\a\x1b]9;Stead: 4;1\\x07\\x1b\\\\x9c\a"),
        ({"VTE_VERSION": "7600"}, "\a\x1b]777;notify;Stead;4,1\\x07\\x1b\\\\x9c\a"),
        ({"TMUX": "socket"}, "\a\x1bPtmux;\x1b\x1b]9;Stead: 4;1\\x07\\x1b\\\\x9c\a\x1b\\"),
    ],
)
def test_a_text_cannot_leave_its_notification(environment, expected):
    assert alerts.notification("4;1\a\x1b\\\x9c", environment) == expected


def test_the_terminal_is_told_also_while_attached_to_another_agent(desk, project):
    other = desk.agents.start(desk.tasks.create(project.id, "other").id, shell(ASKS))
    task = desk.tasks.create(project.id, "work")
    desk.agents.start(task.id, shell("echo ready; read line"), terminal=TerminalSize())
    with Window("ui") as window:
        window.shows(b"work")
        window.type(b"G")
        window.shows(b"ready")
        window.type(b"a")
        window.shows(b"Attached to")
        desk.processes.input(other.id).write(b"Which one?\n")
        window.shows(b"other is waiting: Which one?\a")
        window.seen = b""
        window.type(b"\r")
        window.shows(b"Needs you")
        until(lambda: window.look() and desk.workspaces.get(task.workspace_id).attention is None)
        desk.processes.input(other.id).write(b"And now?\n")
        window.shows(b"other is waiting: And now?\a")
