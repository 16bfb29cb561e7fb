"""Is its own local host, as a frozen app must be. Usage: python own_local_host.py REPOSITORY"""

import os
import sys

from stead import DesktopNode, serve_on_demand

if sys.argv[1] == "--host":
    serve_on_demand(kinds=[])  # the host halves of the app's own kinds go here

# A frozen app passes [sys.executable, "--host"]. The command starts in /, so its paths must be absolute.
with DesktopNode.open(local_host=[sys.executable, os.path.abspath(__file__), "--host"]) as desk:
    task = desk.tasks.create(desk.projects.add(sys.argv[1]).id, "fix login")
    print(f"{task.name} is {desk.workspaces.find(task.id).status}")
