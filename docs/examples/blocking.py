"""Makes a task, changes a file in it, and deletes it. Usage: python blocking.py REPOSITORY"""

import sys
from pathlib import Path

from stead import DesktopNode

with DesktopNode.open() as desk:
    project = desk.projects.add(sys.argv[1])
    task = desk.tasks.create(project.id, "fix login")
    Path(desk.workspaces.find(task.id).path, "notes.txt").write_text("one line\n")

    desk.refresh()
    if git := desk.workspaces.find(task.id).git:
        print(f"{task.name}: +{git.lines_added} -{git.lines_removed}")

    desk.tasks.delete(task.id)  # its worktree goes to the trash, notes and all
    desk.sync()
