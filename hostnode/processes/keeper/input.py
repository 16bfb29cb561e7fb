"""What waits to be written to a command's input: in order, and each send once."""

import os

_ACCEPTED_BACKLOG_BYTES = 128 * 1024
_REMEMBERED_WRITERS = 1024
_END_OF_FILE_KEY = b"\x04"


class Input:
    def __init__(self, descriptor: int, is_terminal: bool) -> None:
        self.descriptor = descriptor
        self.backlog = bytearray()
        self._is_terminal = is_terminal
        self._last_numbers: dict[str, int] = {}
        self._unanswered = 0
        self._closing = False
        self._closed = False
        self._line_is_open = False

    def add(self, writer: str, number: int, data: bytes, close: bool) -> None:
        self._unanswered += 1
        last_number = self._last_numbers.pop(writer, 0)
        self._last_numbers[writer] = max(number, last_number)
        if len(self._last_numbers) > _REMEMBERED_WRITERS:
            del self._last_numbers[next(iter(self._last_numbers))]
        if number <= last_number or self._closing:
            return
        self.backlog += data
        if data:
            self._line_is_open = not data.endswith((b"\n", b"\r"))
        if close:
            self.close()

    def close(self) -> None:
        """A terminal stays open for whoever attaches next. There the first key only ends an open line."""
        if self._is_terminal:
            self.backlog += _END_OF_FILE_KEY * (1 + self._line_is_open)
        else:
            self._closing = True

    def flush(self) -> None:
        try:
            if self.backlog:
                del self.backlog[: os.write(self.descriptor, self.backlog)]
        except BlockingIOError:
            pass
        except OSError:  # nobody reads it any more
            self.backlog.clear()
        if self._closing and not self.backlog and not self._closed:
            self._closed = True
            os.close(self.descriptor)

    def take_answers(self) -> int:
        """How many sends may be answered now. Keeping a writer waiting is what bounds the backlog."""
        count = self._unanswered if len(self.backlog) <= _ACCEPTED_BACKLOG_BYTES else 0
        self._unanswered -= count
        return count

    def forget_answers(self) -> None:
        self._unanswered = 0
