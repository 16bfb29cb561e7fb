"""A real nats-server on a free loopback port."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from tests.support.waiting import until

USER, PASSWORD = "stead", "not-a-secret"
LOGIN = f"authorization {{ user: {USER}, password: {PASSWORD} }}"


def free_port():
    """Below the range that the system hands to outgoing connections, which could take it during a restart."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 22_000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """`settings` replaces the one user and password with any other part of a configuration."""

    def __init__(self, folder, *, max_payload=2**20, settings=LOGIN):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"nats://{USER}:{PASSWORD}@127.0.0.1:{self.port}"
        self.max_payload = max_payload
        self.settings = settings
        self.process = None
        self._config = self.folder / f"nats-{self.port}.conf"
        self._log = self.folder / f"nats-{self.port}.log"

    def start(self):
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        assert program, "nats-server is not installed"
        self._write_config()
        with open(self._log, "wb") as log:
            self.process = subprocess.Popen([program, "-c", self._config], stdout=log, stderr=log)
        until(lambda: "Server is ready" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def reload(self):
        before = self.log.count("Reloaded server configuration")
        self._write_config()
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.log.count("Reloaded server configuration") > before)

    def kill(self):
        self._end(signal.SIGKILL)

    def stop(self):
        self._end(signal.SIGINT)

    def _end(self, number):
        if self.process:
            self.process.send_signal(number)
            self.process.send_signal(signal.SIGCONT)
            self.process.wait()
            self.process = None

    def _write_config(self):
        listen = json.dumps(f"127.0.0.1:{self.port}")
        self._config.write_text(f"listen: {listen}\nmax_payload: {self.max_payload}\n{self.settings}\n")

    def __enter__(self):
        return self if self.process else self.start()

    def __exit__(self, *_):
        self.kill()
