"""The sessions of some commands. Where no process adopts orphans, as on macOS, that is what an orphan keeps.

A process cannot join a session, only inherit or found one, and each command founds its own. So a whole session is a
command's once one process in it is.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil

from stead.hostnode.processes.tracked import TrackedProcess

_CLOCK_SLACK_S = 2.0


def session_mates(
    commands: Iterable[TrackedProcess], members: set[psutil.Process], everyone: Iterable[psutil.Process]
) -> set[psutil.Process]:
    """All in the commands' own sessions, and in those of the known members."""
    sessions: dict[int, set[psutil.Process]] = defaultdict(set)
    for process in everyone:
        with suppress(OSError):
            sessions[os.getsid(process.pid)].add(process)
    sessions.pop(os.getsid(0), None)
    ours = [session for session in sessions.values() if not members.isdisjoint(session)]
    for command in commands:
        session = sessions.get(command.state.command_pid, set()) if command.state.command_pid else set()
        if any(_began_during(command, process) for process in session):
            ours.append(session)
    return set().union(*ours)


def _began_during(command: TrackedProcess, process: psutil.Process) -> bool:
    """A session's number is used again once it is empty, but not while the command that had it as its pid ran."""
    began_at = command.state.began_at
    until = command.state.ended_at or (time.time() if command.has_keeper else began_at)
    try:
        return began_at - _CLOCK_SLACK_S <= process.create_time() <= until + _CLOCK_SLACK_S
    except psutil.Error:
        return False
