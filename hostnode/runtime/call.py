"""What a handler knows of the request that it serves."""

from collections.abc import Callable

from stead.actors.links.interface import Respond
from stead.messages.errors import SteadError


class Call:
    """One request, as its handler sees it."""

    def __init__(self, max_result_bytes: int = 2**20, on_stage: Callable[[str], None] = lambda stage: None) -> None:
        self.max_result_bytes = max_result_bytes
        self.current_stage = ""
        self.respond: Respond = lambda frame: None  # the way to its desktop, for a stream that it opens
        self._on_stage = on_stage
        self._cancelled_with: SteadError | None = None

    def stage(self, name: str) -> None:
        """Names the step that begins now. The caller sees it as progress, and a failure's outcome carries it."""
        self.current_stage = name
        self._on_stage(name)

    def cancel(self, reason: SteadError) -> None:
        """The host calls this when a delete of the call's resource arrives, and when it stops."""
        self._cancelled_with = reason

    def raise_if_cancelled(self) -> None:
        """Raises `Deleted` or `Closed` once the call is cancelled. Call it between the steps of anything slow."""
        if reason := self._cancelled_with:
            raise type(reason)(str(reason))
