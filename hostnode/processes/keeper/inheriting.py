"""Gives a command its caller's umask, priorities and limits, just before it runs."""

# ruff: noqa: SIM105 (contextlib is slow to import)

import os
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

Limits = list[tuple[int, tuple[int, int]]]
Inheritance = tuple[int | None, int | None, list[int], tuple[int, ...], Limits]

NOTHING: Inheritance = (None, None, [], (), [])


def inherit(
    umask: int | None, niceness: int | None, cpus: list[int], io_priority_call: tuple[int, ...], limits: Limits
) -> None:
    """What the system refuses stays as the host has it."""
    if umask is not None:
        os.umask(umask)
    if io_priority_call and (ctypes := sys.modules.get("ctypes")):  # loaded to adopt orphans, if Python has it
        ctypes.CDLL(None).syscall(*map(ctypes.c_long, io_priority_call))
    if niceness is not None:
        _attempt(os.setpriority, os.PRIO_PROCESS, 0, niceness)
    if cpus and sys.platform == "linux":
        _attempt(os.sched_setaffinity, 0, cpus)
    for number, pair in limits:
        _attempt(resource.setrlimit, number, pair)


def _attempt(change: "Callable[..., object]", *arguments: object) -> None:
    try:
        change(*arguments)
    except (OSError, ValueError):
        pass
