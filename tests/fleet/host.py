"""A host's entry point: TOKEN_FILE SWITCHES. It makes a sample repository, joins, and serves unless switched off."""

import json
import subprocess
import sys
from pathlib import Path

from stead.hostnode.daemon.stopping import StopSignal
from tests.support.git import make_repository, sealed_environment

POLL_S = 0.05


def serve_until_switched_off(switch, stop):
    """Returns the host's exit code if it ended for any other reason."""
    with subprocess.Popen(["stead-host", "serve"]) as host:
        while host.poll() is None:
            if switch.exists():
                host.kill()
                return None
            if stop.wait(POLL_S):
                host.terminate()
                break
        return host.wait()


def main(token_file, switches):
    stop = StopSignal()
    if not (Path.home() / "app").exists():
        sealed_environment(Path.home())
        make_repository(Path.home() / "app")
    with open(token_file) as token:
        switch = Path(
            switches, json.loads(subprocess.check_output(["stead-host", "join", "--json"], stdin=token))["name"]
        )
    while not stop.wait(POLL_S):
        if not switch.exists() and (code := serve_until_switched_off(switch, stop)) is not None:
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
