"""The environment that a command or script gets. It holds secrets, so it is never stored or logged."""

import logging
import os
import pwd
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stead.messages.errors import InvalidInput

log = logging.getLogger(__name__)

# These describe where the caller stood, such as inside a git hook or another workspace.
_WITHHELD = (
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
    "OLDPWD",
    "STEAD_NATS_URL",
    "STEAD_PORT",
)
_GIVEN_TO_A_LOGIN = ("HOME", "LANG", "LC_ALL", "PATH", "SSH_AUTH_SOCK", "STEAD_HOME", "TMPDIR", "TZ", "XDG_RUNTIME_DIR")
_PROFILES = (
    "/etc/profile",
    "/etc/profile.d",
    "~/.bash_login",
    "~/.bash_profile",
    "~/.bashrc",
    "~/.config/fish/config.fish",
    "~/.profile",
    "~/.zprofile",
    "~/.zshenv",
)
_MARKER = "stead-environment-follows"
_LOGIN_LIMIT_S = 10.0


def compose(base: Mapping[str, str], *additions: Mapping[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in base.items() if name not in _WITHHELD}
    for addition in additions:
        environment.update(addition)
    for name, value in environment.items():
        if not name or "=" in name or "\0" in name + value:
            raise InvalidInput(f"{name.partition('=')[0][:80]!r} cannot be an environment variable as given.")
    return environment


class LoginEnvironment:
    """A login shell's, captured when first needed and again after a profile was edited."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._captured: tuple[list[int | None], dict[str, str]] | None = None

    def get(self) -> dict[str, str]:
        with self._lock:
            versions = [_modified_at(profile) for profile in _PROFILES]
            if self._captured is None or self._captured[0] != versions:
                self._captured = (versions, _capture(_before_login()))
            return self._captured[1]


def _modified_at(profile: str) -> int | None:
    try:
        return os.stat(os.path.expanduser(profile)).st_mtime_ns
    except OSError:
        return None


def _before_login() -> dict[str, str]:
    """The rest of the host node's own environment is that of whoever started it, and stays with it."""
    environment = {"HOME": os.path.expanduser("~"), "PATH": os.defpath, "SHELL": "/bin/sh"}
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid())
        environment |= {"USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell or "/bin/sh"}
    return environment | {name: os.environ[name] for name in (*_GIVEN_TO_A_LOGIN, "SHELL") if os.environ.get(name)}


def _capture(environment: dict[str, str]) -> dict[str, str]:
    shell = environment["SHELL"]
    # A file and not a pipe, which an agent that the profile starts would keep open.
    with tempfile.TemporaryFile() as output:
        try:
            login = subprocess.Popen(
                [f"-{Path(shell).name}", "-c", f"echo {_MARKER}; /usr/bin/env -0"],
                executable=shell,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd="/",
                start_new_session=True,
            )
            login.wait(_LOGIN_LIMIT_S)
        except subprocess.TimeoutExpired:
            os.killpg(login.pid, signal.SIGKILL)
            login.wait()
        except OSError as error:
            log.warning("The login shell %s cannot start: %s", shell, error.strerror)
        output.seek(0)
        entries = os.fsdecode(output.read()).partition(f"{_MARKER}\n")[2].split("\0")[:-1]
    if not entries:
        log.warning("The login shell %s gave no environment, so commands get a minimal one", shell)
    return {name: value for name, _, value in (entry.partition("=") for entry in entries) if name} or environment
