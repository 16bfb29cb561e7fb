"""A host knows no task's name, so the commands that it offers have the start of an id."""

import re
from collections.abc import Callable

from stead.desktopnode.catalog.views import Workspace
from stead.messages.errors import SteadError
from stead.messages.hints import quoted

_SHORT_ID = re.compile(r"(\bstead (?:new NAME --from|[a-z]+) )([0-9a-f]{8})(?=[\s@]|$)")


def with_names(find: Callable[[str], Workspace], text: str) -> str:
    """An id stays unless the name leads to the same workspace, and is no one task's of several that share it."""

    def named(match: re.Match[str]) -> str:
        command, short_id = match.groups()
        try:
            meant = find(short_id)
            is_same = meant.id.startswith(short_id) and find(meant.name).id == meant.id
        except SteadError:
            return match[0]
        is_misread = meant.name.startswith("-") or (command.endswith("--from ") and "@" in meant.name)
        return command + quoted(meant.name) if is_same and len(meant.tasks) < 2 and not is_misread else match[0]

    return _SHORT_ID.sub(named, text)
