"""The file that has the system keep a host running: for systemd, or on macOS for launchd."""

import os
import sys
from pathlib import Path

from stead.messages.errors import InvalidInput
from stead.messages.hints import pasteable

MARK = "Written by `stead-host unit`."

_SYSTEMD_UNIT = """\
# {mark} Keep your own changes with `systemctl --user edit stead-host`.
[Unit]
Description=Stead host node
StartLimitIntervalSec=0

[Service]
ExecStart={python} {arguments}
{environment}
Restart=on-failure
RestartSec=2
# Workspace processes outlive the host, and the end of one of them does not end the host.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class SystemdUnit:
    def __init__(self) -> None:
        settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        self.path = Path(settings, "systemd", "user", "stead-host.service")
        self.notes = [
            f"Start it with: systemctl --user daemon-reload && systemctl --user enable --now {self.path.name}",
            "Keep it running while you are logged out with: loginctl enable-linger",
        ]

    def content(self, arguments: list[str], environment: dict[str, str]) -> bytes:
        lines = "\n".join(f"Environment={_quoted(f'{key}={value}')}" for key, value in environment.items())
        python = _quoted(sys.executable)
        text = _SYSTEMD_UNIT.format(mark=MARK, python=python, arguments=" ".join(arguments), environment=lines)
        return os.fsencode(text)


class LaunchdAgent:
    _LABEL = "stead.host"

    def __init__(self) -> None:
        library, domain = Path(os.path.expanduser("~/Library")), f"gui/{os.getuid()}"
        self.path = library / "LaunchAgents" / f"{self._LABEL}.plist"
        self._log = library / "Logs" / "stead-host.log"
        self.notes = [
            f"Start it with: {pasteable('launchctl bootstrap', domain, self.path)}",
            f"It then runs whenever you are logged in. Stop it with: launchctl bootout {domain}/{self._LABEL}",
        ]

    def content(self, arguments: list[str], environment: dict[str, str]) -> bytes:
        import plistlib

        job = {
            "Label": self._LABEL,
            "ProgramArguments": [sys.executable, *arguments],
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,  # workspace processes outlive the host
            "ProcessType": "Interactive",  # any other type has its CPU and disk use throttled, and so have its commands
            "ExitTimeOut": 60,
            "StandardErrorPath": str(self._log),
        }
        try:
            return plistlib.dumps(job).replace(b"<plist", f"<!-- {MARK} -->\n<plist".encode(), 1)
        except ValueError:
            raise InvalidInput(
                "launchd cannot be given a control character, or text that is not UTF-8. Look for one in STEAD_HOME, "
                "PATH and the broker's variables.",
                hint="",
            ) from None


Unit = SystemdUnit | LaunchdAgent


def _quoted(text: str) -> str:
    """As systemd.syntax(7) has it, with `%`, which begins a specifier, doubled."""
    escaped = "".join(f"\\x{ord(each):02x}" if each < " " or each in '"\\' else each for each in text)
    return f'"{escaped.replace("%", "%%")}"'
