"""Turns what Claude Code and Codex give a hook into reports. Their payloads have the same shape."""

import json
import os
import select
import time
from collections import namedtuple
from contextlib import suppress

from stead._reporting import MAX_MESSAGE_CHARS, is_session_id, report, report_said

Event = namedtuple("Event", ("state", "summary", "role", "text", "session"), defaults=("", "", "", ""))

_MAX_PAYLOAD_BYTES = 32 * 2**20
_READ_LIMIT_S = 3.0
_ASKING = ("permission_prompt", "elicitation_dialog")  # idle_prompt only repeats that a turn has ended
_CUT = "\n[The rest is left out.]"


def run_hook() -> None:
    """It never fails and prints nothing, since either would reach the agent."""
    with suppress(Exception):
        if event := parse(_read_payload()):
            with suppress(Exception):  # first, so that it is there for whoever waits for the state
                if event.text:
                    report_said(event.role, event.text, session=event.session)
            report(event.state, event.summary)


def parse(payload: bytes) -> Event | None:
    try:
        fields = json.loads(payload)
    except (ValueError, RecursionError):
        return None
    name, is_subagent = _text(fields, "hook_event_name"), bool(_text(fields, "agent_id"))
    session = session if is_session_id(session := _text(fields, "session_id")) else ""
    if name == "UserPromptSubmit" and not is_subagent:
        return Event("working", "", "user", _text(fields, "prompt"), session)
    if name == "Stop" and not is_subagent:
        answer = _text(fields, "last_assistant_message")
        return Event("finished", answer.strip().partition("\n")[0], "assistant", answer, session)
    if name == "PostToolUse" and not is_subagent:  # a subagent works on while the main one asks
        return Event("working")
    if name == "Notification" and _text(fields, "notification_type") in _ASKING:
        return Event("waiting", _text(fields, "message"))
    if name in ("PreToolUse", "PermissionRequest") and _text(fields, "tool_name") == "AskUserQuestion":
        return Event("waiting", _text(fields, "tool_input", "questions", 0, "question"))
    if name == "PermissionRequest":
        subject = _text(fields, "tool_input", "command") or _text(fields, "tool_input", "file_path")
        return Event("waiting", f"Allow {_text(fields, 'tool_name') or 'this'}? {subject}".strip())
    return None


def _text(value: object, *path: str | int) -> str:
    for step in path:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    if not isinstance(value, str):
        return ""
    fitted = value if len(value) <= MAX_MESSAGE_CHARS else value[: MAX_MESSAGE_CHARS - len(_CUT)] + _CUT
    return fitted.encode(errors="replace").decode()


def _read_payload() -> bytes:
    """An agent that keeps the pipe open must not be kept waiting."""
    payload, deadline = bytearray(), time.monotonic() + _READ_LIMIT_S
    while len(payload) < _MAX_PAYLOAD_BYTES and (left_s := deadline - time.monotonic()) > 0:
        if not (select.select([0], [], [], left_s)[0] and (piece := os.read(0, 2**20))):
            break
        payload += piece
    return bytes(payload)
