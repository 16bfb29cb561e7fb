"""What git may do besides the command itself, for each purpose that the host runs it for."""

import os
from collections.abc import Mapping
from typing import NamedTuple


class Profile(NamedTuple):
    settings: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    timeout_s: float | None = None
    is_cancellable: bool = True


# A partial clone fetches what it lacks. Older versions of git know only the second way to forbid that.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_NO_HOOKS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false")

# As the user's own git would, with hooks, filters and fetches.
ORDINARY = Profile()
# For an answer, with nothing fetched.
ASKING = Profile(environment={**_NO_FETCH, "GIT_LITERAL_PATHSPECS": "1"}, timeout_s=300.0)
# In an admin folder, on real objects only. No script or network can hang it, so it is left to finish.
PLUMBING = Profile(
    (*_NO_HOOKS, "core.warnAmbiguousRefs=false"),
    {**_NO_FETCH, "GIT_DIR": ".", "GIT_NO_REPLACE_OBJECTS": "1"},
    is_cancellable=False,
)
# A checkout that no hook hears of. Like any checkout, it fetches the files that a partial clone lacks.
SPARE_CHECKOUT = Profile((*_NO_HOOKS, "core.bare=false", "submodule.recurse=false"))
