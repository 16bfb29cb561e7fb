"""Who commits for a user on a host where git does not know them: whoever they are on their own machine."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from stead.hostnode.callers.acting import acting_for, callers_environment, current_caller
from stead.hostnode.git.readers.config import Settings, last_value

_PARTS = {f"GIT_{role}_{part}".upper(): (role, part) for role in ("author", "committer") for part in ("name", "email")}


def identity_in(settings: Settings) -> dict[str, str]:
    """As git's variables, and in git's order. What git would only guess from the login is left out."""
    environment, found = callers_environment(), {}
    for variable, (role, part) in _PARTS.items():
        configured = last_value(settings, f"{role}.{part}") or last_value(settings, f"user.{part}")
        if value := environment.get(variable) or configured or (part == "email" and environment.get("EMAIL")):
            found[variable] = value
    return found


def lending(identity: Mapping[str, str], settings: Settings) -> AbstractContextManager[None]:
    """Meanwhile each git has the parts of `identity` that it lacks here."""
    if not (lacking := (_PARTS.keys() & identity.keys()) - identity_in(settings).keys()):
        return nullcontext()
    caller = replace(current_caller(), environment={**callers_environment(), **{key: identity[key] for key in lacking}})
    return acting_for(lambda: caller)
