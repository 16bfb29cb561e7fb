"""Where a task on another host starts. Each create loads this, and only some load the transfers."""

from typing import Annotated

import msgspec

MAX_COMMITS = 4000  # named in one message

ObjectId = Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})\Z")]
Tips = Annotated[dict[str, ObjectId], msgspec.Meta(max_length=MAX_COMMITS)]  # by the full name of a ref


class Start(msgspec.Struct, frozen=True):
    """Where a task starts, as the desktop's own machine understands its base and branch."""

    base: str  # a full ref name, or the commit
    commit: ObjectId
    lines: Tips  # the base, its upstream and the default branch
    branch: str | None = None
    branch_tip: ObjectId | None = None  # None for a new branch
    upstream: tuple[str, str] | None = None  # that branch's remote, and its full name there
    outside: str | None = None  # the source of its code, if that is not one of the project's own branches
    notes: list[str] = []
