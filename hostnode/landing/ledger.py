"""What a host stores about landings. These are files, so that they outlast a lost registry."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from stead.hostnode.workspaces.shelf import Shelf
from stead.messages.errors import StoreCorrupt, StoreTooNew
from stead.messages.landing import Aim, LandingRecord, LandStrategy


class CheckRun(msgspec.Struct, frozen=True):
    process_id: str
    tree: str
    digest: str  # of the script


class LandingAttempt(msgspec.Struct, frozen=True):
    """A task that was prepared for its target. The fields are as in a `LandingRecord`."""

    owner_id: str
    name: str
    target: str
    strategy: LandStrategy
    before: str = ""
    onto: str = ""
    head: str = ""
    start: str = ""
    branch: str | None = None
    message: str | None = None
    notes: list[str] = []
    run: CheckRun | None = None  # the last one, which may have been of another tree
    leftovers: dict[str, int] = {}  # what the runs before that left untracked, with when each file last changed
    # Those of them that appeared while somebody was at work there. One that the next run does not write is theirs.
    doubted: dict[str, int] = {}
    prepared_at: str | None = None  # an earlier HEAD, if its prepare script has not been told of the change
    aim: Aim | None = None  # if its target is on another host
    submodules: dict[str, str] = {}  # the new commits of those that it changes, by path


class Move(msgspec.Struct, frozen=True):
    """Written before a branch or its files are touched, and removed once all of them agree."""

    common_dir: str
    ref: str
    old: str
    new: str
    path: str | None  # of the checkout that has the branch
    admin_dir: str | None
    landing: LandingRecord | None  # saved once the branch has moved
    began_ns: int


class PulledTips(msgspec.Struct, frozen=True):
    """One branch that a task was pulled into."""

    tips: list[str]  # where the last pull put it, after where the one before did
    users_own: str | None  # its last tip that no pull put there


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.attempts = Shelf(folder / "attempts", LandingAttempt, is_durable=False)  # by workspace
        self.moves = Shelf(folder / "moves", Move)  # by repository
        self.landings = Shelf(folder / "landed", LandingRecord)  # the last of each owner
        self.owed_hooks = Shelf(folder / "owed-hooks", str, is_durable=False)  # by owner: the head that was to land
        self.pulls = Shelf(folder / "pulled", dict[str, PulledTips])  # by owner, and then by branch

    def standing(self, repository_id: str, **wanted: object) -> Iterator[LandingRecord]:
        """The landings that were not taken back and whose fields have these values, newest first."""
        for owner_id in self.landings.ids():
            with suppress(StoreCorrupt, StoreTooNew):
                found = self.landings.get(owner_id)
                fits = found and all(getattr(found, field) == value for field, value in wanted.items())
                if found and fits and found.repository_id == repository_id and not found.is_undone:
                    yield found
