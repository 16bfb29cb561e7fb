"""`desk.terminals`: what a process's terminal shows, and typing into it."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.hosts.patience import PATIENCE_S, OnOutage, Patience
from stead.desktopnode.processes.api import Process, Processes
from stead.desktopnode.processes.attaching import Attachment, TerminalOutput
from stead.desktopnode.processes.keys import encode_key, encode_text
from stead.desktopnode.processes.streams import ProcessInput
from stead.messages.errors import InvalidInput, ProcessFailed, TimedOut, TooLarge
from stead.messages.hints import pasteable
from stead.messages.lists import require_list
from stead.messages.terminal import ReadKeyboard, ReadScreen, Screen, Viewer

#: Limit: The text of one `stead send`.
MAX_TEXT_CHARS = 2**20

_POLL_S = 5.0
_FRAME_S = 0.03
# A program takes what comes in one burst for a paste, or for one key, and an Enter in a paste for a new line.
_AFTER_TEXT_S, _AFTER_KEY_S = 0.2, 0.06
_READ_LIMIT_S = 5.0


class Terminals(Feature):
    def __init__(
        self, foundation: Foundation, processes: Processes, on_line: Callable[[Process, str, str | None], None]
    ) -> None:
        super().__init__(foundation)
        self._processes = processes
        self._on_line = on_line

    def screen(self, process_id: str, *, styles: bool = True) -> Screen:
        """Returns what the process's terminal shows, or showed when it ended. The process notices nothing.

        Without `styles` it has only the text, which is quicker to read, and cannot be given to `wait_for_change`.
        """
        return self._hosts.call(self._processes.require(process_id).host, ReadScreen(process_id, styles=styles))

    def wait_for_change(self, process_id: str, screen: Screen, timeout_s: float | None = None) -> Screen:
        """Returns its screen once that looks different from `screen`, or once the process has ended.

        It costs nothing while the process is quiet, and a loop around it gets at most about 30 screens a second.
        """
        patience = self._hosts.patience(self._processes.require(process_id).host)
        deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        latest = screen
        while not latest.ended and _look(latest) == _look(screen):
            if time.monotonic() >= deadline:
                raise TimedOut("The screen has not changed, and the time to wait is over.", hint="")
            self._core.journal.pause(_FRAME_S)
            wait_s = min(_POLL_S, max(0.0, deadline - time.monotonic()))
            latest = patience.call(ReadScreen(process_id, latest.offset, latest.size, wait_s))
        return latest

    def send(
        self,
        process_id: str,
        text: str = "",
        *,
        enter: bool = True,
        keys: Sequence[str] = (),
        request_id: str | None = None,
    ) -> None:
        """Types the text, then each of `keys`, such as "escape" or "ctrl-c", and then Enter, as a person would.

        Several lines are pasted, if the program takes pastes. A process with pipes gets the text and a newline.
        The same call with the same `request_id`, of up to 64 letters and digits, types only what had not yet arrived.
        A line for an agent is added to its conversation, unless it is asking for a password.
        """
        process = self._processes.require(process_id)
        if len(text) > MAX_TEXT_CHARS:
            raise TooLarge(f"A text to send has at most {MAX_TEXT_CHARS:,} characters.", hint="")
        require_list(keys, "`keys`", '["escape"]')
        patience = self._hosts.patience(process.host)
        if (keyboard := patience.call(ReadKeyboard(process_id))).is_closed:
            cause = "was started with no input" if self._processes.require(process_id).is_live else "has ended"
            raise ProcessFailed(f"{process.name} {cause}.", hint=pasteable("stead logs", process_id[:8]))
        writer = ProcessInput(patience, process_id, request_id)
        if process.terminal:
            strokes = [(encode_text(text, keyboard), _AFTER_TEXT_S)] if text else []
            strokes += [(encode_key(key, keyboard), _AFTER_KEY_S) for key in [*keys, *["enter"] * enter]]
        elif keys:
            raise InvalidInput(f"{process.name} has pipes, which take text and no keys.", hint="")
        else:
            strokes = [(text.encode(errors="surrogateescape") + b"\n" * enter, 0.0)]
        if text.strip() and enter and not keyboard.is_hidden:
            self._on_line(process, text, request_id)
        for number, (data, pause_s) in enumerate(strokes, 1):
            writer.write(data)
            if number < len(strokes):
                self._wait_until_read(patience, process_id)
                self._core.journal.pause(pause_s)

    def attach(
        self,
        process_id: str,
        viewer: Viewer,
        *,
        from_start: bool = False,
        patience_s: float = PATIENCE_S,
        on_outage: OnOutage | None = None,
    ) -> Iterator[TerminalOutput]:
        """Gives the process the viewer's size, and yields what makes a terminal show it, until it has ended.

        That is its screen and modes, and then its output, less the questions that the host answers. `from_start` yields
        all of the output instead, and paces the process. Keys go through `desk.processes.input`.
        """
        patience = partial(self._hosts.patience, self._processes.require(process_id).host, patience_s)
        return Attachment(process_id, patience, on_outage).run(viewer, from_start)

    def _wait_until_read(self, patience: Patience, process_id: str) -> None:
        deadline = time.monotonic() + _READ_LIMIT_S
        self._core.journal.pause(_FRAME_S)
        while patience.call(ReadKeyboard(process_id)).unread_bytes and time.monotonic() < deadline:
            self._core.journal.pause(_FRAME_S)


def _look(screen: Screen) -> tuple[object, ...]:
    return screen.size, screen.cursor, screen.rows, screen.title, screen.alternate
