"""Runs `stead-host` as a process of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.waiting import until

STEAD_HOST = [sys.executable, "-P", "-m", "stead.hostnode.cli"]


def stead_host(*args, code=0, env=None, input=""):
    environment = os.environ | (env or {})
    result = subprocess.run([*STEAD_HOST, *args], capture_output=True, text=True, env=environment, input=input)
    assert result.returncode == code, f"stead-host {args}: {result.stdout}{result.stderr}"
    return result


class Serving:
    """`stead-host serve --json`, from when it serves until the block ends."""

    def __init__(self, home, *args, url=None):
        folder = Path(tempfile.mkdtemp(prefix="logs-", dir=Path.cwd()))
        self.log, self.errors = folder / "out", folder / "err"
        environment = os.environ | {"STEAD_HOME": str(home), "STEAD_NATS_URL": url or ""}
        with open(self.log, "wb") as log, open(self.errors, "wb") as errors:
            command = [*STEAD_HOST, "serve", "--json", *args]
            self.process = subprocess.Popen(command, stdout=log, stderr=errors, env=environment)

    def entries(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def logged(self, words):
        def entry():
            assert self.process.poll() is None, self.log.read_text() + self.errors.read_text()
            return next((entry for entry in self.entries() if words in entry.get("message", "")), None)

        return until(entry)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait()

    def __enter__(self):
        try:
            self.logged("Serving")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def __exit__(self, *_):
        self.stop()
