"""Who asks: all that a program would inherit from the process that sends a request."""

import msgspec

UNLIMITED = 2**63 - 1

Limits = dict[str, tuple[int, int]]  # soft and hard, by names such as RLIMIT_NOFILE


class Share(msgspec.Struct, frozen=True):
    """What a process may use of the machine."""

    niceness: int
    limits: Limits
    cpus: list[int] = []  # this and the next only on Linux
    io_priority: int | None = None


class Caller(msgspec.Struct, frozen=True):
    """It holds secrets, so it is never stored or logged, and goes only to this machine's own host."""

    environment: dict[str, str] | None = None
    umask: int | None = None
    share: Share | None = None

    def __repr__(self) -> str:
        return "Caller(...)"


class Ceiling(msgspec.Struct, frozen=True):
    """What a process cannot raise again without privileges, and so cannot give to a program that it starts."""

    niceness: int
    hard_limits: dict[str, int]
    groups: frozenset[int]
    may_gain_privileges: bool  # as sudo needs to, and a sandbox forbids

    def should_yield_to(self, other: "Ceiling") -> bool:
        """Whether a host under the other could give what this one cannot. None moves into a sandbox for that."""
        if self.may_gain_privileges != other.may_gain_privileges:
            return other.may_gain_privileges
        return (
            self.niceness > other.niceness
            or any(self.hard_limits.get(name, limit) < limit for name, limit in other.hard_limits.items())
            or not self.groups >= other.groups
        )
