"""What the observer's jobs share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from stead.hostnode.observation.findings import Feed
from stead.hostnode.observation.scheduler import Scheduler
from stead.hostnode.observation.watches import Watches
from stead.messages.workspace import GitState


class ObserverListener(Protocol):
    """Called on the observer's threads. It may track and untrack, but never wait for a look."""

    def on_git_state(self, workspace_id: str, state: GitState | None, problem: str) -> None:
        """After the first look, and whenever the answer differs. None is unknown, for the reason given."""

    def on_layout_changed(self, repository_id: str) -> None:
        """The repository or one of its worktrees may have come, gone, moved or been locked."""

    def on_branches(self, repository_id: str, branches: dict[str, str]) -> None:
        """All local branches, after the first successful read and whenever they differ."""


@dataclass(frozen=True)
class Context:
    listener: ObserverListener
    scheduler: Scheduler
    watches: Watches
    copies_dir: Path
    feeds: dict[str, Feed] = field(default_factory=dict)  # of the checkouts that someone follows
    change_listeners: list[Callable[[str, str], None]] = field(default_factory=list)
    # Keeps the last report of a replaced job from overtaking its successor's first. Tracking never takes it.
    reporting: threading.Lock = field(default_factory=threading.Lock)

    def tell_of_change(self, repository_id: str, workspace_id: str) -> None:
        for listener in self.change_listeners:
            listener(repository_id, workspace_id)
