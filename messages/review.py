"""What a workspace has changed since its fork point, and what that conflicts with."""

import msgspec

BASE = "base"


class Total(msgspec.Struct, frozen=True):
    """Against the fork point: commits, and staged, unstaged and untracked changes."""

    files: int = 0
    lines_added: int = 0
    lines_removed: int = 0


class Conflict(msgspec.Struct, frozen=True, omit_defaults=True):
    with_: str = msgspec.field(name="with")  # "base", or a workspace's id
    paths: tuple[str, ...]
    more_paths: int = 0  # that were left out of a long list
