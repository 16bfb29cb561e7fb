"""Takes what was erased out of the desktop file's search index, free space and write-ahead log."""

import logging
import threading
import time

from stead.actors.state.store import Store
from stead.messages.errors import Busy, SteadError

log = logging.getLogger(__name__)

_REST_AFTER_FAILURE_S = 60.0


class Scrubber:
    """Triggers note each erasure in `traces`. A trace moves on from the index to the pages and to the log."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._next_try_s = 0.0

    def scrub(self) -> None:
        """Its time grows with the file. Inside a transaction it does nothing, and a later call makes up for that."""
        if self._store.is_writing:
            return
        with self._lock:
            last, in_index, in_pages = self._store.rows(
                "SELECT max(number), max(place = 'index'), max(place != 'log') FROM traces"
            )[0]
            if last is None:
                return
            try:
                if in_index:
                    self._store.merge_index("message_words")
                if in_pages:
                    self._store.rewrite()
                    self._store.change("UPDATE traces SET place = 'log' WHERE number <= ?", last)
            finally:
                self._empty_log()  # also after a failure, which may have left it filling the disk
            self._store.change("DELETE FROM traces WHERE number <= ?", last)

    def try_to_scrub(self) -> None:
        if time.monotonic() >= self._next_try_s:
            try:
                self.scrub()
            except SteadError as error:
                self._next_try_s = time.monotonic() + _REST_AFTER_FAILURE_S
                log.warning("Scrubbing the desktop file is put off: %s", error)

    def _empty_log(self) -> None:
        try:
            self._store.empty_log()
        except Busy:
            raise Busy(
                f"It is deleted, but traces stay in {self._store.path} while another program is reading that. "
                "The first command after it has finished removes them.",
                hint="stead sync",
            ) from None
