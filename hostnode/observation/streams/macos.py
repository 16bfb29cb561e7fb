"""Streams from FSEvents.

These are watchdog's native streams. Its observer drops the flags that tell of lost events, and gives a stream one path,
where a marker needs a second.
"""

import errno
import fcntl
import os
import resource
import threading
from contextlib import suppress

import _watchdog_fsevents

from stead.hostnode.observation.streams.contract import Sink

# From FSEvents.h, fcntl.h and syslimits.h.
_MUST_SCAN, _USER_DROPPED, _KERNEL_DROPPED, _ROOT_CHANGED, _MOUNT, _UNMOUNT = 0x1, 0x2, 0x4, 0x20, 0x40, 0x80
_IS_FOLDER = 0x20000
_GET_PATH, _PATH_MAX, _OPEN_MAX = 50, 1024, 10240

_LATENCY_S = 0.001  # a refresh waits this long for its marker, and the scheduler gathers bursts
_DESCRIPTORS_PER_STREAM = 40  # one for each ancestor of its roots, and as many left for the rest of the host


class MacStreams:
    name = "FSEvents"

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft < _OPEN_MAX:  # the usual 256 would allow six streams
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_MAX, hard), hard))
        allowed = min(_OPEN_MAX, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        self._places = threading.Semaphore(allowed // _DESCRIPTORS_PER_STREAM)

    def spelling_of(self, folder: str) -> str:
        """Unlike `realpath`, this also gives the letter case that is on the disk."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return os.fsdecode(fcntl.fcntl(descriptor, _GET_PATH, bytes(_PATH_MAX)).partition(b"\0")[0])
        finally:
            os.close(descriptor)

    def open(self, roots: list[str], sink: Sink) -> "_Stream":
        try:
            return _Stream(roots, sink, self._places)
        except UnicodeError as error:
            raise OSError(errno.EILSEQ, "FSEvents takes only UTF-8 paths") from error

    def close(self) -> None:
        pass


class _Stream:
    def __init__(self, roots: list[str], sink: Sink, places: threading.Semaphore) -> None:
        self._sink = sink
        self._native = _watchdog_fsevents.Stream(roots, latency=_LATENCY_S)
        self._started = threading.Event()
        self._has_ended = False
        if not places.acquire(blocking=False):
            raise OSError(errno.ENOSPC, "Too many FSEvents streams")
        self._thread = threading.Thread(target=self._run, args=(places,), name="stream", daemon=True)
        self._thread.start()
        self._started.wait()
        if self._has_ended:
            raise OSError(errno.ENOSPC, "FSEvents refused a stream")

    def close(self) -> None:
        self._native.stop()
        self._thread.join()

    def _run(self, places: threading.Semaphore) -> None:
        try:
            with suppress(RuntimeError, SystemError):  # it could not be created, or not started
                self._native.run(self._on_events, self._started.set)
        finally:
            self._has_ended = True
            places.release()
            self._sink.on_end()
            self._started.set()

    def _on_events(self, paths: list[str], inodes: object, flags: list[int], ids: object) -> None:
        """The flags of several changes to a path come merged, so they are not asked what happened to it."""
        for path, bits in zip(paths, flags, strict=True):
            if bits & _ROOT_CHANGED:
                self._sink.on_end()
            elif bits & (_MUST_SCAN | _USER_DROPPED | _KERNEL_DROPPED | _MOUNT | _UNMOUNT):
                self._sink.on_loss()
            else:
                self._sink.on_change(path.removesuffix("/"), bool(bits & _IS_FOLDER))
