"""Runs one update or squash, during which a hook kills this process."""

import os
import sys
from pathlib import Path

from stead.hostnode.runtime.definition import Call
from stead.messages.updating import Update
from tests.support.git import git
from tests.support.workspace_host import WorkspaceHost

home, workspace_id, how = sys.argv[1:]
os.environ["HOST_PID"] = str(os.getpid())
host = WorkspaceHost(Path(home))
host.refresh()
if how == "squash":
    onto = git(host.path(workspace_id), "rev-parse", "main")
    host.workspaces.integration.integrate(workspace_id, onto, "main", "squash", None, Call())
else:
    host.call(Update(workspace_id, "task", resolve=how != "rebase"))
host.close()
