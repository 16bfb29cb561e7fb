"""A loopback proxy that makes a link long, narrow or broken. As a program it prints its URL: `URL ROUND_TRIP_S`."""

import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress


class SlowLink:
    """`url` leads to the same server as the one given. Its queue has no limit, as with the worst of routers."""

    def __init__(self, url, *, round_trip_s=0.0, bytes_per_s=None):
        self.round_trip_s, self.bytes_per_s = round_trip_s, bytes_per_s
        self.carried = 0
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        start, _, port = url.rpartition(":")
        self._port, self.url = int(port), f"{start}:{self._listener.getsockname()[1]}"
        _in_background(self._accept)

    def cut(self):
        """Ends every connection, and loses what was on its way."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def _accept(self):
        while True:
            near = self._listener.accept()[0]
            self._sockets.append(near)
            try:
                self._sockets.append(far := socket.create_connection(("127.0.0.1", self._port)))
            except OSError:
                near.close()
                continue
            for source, target in ((near, far), (far, near)):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _in_background(self._take, source, on_its_way := queue.SimpleQueue())
                _in_background(self._deliver, on_its_way, target)

    def _take(self, source, on_its_way):
        free_at = 0.0
        with suppress(OSError):
            while data := source.recv(4096 if self.bytes_per_s else 2**20):
                free_at = max(free_at, time.monotonic()) + len(data) / (self.bytes_per_s or float("inf"))
                on_its_way.put((free_at + self.round_trip_s / 2, data))
        on_its_way.put(None)

    def _deliver(self, on_its_way, target):
        for due_at, data in iter(on_its_way.get, None):
            if (early_s := due_at - time.monotonic()) > 0:
                time.sleep(early_s)
            target.sendall(data)
            self.carried += len(data)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def delayed(url, round_trip_s):
    """Yields the URL of one in a process of its own, so that it takes no turns from what is being timed."""
    command = [sys.executable, "-P", __file__, url, str(round_trip_s)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:
        yield proxy.stdout.readline().strip()


def _in_background(work, *arguments):
    def run():
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


if __name__ == "__main__":
    print(SlowLink(sys.argv[1], round_trip_s=float(sys.argv[2])).url, flush=True)
    sys.stdin.read()
