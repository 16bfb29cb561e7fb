"""`stead automation`. Only `run` needs a host."""

import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec
import typer

from stead import Automation, DesktopNode, NotFound, ProcessFailed, Project, Run, RunStatus, SteadError, Workspace
from stead.desktopnode.apps.cli.common import (
    AgentOption,
    Cached,
    HostOption,
    ProjectOption,
    Prompt,
    mention_absent_hosts,
    project_id_of,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

app = Commands()
commands = app.group(
    "automation",
    "Commands that run on a schedule, each time in a new worktree.",
    "stead automation add nightly '0 3 * * *' -- make test",
    "stead automation run nightly --wait",
    "stead automation history nightly",
)

_SCHEDULE_HELP = "Minute, hour, day of month, month and day of week, as in '30 9 * * mon-fri'; or @daily and the like."
Which = Annotated[str, typer.Argument(metavar="AUTOMATION", help="Its name, project/name or id.")]
TimeZone = Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Berlin. At first, this machine's.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Where each run starts. At first, the default branch.")]

_LABELS = ("project", "host", "schedule", "next run", "last run")
_STYLES = {RunStatus.SUCCEEDED: "green", RunStatus.FAILED: "red", RunStatus.SKIPPED: "yellow"}


@commands.command()
def add(
    desk: DesktopNode,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help=_SCHEDULE_HELP)],
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="What to run.")] = None,
    agent: AgentOption = None,
    prompt: Prompt = None,
    project: ProjectOption = None,
    host: HostOption = None,
    time_zone: TimeZone = None,
    base: Base = None,
    paused: Annotated[bool, typer.Option("--paused", help="Run it only when asked, until it is resumed.")] = False,
) -> None:
    """Add an automation. Its project is by default the one around the current folder."""
    if not command and agent is None and prompt is None:
        raise typer.BadParameter("Give -- COMMAND, or --agent and --prompt.")
    automation = desk.automations.create(
        _project(desk, project).id,
        name,
        schedule,
        command or (),
        agent=agent,
        prompt=prompt,
        host=host,
        time_zone=time_zone,
        base=base,
        paused=paused,
    )
    _print_one(desk, automation)


@commands.command()
def ls(desk: DesktopNode, project: ProjectOption = None, cached: Cached = False) -> None:
    """List the automations, with their next and last runs."""
    project_id = project_id_of(desk, project)
    if not cached:
        _catch_up(desk, desk.automations.list(project_id))
    automations = desk.automations.list(project_id)
    is_firing = desk.automations.is_firing()
    output.result_table(
        [_as_json(each, is_firing) for each in automations],
        [label.upper() for label in ("automation", *_LABELS)],
        (_row(each, is_firing) for each in automations),
    )
    _mention_idleness(automations, is_firing)
    if not automations and not output.wants_json():
        output.say("No automations. Add one with: stead automation add NAME SCHEDULE -- COMMAND")


@commands.command()
def show(desk: DesktopNode, name: Which) -> None:
    """Show one automation."""
    _catch_up(desk, [desk.automations.find(name)])
    _print_one(desk, desk.automations.find(name))


@commands.command()
def edit(
    desk: DesktopNode,
    name: Which,
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="What to run.")] = None,
    agent: AgentOption = None,
    prompt: Prompt = None,
    new_name: Annotated[str | None, typer.Option("--name", metavar="NAME")] = None,
    schedule: Annotated[str | None, typer.Option("--schedule", metavar="SCHEDULE", help=_SCHEDULE_HELP)] = None,
    host: HostOption = None,
    time_zone: TimeZone = None,
    base: Base = None,
) -> None:
    """Change what is given, and keep the rest."""
    changes = {"name": new_name, "schedule": schedule, "host": host, "time_zone": time_zone, "base": base}
    changes |= {"agent": agent, "prompt": prompt}
    _print_one(desk, desk.automations.edit(desk.automations.find(name).id, command=command or None, **changes))


@commands.command()
def pause(desk: DesktopNode, name: Which) -> None:
    """Stop it from firing. A run that has begun goes on."""
    _print_one(desk, desk.automations.pause(desk.automations.find(name).id))


@commands.command()
def resume(desk: DesktopNode, name: Which) -> None:
    """Let it fire again, from its next occurrence."""
    _print_one(desk, desk.automations.resume(desk.automations.find(name).id))


@commands.command()
def run(
    desk: DesktopNode,
    name: Which,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its end, and fail unless it succeeds.")] = False,
) -> None:
    """Run it now."""
    automation = desk.automations.find(name)
    with output.progress("Starting"):
        started = desk.automations.run_now(automation.id)
    if started.process_id and (workspace := _workspace_of(desk, started)):
        for note in wording.start_notes(workspace):
            output.say(note)
    if wait and started.ended_at is None:
        with output.progress(f"Running (stead logs -f {started.id[:8]})"):
            desk.processes.wait(started.id)
            started = desk.automations.wait_run(started.id)
    if started.error:
        raise SteadError.from_failure(started.error)
    if started.status is RunStatus.FAILED:
        raise ProcessFailed(
            f"Run {started.number} exited with code {started.exit_code}.", hint=f"stead logs {started.id[:8]}"
        )
    output.result(started, lambda: _print_runs([started], automation))
    output.say(f"Its output: stead logs -f {started.id[:8]}")


@commands.command()
def history(
    desk: DesktopNode,
    name: Which,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 20,
    cached: Cached = False,
) -> None:
    """List its runs, the latest first."""
    automation = desk.automations.find(name)
    if not cached:
        _catch_up(desk, [automation])
    runs = desk.automations.history(automation.id, limit=limit)
    output.result(runs, lambda: _print_runs(runs, automation))
    for each in () if output.wants_json() else runs:
        for note in (workspace.start_notes or ()) if (workspace := _workspace_of(desk, each)) else ():
            output.say(f"Run {each.number}: {note}")
    if not runs:
        output.say(f"It has not run yet. To run it now: {pasteable('stead automation run', name)}")


@commands.command()
def rm(desk: DesktopNode, name: Which) -> None:
    """Delete an automation and its history. The tasks that it made stay."""
    automation = desk.automations.find(name)
    desk.automations.delete(automation.id)
    fields = ("project", "host", "time_zone", "base", "agent", "prompt", "paused")
    options = {field: getattr(automation, field) for field in fields}
    again = pasteable("stead automation add", automation.name, automation.schedule, then=automation.command, **options)
    output.say(f"Deleted the automation {automation.name}. To add it again: {again}")
    output.result({"id": automation.id})


@commands.command("stead automation install")
def install(desk: DesktopNode) -> None:
    """Install and start a service of systemd or launchd that fires automations. Run it again to renew that."""
    with output.progress("Starting the service"):
        path = desk.automations.install_service()
    output.result_text({"path": str(path)}, str(path))
    output.say("Automations now fire whenever you are logged in. To undo that: stead automation uninstall")
    if sys.platform == "linux":
        output.say("To keep them firing while you are logged out: loginctl enable-linger")


@commands.command("stead automation uninstall")
def uninstall(desk: DesktopNode) -> None:
    """Stop and remove that service. The automations stay, and so do runs that have begun."""
    with output.progress("Stopping the service"):
        path = desk.automations.uninstall_service()
    output.result({"path": path and str(path)})
    output.say(f"Removed {path}." if path else "No service was installed.")


def _project(desk: DesktopNode, name: str | None) -> Project:
    if name is not None:
        return desk.projects.find(name)
    with suppress(NotFound):
        if project_id := desk.workspaces.find(".").project_id:
            return desk.projects.require(project_id)
    raise NotFound(
        "The current folder is in no project. Name one with --project, or add it.", hint="stead project add ."
    )


def _workspace_of(desk: DesktopNode, run: Run) -> Workspace | None:
    task = desk.tasks.get(run.task_id) if run.task_id else None
    return desk.workspaces.get(task.workspace_id, host=task.host) if task else None


def _catch_up(desk: DesktopNode, automations: Iterable[Automation]) -> None:
    """Asks only the hosts on which a run is still open."""
    runs = (each for automation in automations for each in desk.automations.history(automation.id))
    if hosts := sorted({each.host for each in runs if each.ended_at is None and desk.hosts.get(each.host)}):
        refresh(desk, hosts)
        for host in hosts:
            mention_absent_hosts(desk, host)


def _print_one(desk: DesktopNode, automation: Automation) -> None:
    is_firing = desk.automations.is_firing()
    more = [("command", shlex.join(automation.command)), ("agent", automation.agent), ("prompt", automation.prompt)]
    more += [("base", automation.base), ("id", automation.id)]
    fields = [*zip(("name", *_LABELS), _row(automation, is_firing), strict=True), *more]
    output.result(_as_json(automation, is_firing), lambda: output.print_fields(fields))
    _mention_idleness([automation], is_firing)


def _as_json(automation: Automation, is_firing: bool) -> dict[str, object]:
    return msgspec.structs.asdict(automation) | {"will_fire": is_firing and not automation.paused}


def _mention_idleness(automations: Iterable[Automation], is_firing: bool) -> None:
    if not (is_firing or all(each.paused for each in automations)):
        output.say("Nothing is running to fire automations. To install a service that does: stead automation install")


def _row(automation: Automation, is_firing: bool) -> tuple[output.Cell, ...]:
    due, last = automation.next_run_at, automation.last_run
    is_overdue = due and (datetime.now(UTC) - due).total_seconds() > 60
    remarks = ", ".join(["overdue"] * bool(is_overdue) + ["nothing fires it"] * (not is_firing))
    return (
        automation.name,
        automation.project,
        automation.host,
        f"{automation.schedule} ({automation.time_zone})",
        _when(due, automation) + (remarks and f" ({remarks})") if due else "paused",
        output.Styled(f"{last.status} {wording.age(last.started_at)}", _STYLES.get(last.status, "")) if last else "",
    )


def _print_runs(runs: Iterable[Run], automation: Automation) -> None:
    output.print_table(
        ("RUN", "STARTED", "CAUSE", "STATUS", "EXIT", "TASK", "PROCESS", "WHY"),
        (
            (
                str(each.number),
                _when(each.started_at, automation),
                each.cause.value,
                output.Styled(each.status.value, _STYLES.get(each.status, "")),
                "" if each.exit_code is None else str(each.exit_code),
                each.task_name or "",
                (each.process_id or "")[:8],
                each.error.message.partition("\n")[0] if each.error else "",
            )
            for each in runs
        ),
    )


def _when(moment: datetime, automation: Automation) -> str:
    return f"{moment.astimezone(ZoneInfo(automation.time_zone)):%Y-%m-%d %H:%M %Z}"
