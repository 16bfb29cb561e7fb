"""What is said of the selected row. Trouble comes first, since the pane may have room for only the first lines."""

from collections.abc import Mapping

from rich.text import Text

from stead import DeletePlan, Host, Outcome, PendingDelete, ProcessSummary, Project, Task, TrashItem, Workspace
from stead.desktopnode.apps.dashboard.text import line, paragraph, stacked
from stead.desktopnode.apps.shared import wording


def of_project(project: Project | None) -> Text:
    if project is None:
        return line("These are registered, and belong to no project.")
    places = [place(each.host, each.path or "?") for each in project.repositories]
    return stacked(line((project.name, "bold")), *map(line, places))


def of_work(
    task: Task | None, workspace: Workspace | None, hosts: Mapping[str, Host], names: Mapping[str, str]
) -> Text:
    """`names` are those of the workspaces that it conflicts with, by their ids."""
    if workspace is None:
        return line((task.name, "bold"), f" has no workspace here: host {task.host} was forgotten.") if task else Text()
    host, git = hosts.get(workspace.host), workspace.git
    absence = wording.absence(host) if host else ""
    facts = [
        wording.branch(git),
        wording.operation(git),
        wording.size_of_work(workspace),
        f"port {workspace.port}" if workspace.port else "",
    ]
    return stacked(
        line((task.name if task else workspace.name, "bold"), "  ", (place(workspace.host, workspace.path), "dim")),
        _failure(workspace.outcome),
        paragraph(workspace.problem, "yellow") if workspace.problem else None,
        paragraph(workspace.checkpoint_problem, "yellow") if workspace.checkpoint_problem else None,
        paragraph(absence, "yellow") if absence else None,
        line(wording.attention(workspace), "  ", wording.attention_message(workspace)) if workspace.attention else None,
        *(
            line(
                (f"Conflicts with {names.get(each.with_, each.with_[:8])}: ", "red"),
                wording.some_paths(each.paths, each.more_paths),
            )
            for each in workspace.conflicts or ()
        ),
        paragraph(workspace.review_problem, "yellow") if workspace.review_problem else None,
        line(" · ".join(filter(None, facts)) or wording.status(workspace)),
        line(wording.commits(git)) if git else None,
        *(paragraph(note, "yellow") for note in workspace.start_notes or ()),
        *(line(of_process(each)) for each in by_interest(workspace)),
    )


def by_interest(workspace: Workspace) -> list[ProcessSummary]:
    """Those that are running, and then the rest, each newest first."""
    return sorted(workspace.processes, key=lambda each: each.is_live)[::-1]


def watched(task: Task | None, workspace: Workspace, *, live_only: bool = False) -> ProcessSummary | None:
    """The one that asks for a person, else the task's agent, else the latest."""
    own = [each for each in by_interest(workspace) if not task or each.agent_of in (None, task.id)]
    own = [each for each in own if each.is_live or not live_only]
    calling = workspace.attention.process_id if workspace.attention and workspace.attention.needs_person else None
    return min(own, key=lambda each: (each.id != calling, each.agent_of is None), default=None)


def state_of(process: ProcessSummary) -> Text:
    if (attention := process.attention) and process.is_live:
        return line(f"{process.name}: ", wording.told(attention, is_current=True), "  ", attention.message)
    return line(of_process(process))


def of_process(process: ProcessSummary) -> str:
    output = f", last output {wording.age(process.last_output_at)}" if process.last_output_at else ""
    ports = "".join(f", listening on {port}" for port in process.listening_ports)
    return f"{process.name}: {wording.process_status(process)}{ports}{output}"


def of_pending(pending: PendingDelete, hosts: Mapping[str, Host]) -> Text:
    return stacked(
        line((pending.name, "bold"), f"  {pending.kind} on {pending.host}, deleted {wording.age(pending.since)}"),
        _failure(pending.outcome) or line(hold_up(pending, hosts)),
    )


def hold_up(pending: PendingDelete, hosts: Mapping[str, Host]) -> str:
    if pending.outcome:
        return pending.outcome.message
    host = hosts.get(pending.host)
    return "Under way." if host and host.reachable else "Waiting for its host."


def of_trash(item: TrashItem) -> Text:
    return stacked(
        line((item.name, "bold"), "  ", (f"was {place(item.host, item.path or item.repository_path)}", "dim")),
        _failure(item.outcome),
        paragraph(item.problem, "yellow") if item.problem else None,
        line(f"Branch {item.branch}") if item.branch else None,
        paragraph(item.note) if item.note else None,
    )


def of_plan(plan: DeletePlan) -> Text:
    """Each removal that has risks comes before the rest."""
    lines = [line("The project ", (each.name, "bold"), " will be deleted.") for each in plan.projects]
    if len(plan.tasks) == 1:
        lines.append(line("The task ", (plan.tasks[0].name, "bold"), " will be deleted."))
    elif plan.tasks:
        lines.append(line(f"{wording.counted(len(plan.tasks), 'task')} will be deleted."))
    for removal in sorted(plan.removals, key=lambda each: not each.risks):
        branch = wording.with_branch(removal.branch.name if removal.branch else None)
        lines.append(line(f"To the trash: {place(removal.workspace.host, removal.workspace.path)}{branch}"))
        lines += [line((f"  ▲ {risk}", "yellow")) for risk in removal.risks]
        lines += [line(f"  {removal.note}")] if removal.note else []
    lines += [line((f"▲ This stops, in {where}: {names}", "yellow")) for where, names in wording.stops(plan)]
    lines += [line((f"▲ {doubt}", "yellow")) for doubt in plan.doubts]
    lines += [line(f"Unregistered, and left on disk: {place(each.host, each.path)}") for each in plan.unregistered]
    lines += [line(f"Kept: {place(each.workspace.host, each.workspace.path)} ({each.reason})") for each in plan.kept]
    return stacked(*lines)


def place(host: str, path: str) -> str:
    return wording.short_path(path, host) if host == "local" else f"{host}:{path}"


def _failure(outcome: Outcome | None) -> Text | None:
    if outcome is None:
        return None
    return paragraph(f"{outcome.verb.capitalize()} failed {wording.age(outcome.at)}: {outcome.message}", "red")
