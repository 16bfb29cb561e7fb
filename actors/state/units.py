"""The file that has the system keep a node running: for systemd, or on macOS for launchd."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from stead.actors.state.home import variable_for, write_atomically
from stead.messages.errors import InvalidInput, PathTaken
from stead.messages.hints import pasteable

_SYSTEMD_UNIT = """\
# {mark} Keep your own changes with `systemctl --user edit {name}`.
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={python} {arguments}
{environment}
Restart=on-failure
RestartSec=2
# Workspace processes outlive the service, and the end of one of them does not end it.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Service(NamedTuple):
    name: str  # such as stead-host
    description: str
    written_by: str  # a command, whose name in the file tells it from one of the user's own


class Unit(ABC):
    notes: list[str]  # how to start it by hand
    start_commands: list[list[str]]
    stop_command: list[str]  # also keeps it from starting at the next login, once the file is gone
    is_loaded_command: list[str] | None = None  # where stopping fails for a service that is not loaded
    log_hint: str

    def __init__(self, service: Service, path: Path) -> None:
        self.path = path
        self._service = service
        self._mark = f"Written by `{service.written_by}`."

    def is_written(self) -> bool:
        """Raises if the file is there and is not Stead's."""
        if not self.path.exists():
            return False
        if self._mark.encode() not in self.path.read_bytes():
            raise PathTaken(f"Stead did not write {self.path}, so it was left alone.", hint=pasteable("cat", self.path))
        return True

    def write(self, home: Path, arguments: list[str], variables: Mapping[str, str | None]) -> None:
        """`arguments` are this Python's. Only its user can read the file, since it may hold the broker's login."""
        self.is_written()
        environment = {**variable_for(home), "PATH": os.environ.get("PATH"), **variables}
        content = self._content(["-P", *arguments], {key: value for key, value in environment.items() if value})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, content)

    @abstractmethod
    def _content(self, arguments: list[str], environment: dict[str, str]) -> bytes: ...


def unit_for(service: Service) -> Unit:
    return LaunchdAgent(service) if sys.platform == "darwin" else SystemdUnit(service)


class SystemdUnit(Unit):
    def __init__(self, service: Service) -> None:
        settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        name, control = f"{service.name}.service", ["systemctl", "--user"]
        super().__init__(service, Path(settings, "systemd", "user", name))
        self.notes = [
            f"Start it with: systemctl --user daemon-reload && systemctl --user enable --now {name}",
            "Keep it running while you are logged out with: loginctl enable-linger",
        ]
        self.start_commands = [[*control, "daemon-reload"], [*control, "enable", name], [*control, "restart", name]]
        self.stop_command = [*control, "disable", "--now", name]
        self.log_hint = f"journalctl --user -u {name}"

    def _content(self, arguments: list[str], environment: dict[str, str]) -> bytes:
        text = _SYSTEMD_UNIT.format(
            mark=self._mark,
            name=self._service.name,
            description=self._service.description,
            python=_quoted(sys.executable),
            arguments=" ".join(arguments),
            environment="\n".join(f"Environment={_quoted(f'{key}={value}')}" for key, value in environment.items()),
        )
        return os.fsencode(text)


class LaunchdAgent(Unit):
    def __init__(self, service: Service) -> None:
        library, domain = Path(os.path.expanduser("~/Library")), f"gui/{os.getuid()}"
        self._label = service.name.replace("-", ".")
        super().__init__(service, library / "LaunchAgents" / f"{self._label}.plist")
        self._log = library / "Logs" / f"{service.name}.log"
        target = f"{domain}/{self._label}"
        self.notes = [
            f"Start it with: {pasteable('launchctl bootstrap', domain, self.path)}",
            f"It then runs whenever you are logged in. Stop it with: launchctl bootout {target}",
        ]
        self.start_commands = [["launchctl", "enable", target], ["launchctl", "bootstrap", domain, str(self.path)]]
        self.stop_command = ["launchctl", "bootout", target]
        self.is_loaded_command = ["launchctl", "print", target]
        self.log_hint = pasteable("tail", self._log)

    def _content(self, arguments: list[str], environment: dict[str, str]) -> bytes:
        import plistlib

        job = {
            "Label": self._label,
            "ProgramArguments": [sys.executable, *arguments],
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,  # workspace processes outlive the service
            "ProcessType": "Interactive",  # any other type has its CPU and disk use throttled, and so have its commands
            "ExitTimeOut": 60,
            "StandardErrorPath": str(self._log),
        }
        try:
            return plistlib.dumps(job).replace(b"<plist", f"<!-- {self._mark} -->\n<plist".encode(), 1)
        except ValueError:
            raise InvalidInput(
                "launchd cannot be given a control character, or text that is not UTF-8. Look for one in STEAD_HOME, "
                "PATH and the broker's variables.",
                hint="",
            ) from None


def _quoted(text: str) -> str:
    """As systemd.syntax(7) has it, with `%`, which begins a specifier, doubled."""
    escaped = "".join(f"\\x{ord(each):02x}" if each < " " or each in '"\\' else each for each in text)
    return f'"{escaped.replace("%", "%%")}"'
