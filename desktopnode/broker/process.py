"""The nats-server process: becoming it, finding it, and making it read its configuration again."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

import tenacity

from stead.actors.links.nats.access import BrokerAccess
from stead.actors.links.nats.joining import try_login
from stead.messages.errors import BrokerError, Unsupported

_RELOAD_TIMEOUT_S = 20


def find_program() -> str:
    """Debian installs it in sbin, which most users lack on PATH."""
    search_path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if program := shutil.which("nats-server", path=search_path):
        return program
    hint = "brew install nats-server" if sys.platform == "darwin" else "sudo apt-get install nats-server"
    raise BrokerError("nats-server is not installed.", hint=hint)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[BinaryIO | None]:
    """Gives the file, or None if another process holds it and `wait` is false."""
    if sys.platform == "win32":
        raise Unsupported("A broker runs on Linux or macOS. This machine can join one.", hint="stead join")
    import fcntl

    with open(path, "a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield file if is_ours else None


def running_pid(pid_file: Path) -> int | None:
    """The server holds the file's lock for as long as it lives, so the number is never that of a later process."""
    with locked(pid_file, wait=False) as unheld:
        return None if unheld else int(pid_file.read_text())


def become_server(program: str, configuration: Path, held_pid_file: BinaryIO) -> NoReturn:
    held_pid_file.truncate(0)
    held_pid_file.write(b"%d\n" % os.getpid())
    os.set_inheritable(held_pid_file.fileno(), True)
    # A reload that is asked for before the server has set its handler must not end it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdout.flush()
    sys.stderr.flush()
    os.execv(program, [program, "--config", os.fspath(configuration)])


def reload(pid_file: Path, witness: BrokerAccess) -> None:
    """Returns once the server has stopped, or admits a login that only the new configuration holds."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((BrokerError, ProcessLookupError)),
        stop=tenacity.stop_after_delay(_RELOAD_TIMEOUT_S),
        wait=tenacity.wait_exponential(multiplier=0.02, max=1),
    )
    try:
        retrying(_signal_and_confirm, pid_file, witness)
    except tenacity.RetryError as failure:
        raise BrokerError(
            f"The running broker did not take the change, so it was not saved. {failure.last_attempt.exception()} "
            "Restart the broker and run this again.",
            hint="stead broker serve",
        ) from None


def _signal_and_confirm(pid_file: Path, witness: BrokerAccess) -> None:
    if pid := running_pid(pid_file):
        os.kill(pid, signal.SIGHUP)
        try_login(witness)
