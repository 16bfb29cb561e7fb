"""Asks before a repository or its ignored files go to another host."""

import asyncio
from collections.abc import Callable

from stead import Project
from stead.desktopnode.apps.dashboard.dialogs import Question
from stead.desktopnode.apps.dashboard.text import paragraph
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import shipping


async def equip(
    bench: Workbench, project: Project, host: str, progress: Callable[[str], None], over: object = None
) -> bool:
    """False if the host lacks the repository, and the person wants no clone."""
    if project.repository_on(host) is None:
        await bench.desk.hosts.catch_up(host)  # one that is away is refused as that, before any question
        facts = paragraph(shipping.before_cloning(project, host))
        if not await bench.ask(Question(f"Clone {project.name} to {host}?", facts, "clone"), over):
            return False
        project = await bench.desk.projects.clone(
            project.id,
            host,
            on_progress=lambda done, total: progress(f"Cloning: {shipping.clone_stage(done, total)}"),
            on_note=bench.warn,
        )
    if host != "local" and (
        files := await asyncio.to_thread(shipping.files_to_offer, bench.desk.blocking, project, host)
    ):
        facts = paragraph(shipping.agreement_in_words(files, host))
        if await bench.ask(Question(f"Send them to {host}?", facts, "send", "go on without"), over):
            await bench.desk.projects.send_files(project.id, host, [file.path for file in files])
    return True
