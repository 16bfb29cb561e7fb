"""Journal entries, sorted by what must be read for them."""

from collections import defaultdict
from collections.abc import Iterable

from stead.desktopnode.storage.journal import JournalEntry
from stead.messages.workspace import WORKSPACE

ResourceKey = tuple[str, str]  # a host and an id


class Marks:
    """What must be read again, each in the order in which it first changed."""

    def __init__(self, entries: Iterable[JournalEntry]) -> None:
        self.ids: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by topic
        self.keys: defaultdict[str, dict[ResourceKey, None]] = defaultdict(dict)  # by kind
        self.bound: list[ResourceKey] = []
        for topic, host, entry_id in entries:
            if topic.startswith("resource:") and host:
                self.keys[topic.removeprefix("resource:")][host, entry_id] = None
            elif topic == "bound" and host:
                self.bound.append((host, entry_id))
            else:
                self.ids[topic][entry_id] = None

    def add_workspaces(self, keys: Iterable[ResourceKey]) -> None:
        self.keys[WORKSPACE.name].update(dict.fromkeys(keys))
