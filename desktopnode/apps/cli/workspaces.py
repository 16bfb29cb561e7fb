"""`ls`, `show` and `path`."""

from typing import Annotated

import typer

from stead import (
    DesktopNode,
    NotReady,
    SetupState,
    Workspace,
    WorkspaceStatus,
)
from stead.desktopnode.apps.cli import listing
from stead.desktopnode.apps.cli.common import (
    Cached,
    HostOption,
    Name,
    ProjectOption,
    find_workspace,
    mention_absent_hosts,
    mention_problems,
    mention_trash_size,
    project_id_of,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording
from stead.desktopnode.apps.shared.output import Cell, Styled
from stead.messages.hints import pasteable

app = Commands()

_MAX_EXPLAINED = 5


@app.command("stead ls", "stead ls --project app --json")
def ls(
    desk: DesktopNode,
    cached: Cached = False,
    project: ProjectOption = None,
    host: HostOption = None,
    archived: Annotated[bool, typer.Option("--all", "--archived", "-a", help="Archived tasks too.")] = False,
) -> None:
    """List the workspaces on every host, first those that need you."""
    if host:
        desk.hosts.require(host)
    project_id = project_id_of(desk, project)
    if not cached:
        with output.progress("Asking the hosts"):
            desk.sync([host] if host else None)
    workspaces = desk.workspaces.list(host=host, project_id=project_id)
    if output.wants_json():
        output.print_json(workspaces)
        mention_absent_hosts(desk, host)
        return
    tasks = {task.id: task for task in desk.tasks.list(project_id, archived=True)}
    shown = [each for each in workspaces if archived or not listing.is_archived(each, tasks)]
    if shown:
        listing.print_workspaces(listing.by_need(shown), tasks, {each.id: each.name for each in workspaces})
    elif not workspaces:
        output.say('No workspaces yet. Make one inside a repository: stead new "my task"')
    if hidden := len(workspaces) - len(shown):
        output.say(f"Not shown: {hidden} archived. See all with: stead ls --all")
    mention_absent_hosts(desk, host)
    mention_problems([f"{each.name}: {cause}" for each in shown if (cause := _trouble(each))], _MAX_EXPLAINED)
    mention_trash_size(desk)


def _trouble(workspace: Workspace) -> str:
    cause = workspace.outcome.message if workspace.outcome else workspace.problem or workspace.checkpoint_problem
    return cause.partition("\n")[0]


@app.command('stead show "fix login"', "stead show . --json")
def show(desk: DesktopNode, name: Name, cached: Cached = False) -> None:
    """Show one workspace in full."""
    workspace = desk.workspaces.find(name) if cached else find_workspace(desk, name)
    if not cached:
        refresh(desk, [workspace.host])
        workspace = desk.workspaces.get(workspace.id, host=workspace.host) or desk.workspaces.find(name)
    output.result(workspace, lambda: output.print_fields(_fields(desk, workspace)))


def _review_fields(desk: DesktopNode, workspace: Workspace) -> list[tuple[str, Cell | None]]:
    if not workspace.repository_id:
        return []
    total = workspace.git and workspace.git.total
    fields: list[tuple[str, Cell | None]] = [("total", wording.total(total) if total else "unknown")]
    for conflict in workspace.conflicts or ():
        other = desk.workspaces.get(conflict.with_, host=workspace.host)
        paths = wording.some_paths(conflict.paths, conflict.more_paths)
        fields.append(("conflict", Styled(f"with {other.name if other else conflict.with_}: {paths}", "yellow")))
    if wording.awaits_solving(workspace.git):
        fields.append(("conflicts", f"once solved: {pasteable('stead update', workspace.name, resolve=True)}"))
    elif workspace.conflicts is None or workspace.review_problem:
        fields.append(("conflicts", f"not all known. {workspace.review_problem}".rstrip(". ")))
    elif not workspace.conflicts:
        fields.append(("conflicts", "none"))
    return fields


def _fields(desk: DesktopNode, workspace: Workspace) -> list[tuple[str, Cell | None]]:
    git, outcome = workspace.git, workspace.outcome
    away = "" if workspace.reachable else f" (unreachable; this is from {wording.age(workspace.observed_at)})"
    fields: list[tuple[str, Cell | None]] = [
        ("name", ", ".join(task.name for task in workspace.tasks) or workspace.name),
        ("status", Styled(wording.status(workspace), wording.SEVERITY_STYLES[workspace.severity])),
        (
            "attention",
            Styled(wording.attention_in_full(workspace), wording.attention(workspace)[1])
            if workspace.attention
            else None,
        ),
        ("project", workspace.project),
        ("host", workspace.host + away),
        ("path", workspace.path),
        ("kind", f"{workspace.kind}, {workspace.origin}"),
        ("branch", wording.branch(git)),
        ("base", workspace.base),
        *(("at start", note) for note in workspace.start_notes or ()),
        ("changes", wording.changes(workspace)),
        ("commits", wording.commits(git)),
        *_review_fields(desk, workspace),
        ("ports", wording.ports(workspace)),
        ("listening", ", ".join(map(str, workspace.listening_ports))),
        ("setup", None if workspace.setup is SetupState.NONE else workspace.setup.value),
        ("locked", None if workspace.locked is None else workspace.locked or "without a reason"),
        ("problem", workspace.problem),
        ("checkpoints", workspace.checkpoint_problem),
    ]
    for process in workspace.processes:
        name = f"{process.name} (agent)" if process.agent_of else process.name
        state = f"{wording.process_status(process)}, output {wording.age(process.last_output_at)}"
        fields.append(("process", f"{name}: {state}"))
    if outcome:
        stage = f" at {outcome.stage}" if outcome.stage else ""
        fields.append(("outcome", f"{outcome.verb} failed{stage}, {wording.age(outcome.at)} ({outcome.class_})"))
        fields += [("", line) for line in outcome.message.splitlines()]
        fields.append(("try", outcome.hint))
    return [*fields, ("id", workspace.id)]


@app.command('cd "$(stead path fix-login)"')
def path(desk: DesktopNode, name: Name) -> None:
    """Print a workspace's folder."""
    workspace = find_workspace(desk, name)
    if not workspace.path or workspace.status is WorkspaceStatus.CREATE_FAILED:
        raise NotReady(f"{workspace.name!r} has no folder yet.", hint=pasteable("stead new", workspace.name))
    if workspace.status is WorkspaceStatus.MISSING:
        raise NotReady(f"{workspace.path} is missing.", hint=pasteable("stead show", name))
    if workspace.host != "local":
        output.say(f"On host {workspace.host}:")
    output.result_text({"host": workspace.host, "path": workspace.path}, workspace.path)
