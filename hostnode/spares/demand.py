"""How many spares each repository should have, and of what."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stead.hostnode.callers.acting import CallerSource
from stead.hostnode.machine.disk import read_if_there

#: Limit: Spares of one repository.
MOST_SPARES = 4
USED_FILE = "used"  # has the time of the last use, and the base


@dataclass
class Demand:
    used_at: float
    base: str = ""  # a full ref name or a commit; empty until the branch of HEAD has been looked up
    count: int = 1
    last_create_at: float = 0.0
    caller: CallerSource | None = None  # whom to prepare for. It holds secrets, so it is never stored
    size_bytes: int = 1  # of the last spare
    saved: tuple[float, str] | None = None
    reviewed: tuple[float, str] | None = None  # the use and the commit for which its spares were last found to suit
    given_up_at: float | None = None  # the use for which a build failed, so that it is not repeated for ever

    @classmethod
    def load(cls, folder: Path) -> "Demand":
        used_at = (folder / USED_FILE).stat().st_mtime
        return cls(used_at, os.fsdecode(read_if_there(folder / USED_FILE)), last_create_at=used_at)

    def save(self, folder: Path) -> None:
        if self.saved != (now := (self.used_at, self.base)):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / USED_FILE).write_bytes(os.fsencode(now[1]))
            os.utime(folder / USED_FILE, (now[0], now[0]))
            self.saved = now

    def note_create(self, *, found_none: bool) -> None:
        """The very first may just have been quicker than the first spare."""
        if found_none and self.last_create_at:
            self.count = min(self.count + 1, MOST_SPARES)
        self.last_create_at = time.time()

    def shrink_if_idle(self, idle_s: float) -> None:
        if time.time() - self.last_create_at > idle_s:
            self.count = 1


def share_out(demands: Mapping[str, Demand], budget_bytes: float) -> dict[str, int]:
    """How many spares fit for each. Every repository gets one before any gets two, and the one used last goes first."""
    shares = dict.fromkeys(sorted(demands, key=lambda key: demands[key].used_at, reverse=True), 0)
    for number in range(MOST_SPARES):
        for key in shares:
            if number < demands[key].count and demands[key].size_bytes <= budget_bytes:
                shares[key] += 1
                budget_bytes -= demands[key].size_bytes
    return shares
