"""How a process tells its host something. Hooks call this often, so it loads next to nothing.

A report is a file in the process's own folder, so it needs no desktop and waits for a host that is restarting. A line
in a named pipe then wakes the host. Each kind of report has its own file names, and a host leaves alone those it does
not know.
"""

import json
import os
import time

FOLDER_VARIABLE = "STEAD_PROCESS_FOLDER"
REPORTS_FOLDER = "reports"
STATE_REPORT = "state"  # only the latest counts, so each replaces the last
WAKE_PIPE = "reports.pipe"  # beside the folder of all processes
FORMAT_VERSION = 1
STATES = ("working", "waiting", "finished")
MAX_TEXT_CHARS = 300


def report(state: str, text: str = "") -> None:
    """From inside a process that Stead runs, says that it is `working`, `waiting` or `finished`.

    The first 300 characters of the text are shown with that. It needs no desktop, and no host that is running.
    """
    if state not in STATES:
        from stead.messages.errors import InvalidInput

        raise InvalidInput(f"A report is one of {', '.join(STATES)}, and not {state!r}.", hint="stead report --help")
    _leave(STATE_REPORT, {"state": state, "text": text[:MAX_TEXT_CHARS].encode(errors="replace").decode()})


def _leave(name: str, fields: dict[str, object]) -> None:
    folder = os.environ.get(FOLDER_VARIABLE, "")
    if not os.path.isdir(folder):
        raise _nobody_to_tell(folder)
    os.makedirs(reports := os.path.join(folder, REPORTS_FOLDER), 0o700, exist_ok=True)
    draft = os.path.join(reports, f".{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(json.dumps({"version": FORMAT_VERSION, "at": time.time(), **fields}).encode())
        os.replace(draft, os.path.join(reports, name))
    finally:
        if os.path.lexists(draft):
            os.unlink(draft)
    _wake_host(folder)


def _wake_host(folder: str) -> None:
    processes, process_id = os.path.split(folder)
    try:
        pipe = os.open(os.path.join(os.path.dirname(processes), WAKE_PIPE), os.O_WRONLY | os.O_NONBLOCK)
        with open(pipe, "wb", buffering=0) as file:
            file.write(f"{process_id}\n".encode())
    except OSError:  # no host is running, and the next one looks by itself
        pass


def _nobody_to_tell(folder: str) -> Exception:
    from stead.messages.errors import NotFound, Unsupported

    if folder:
        return NotFound(f"The process that this runs in was removed, or cannot see its folder {folder}.", hint="")
    if "STEAD_PROCESS_ID" in os.environ:
        cause = f"An older Stead started this process, or {FOLDER_VARIABLE} was withheld, so it cannot report."
        return Unsupported(f"{cause} Its bell still counts.", hint="")
    return NotFound("Only a process that Stead started can report, and this is none.", hint="stead new NAME -- COMMAND")
