"""Reads `settings.toml` in the state folder."""

import os
import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from stead.actors.state.settings_file import Mistake, read_settings_file
from stead.desktopnode.preferences.agents import NamedAgent, shipped_agents
from stead.messages.errors import InvalidInput, NotFound
from stead.messages.hints import pasteable

_PREFIX = re.compile(r"(\w[\w+.-]*/)*(\w[\w+.-]*)?")
_MAX_PREFIX_CHARS = 60
_AGENT_NAME = re.compile(r"\w[\w.-]{0,59}")
_KEYS = ("agents", "branch_prefix", "default_agent", "on_attention", "worktree_folder")


class UserSettings(msgspec.Struct, frozen=True, kw_only=True):
    path: str  # of the file, which need not exist
    #: Your named agents. A table for `claude` or `codex` changes only the keys that it has.
    agents: dict[str, NamedAgent]
    #: The agent that `--prompt` and `--detach` start when no agent or command is given.
    default_agent: str | None = None
    #: The beginning of each branch that is named after its task. `--branch` is used as given.
    branch_prefix: str = ""
    #: Where new worktrees go, in a folder for each project, unless the project has its own `--worktrees`. A path that
    #: begins with `~` holds on every host, and a full path only on this machine.
    worktree_folder: str | None = None
    #: A shell command that the dashboard runs when a task starts to need you. It is stopped after 30 seconds.
    on_attention: str | None = None

    def agent(self, name: str | None = None) -> tuple[str, NamedAgent]:
        """Returns the agent of this name, or else the default one, with its name."""
        known, hint = ", ".join(self.agents), pasteable("${EDITOR:-vi}", self.path)
        if (name := self.default_agent if name is None else name) is None:
            raise InvalidInput(f"Give a command or name an agent ({known}), or set default_agent.", hint=hint)
        if name not in self.agents:
            raise NotFound(f"There is no agent called {name[:80]!r}. There are: {known}.", hint=hint)
        return name, self.agents[name]


def read_user_settings(path: Path) -> UserSettings:
    return read_settings_file(path, partial(_interpret, path)) or _interpret(path, {})


def _interpret(path: Path, document: dict[str, Any]) -> UserSettings:
    for key in document:
        if key not in _KEYS:
            raise Mistake(key, f"{key[:80]!r} is not a setting; there are {', '.join(_KEYS)}")
    agents = _agents(document.get("agents", {}))
    if (default := _text(document, "default_agent", "claude")) and default not in agents:
        raise Mistake("default_agent", f"default_agent must be one of {', '.join(agents)}")
    prefix = _text(document, "branch_prefix", "me/") or ""
    if len(prefix) > _MAX_PREFIX_CHARS or not _PREFIX.fullmatch(prefix) or ".." in prefix or ".lock/" in prefix:
        raise Mistake("branch_prefix", 'branch_prefix must be a short beginning of a branch\'s name, such as "me/"')
    folder = _text(document, "worktree_folder", "~/worktrees")
    if folder and not (os.path.isabs(folder) or f"{folder}/".startswith("~/")):
        raise Mistake("worktree_folder", "worktree_folder must be a full path, or begin with ~/")
    return UserSettings(
        path=str(path),
        agents=agents,
        default_agent=default,
        branch_prefix=prefix,
        worktree_folder=folder,
        on_attention=_text(document, "on_attention", "notify-send Stead"),
    )


def _text(document: dict[str, Any], key: str, example: str) -> str | None:
    if not isinstance(value := document.get(key, ""), str) or "\0" in value:
        raise Mistake(key, f'{key} must be text, such as "{example}"')
    return value if value.strip() else None


def _agents(tables: object) -> dict[str, NamedAgent]:
    """A table with a shipped agent's name changes only the keys that it has."""
    if not isinstance(tables, dict):
        raise Mistake("agents", "agents must be tables, each begun by a line such as [agents.mine]")
    agents = shipped_agents()
    for name, table in tables.items():
        if not (isinstance(table, dict) and _AGENT_NAME.fullmatch(name)):
            raise Mistake(name, f"{name[:80]!r} must be a table with a short name of one word, as in [agents.mine]")
        fields = msgspec.structs.asdict(agents[name]) if name in agents else {}
        fields |= {key: _arguments(name, key, value) for key, value in table.items()}
        if not fields.get("command"):
            raise Mistake(name, f'agents.{name} needs a line such as command = ["{name}"]')
        agents[name] = NamedAgent(**fields)
    return agents


def _arguments(agent: str, key: str, value: object) -> tuple[str, ...]:
    mistake, place = partial(Mistake, key, below=agent), f"agents.{agent}.{key[:80]}"
    if key in _KEYS:
        raise mistake(f"{key} must come before the line [agents.{agent}]")
    if key not in NamedAgent.__struct_fields__:
        raise mistake(f"{place} is not a setting; an agent has {', '.join(NamedAgent.__struct_fields__)}")
    try:
        words = shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise mistake(f"{place} cannot be split into arguments: {error}") from None
    if not isinstance(words, list) or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise mistake(f'{place} must be a list of arguments, such as ["--model", "small"]')
    if words and any("{prompt}" in word for word in words) != (key == "prompt"):
        raise mistake(f'{{prompt}} belongs in agents.{agent}.prompt and nowhere else, as in ["--message={{prompt}}"]')
    if key == "clears" and not all(word.isidentifier() for word in words):
        raise mistake(f'{place} must be a list of the names of variables, such as ["MY_AGENT_SESSION"]')
    if key != "resume" and any("{session}" in word for word in words):
        raise mistake(f"{{session}} is known only to agents.{agent}.resume")
    return tuple(words)
