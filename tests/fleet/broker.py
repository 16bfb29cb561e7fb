"""The broker's entry point: ADDRESS DESKTOP_FOLDER HOST_FOLDER... Each folder gets the token of its namesake."""

import os
import subprocess
import sys
from pathlib import Path

from stead.actors.state.home import write_atomically


def invite(role, folder, *options):
    if not (folder / "token").exists():
        token = subprocess.check_output(["stead", "broker", "invite", role, folder.name, "--replace", *options])
        write_atomically(folder / "token", token)


def main(address, desktop, *hosts):
    if not (Path.home() / ".stead/broker/members.json").exists():
        subprocess.check_call(["stead", "broker", "init", "--address", address])
    for host in hosts:
        invite("host", Path(host))
    invite("desktop", Path(desktop), *(f"--host={Path(host).name}" for host in hosts))
    os.execvp("stead", ["stead", "broker", "serve"])


if __name__ == "__main__":
    main(*sys.argv[1:])
