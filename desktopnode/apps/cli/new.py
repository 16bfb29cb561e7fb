"""`new`."""

import shlex
from contextlib import ExitStack, suppress
from functools import partial
from itertools import takewhile
from typing import Annotated

import typer

from stead import (
    DesktopNode,
    NotFound,
    ProcessFailed,
    Project,
    Task,
    UnknownPath,
    Workspace,
    WorkspaceKind,
)
from stead.desktopnode.apps.cli.common import (
    AgentOption,
    HostOption,
    ProjectOption,
    Prompt,
    find_workspace,
    follows_dashes,
    latest,
    mention_setup,
    open_desk,
)
from stead.desktopnode.apps.cli.declaring import Commands, completes
from stead.desktopnode.apps.cli.name_claim import NameClaim
from stead.desktopnode.apps.cli.place import RepoOption
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import NOT_COPIED

app = Commands()


@app.command(
    'stead new "fix login"',
    'stead new docs --detach --agent claude --prompt "Document the API"',
    "stead new review --branch pr-branch",
    "stead new second-try --from first-try@10m",
    "stead new tests --host buildbox -- make test",
)
@completes(lambda desk: ())
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the task. Any text will do.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Its agent, run there.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Leave the agent running, and return.")] = False,
    agent: AgentOption = None,
    prompt: Prompt = None,
    repo: RepoOption = None,
    project: ProjectOption = None,
    host: HostOption = None,
    branch: Annotated[str | None, typer.Option(metavar="B", help="This branch, existing or new.")] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Where a new branch starts.")] = None,
    original: Annotated[
        str | None, typer.Option("--from", metavar="NAME[@CHECKPOINT]", help="Start as a copy of that task's state.")
    ] = None,
    no_fetch: Annotated[bool, typer.Option("--no-fetch", help="Ask no remote; use what was last fetched.")] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Use this checkout; make no worktree.")] = False,
    on: Annotated[str | None, typer.Option(metavar="NAME", help="Share that workspace; make no worktree.")] = None,
    no_setup: Annotated[bool, typer.Option("--no-setup", help="Do not activate it or run its setup.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Clone to a host that lacks the repository.")] = False,
) -> None:
    """Make a task and its worktree, and print the path."""
    if sum(map(bool, (repo, project, on))) > 1:
        raise typer.BadParameter("Give only one of --repo, --project and --on.")
    if command and agent is not None:
        raise typer.BadParameter("Give --agent or -- COMMAND, and not both.")
    has_agent = bool(command or detach) or agent is not None or prompt is not None
    if original is not None and (base or in_place or on or repo):
        raise typer.BadParameter("--from cannot go with --base, --repo, --in-place or --on.")
    if command and not follows_dashes(command):
        raise typer.BadParameter(f"Quote a name that has spaces, or put -- before a command: {shlex.join(command)}")
    with open_desk() as desk, ExitStack() as held:
        if has_agent and not command and agent is None and desk.settings.user().default_agent is None:
            needy = "--detach needs something to leave running" if prompt is None else "--prompt needs an agent"
            raise typer.BadParameter(f"{needy}: --agent AGENT, -- COMMAND, or default_agent in your settings.")
        if has_agent:
            agent = desk.agents.check(command or (), agent=agent, prompt=prompt)
        copied, checkpoint = (None, None) if original is None else _original(desk, original)
        with output.progress(f"Creating {name}"):
            owner, place = _destination(desk, repo, project, host, on or (copied.id if copied else None))
        shared = place if place and (on or copied or host in (None, place.host)) else None
        if host and host != "local" and not on:
            from stead.desktopnode.apps.cli import cloning
            from stead.desktopnode.apps.shared.shipping import own_checkout_if_inside

            owner = cloning.offer_clone(desk, owner, host, yes=yes)
            cloning.offer_files(desk, owner, host)
            place = place or own_checkout_if_inside(desk, owner)
        # With a repository on two machines, neither main checkout is sure to be taken by default.
        is_meant = not shared or (repo and shared.host != "local" and not branch)
        start = place if place and place.repository_id and (place.kind is WorkspaceKind.WORKTREE or is_meant) else None
        with output.progress(f"Creating {name}") as on_stage:
            request = [command or agent, prompt, host, branch, base, in_place, on or original] if has_agent else None
            claim = held.enter_context(NameClaim(desk, owner, name, request))
            task = claim.task_for(
                command,
                lambda: desk.tasks.create(
                    owner.id,
                    name,
                    host=host or (shared.host if shared else None),
                    branch=branch,
                    base=base,
                    copy_of=copied.id if copied else None,
                    checkpoint=checkpoint,
                    fetch=not no_fetch,
                    in_place=in_place,
                    workspace_id=shared.id if shared and (on or in_place) else None,
                    from_workspace_id=start.id if start else None,
                    activate=not no_setup,
                    on_stage=on_stage,
                ),
            )
        workspace = desk.workspaces.get(task.workspace_id, host=task.host) or desk.workspaces.find(task.id)
        if not (in_place or on):
            if not output.wants_json():
                output.say(_branch_in_words(workspace, copied, checkpoint))
            for note in _news_among_start_notes(desk, task, workspace):
                output.say(note)
        mention_setup(workspace)
        if has_agent:
            from stead.desktopnode.apps.cli.processes.running import run_command

            run = partial(
                run_command,
                desk,
                workspace,
                command or [],
                skip_setup=no_setup,
                agent_of=task.id,
                agent=agent,
                prompt=prompt,
            )
            try:
                if not detach:
                    output.say(workspace.path)
                    output.result(workspace)
                    raise typer.Exit(run(on_started=claim.fulfil))
                run(on_started=claim.fulfil, detach=True, prints_process=False)
            except ProcessFailed:
                claim.renew(task)
                raise
            workspace = latest(desk, workspace)
        output.result_text(workspace, workspace.path)


def _news_among_start_notes(desk: DesktopNode, task: Task, workspace: Workspace) -> list[str]:
    """What was not copied is mostly the same for each task of a project, and is said when it changes."""
    notes = wording.start_notes(workspace)
    if not any(note.startswith(NOT_COPIED) for note in notes):
        return [*notes]
    older = takewhile(lambda each: each.id != task.id, desk.tasks.list(task.project_id))
    worktrees = (desk.workspaces.get(each.workspace_id, host=each.host) for each in reversed([*older]))
    said = next((each.start_notes for each in worktrees if each and each.start_notes is not None), ())
    return [note for note in notes if not (note.startswith(NOT_COPIED) and note in said)]


def _original(desk: DesktopNode, text: str) -> tuple[Workspace, str | None]:
    """A name and a label may each hold an @. The longest name that fits wins."""
    for end in reversed([index for index, letter in enumerate(f"{text}@") if letter == "@" and index]):
        with suppress(NotFound):
            return desk.workspaces.find(text[:end]), text[end + 1 :] if end < len(text) else None
    name, at, checkpoint = text.partition("@")
    return find_workspace(desk, name), checkpoint if at else None


def _destination(
    desk: DesktopNode, repo: str | None, project: str | None, host: str | None, on: str | None
) -> tuple[Project, Workspace | None]:
    """The project, and the workspace that the options point at."""
    if project:
        return desk.projects.find(project), None
    if on:
        shared = find_workspace(desk, on)
        return desk.projects.get(shared.project_id or "") or desk.projects.adopt(shared), shared
    place = desk.workspaces.register(repo, host=host or "local", keep_listed=False) if repo else _workspace_here(desk)
    return desk.projects.adopt(place), place


def _workspace_here(desk: DesktopNode) -> Workspace:
    try:
        return desk.workspaces.register(".", require_git=True, keep_listed=False)
    except UnknownPath as error:
        try:
            return desk.workspaces.find(".")  # a plain folder that was added on purpose
        except NotFound:
            raise UnknownPath(
                f"{error.message} Run this inside a repository, or name one with --repo or --project.",
                hint="stead project ls",
            ) from None


def _branch_in_words(workspace: Workspace, copied: Workspace | None, checkpoint: str | None) -> str:
    if copied:
        moment = f" at {checkpoint}" if checkpoint else ""
        return f"On the branch {wording.branch(workspace.git)}, as a copy of {copied.name}{moment}."
    base = (workspace.base or "").removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("refs/tags/")
    return f"On the branch {wording.branch(workspace.git)}, {f'new from {base}' if base else 'as it was'}."
