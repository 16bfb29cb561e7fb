"""Runs both nodes in one process, with a state folder of its own. Usage: python embedded_host.py REPOSITORY"""

import sys
from pathlib import Path

from stead import DesktopNode, HostNode

home = Path.home() / ".my-app"

with HostNode.open(home), DesktopNode.open(home, local_host=False) as desk:
    task = desk.tasks.create(desk.projects.add(sys.argv[1]).id, "fix login")
    print(f"{task.name} is {desk.workspaces.find(task.id).status}")
