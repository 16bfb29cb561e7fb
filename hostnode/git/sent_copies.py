"""A host's copies of the branches that a desktop has sent it from another machine's repository.

They follow those branches as a remote's copies do, so the host's own branches never have to move. Each lies directly
in `refs/`, as the stash does: git keeps what such a ref holds, and no push sends it, not even with `--mirror`.
"""

import hashlib
import os
import threading
from collections.abc import Collection, Mapping

from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import REMOTES, RefReader, short_name
from stead.messages.branch import SENT_COPY

SENT = f"refs/{SENT_COPY}"
_WITHOUT_SLASHES = str.maketrans({"/": "+", "+": "%2B", "%": "%25"})
_LONGEST_NAME_BYTES = 200  # it is the name of one file
_KEPT_OF_A_LONG_NAME = 32
_keeping = threading.Lock()  # git gives up on a ref that another git has locked


def sent_copy(ref: str) -> str:
    """`ref` is the full name of a branch there, or of a remote's."""
    mark = "/" if ref.startswith(REMOTES) else ""  # a branch may be called origin/main, but none begins with a slash
    name = (mark + short_name(ref)).translate(_WITHOUT_SLASHES)
    if len(spelled := os.fsencode(name)) > _LONGEST_NAME_BYTES:
        name = f"{name[:_KEPT_OF_A_LONG_NAME]}%%{hashlib.sha256(spelled).hexdigest()}"
    return SENT + ("%6Cock" if name == "lock" else name)  # no ref may end in `.lock`


def is_pushed(ref: str, remotes: Collection[str]) -> bool:
    """Whether it is a copy of a remote's branch, fetched here or sent. A desktop's own branch is not yet pushed."""
    if ref.startswith(SENT):
        return any(ref.startswith(sent_copy(f"{REMOTES}{remote}/")) for remote in remotes)
    return ref.startswith(REMOTES)


def keep_copies(reader: RefReader, tips: Mapping[str, str]) -> None:
    """`tips` are by full name there. A copy has a reflog, which tells what its branch has dropped."""
    common_dir = reader.common_dir
    for ref, tip in tips.items():
        if reader.resolve(copy := sent_copy(ref)) != tip:
            update = ("update-ref", "--no-deref", "--create-reflog", "-m", "stead: sent by a desktop", "--", copy, tip)
            with _keeping:
                git(common_dir, *update, profile=CHANGING_REFS, env={"GIT_DIR": "."}, locks=Locks.on(common_dir, copy))
