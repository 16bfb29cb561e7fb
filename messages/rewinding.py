"""Bringing a worktree back to a checkpoint."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum

import msgspec

from stead.messages.checkpoint import Checkpoint
from stead.messages.kinds import Verb
from stead.messages.preview import Asker

_LISTED_PATHS = 100
_NAMED_PATHS = 5


class Reason(StrEnum):
    IGNORED = "ignored"
    IGNORED_THEN = "ignored-then"
    IN_THE_WAY = "in-the-way"
    NOT_HELD_THEN = "not-held-then"
    NOT_HELD_NOW = "not-held-now"
    REPOSITORY = "repository"
    MORE_IN_SUBMODULE = "more-in-submodule"
    CHANGING = "changing"

    @property
    def in_words(self) -> str:
        return _IN_WORDS[self]


_IN_WORDS = {
    Reason.IGNORED: "ignored",
    Reason.IGNORED_THEN: "ignored at that checkpoint",
    Reason.IN_THE_WAY: "an ignored file or folder, or another that stays, is in the way",
    Reason.NOT_HELD_THEN: "left out of that checkpoint",
    Reason.NOT_HELD_NOW: "past the limits of a checkpoint",
    Reason.REPOSITORY: "a submodule or nested repository",
    Reason.MORE_IN_SUBMODULE: "a submodule's stashes, other branches or operation under way",
    Reason.CHANGING: "still being written",
}


class LeftAlone(msgspec.Struct, frozen=True):
    """Paths that may not be as the checkpoint had them."""

    reason: str  # plain text, so that an older desktop can show one that it does not know
    why: str  # the same in words
    count: int
    paths: list[str]  # the first 100

    @property
    def in_words(self) -> str:
        more = f" and {self.count - _NAMED_PATHS:,} more" if self.count > _NAMED_PATHS else ""
        return f"{', '.join(self.paths[:_NAMED_PATHS])}{more} ({self.why})."

    @staticmethod
    def grouped(reasons: Mapping[str, Reason]) -> list[LeftAlone]:
        groups = {reason: sorted(path for path in reasons if reasons[path] is reason) for reason in Reason}
        return [
            LeftAlone(reason.value, reason.in_words, len(paths), paths[:_LISTED_PATHS])
            for reason, paths in groups.items()
            if paths
        ]


class WrittenBack(msgspec.Struct, frozen=True):
    before: Checkpoint  # the state that was replaced; rewinding to it undoes this
    changed: bool
    files_written: int
    files_removed: int
    left_alone: list[LeftAlone]
    notes: list[str]  # on HEAD and its branch


class Rewound(WrittenBack, frozen=True):
    to: Checkpoint


class Rewind(Verb[Rewound], frozen=True):
    verb = "workspace.rewind"
    id: str
    checkpoint: str  # an id, a label or an age
    paths: list[str] = []  # relative to the root; with any, only the files at and below them are written
    while_running: bool = False
    drop_commits: bool = False  # from a branch that is not the task's own
    keep_folder: str = ""  # a folder that stays even if it is left empty
    asker: Asker | None = None
