"""Turns the paths in an environment that lead into another checkout to the same place in a command's own.

They are not dropped: a tool would then fall back on its default, such as the user's real cluster or database.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

# These are the user's wherever they lie.
_KEPT = ("HOME", "SHELL", "SSH_AUTH_SOCK", "STEAD_HOME", "TMPDIR")
# A variable that says an environment is active, and the beginnings of the names that belong to it.
_ACTIVATIONS = {
    "VIRTUAL_ENV": ("VIRTUAL_ENV_PROMPT", "_OLD_VIRTUAL_", "PIPENV_ACTIVE", "POETRY_ACTIVE"),
    "CONDA_PREFIX": ("CONDA_DEFAULT_ENV", "CONDA_PREFIX_", "CONDA_PROMPT_MODIFIER", "CONDA_SHLVL"),
}
_DIRENV_STATE = ("DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES")
# A path begins a value or a word, or follows an option such as -I or a scheme such as file://.
_BEFORE_A_PATH = r"""((?:^|[\s:=,;"'(])(?:-[A-Za-z]*|//+)?)"""
_AFTER_A_PATH = r"""(?=$|[/\s:,;"')])(?!/\.git(?:/|$))"""


def turned_to(own: Path, checkouts: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    # A checkout that holds the user's home, as one of dotfiles does, also holds all that they have installed.
    home = os.path.realpath(environment.get("HOME") or os.path.expanduser("~")) + "/"
    roots = {root for root in checkouts if root and not home.startswith(root.rstrip("/") + "/")} | {str(own)}
    turned = {
        name: value if name in _KEPT or "/" not in value else _turn(value, roots, str(own))
        for name, value in environment.items()
    }
    stale = set(_DIRENV_STATE) if turned.get("DIRENV_DIR") != environment.get("DIRENV_DIR") else set()
    for marker, companions in _ACTIVATIONS.items():
        if turned.get(marker) != environment.get(marker):
            stale |= {name for name in turned if name.startswith(companions)}
            stale |= set() if os.path.isdir(turned[marker]) else {marker}
    return {name: value for name, value in turned.items() if name not in stale}


def _turn(value: str, roots: set[str], own: str) -> str:
    def turn(found: re.Match[str]) -> str:
        rest = value[found.end() :].partition(":")[0]
        is_a_neighbour = rest[:1] not in ("", "/") and os.path.lexists(found[2] + rest.partition("/")[0])
        return found[0] if is_a_neighbour or not _is_checkout(found[2]) else found[1] + own

    # The longest first, since a worktree may lie inside the main checkout.
    if named := sorted((root for root in roots if root in value), key=len, reverse=True):
        value = re.sub(f"{_BEFORE_A_PATH}({'|'.join(map(re.escape, named))}){_AFTER_A_PATH}", turn, value)
    return ":".join(_turn_through_links(entry, roots, own) for entry in value.split(":"))


def _turn_through_links(entry: str, roots: set[str], own: str) -> str:
    """A shell keeps the spelling by which it came to a folder."""
    start = entry.removeprefix("-")  # as direnv writes its folder
    if not start.startswith("/") or start.startswith("//") or "\0" in start or f"{start}/".startswith(f"{own}/"):
        return entry
    root = real = os.path.realpath(start)
    while root not in roots and root != "/":
        root = os.path.dirname(root)
    if root == own or root not in roots or not _is_checkout(root) or f"{real}/".startswith(f"{root}/.git/"):
        return entry
    return entry.removesuffix(start) + own + real.removeprefix(root)


def _is_checkout(root: str) -> bool:
    """A bare repository is none."""
    return not (os.path.isfile(f"{root}/HEAD") and not os.path.lexists(f"{root}/.git"))
