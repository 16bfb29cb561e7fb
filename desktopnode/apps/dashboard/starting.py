"""Makes tasks and starts agents. What was typed for one is kept until it has started."""

import asyncio
import os
import shlex
from collections.abc import Callable
from functools import partial

from stead import InvalidInput, ProcessFailed, ProcessStatus, SteadError, Task
from stead.desktopnode.apps.dashboard.dialogs import Notice
from stead.desktopnode.apps.dashboard.rows import HostHeading, Row
from stead.desktopnode.apps.dashboard.shipping import equip
from stead.desktopnode.apps.dashboard.start_form import HERE, Draft, StartForm, destinations
from stead.desktopnode.apps.dashboard.text import explained, line, stacked
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import outcomes, terminal
from stead.desktopnode.apps.shared.shipping import own_checkout_if_inside


class Starts:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._desk, self._overview = bench, bench.desk, bench.overview
        self._unmade: list[Draft] = []  # of forms that were closed, or that failed after that
        self._drafts: dict[str, Draft] = {}  # by task
        self._last_agent: str | None = None

    async def new_task(self, row: Row) -> None:
        await self._open(self._unmade.pop() if self._unmade else None, None, row)

    async def start_agent(self, row: Row) -> None:
        if (task := row.task(self._overview)) is None:
            self._bench.tell("Select a task to start the agent of. n makes one.")
            return
        last, draft = await self._desk.agents.get(task.id), self._drafts.get(task.id)
        if last and last.is_live:
            await self._bench.decline(task.name, f"Its agent, {last.name}, is running. i answers it, and a attaches.")
            return
        was_delivered = last and draft and draft.started == last.id and last.status is not ProcessStatus.FAILED
        await self._open(None if was_delivered else draft, task, row)

    async def _open(self, draft: Draft | None, task: Task | None, row: Row) -> None:
        try:
            settings = await self._desk.settings.user()
            agents, default = [*settings.agents], settings.default_agent
        except SteadError:  # starting says what is wrong with them, if it needs them
            agents, default = [], None
        can_resume = task and await self._desk.agents.conversation(task.id)
        places = destinations(self._overview)
        if draft is None:
            agent = "" if can_resume else (default or "") if self._last_agent is None else self._last_agent
            draft = Draft(agent=agent, destination=self._suggested(row))
        if task:
            self._drafts[task.id] = draft
        form = StartForm(
            draft,
            task,
            places,
            agents,
            "resume the last" if can_resume else (default or "none") if task else "none",
            lambda form: self._bench.begin(self._start(form)),
        )

        def keep(_: None) -> None:
            if not (form.made or form.is_working) and draft.prompt.strip():
                self._unmade.append(draft)

        await self._bench.app.push_screen(form, keep)

    def _suggested(self, row: Row) -> tuple[str, str]:
        owner, project = row.task(self._overview) or row.workspace(self._overview), row.project(self._overview)
        project_id = owner.project_id if owner else project.id if project else None
        host = owner.host if owner else row.name if isinstance(row, HostHeading) else None
        projects = sorted(self._overview.projects.values(), key=lambda project: project.name)
        there = [(project.id, each.host) for project in projects for each in project.repositories if each.path]
        return max([*there, HERE], key=lambda each: (each[0] == project_id, each[1] == host))

    async def _start(self, form: StartForm) -> None:
        is_new = form.made is None
        try:
            with self._bench.holding_open("starting", (form.made or form.draft).name):
                await self._make_and_start(form, is_new)
        except SteadError as error:
            await self._refused(form, error, is_new)

    async def _make_and_start(self, form: StartForm, is_new: bool) -> None:
        draft = form.draft

        def progress(words: str) -> None:
            form.say(line((words, "dim")), is_working=True)

        command, agent = await self._meant(draft)
        prompt = draft.prompt if draft.prompt.strip() else None
        wants_agent = bool(draft.agent or prompt or not is_new)
        resume = bool(form.made and not draft.agent and await self._desk.agents.conversation(form.made.id))
        if wants_agent and not resume:
            await self._desk.agents.check(command, agent=agent, prompt=prompt)
        if (task := form.made or await self._create(form, progress)) is None:
            form.say(line("Nothing was made."), is_working=False)
            return
        form.made, self._drafts[task.id] = task, draft
        if wants_agent:
            progress("Starting its agent")
            await self._start_agent(form, task, command=command, agent=agent, prompt=prompt, resume=resume)
        if not resume:
            self._last_agent = draft.agent
        if form.is_active and is_new:  # the cursor of a person who has gone on to something else stays where it is
            self._bench.select_task(task.id)
        form.action_answer(None)

    async def _meant(self, draft: Draft) -> tuple[list[str], str | None]:
        """A command, or the name of an agent."""
        try:
            words = shlex.split(draft.agent)
        except ValueError as error:
            raise InvalidInput(f"The agent's command cannot be split into arguments. {error}.", hint="") from None
        if len(words) == 1 and words[0] in (await self._desk.settings.user()).agents:
            return [], words[0]
        return words, None

    async def _create(self, form: StartForm, progress: Callable[[str], None]) -> Task | None:
        draft, (project_id, host) = form.draft, form.draft.destination
        if project_id:
            project = await self._desk.projects.require(project_id)
        else:
            project = await self._desk.projects.adopt(await self._desk.workspaces.register(os.curdir, require_git=True))
        if not await equip(self._bench, project, host, progress, over=form):
            return None
        here = (
            None if host == "local" else await asyncio.to_thread(own_checkout_if_inside, self._desk.blocking, project)
        )
        return await self._desk.tasks.create(
            project.id,
            draft.name,
            host=host,
            branch=draft.branch or None,
            base=draft.base or None,
            from_workspace_id=here.id if here else None,
            fetch=draft.fetch,
            on_stage=lambda stage: progress(f"Creating: {stage}"),
        )

    async def _start_agent(
        self, form: StartForm, task: Task, *, command: list[str], agent: str | None, prompt: str | None, resume: bool
    ) -> None:
        start = partial(
            self._desk.agents.start,
            task.id,
            command,
            agent=agent,
            prompt=prompt,
            resume=resume,
            env=terminal.described(),
            terminal=terminal.terminal_size(),
        )
        workspace = await self._desk.workspaces.get(task.workspace_id, host=task.host)
        process = await (self._bench.approving(workspace, start, over=form) if workspace else start())
        if process.problem and not process.is_live:
            raise ProcessFailed(outcomes.not_started_in_words(process), hint="")
        form.draft.started = process.id

    async def _refused(self, form: StartForm, error: SteadError, is_new: bool) -> None:
        made = line(f"The task {form.made.name} was made, and has no agent yet.") if form.made and is_new else None
        form.say(text := stacked(made, explained(error)), is_working=False)
        if form.is_active:
            if form.made:
                self._bench.select_task(form.made.id)
            return
        if not form.made:
            self._unmade.append(form.draft)
        way_back = line(f"{'A on its row' if form.made else 'n'} brings back what you typed.")
        await self._bench.ask(Notice(f"{(form.made or form.draft).name} did not start", stacked(text, way_back)))
