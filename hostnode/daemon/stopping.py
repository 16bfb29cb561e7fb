"""How a host's process learns that it should stop."""

import os
import select
import signal


class StopSignal:
    """Takes over SIGTERM and SIGINT. It uses a pipe, since a handler that took a lock could interrupt its holder."""

    def __init__(self) -> None:
        self._receiver, sender = os.pipe()
        os.set_blocking(sender, False)
        # The system may hand a signal to any thread. This writes from there, and so wakes the one that waits.
        signal.set_wakeup_fd(sender, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)

    def wait(self, timeout_s: float | None = None) -> bool:
        return bool(select.select([self._receiver], [], [], timeout_s)[0])
