"""Runs a command in a new task while printing task events. Usage: python with_asyncio.py REPOSITORY"""

import asyncio
import sys

from stead import AsyncDesktopNode, EventStream, TaskChanged


async def report(events: EventStream) -> None:
    async for event in events:  # ends when the node closes
        if isinstance(event, TaskChanged):
            print(f"task {event.id[:8]}: {event.task.status if event.task else 'gone'}")


async def main() -> None:
    async with asyncio.TaskGroup() as group, AsyncDesktopNode.open() as desk:
        group.create_task(report(desk.events()))
        project = await desk.projects.add(sys.argv[1])
        task = await desk.tasks.create(project.id, "fix login")
        workspace = await desk.workspaces.find(task.id)

        process = await desk.processes.start(workspace.id, ["sh", "-c", 'echo "hello from $STEAD_BRANCH"'])
        async for output in desk.processes.follow(process.id):
            print(output.data.decode(errors="replace"), end="")


asyncio.run(main())
