"""What git may do besides the command itself, for each purpose that the host runs it for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# A reftable has one lock for all refs, so that work on different branches collides. Git alone waits for 0.1 s.
_PATIENCE = "reftable.lockTimeout=5000"


class Profile(NamedTuple):
    settings: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    timeout_s: float | None = None
    is_cancellable: bool = True
    runs_hooks: bool = True
    if_timed_out: str = ""  # a sentence on the likely cause

    def options_in(self, root: Path) -> list[str]:
        # `safe.bareRepository` guards against a git that stumbles on a repository. This one is sent there.
        on_purpose = ("safe.bareRepository=all",) if not os.path.lexists(root / ".git") else ()
        return [word for setting in (_PATIENCE, *on_purpose, *self.settings) for word in ("-c", setting)]


# A partial clone fetches what it lacks. Older versions of git know only the second way to forbid that.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}

# As the user's own git would, with hooks, filters and fetches.
ORDINARY = Profile()
# As that, for a change of refs, which the repository's other creates and deletes wait for.
CHANGING_REFS = Profile(timeout_s=20.0, if_timed_out="A reference-transaction hook may be hanging.")
# For an answer, with nothing fetched.
ASKING = Profile(environment={**_NO_FETCH, "GIT_LITERAL_PATHSPECS": "1"}, timeout_s=300.0)
# For refreshing a copy of an index. A split one would write or expire shared indexes in the user's admin folder.
INDEX_COPYING = ASKING._replace(settings=("core.splitIndex=false",), runs_hooks=False)
# In an admin folder, on real objects only. No script or network can hang it, so it is left to finish.
PLUMBING = Profile(
    ("core.warnAmbiguousRefs=false",),
    {**_NO_FETCH, "GIT_DIR": ".", "GIT_NO_REPLACE_OBJECTS": "1"},
    is_cancellable=False,
    runs_hooks=False,
)
# A checkout that no hook hears of. Like any checkout, it fetches the files that a partial clone lacks.
SPARE_CHECKOUT = Profile(("core.bare=false", "submodule.recurse=false"), runs_hooks=False)
