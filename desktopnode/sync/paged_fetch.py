"""Collects the pages of one snapshot or long delta. Nothing is handed on until all of it is here."""

from collections.abc import Callable
from concurrent.futures import Future

from stead.actors.links.session import HostSession
from stead.desktopnode.sync.quota import MAX_HOST_BYTES, too_large, weight
from stead.messages import codec
from stead.messages.errors import BadMessage, SteadError
from stead.messages.protocol import Fetch, HostPosition, Page, RecordChanges, Reply

_MAX_PAGES = 100_000


class PagedFetch:
    def __init__(self, session: HostSession, since: int | None, post: Callable[[Callable[[], None]], None]) -> None:
        self.result: Future[tuple[HostPosition, RecordChanges]] = Future()
        self._session = session
        self._post = post
        self._first: tuple[HostPosition, Page] | None = None
        self._pages = self._bytes = 0
        self._ask(Fetch(since=since))

    def _ask(self, fetch: Fetch) -> None:
        answer = self._session.call(Fetch.verb, codec.encode(fetch))
        answer.add_done_callback(lambda _: self._post(lambda: self._on_answer(answer)))

    def _on_answer(self, answer: Future[Reply]) -> None:
        try:
            position, first = self._add(answer.result())
        except SteadError as error:
            self.result.set_exception(error)
            return
        if self._pages < first.count:
            self._ask(Fetch(transfer=first.transfer, index=self._pages))
        else:
            self.result.set_result((position, first.changes))

    def _add(self, reply: Reply) -> tuple[HostPosition, Page]:
        if reply.failure:
            raise SteadError.from_failure(reply.failure)
        page = codec.decode(reply.body, Page)
        self._first = self._first or (reply.position, page)
        whole, part = self._first[1].changes, page.changes
        if (part.since, part.revision) != (whole.since, whole.revision) or part.revision > reply.position.revision:
            raise BadMessage("The pages of a transfer do not belong together.")
        if part is not whole:
            whole.records.extend(part.records)
            whole.removed.extend(part.removed)
            whole.looked.extend(part.looked)
            whole.released.extend(part.released)
        self._pages += 1
        self._bytes += weight(part)
        if self._bytes > MAX_HOST_BYTES or page.count > _MAX_PAGES:
            raise too_large()
        return self._first
