"""Gets events on the main thread, as a GUI must. Usage: python gui_dispatcher.py REPOSITORY"""

import queue
import sys
from collections.abc import Callable

from stead import DesktopNode, Event, Overview, WorkspaceChanged, WorkspaceStatus

main_loop: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()  # stands for the toolkit's own
overview = Overview()


def on_change(event: Event) -> None:
    overview.apply(event)
    if isinstance(event, WorkspaceChanged) and event.workspace and event.workspace.stage:
        print(f"{event.workspace.name}: {event.workspace.stage}")


with DesktopNode.open() as desk:
    desk.subscribe(on_change, with_current=True, dispatch=main_loop.put)
    project = desk.projects.add(sys.argv[1])
    task = desk.tasks.create(project.id, "fix login", wait=False)

    while not (workspace := overview.workspace_of(task)) or workspace.status is WorkspaceStatus.CREATING:
        main_loop.get()()
    print(f"{workspace.name} is {workspace.status}, and its project is {overview.project_severity(project.id)}")
