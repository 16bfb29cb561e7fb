"""Collects the pages of one snapshot or long delta. Nothing is handed on until all of it is here."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future

from stead.actors.session import HostSession
from stead.desktopnode.sync.mirror import Cursor
from stead.messages import codec
from stead.messages.errors import BadMessage, SteadError, TooLarge
from stead.messages.protocol import Changes, Fetch, Page, Pulse, Reply

MAX_TRANSFER_BYTES = 512 * 2**20
MAX_TRANSFER_RECORDS = 2_000_000
_MAX_PAGES = 100_000


class Transfer:
    def __init__(self, session: HostSession, cursor: Cursor, post: Callable[[Callable[[], None]], None]) -> None:
        self.result: Future[tuple[Pulse, Changes]] = Future()
        self._session = session
        self._post = post
        self._first: tuple[Pulse, Page] | None = None
        self._pages = self._bytes = 0
        same_run = session.pulse is not None and session.pulse.epoch == cursor.epoch
        self._ask(Fetch(since=cursor.revision if same_run else None))

    def _ask(self, fetch: Fetch) -> None:
        answer = self._session.call(Fetch.verb, codec.encode(fetch))
        answer.add_done_callback(lambda _: self._post(lambda: self._on_answer(answer)))

    def _on_answer(self, answer: Future[Reply]) -> None:
        try:
            pulse, first = self._add(answer.result())
        except SteadError as error:
            self.result.set_exception(error)
            return
        if self._pages < first.count:
            self._ask(Fetch(transfer=first.transfer, index=self._pages))
        else:
            self.result.set_result((pulse, first.changes))

    def _add(self, reply: Reply) -> tuple[Pulse, Page]:
        if reply.failure:
            raise SteadError.from_failure(reply.failure)
        page = codec.decode(reply.body, Page)
        self._first = self._first or (reply.pulse, page)
        whole, part = self._first[1].changes, page.changes
        if whole.looked is None or part.looked is None or part.revision != whole.revision:
            raise BadMessage("The pages of a transfer do not belong together.")
        if part is not whole:
            whole.records.extend(part.records)
            whole.removed.extend(part.removed)
            whole.looked.extend(part.looked)
        self._pages += 1
        self._bytes += len(reply.body)
        items = len(whole.records) + len(whole.removed) + len(whole.looked)
        if self._bytes > MAX_TRANSFER_BYTES or items > MAX_TRANSFER_RECORDS or page.count > _MAX_PAGES:
            raise TooLarge(
                f"The host lists more than {MAX_TRANSFER_RECORDS:,} records or {MAX_TRANSFER_BYTES >> 20} MiB."
            )
        return self._first
