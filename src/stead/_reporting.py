"""How a process tells its host something. Hooks call this often, so it loads next to nothing.

A report is a file in the process's own folder, so it needs no desktop and waits for a host that is restarting. A line
in a named pipe then wakes the host. Each kind of report has its own file names, and a host leaves alone those it does
not know.
"""

import io
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

#: Sets STEAD_PROCESS_FOLDER: Where `stead report` writes, so a sandbox must let the process write there.
FOLDER_VARIABLE = "STEAD_PROCESS_FOLDER"
REPORTS_FOLDER = "reports"
STATE_REPORT = "state"  # only the latest counts, so each replaces the last
WAKE_PIPE = "reports.pipe"  # beside the folder of all processes
FORMAT_VERSION = 1
STATES = ("working", "waiting", "finished")
#: Limit: The text that is kept of a reported state.
MAX_TEXT_CHARS = 300
SAID_FOLDER = "said"  # a file for each message, named by its number
#: Limit: A message in a conversation, and its role.
MAX_MESSAGE_CHARS, MAX_ROLE_CHARS = 1_000_000, 100
#: Limit: Messages of one process that wait on a host for the desktop, and their size. Further reports fail.
MAX_KEPT_MESSAGES, MAX_KEPT_BYTES = 5_000, 100 * 10**6

_TURN_LIMIT_S = 5.0


def report(state: str, text: str = "") -> None:
    """From inside a process that Stead runs, says that it is `working`, `waiting` or `finished`.

    The first 300 characters of the text are shown with that. It needs no desktop, and no host that is running.
    """
    if state not in STATES:
        cause = f"A report is one of {', '.join(STATES)}, and not {state!r}."
        raise _error("InvalidInput", cause, "stead report --help")
    os.makedirs(reports := os.path.join(folder := _own_folder(), REPORTS_FOLDER), 0o700, exist_ok=True)
    shown = text[:MAX_TEXT_CHARS].encode(errors="replace").decode()
    _write(os.path.join(reports, STATE_REPORT), {"state": state, "text": shown})
    _wake_host(folder)


def report_said(role: str, text: str, *, session: str = "") -> None:
    """From inside a task's agent, adds a message to its conversation. The host keeps it until the desktop has it.

    `session` is the agent's own id for the conversation, which its resume command gets as `{session}`.
    """
    check_message(role, text)
    if session and not is_session_id(session):
        raise _error("InvalidInput", "A session's id has up to 200 letters, digits and -_.: and begins with no sign.")
    if not os.path.isdir(said := os.path.join(folder := _own_folder(), SAID_FOLDER)):
        hint = "stead run NAME --as-agent -- COMMAND"
        raise _error("NotFound", "This process has no conversation: it is no task's agent, and carries none.", hint)
    fields: dict[str, object] = {"role": role, "text": text.encode(errors="replace").decode(), "session": session}
    turn = os.open(said, os.O_RDONLY)
    try:
        _wait_for_turn(turn)
        _write(os.path.join(said, str(_next_number(said))), fields)
    finally:
        os.close(turn)
    _wake_host(folder)


def read_message(hint: str = "stead report --help") -> str:
    """From standard input, and never more than could be kept."""
    with standard_input() as stream:
        text = stream.read(MAX_MESSAGE_CHARS + 2).removesuffix("\n")
    if not text:
        raise _error("InvalidInput", "There is no text: give it as an argument or on standard input.", hint)
    return text


@contextmanager
def standard_input() -> Iterator[io.TextIOWrapper]:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise _error("InvalidInput", f"Standard input is not UTF-8 text: {error.reason}.", "iconv -t UTF-8") from None


def check_message(role: str, text: str) -> None:
    if not is_role(role):
        rule = f"A message's role, such as user or assistant, is 1 to {MAX_ROLE_CHARS} characters on a line."
        raise _error("InvalidInput", rule)
    if len(text) > MAX_MESSAGE_CHARS:
        raise _error("TooLarge", f"A message may have {MAX_MESSAGE_CHARS:,} characters. Split this one into several.")


def is_role(role: str) -> bool:
    return bool(role.strip()) and role.isprintable() and len(role) <= MAX_ROLE_CHARS


def is_session_id(session: str) -> bool:
    """It becomes an argument, so it must not pass for an option."""
    return session[:1].isalnum() and len(session) <= 200 and all(each.isalnum() or each in "-_.:" for each in session)


def said_numbers(folder: str | os.PathLike[str]) -> list[int]:
    names = (name for name in os.listdir(folder) if name.isascii() and name.isdigit())
    return sorted(int(name) for name in names if len(name) < 12)


def _wait_for_turn(folder: int) -> None:
    import fcntl

    deadline = time.monotonic() + _TURN_LIMIT_S
    while True:
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise _error("Busy", "Another report of this process is stuck, so this message was not kept.") from None
            time.sleep(0.005)


def _next_number(said: str) -> int:
    numbers, sizes = said_numbers(said), []
    for number in numbers:
        with suppress(FileNotFoundError):  # the host has just handed it on
            sizes.append(os.stat(os.path.join(said, str(number))).st_size)
    if sum(map(bool, sizes)) >= MAX_KEPT_MESSAGES or sum(sizes) >= MAX_KEPT_BYTES:
        limits = f"{MAX_KEPT_MESSAGES:,} messages and {MAX_KEPT_BYTES // 10**6} MB"
        raise _error(
            "TooLarge", f"The host keeps up to {limits} of a process until its desktop has them.", "stead sync"
        )
    return numbers[-1] + 1 if numbers else 1


def _own_folder() -> str:
    if not os.path.isdir(folder := os.environ.get(FOLDER_VARIABLE, "")):
        raise _nobody_to_tell(folder)
    return folder


def _write(path: str, fields: dict[str, object]) -> None:
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            content = {"version": FORMAT_VERSION, "at": time.time(), **fields}
            file.write(json.dumps(content, ensure_ascii=False).encode())
        os.replace(draft, path)
    finally:
        if os.path.lexists(draft):
            os.unlink(draft)


def _wake_host(folder: str) -> None:
    processes, process_id = os.path.split(folder)
    try:
        pipe = os.open(os.path.join(os.path.dirname(processes), WAKE_PIPE), os.O_WRONLY | os.O_NONBLOCK)
        with open(pipe, "wb", buffering=0) as file:
            file.write(f"{process_id}\n".encode())
    except OSError:  # no host is running, and the next one looks by itself
        pass


def _nobody_to_tell(folder: str) -> Exception:
    if folder:
        return _error("NotFound", f"The process that this runs in was removed, or cannot see its folder {folder}.", "")
    if "STEAD_PROCESS_ID" in os.environ:
        cause = f"An older Stead started this process, or {FOLDER_VARIABLE} was withheld, so it cannot report."
        return _error("Unsupported", f"{cause} Its bell still counts.", "")
    cause = "Only a process that Stead started can report, and this is none."
    return _error("NotFound", cause, "stead new NAME -- COMMAND")


def _error(kind: str, message: str, hint: str | None = None) -> Exception:
    """The errors are slow to import, so they are named here and loaded for a failure alone."""
    from stead.messages import errors

    error: Exception = getattr(errors, kind)(message, hint=hint)
    return error
