"""The files behind offers and uploads. They outlast a restart of the host, and go once nobody has used them a while."""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from stead.actors.links.streams.stream import Stream
from stead.messages.errors import BadMessage, Busy, DiskFull, NotFound, OutcomeClass
from stead.messages.stream import KEEP_FILES_S, MAX_KEPT_FILES, Upload, limit_reached

_READ_BYTES = 2**20
_FOLLOW_POLL_S = 0.005
_STALL_S = 3.0


class StreamFiles:
    def __init__(self, folder: Path) -> None:
        self.on_added: Callable[[], object] = lambda: None
        self._folder = folder
        self._writers: dict[str, tuple[Stream, threading.Event]] = {}
        self._lock = threading.Lock()

    def new_path(self, name: str = "") -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if len(self._kept()) >= MAX_KEPT_FILES:
            raise limit_reached(MAX_KEPT_FILES, "transfers waiting on the host")
        self.on_added()
        return self._folder / (name or f"{os.urandom(16).hex()}.new")

    def keep_offer(self, offer_id: str, source: bytes | Path) -> str:
        """Returns its digest."""
        path = self.new_path(f"{offer_id}.offer")
        if isinstance(source, bytes):
            path.write_bytes(source)
        else:
            shutil.move(source, path)
            os.utime(path)
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def send_offer(self, offer_id: str, offset: int, stream: Stream) -> None:
        try:
            with open(self._folder / f"{offer_id}.offer", "rb", buffering=0) as file:
                file.seek(offset)
                while data := file.read(_READ_BYTES):
                    os.utime(file.fileno())
                    stream.write(data)
        except FileNotFoundError:
            raise NotFound("The host no longer has what it offered. Run the command again.", hint="") from None

    def release_offer(self, offer_id: str) -> None:
        (self._folder / f"{offer_id}.offer").unlink(missing_ok=True)

    def receive_upload(self, upload: Upload, stream: Stream) -> None:
        """The latest writer wins, since the one before is most likely a command that was killed."""
        mine = (stream, threading.Event())
        with self._lock:
            earlier, self._writers[upload.id] = self._writers.get(upload.id), mine
        try:
            if earlier:
                earlier[0].abort(Busy("Another command is now sending the same bytes.", class_=OutcomeClass.TERMINAL))
                earlier[1].wait()
            self._receive(upload, stream)
        finally:
            with self._lock:
                if self._writers.get(upload.id) is mine:
                    del self._writers[upload.id]
            mine[1].set()

    def finished_upload(self, upload: Upload) -> Path:
        path = self._finished_path(upload)
        try:
            os.utime(path)
        except FileNotFoundError:
            raise NotFound("The host no longer has what was sent to it. Run the command again.", hint="") from None
        return path

    def follow_upload(self, upload: Upload) -> Iterator[bytes]:
        """Its bytes as they arrive. The last comes once all are there and right. Raises if they stop coming."""
        places = (self._folder / f"{upload.id}.part", self._finished_path(upload))
        with ExitStack() as opened:
            file, left, heard_s = None, upload.size, time.monotonic()
            while left:
                for place in () if file else places:
                    with suppress(FileNotFoundError):
                        file = file or opened.enter_context(open(place, "rb", buffering=0))
                if file and (data := file.read(min(_READ_BYTES, left if places[1].exists() else left - 1))):
                    left -= len(data)
                    yield data
                    heard_s = time.monotonic()
                elif time.monotonic() - heard_s > _STALL_S:
                    raise Busy("What was being sent has stopped arriving.")
                else:
                    time.sleep(_FOLLOW_POLL_S)

    def forget_old(self) -> None:
        for entry in self._kept():
            with suppress(FileNotFoundError):
                if time.time() - entry.stat().st_mtime > KEEP_FILES_S:
                    os.unlink(entry)

    def has_any(self) -> bool:
        return bool(self._kept())

    def _receive(self, upload: Upload, stream: Stream) -> None:
        with suppress(NotFound):
            self.finished_upload(upload)
            stream.write(upload.size.to_bytes(8))
            return
        path = self.new_path(f"{upload.id}.part")
        with open(path, "a+b") as file:
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256")
            if (lacking := upload.size - file.tell()) > (free := shutil.disk_usage(self._folder).free):
                raise DiskFull(f"The host has {free} bytes free, and this transfer needs {lacking}.")
            stream.write(min(file.tell(), upload.size).to_bytes(8))
            while file.tell() <= upload.size and (data := stream.read()):
                digest.update(data)
                file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if digest.hexdigest() != upload.digest:
            path.unlink()
            raise BadMessage("The bytes that arrived are not those that were announced. Run the command again.")
        path.rename(self._finished_path(upload))

    def _finished_path(self, upload: Upload) -> Path:
        return self._folder / f"{upload.id}-{upload.digest}.upload"

    def _kept(self) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(self._folder))
        except FileNotFoundError:
            return []
