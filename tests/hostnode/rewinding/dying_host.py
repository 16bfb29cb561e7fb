"""Dies by SIGKILL: in a rewind, once it has made a given change, or in the middle of a block that can be undone."""

import os
import signal
import sys
from pathlib import Path

from stead.hostnode.rewinding.head import HeadMove
from stead.hostnode.rewinding.journal import undoing_on_failure
from stead.hostnode.rewinding.swapping import Swap
from tests.support.git import commit, git
from tests.support.rewinding import Task
from tests.support.workspace_host import WorkspaceHost

home, workspace_id, checkpoint, point = sys.argv[1:]


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


host = WorkspaceHost(Path(home))
host.refresh()
task = Task(host, workspace_id)
if point == "block":
    os.environ["GIT_REFLOG_ACTION"] = "stead update"
    with undoing_on_failure(task.checkpoints, task.id, "update"):
        commit(task.path, message="All that was uncommitted")
        git(task.path, "rebase", "main", check=False)
        Path(git(task.path, "rev-parse", "--git-path", "index.lock")).touch()
        die()
owner, method = {"file moved aside": (Swap, "_put"), "head moved": (HeadMove, "carry_out")}[point]
original = getattr(owner, method)
setattr(owner, method, die if owner is Swap else lambda *arguments: die(original(*arguments)))
task.rewind(checkpoint)
