"""Where git takes two spellings of a name for one file, an event need not spell it as the index or the disk does."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from stead.hostnode.git.command import Lane, ask_git
from stead.hostnode.machine.disk import list_folder
from stead.hostnode.observation.scope import within


def has_one_spelling(root: Path, scope: frozenset[str], known: Iterable[str], environment: Mapping[str, str]) -> bool:
    """Whether git finds all that is in the scope under these very names. `known` are from earlier scans."""
    # Git folds only ASCII letters, and composes others.
    if not all(path.isascii() and _is_spelled_as_on_disk(root / path) for path in scope):
        return False
    patterns = [f":(literal,icase){path}" for path in scope]
    environment = {**environment, "GIT_LITERAL_PATHSPECS": "0"}
    indexed = ask_git(root, "ls-files", "-z", "--", *patterns, env=environment, lane=Lane.OBSERVE).fields
    inside, alike = within(scope), within(frozenset(path.lower() for path in scope))
    return all(inside(path) for path in (*indexed, *known) if alike(path.lower()))


def _is_spelled_as_on_disk(path: Path) -> bool:
    return not os.path.lexists(path) or any(found.name == path.name for found in list_folder(path.parent))
