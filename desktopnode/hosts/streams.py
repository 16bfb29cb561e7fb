"""Bytes in bulk: from a host, and from one host to another."""

import hashlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from stead.actors.links.streams.frames import Bytes
from stead.actors.links.streams.stream import Stream
from stead.desktopnode.hosts.patience import Patience
from stead.messages.errors import BadMessage, SteadError, TooLarge
from stead.messages.stream import ReadOffer, ReleaseOffer, StreamOffer, Upload, WriteUpload

OnProgress = Callable[[int, int], object]  # the bytes that are done, and all of them

_MAX_WHOLE_BYTES = 256 * 2**20


def read_offer(source: Patience, offer: StreamOffer) -> Iterator[bytes]:
    try:
        with closing(_offered(source, offer, 0)) as chunks:
            yield from map(bytes, chunks)
    except GeneratorExit:
        source.when_dropped(lambda: _release(source, offer))
        raise
    _release(source, offer)


def read_whole(source: Patience, offer: StreamOffer) -> bytes:
    if offer.size > _MAX_WHOLE_BYTES:
        host = source.connection.session.host
        raise TooLarge(f"Host {host} offers {offer.size} bytes, and the limit is {_MAX_WHOLE_BYTES}.", hint="")
    return b"".join(read_offer(source, offer))


def relay(
    source: Patience, offer: StreamOffer, target: Patience, purpose: str, on_progress: OnProgress | None
) -> Upload:
    def read_from(offset: int) -> Generator[Bytes, None, None]:
        try:
            yield from _offered(source, offer, offset)
        except SteadError as error:
            raise _SourceFailed from error

    try:
        sent = _send(target, upload_named(purpose, offer.size, offer.digest), read_from, on_progress)
    except _SourceFailed as failure:
        raise failure.__cause__ or failure from None
    _release(source, offer)
    return sent


class _SourceFailed(Exception):
    """The source has had its patience, so the target's must not begin it again."""


def upload_named(purpose: str, size: int, digest: str) -> Upload:
    """By its content, so that the same command finds what it had sent before, and other bytes never do."""
    return Upload(hashlib.sha256(f"{digest} {purpose}".encode(errors="surrogateescape")).hexdigest(), size, digest)


def _offered(source: Patience, offer: StreamOffer, offset: int) -> Generator[Bytes, None, None]:
    def read(stream: Stream) -> Iterator[Bytes]:
        nonlocal offset
        for chunk in source.chunks(stream):
            offset += len(chunk)
            if offset > offer.size:
                break
            yield chunk
        if offset != offer.size:
            raise BadMessage(f"Host {source.connection.session.host} did not send the {offer.size} bytes it offered.")

    if offer.inline is None:
        yield from source.resuming(lambda stream_id: ReadOffer(stream_id, offer.id, offset), read)
    elif rest := offer.inline[offset:]:
        yield rest


def _release(source: Patience, offer: StreamOffer) -> None:
    if offer.inline is None:
        source.connection.send(ReleaseOffer(offer.id))


def _send(
    target: Patience,
    upload: Upload,
    read_from: Callable[[int], Generator[Bytes, None, None]],
    on_progress: OnProgress | None,
) -> Upload:
    def write(stream: Stream) -> Iterator[int]:
        answers = target.chunks(stream)
        if len(answer := next(answers, b"")) != 8 or (start := int.from_bytes(answer)) > upload.size:
            raise BadMessage(f"Host {target.connection.session.host} claims more of an upload than there is.")
        if start < upload.size:
            with closing(read_from(start)) as chunks:
                for chunk in chunks:
                    target.write(stream, chunk)
                    yield start + stream.outgoing.delivered
        stream.finish()
        if next(answers, None):
            raise BadMessage(f"Host {target.connection.session.host} answered an upload with bytes of its own.")
        yield upload.size

    with closing(target.resuming(lambda stream_id: WriteUpload(stream_id, upload), write)) as progress:
        for done in progress:
            if on_progress:
                on_progress(done, upload.size)
    return upload
