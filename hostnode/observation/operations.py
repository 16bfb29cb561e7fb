"""The rebase, merge or the like that git has begun in a checkout, found by the signs that `git status` goes by."""

import os
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.operation_state import REBASE_FOLDERS, state_text
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.parsing import OBJECT_ID

_PICKS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_SEQUENCE_STEPS = {"pick": "cherry-pick", "p": "cherry-pick", "revert": "revert"}

# The files in an admin folder that `operation_in` reads.
OPERATION_FILES = {
    *("MERGE_HEAD", "MERGE_MSG", *_PICKS, "BISECT_LOG", "BISECT_START", "sequencer/todo", "rebase-apply/applying"),
    *(f"{folder}/{name}" for folder in REBASE_FOLDERS for name in ("head-name", "orig-head")),
}


class Operation(NamedTuple):
    name: str
    # A rebase and a bisection detach HEAD. They return to a branch, or to a commit if they began on none.
    branch: str | None = None
    commit: str | None = None


def operation_in(checkout: Checkout) -> Operation | None:
    """Of several, the one that must be finished first."""
    admin_dir = checkout.admin_dir
    present = set(os.listdir(admin_dir))
    start = state_text(admin_dir / "BISECT_START") if "BISECT_LOG" in present else None
    folder = next((admin_dir / name for name in REBASE_FOLDERS if name in present), None)
    if folder and not (folder / "applying").exists():
        ref = state_text(folder / "head-name")
        return _returning_to("rebase", ref if ref.startswith(BRANCHES) else start or state_text(folder / "orig-head"))
    name = "am" if folder else "merge" if "MERGE_HEAD" in present else _pick_in(checkout, present)
    if start is None:
        return Operation(name) if name else None
    return _returning_to(name or "bisect", start)


def _pick_in(checkout: Checkout, present: set[str]) -> str | None:
    # In a reftable those two are no files. A pick that stops leaves its message too, so git is seldom asked.
    must_ask = {"reftable", "MERGE_MSG"} <= present
    for ref, name in _PICKS.items():
        if ref in present or (must_ask and _has_ref(checkout, ref)):
            return name
    steps = state_text(checkout.admin_dir / "sequencer/todo") if "sequencer" in present else ""
    return _SEQUENCE_STEPS.get(steps.partition(" ")[0])


def _has_ref(checkout: Checkout, ref: str) -> bool:
    return ask_git(checkout.path, "rev-parse", "--quiet", "--verify", ref, ok_codes=(0, 1)).code == 0


def _returning_to(name: str, start: str) -> Operation:
    if OBJECT_ID.fullmatch(start):
        return Operation(name, commit=start)
    return Operation(name, branch=start.removeprefix(BRANCHES) or None)
