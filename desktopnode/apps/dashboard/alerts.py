"""Tells a person, once, that a task has started to need them. It runs beside the UI's loop, which attaching stops."""

import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime

import msgspec

from stead import (
    Attention,
    AttentionState,
    Closed,
    DesktopNode,
    Event,
    Snapshot,
    SteadError,
    Workspace,
    WorkspaceChanged,
)
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import printable

COMMAND_LIMIT_S = 30.0
UNANSWERED_S = 10.0
_LAST_NEWS_S = 1.0  # a process's end is heard of after the attachment has ended
_MAX_COMMANDS = 32
_MAX_TEXT_CHARS = 200

_Occasion = tuple[str, AttentionState, datetime]


class Alerts:
    """Each open dashboard rings for what happens while it is open. The one that claims an event runs the command."""

    def __init__(self, desk: DesktopNode, signal_terminal: Callable[[str], None], complain: Callable[[str], None]):
        self._desk = desk
        self._signal_terminal = signal_terminal
        self._complain = complain
        self._from_before: set[_Occasion] | None = None
        self._handled: dict[str, set[_Occasion]] = {}  # by workspace
        self._room = threading.Semaphore(_MAX_COMMANDS)
        self._attended_until: dict[str, float] = {}  # by process

    def start(self) -> Callable[[], None]:
        return self._desk.subscribe(self._on_change, with_current=True)

    @contextmanager
    def attached_to(self, process_id: str) -> Iterator[None]:
        """The person sees and hears this one themselves, so it is announced only if they leave it unanswered."""
        self._attended_until[process_id] = math.inf
        try:
            yield
        finally:
            self._attended_until[process_id] = time.monotonic() + _LAST_NEWS_S

    def _on_change(self, event: Event) -> None:
        changes = event.changes if isinstance(event, Snapshot) else [event]
        workspaces = [each.workspace for each in changes if isinstance(each, WorkspaceChanged) and each.workspace]
        if self._from_before is None:
            self._from_before = set().union(*map(_occasions, workspaces))
        for workspace in workspaces:
            for attention in _calls(workspace):
                handled = self._handled.get(workspace.id, set())
                if (occasion := _occasion(attention)) in handled:
                    continue
                self._handled[workspace.id] = handled & _occasions(workspace) | {occasion}
                if time.monotonic() < self._attended_until.get(attention.process_id, 0):
                    self._announce_later(workspace, attention)
                else:
                    self._announce(workspace, attention, is_news=occasion not in self._from_before)

    def _announce_later(self, workspace: Workspace, attention: Attention) -> None:
        def if_unanswered() -> None:
            with suppress(SteadError):
                if (now := self._desk.workspaces.get(workspace.id, host=workspace.host)) and attention in _calls(now):
                    self._announce(now, attention, is_news=True)

        timer = threading.Timer(UNANSWERED_S, if_unanswered)
        timer.daemon = True
        timer.start()

    def _announce(self, workspace: Workspace, attention: Attention, *, is_news: bool) -> None:
        is_first = False
        try:
            is_first = self._desk.attention.claim_alert(attention)
        except Closed:
            return
        except SteadError as error:
            self._complain(f"Your on_attention command was left out for {workspace.name}. {error.message}")
        facts = _facts(workspace, attention)
        if is_first or is_news:
            tasks = [each for each in workspace.tasks if each.id == facts["STEAD_ALERT_TASK_ID"]]
            message = wording.attention_message(
                msgspec.structs.replace(workspace, attention=attention, tasks=tuple(tasks))
            )
            said = (f"{facts['STEAD_ALERT_TASK']} {_VERBS[attention.state]}", message)
            self._signal_terminal(notification(": ".join(filter(None, said)), os.environ))
        if is_first:
            threading.Thread(target=self._run_command, args=[facts], name="stead-on-attention", daemon=True).start()

    def _run_command(self, facts: Mapping[str, str]) -> None:
        try:
            if command := self._desk.settings.user().on_attention:
                with self._room:
                    if failure := _run(command, facts):
                        self._complain(f"Your on_attention command {failure}")
        except (SteadError, OSError, ValueError) as error:
            self._complain(f"Your on_attention command could not start: {error}")


_VERBS = {AttentionState.WAITING: "is waiting", AttentionState.FINISHED: "finished", AttentionState.FAILED: "failed"}


def notification(text: str, environment: Mapping[str, str]) -> str:
    """A bell and one notification, since some terminals would show both forms."""
    text = printable(text)[:_MAX_TEXT_CHARS]
    knows_only_777 = "rxvt" in environment.get("TERM", "") or {"VTE_VERSION", "KONSOLE_VERSION"} & environment.keys()
    # A text that began with a number would make OSC 9 another command, and a semicolon ends a field of OSC 777.
    sequence = f"\x1b]777;notify;Stead;{text.replace(';', ',')}\a" if knows_only_777 else f"\x1b]9;Stead: {text}\a"
    if environment.get("TMUX"):
        sequence = f"\x1bPtmux;\x1b{sequence}\x1b\\"
    return f"\a{sequence}"


def _run(command: str, facts: Mapping[str, str]) -> str:
    """Returns how it failed, if it did. Its output goes to a file, which a child that it leaves cannot hold up."""
    with tempfile.TemporaryFile() as output:
        running = subprocess.Popen(
            command,
            shell=True,
            env={**os.environ, **facts},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = running.wait(COMMAND_LIMIT_S)
        except subprocess.TimeoutExpired:
            with suppress(AttributeError, OSError):  # Windows has no process groups
                os.killpg(running.pid, signal.SIGKILL)
            running.kill()
            running.wait()
            return f"was stopped after {COMMAND_LIMIT_S:g} s."
        output.seek(max(0, output.seek(0, os.SEEK_END) - _MAX_TEXT_CHARS))
        last_words = output.read(_MAX_TEXT_CHARS).decode(errors="replace").strip().rpartition("\n")[2]
        return f"ended with code {code}. {last_words}".strip() if code else ""


def _facts(workspace: Workspace, attention: Attention) -> dict[str, str]:
    owner = next(each.agent_of for each in workspace.processes if each.id == attention.process_id)
    task = min(workspace.tasks, key=lambda each: each.id != owner, default=None)
    #: Sets STEAD_ALERT_TASK, STEAD_ALERT_TASK_ID, STEAD_ALERT_PROJECT, STEAD_ALERT_HOST: For `on_attention`, the task
    #: that needs you.
    #: Sets STEAD_ALERT_STATE, STEAD_ALERT_MESSAGE: For `on_attention`, the task's state and what its process said.
    facts = {
        "STEAD_ALERT_TASK": task.name if task else workspace.name,
        "STEAD_ALERT_TASK_ID": task.id if task else "",
        "STEAD_ALERT_PROJECT": workspace.project or "",
        "STEAD_ALERT_HOST": workspace.host,
        "STEAD_ALERT_STATE": attention.state.value,
        "STEAD_ALERT_MESSAGE": attention.message,
    }
    return {name: printable(value) for name, value in facts.items()}


def _calls(workspace: Workspace) -> list[Attention]:
    """The workspace speaks only for the most pressing, and tasks that share it each have an agent."""
    if workspace.delete_pending or not workspace.reachable:
        return []
    agents = {each.agent_of: each.attention for each in workspace.processes if each.agent_of}
    told = (workspace.attention, *(agents.get(task.id) for task in workspace.tasks))
    return [each for each in told if each and each.needs_person]


def _occasion(attention: Attention) -> _Occasion:
    return attention.process_id, attention.state, attention.since


def _occasions(workspace: Workspace) -> set[_Occasion]:
    return {_occasion(each.attention) for each in workspace.processes if each.attention}
