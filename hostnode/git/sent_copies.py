"""A host's copies of the branches that a desktop has sent it from another machine's repository.

They follow those branches as a remote's copies do, so the host's own branches never have to move.
"""

import threading
from collections.abc import Collection, Mapping

from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import REMOTES, RefReader, short_name

SENT = REMOTES + "stead-desktop/"
UNSENT_REMOTES = (f"--exclude={short_name(SENT)}*", "--remotes")  # for `git rev-list`
_keeping = threading.Lock()  # git gives up on a ref that another git has locked


def sent_copy(ref: str) -> str:
    """`ref` is the full name of a branch there, or of a remote's."""
    return SENT + short_name(ref)


def is_pushed(ref: str, remotes: Collection[str]) -> bool:
    """Whether it is a copy of a remote's branch, fetched here or sent. A desktop's own branch is not yet pushed."""
    if ref.startswith(SENT):
        return any(ref.startswith(f"{SENT}{remote}/") for remote in remotes)
    return ref.startswith(REMOTES)


def keep_copies(reader: RefReader, tips: Mapping[str, str]) -> None:
    """`tips` are by full name there. A copy has a reflog, which tells what its branch has dropped."""
    for ref, tip in tips.items():
        if reader.resolve(copy := sent_copy(ref)) == tip:
            continue
        for other in reader.refs(SENT):
            if other.startswith(f"{copy}/") or copy.startswith(f"{other}/"):
                _update(reader, other, "-d", "--", other)
        _update(reader, copy, "--create-reflog", "-m", "stead: sent by a desktop", "--", copy, tip)


def _update(reader: RefReader, ref: str, *words: str) -> None:
    locks = Locks.on(reader.common_dir, ref, "packed-refs")
    with _keeping:
        git(
            reader.common_dir,
            "update-ref",
            "--no-deref",
            *words,
            profile=CHANGING_REFS,
            env={"GIT_DIR": "."},
            locks=locks,
        )
