"""How much a workspace's checkpoints may hold, and the words for what they leave out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.crowds import TOP_FILES
from stead.hostnode.machine.settings import HostSettings
from stead.hostnode.observation.scope import ROOT
from stead.messages.quantities import size, some_of

_NAMED_AT_MOST = 5
_NAME_CHARS = 120
_ALWAYS_SAVED_BYTES = 1 << 20
_PLACES = {ROOT: "the whole worktree", TOP_FILES: "the top folder"}


class Limits(NamedTuple):
    file_bytes: int
    untracked_files: int
    budget_bytes: int

    @classmethod
    def of(cls, settings: HostSettings) -> Self:
        return cls(
            int(settings.checkpoint_file_mb * 10**6),
            int(settings.checkpoint_untracked_files),
            int(settings.checkpoint_budget_gb * 10**9),
        )

    def crowding(self, folders: Sequence[str]) -> str:
        places = _some([_PLACES.get(folder, f"{folder}/") for folder in folders]) or "the fullest folders"
        return (
            f"There are more than {self.untracked_files:,} untracked files, so checkpoints leave out those in "
            f"{places}. Ignore them, or raise checkpoint_untracked_files in host.toml."
        )

    def warning(self, capture: Capture) -> str:
        sentences = [self.crowding(capture.crowded)] if capture.crowded else []
        if capture.left_out:
            reasons = f"over {size(self.file_bytes)}, past the budget of {size(self.budget_bytes)}, or unreadable"
            sentences.append(f"Left out as {reasons}: {_some(capture.left_out)}.")
        if capture.repositories:
            sentences.append(f"Work inside these repositories is not saved: {_some(capture.repositories)}.")
        return " ".join(sentences)


@dataclass
class Room:
    """For the files that differ from the index, together."""

    limits: Limits
    left_bytes: int

    def fits(self, file_bytes: int) -> bool:
        return file_bytes <= min(self.limits.file_bytes, max(self.left_bytes, _ALWAYS_SAVED_BYTES))


def _some(names: Sequence[str]) -> str:
    return some_of([name[-_NAME_CHARS:] for name in names], _NAMED_AT_MOST)
