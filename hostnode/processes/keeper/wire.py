"""What a keeper and a host tell each other. A keeper outlives upgrades, so add to this and change nothing."""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Message = tuple["Any", ...]

STATE_FILE = "state"
STATE_BYTES = 2048  # the keeper's part of that file; the host's description of the process follows

# From the host.
LAUNCH = "launch"  # arguments, environment, folder, terminal size, open input, followed, wait for GO, inheritance
GO = "go"
CANCEL = "cancel"  # why it will never start
STOPPING = "stopping"
INPUT = "input"  # writer, number, data, close
RESIZE = "resize"  # columns, rows
INTERRUPT = "interrupt"
CONTINUE = "continue"  # for a program that has suspended itself
WATCH = "watch"  # asks for one GREW once the log is longer than this
HEARD = "heard"  # how far the host has read a terminal's log; the command is then kept from running far ahead
HOLD = "hold"  # the offset from which a reader still needs the log

# From the keeper.
STATE = "state"
GREW = "grew"
ACCEPTED = "accepted"  # one for each INPUT, in order

RLIMIT_LOCKS = 10
INHERITED_MARKS = range(2**60, 2**60 + 2**61 - 1)

_MARSHAL_VERSION = 4


class State:
    """Each field has its default here, and an instance holds only those that were set."""

    keeper_pid = 0  # set before the command can start, so without it the command never ran
    command_pid = 0  # also the number of its session
    began_at = 0.0
    started = False
    stopped = False
    exit_code: int | None = None
    ended_at: float | None = None
    end_offset = 0
    problem = ""
    modes: tuple[int, ...] = ()
    kitty_flags: tuple[int, ...] = ()  # the stack of the screen that is shown
    other_keys = 0
    terminal_path = ""
    left_nothing = False  # certainly no process that it started is alive

    def __init__(self, fields: "dict[str, Any] | None" = None) -> None:
        vars(self).update(fields or {})

    def save(self, descriptor: int) -> None:
        """In place, so that it works on a full disk."""
        os.pwrite(descriptor, marshal.dumps(vars(self), _MARSHAL_VERSION), 0)

    @staticmethod
    def load(content: bytes) -> "State":
        return State(marshal.loads(content) if content[0] else None)


def frame(*message: "Any") -> bytes:
    body = marshal.dumps(message, _MARSHAL_VERSION)
    return len(body).to_bytes(4) + body


def take_messages(received: bytearray) -> list[Message]:
    """Removes the whole frames from the buffer."""
    messages = []
    while len(received) >= (end := 4 + int.from_bytes(received[:4])):
        messages.append(marshal.loads(received[4:end]))
        del received[:end]
    return messages


def inherited_mark(process_id: str) -> int:
    """On Linux, a command's limit on file locks, which the kernel no longer enforces.

    Every descendant inherits it and shows it, also after `setsid`, `env -i` or rewriting its own title.
    """
    return INHERITED_MARKS[int(process_id.replace("-", ""), 16) % (INHERITED_MARKS.stop - INHERITED_MARKS.start)]


def set_inherited_mark(process_id: str) -> None:
    if sys.platform == "linux":
        import resource

        try:  # noqa: SIM105 (contextlib is slow to import)
            resource.setrlimit(RLIMIT_LOCKS, (inherited_mark(process_id), resource.RLIM_INFINITY))
        except ValueError:  # the system has a hard limit, so only ancestry can tell
            pass
