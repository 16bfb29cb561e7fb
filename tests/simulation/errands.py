"""Blocking calls of the desktop's API, such as a move, in simulated time.

Each has a thread, which runs only inside a step of its process and hands back control wherever it would wait. So one
thread runs at a time, and the seed still decides the order.
"""

import threading
from concurrent.futures import Future
from contextlib import contextmanager
from unittest import mock

from stead.desktopnode.storage.journal import Journal
from tests.simulation.world import Crash


class Errand(threading.Thread):
    """What the work raises is raised in the step that it ran in."""

    def __init__(self, process, work):
        super().__init__(daemon=True)
        self._process, self._work, self._raised = process, work, None
        self._its_turn, self._worlds_turn = threading.Lock(), threading.Lock()
        self._its_turn.acquire()
        self._worlds_turn.acquire()
        self.is_over = False
        process.errands.append(self)
        self.start()
        self._go_on_soon()

    @staticmethod
    def current():
        return thread if isinstance(thread := threading.current_thread(), Errand) else None

    def run(self):
        try:
            self._await_turn()
            self._work()
        except BaseException as error:
            self._raised = error
        self.is_over = True
        self._process.errands.remove(self)
        self._worlds_turn.release()

    def wait_for(self, future):
        if not future.done():
            future.add_done_callback(lambda _: self._go_on_soon())
            self._worlds_turn.release()
            self._await_turn()

    def go_on(self):
        """If its process has died, this ends it, which frees its locks as the system would."""
        self._its_turn.release()
        self._worlds_turn.acquire()
        if self._raised and (self._process.alive or not isinstance(self._raised, Crash)):
            raise self._raised

    def _go_on_soon(self):
        self._process.call_later(self._process.delay_s(), self.go_on)

    def _await_turn(self):
        self._its_turn.acquire()
        if not self._process.alive:
            raise Crash


@contextmanager
def waits_handed_back():
    result, exception, wait_until = Future.result, Future.exception, Journal.wait_until

    def once_done(read):
        def wait_and_read(future, timeout=None):
            if errand := Errand.current():
                errand.wait_for(future)
            return read(future, timeout)

        return wait_and_read

    def wait_for_commits(journal, condition):
        while (errand := Errand.current()) and not (journal.closed or condition()):
            change = Future()
            stop_listening = journal.listen(lambda _, change=change: change.done() or change.set_result(None))
            errand.wait_for(change)
            stop_listening()
        return wait_until(journal, condition, 0)

    with (
        mock.patch.multiple(Future, result=once_done(result), exception=once_done(exception)),
        mock.patch.object(Journal, "wait_until", wait_for_commits),
    ):
        yield
