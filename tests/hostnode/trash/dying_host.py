"""Runs one action on a host, and dies by SIGKILL at a named stage or just before the Nth change to the disk."""

import itertools
import os
import signal
import sys
from pathlib import Path

from tests.support.git import git
from tests.support.trash_host import TrashHost

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.utime", "os.chmod", "subprocess.Popen", "open")
home, action, subject, point = sys.argv[1:]
countdown = itertools.count(int(point), -1) if point.isdigit() else None
has_begun = False


def reach(stage):
    global has_begun
    has_begun = True
    if stage == point:
        os.kill(os.getpid(), signal.SIGKILL)


def count_change(event, arguments):
    is_change = event in CHANGES and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if has_begun and is_change and next(countdown) <= 0:
        os.kill(os.getpid(), signal.SIGKILL)


with TrashHost(Path(home), lambda verb, stage: reach(stage)) as host:
    host.refresh()
    if countdown:
        sys.addaudithook(count_change)
    if action == "delete":
        host.trash(Path(subject), with_branch=True)
    elif action == "delete-branch":
        repository_id = host.register(subject)
        tip = git(subject, "rev-parse", "spike")
        host.workspaces.store.remove_branch(repository_id, Path(subject, ".git"), "spike", tip, reach)
    elif action == "compact":
        host.compact(subject, stage=reach)
    else:
        getattr(host, action)(subject)
    has_begun = False
