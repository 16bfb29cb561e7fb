"""A ref's reflog as git tells it, which is the same for refs in files and in a reftable."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import has_reftable, keeps_refs_elsewhere
from stead.hostnode.git.command import ask_git
from stead.hostnode.machine.disk import read_if_there
from stead.messages.errors import GitFailed

WALK_REFLOGS = ("log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--no-notes", "--encoding=UTF-8")
_LAYOUT = ("-z", "--date=raw", "--format=%H%n%gn <%ge>%n%gD%n%gs")
_ENTRY = re.compile(r"([0-9a-f]+)\n(.*)\n.*@\{([0-9]+) ([-+][0-9]+)\}\n((?s:.*))")
CREATED_FROM = "branch: Created from "  # begins the message of the first entry of a branch
PUSHED = "update by push"  # the message where a push moved the copy of a remote's branch
PULLED = "stead pull"  # the message where a branch was put at the tip of a task on another host
_BIRTHS = (CREATED_FROM, "clone: from ")
_BEFORE_ANY_ENTRY = 100_000_000  # the smallest number that git takes for a time, and not for a count


class ReflogEntry(NamedTuple):
    old: str | None  # None where the ref was made
    new: str
    identity: str  # `Name <address>`
    time_s: int
    zone: str  # such as +0100
    message: str


def read_reflog(admin_dir: Path, ref: str) -> list[ReflogEntry]:
    """Oldest first. `ref` is a full name, or HEAD for that of the checkout with this admin folder.

    Git tells nothing of a ref that points nowhere, and skips an entry whose commit is gone. It tells only the first
    entry's old id, so each later one is the new id of the entry before.
    """
    records = ask_git(admin_dir, *WALK_REFLOGS, *_LAYOUT, "--end-of-options", ref, "--").fields
    entries: list[ReflogEntry] = []
    for record in reversed(records):
        if not (match := _ENTRY.fullmatch(record)):
            raise GitFailed(f"git gave a reflog entry that Stead does not understand: {record[:200]!r}.")
        new, identity, time_s, zone, message = match.groups()
        is_birth = message.startswith(_BIRTHS)
        old = entries[-1].new if entries else None if is_birth else _value_before(admin_dir, ref, new)
        entries.append(ReflogEntry(old, new, identity, int(time_s), zone, message))
    return entries


def may_mention(common_dir: Path, ref: str, words: Collection[str]) -> bool:
    """False only if the reflog in that admin folder holds none of them, which a file shows with no process."""
    if has_reftable(common_dir) or keeps_refs_elsewhere(common_dir):
        return True
    text = read_if_there(common_dir / "logs" / ref)
    return any(word.encode() in text for word in words)


def _value_before(admin_dir: Path, ref: str, first: str) -> str | None:
    """Git answers with the first value if the ref had none before."""
    question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}@{{{_BEFORE_ANY_ENTRY}}}")
    answer = ask_git(admin_dir, *question, ok_codes=None).text
    return answer if answer not in ("", first) else None
