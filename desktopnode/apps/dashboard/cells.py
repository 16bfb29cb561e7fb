"""The cells of a task's row."""

from rich.text import Text

from stead import Overview, Severity, Task, Workspace
from stead.desktopnode.apps.dashboard.text import coloured, line, mark
from stead.desktopnode.apps.shared import wording

_PLAIN_STANDINGS = ("in progress", "no task")


def of_work(task: Task | None, workspace: Workspace, severity: Severity, overview: Overview) -> dict[str, Text]:
    is_in_doubt = severity is Severity.OK and not workspace.reachable  # nothing known to be wrong is not yet well
    name = line(task.name if task else (wording.label(workspace), "italic"))
    rivals = wording.conflicts(workspace, rival_names(workspace, overview))
    ports = " ".join(f":{port}" for port in workspace.listening_ports)
    message, running = wording.attention_message(workspace), wording.running(workspace)
    rivals_style, changes = "yellow" if rivals == "?" else "red", _changes(workspace)
    notes = [(rivals and f"≠ {rivals}", rivals_style), (ports, "cyan"), (running, "dim")]
    if message:  # it may leave no room for the rest
        notes.insert(0, (message, ""))
        changes += line((" ≠" * bool(workspace.conflicts), "red"))
    cells = {
        "BRANCH": line((wording.branch(workspace.git), "dim")),
        "CHANGES": changes,
        "BASE": line(wording.distance(workspace.git)),
        "CONFLICTS": line((rivals, rivals_style)),
        "RUNNING": line((ports and f"{ports} ", "cyan"), running),
        "MESSAGE": line(message),
        "NOTES": Text("  ").join(line(note) for note in notes if note[0]),  # the last three, where room is short
    }
    is_calling = workspace.reachable and workspace.attention and workspace.attention.needs_person
    if message and is_calling and wording.standing(task, workspace) in _PLAIN_STANDINGS:
        cells["CALL"] = line(("≠ " * bool(workspace.conflicts), "red"), message)
    if not workspace.reachable:
        for cell in cells.values():
            cell.stylize("dim")
    return cells | {
        "NAME": line(" ", ("? ", "yellow") if is_in_doubt else mark(severity), name),
        "PROJECT": line(workspace.project or ""),
        "HOST": line((workspace.host, "dim" if workspace.reachable else "yellow")),
        "ATTENTION": line(wording.attention(workspace)),
        "STATUS": _status(task, workspace, severity),
    }


def rival_names(workspace: Workspace, overview: Overview) -> dict[str, str]:
    rivals = (overview.workspaces.get((workspace.host, each.with_)) for each in workspace.conflicts or ())
    return {each.id: each.name for each in rivals if each}


def _status(task: Task | None, workspace: Workspace, severity: Severity) -> Text:
    """Only trouble of its own colours it, and not an agent's call."""
    words = wording.standing(task, workspace)
    if not workspace.delete_pending and (not workspace.reachable or wording.operation(workspace.git)):
        return coloured(words, Severity.WARNING)
    if severity is Severity.OK or words in _PLAIN_STANDINGS:
        return line((words, "" if task else "dim"))
    return coloured(words, severity)


def _changes(workspace: Workspace) -> Text:
    text = line(wording.size_of_work(workspace))
    for pattern, style in ((r"\+\d+", "green"), (r"-\d+", "red"), ("clean", "dim"), (r"\?", "yellow")):
        text.highlight_regex(pattern, style)
    return text
