"""Git's settings as git itself reads them, kept until one of their files changes."""

import os
import threading
from pathlib import Path

from stead.hostnode.callers.acting import callers_environment, expand_home
from stead.hostnode.git.command import ask_git, settings_variables
from stead.hostnode.git.readers.parsing import ConfigEntry, parse_config

Settings = dict[str, list[str]]


class ConfigCache:
    """libgit2 is not asked: it ignores GIT_CONFIG_GLOBAL, and may look for the system's file in another place."""

    def __init__(self, admin_dir: Path) -> None:
        self._admin_dir = admin_dir
        self._lock = threading.Lock()
        self._contents: dict[str, bytes | None] = {}
        self._settings: Settings | None = None
        self._variables: dict[str, str] = {}

    def read(self) -> Settings:
        """As the caller's git has them. The same object for as long as nothing has changed."""
        variables = settings_variables()
        with self._lock:
            earlier = self._settings
            if variables != self._variables:
                self._settings, self._variables = None, variables
            while self._settings is None or any(content_of(file) != held for file, held in self._contents.items()):
                self._load()
            if earlier is not None and earlier is not self._settings and earlier == self._settings:
                self._settings = earlier
            return self._settings

    def _load(self) -> None:
        self._settings = None
        files = {*self._contents, *self._usual_files()}
        before = {file: content_of(file) for file in files}
        # Without GIT_DIR, git would list the user's settings alone for a repository that it refuses.
        output = ask_git(self._admin_dir, "config", "--list", "--show-origin", "-z", env={"GIT_DIR": "."}).stdout
        entries = parse_config(output)
        # A file that was not read beforehand counts as absent, so if it exists the loop in `read` loads once more.
        self._contents = dict.fromkeys(self._files_behind(entries)) | before
        self._settings = {}
        for entry in entries:
            self._settings.setdefault(entry.key, []).append(entry.value)

    def _usual_files(self) -> list[str]:
        return [
            os.path.join(self._admin_dir, "config"),
            os.path.join(self._admin_dir, "config.worktree"),
            callers_environment().get("GIT_CONFIG_GLOBAL") or expand_home("~/.gitconfig"),
            callers_environment().get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
            user_file("config"),
        ]

    def _files_behind(self, entries: list[ConfigEntry]) -> set[str]:
        files = set()
        for entry in entries:
            if entry.file:
                file = os.path.join(self._admin_dir, entry.file.removeprefix("./"))
                files.add(file)
                if entry.key.startswith(("include.", "includeif.")):
                    files.add(os.path.join(os.path.dirname(file), expand_home(entry.value)))
        return files


def last_value(settings: Settings, key: str) -> str | None:
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    values = settings.get(f"{section.lower()}.{subsection}{dot}{name.lower()}")
    return values[-1] if values else None


def is_true(settings: Settings, key: str) -> bool:
    return (last_value(settings, key) or "false").lower() not in ("false", "no", "off", "0")


def user_file(name: str) -> str:
    return os.path.join(callers_environment().get("XDG_CONFIG_HOME") or expand_home("~/.config"), "git", name)


def content_of(file: str) -> bytes | None:
    """Small files are compared by content, since two writes can share a size and a timestamp."""
    if not os.path.isfile(file):
        return None
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.readall()
    except OSError:
        return None
