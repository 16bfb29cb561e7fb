"""A host's ends of its streams, and `host.streams`, through which a handler gives and takes bytes in bulk."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stead.actors.clock import Clock
from stead.actors.links.interface import Respond
from stead.actors.links.streams.frames import unpack_frame
from stead.actors.links.streams.stream import LANE_ID_BYTES, Stream, StreamLane, disown
from stead.hostnode.runtime.call import Call
from stead.hostnode.runtime.stream_files import StreamFiles
from stead.messages.errors import Closed, SteadError
from stead.messages.protocol import ENVELOPE_BYTES
from stead.messages.stream import (
    MAX_HOST_STREAMS,
    MAX_INLINE_BYTES,
    OpenStream,
    StreamOffer,
    Upload,
    check_size,
    limit_reached,
)

log = logging.getLogger(__name__)

_IDLE_LANES = 16


class HostStreams:
    def __init__(self, files: StreamFiles, clock: Clock) -> None:
        self.files = files
        self._clock = clock
        self._lanes: dict[bytes, StreamLane] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def offer(self, source: bytes | Path, call: Call | None = None) -> StreamOffer:
        """A file is the stream's from here on, and is moved: one from `new_file` without a copy.

        With `call`, what rides inside the offer also fits a link that carries unusually small messages.
        """
        size = len(source) if isinstance(source, bytes) else source.stat().st_size
        room = min(MAX_INLINE_BYTES, call.max_result_bytes // 2) if call else MAX_INLINE_BYTES
        offer_id = os.urandom(32).hex()
        try:
            if check_size(size) <= room:
                data = source if isinstance(source, bytes) else source.read_bytes()
                return StreamOffer(offer_id, len(data), hashlib.sha256(data).hexdigest(), data)
            return StreamOffer(offer_id, size, self.files.keep_offer(offer_id, source))
        finally:
            if isinstance(source, Path):
                source.unlink(missing_ok=True)

    def new_file(self) -> Path:
        """A private path at which to write something to offer. It is cleared away if it never is."""
        return self.files.new_path()

    @contextmanager
    def claim(self, upload: Upload) -> Iterator[Path]:
        """The file is removed afterwards. After a failure it stays, so that the next try sends nothing."""
        path = self.files.finished_upload(upload)
        yield path
        path.unlink(missing_ok=True)

    @contextmanager
    def claim_arriving(self, upload: Upload) -> Iterator[int]:
        """As `claim`, for one that is still on its way. It gives a pipe, which ends early if the upload stalls."""
        reading, writing = os.pipe()

        def feed() -> None:
            with suppress(OSError, SteadError), open(writing, "wb") as pipe:
                for data in self.files.follow_upload(upload):
                    pipe.write(data)
                    pipe.flush()

        threading.Thread(target=feed, name="stead-arriving", daemon=True).start()
        try:
            yield reading
        finally:
            os.close(reading)
        self.files.finished_upload(upload).unlink()

    def serve(self, verb: OpenStream[Any], call: Call, work: Callable[[Stream], object]) -> None:
        """Runs the work on a thread of the stream's own. What it raises is raised on the desktop."""
        with self._lock:
            if self._is_closed:
                raise Closed("The host is stopping.")
            lane = self._lane(verb.stream[:LANE_ID_BYTES], call)
            if verb.stream in lane.streams:
                return
            if sum(len(each.streams) for each in self._lanes.values()) >= MAX_HOST_STREAMS:
                raise limit_reached(MAX_HOST_STREAMS, "streams open on the host")
            stream = lane.open(verb.stream)
        threading.Thread(target=_run, args=(stream, work), name="stead-stream", daemon=True).start()

    def hear(self, packed: bytes, respond: Respond) -> None:
        frame = unpack_frame(packed)
        lane = self._lanes.get(frame.stream[:LANE_ID_BYTES])
        if lane and frame.stream in lane.streams:
            lane.send = respond  # the desktop may have connected anew
            lane.hear(frame)
        else:
            disown(frame, respond)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for lane in self._lanes.values():
                lane.abort(Closed("The host stopped."))

    def _lane(self, lane_id: bytes, call: Call) -> StreamLane:
        """An idle one is kept a while for what its window has learnt."""
        max_payload = call.max_result_bytes + ENVELOPE_BYTES
        lane = self._lanes.get(lane_id) or StreamLane(self._clock, call.respond, max_payload)
        lane.send, lane.max_payload = call.respond, max_payload
        for idle in [key for key, each in self._lanes.items() if not each.streams][:-_IDLE_LANES]:
            del self._lanes[idle]
        self._lanes[lane_id] = lane
        return lane


def _run(stream: Stream, work: Callable[[Stream], object]) -> None:
    with stream:
        try:
            work(stream)
            stream.finish()
            stream.drain()
        except Exception as error:
            if not isinstance(error, SteadError | OSError):
                log.exception("A stream failed")
            stream.abort(SteadError.wrap(error))
