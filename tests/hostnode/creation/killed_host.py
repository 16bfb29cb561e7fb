"""Runs one create and dies by SIGKILL at the given stage. With any other, git's filter or hook does the killing."""

import os
import signal
import sys
from pathlib import Path

from tests.support.workspace_host import WorkspaceHost

home, repository_id, workspace_id, fatal_stage = sys.argv[1:]
os.environ["HOST_PID"] = str(os.getpid())
host = WorkspaceHost(Path(home), lambda verb, stage: stage == fatal_stage and os.kill(os.getpid(), signal.SIGKILL))
host.create(repository_id, id=workspace_id)
