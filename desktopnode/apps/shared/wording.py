"""How facts are put into words, the same in the command and the dashboard."""

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from stead import (
    Attention,
    AttentionState,
    DeletePlan,
    DiffTotal,
    GitState,
    Host,
    ProcessSummary,
    SetupState,
    Severity,
    Task,
    Workspace,
    WorkspaceKind,
    WorkspaceStatus,
)
from stead.messages.quantities import counted as counted
from stead.messages.quantities import share_of as share_of
from stead.messages.quantities import size as size

SEVERITY_STYLES = {Severity.OK: "green", Severity.BUSY: "cyan", Severity.WARNING: "yellow", Severity.ERROR: "red"}

_SETUP_WORDS = {
    SetupState.NEEDS_TRUST: "needs trust",
    SetupState.RUNNING: "setting up",
    SetupState.FAILED: "setup failed",
}
_ATTENTION_STYLES = {
    AttentionState.WORKING: "cyan",
    AttentionState.QUIET: "dim",
    AttentionState.WAITING: "bold yellow",
    AttentionState.FINISHED: "bold green",
    AttentionState.FAILED: "bold red",
}


def age(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    seconds = max(0, int((datetime.now(UTC) - moment).total_seconds()))
    unit_s, unit = next(
        (size, unit) for size, unit in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if seconds >= size or size == 1
    )
    return f"{seconds // unit_s}{unit} ago"


def short_path(path: str, host: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return f"~{path[len(home) :]}" if host == "local" and home and path.startswith(f"{home}/") else path


def machine(host: str) -> str:
    return "this machine" if host == "local" else host


def in_sync(hosts: Iterable[Host]) -> str:
    return f"In sync with {counted(sum(host.reachable for host in hosts), 'host')}."


def label(workspace: Workspace) -> str:
    """For one that has no task."""
    return workspace.name if workspace.kind is WorkspaceKind.WORKTREE else f"({workspace.kind})"


def ports(workspace: Workspace) -> str:
    return f"{workspace.port} to {workspace.port + 9}" if workspace.port else ""


def branch(git: GitState | None) -> str:
    if git is None:
        return ""
    return git.branch or f"({(git.head or '')[:8]})"


def with_branch(name: str | None) -> str:
    return f", with its branch {name}" if name else ""


def changes(workspace: Workspace) -> str:
    """Unknown never reads as clean."""
    if (git := workspace.git) is None:
        return "?" if workspace.repository_id else ""
    if git.lines_added or git.lines_removed:
        return f"+{git.lines_added} -{git.lines_removed}"
    return "changed" if git.dirty else "clean"


def total(counts: DiffTotal) -> str:
    return f"{counted(counts.files, 'file')}, +{counts.lines_added} -{counts.lines_removed}"


def some_paths(paths: tuple[str, ...], more: int) -> str:
    return " ".join(filter(None, (", ".join(paths), f"and {more} more" if more else "")))


def size_of_work(workspace: Workspace) -> str:
    """Against the fork point, with a star if some is uncommitted. Unknown never reads as clean."""
    if (git := workspace.git) is None or (git.total and not git.total.files):
        return changes(workspace)
    if (counts := git.total) is None:
        return "?" if git.ahead and not git.dirty and workspace.kind is WorkspaceKind.WORKTREE else changes(workspace)
    lines = f"+{counts.lines_added} -{counts.lines_removed}" if counts.lines_added or counts.lines_removed else ""
    return (lines or counted(counts.files, "file")) + ("*" if git.dirty else "")


def conflicts(workspace: Workspace, names: Mapping[str, str]) -> str:
    """What it conflicts with, given the names of workspaces by their ids."""
    if workspace.conflicts is None:
        return "?" if workspace.tasks and workspace.kind is WorkspaceKind.WORKTREE else ""
    return ", ".join(names.get(each.with_, each.with_[:8]) for each in workspace.conflicts)


def told(known: Attention | None, *, is_current: bool) -> tuple[str, str]:
    """The words for it, and their style. What is only the last that was known is in the past tense."""
    if known is None:
        return "", ""
    if not is_current:
        return "had failed" if known.state is AttentionState.FAILED else f"was {known.state}", "dim"
    since = "" if known.state is AttentionState.WORKING else f" {age(known.since).removesuffix(' ago')}"
    return f"{known.state}{since}", _ATTENTION_STYLES[known.state]


def attention(workspace: Workspace) -> tuple[str, str]:
    return told(workspace.attention, is_current=workspace.reachable)


def attention_message(workspace: Workspace) -> str:
    """It names the process that needs a person, unless that is the one agent there."""
    if (known := workspace.attention) is None:
        return ""
    process = next(each for each in workspace.processes if each.id == known.process_id)
    owner = next((task.name for task in workspace.tasks if task.id == process.agent_of), process.name)
    is_plain = (process.agent_of and len(workspace.tasks) < 2) or not known.needs_person
    return ": ".join(filter(None, ("" if is_plain else owner, known.message)))


def attention_in_full(workspace: Workspace) -> str:
    message = attention_message(workspace)
    return attention(workspace)[0] + (f" ({message})" if message else "")


def distance(git: GitState | None) -> str:
    if git is None:
        return ""
    return " ".join(f"{mark}{count}" for mark, count in (("↑", git.ahead), ("↓", git.behind)) if count)


def commits(git: GitState | None) -> str:
    return f"{git.ahead} ahead, {git.behind} behind, {git.unpushed} unpushed" if git else ""


def status(workspace: Workspace) -> str:
    if workspace.status is WorkspaceStatus.CREATING and workspace.stage:
        return f"creating: {workspace.stage}"
    return (workspace.status is WorkspaceStatus.READY and operation(workspace.git)) or workspace.status.value


def status_words(task: Task | None, workspace: Workspace) -> str:
    """What is wrong or under way in the workspace, or else how far its task is."""
    if workspace.status is not WorkspaceStatus.READY or operation(workspace.git):
        return status(workspace).replace("_", " ", 1)
    if words := _SETUP_WORDS.get(workspace.setup):
        return words
    return "no task" if task is None else "archived" if task.archived_at else task.status.replace("_", " ")


def standing(task: Task | None, workspace: Workspace) -> str:
    """The column STATUS, in `ls` and in the dashboard."""
    if not workspace.reachable and not workspace.delete_pending:
        return f"as of {age(workspace.observed_at)}"
    return status_words(task, workspace)


def operation(git: GitState | None) -> str:
    """What git has begun there and a person must finish. A stash that was applied can leave conflicts by itself."""
    if git is None:
        return ""
    if git.unmerged_files:
        return ": ".join(filter(None, (git.operation, counted(git.unmerged_files, "conflict"))))
    return f"{git.operation} under way" if git.operation else ""


def awaits_solving(git: GitState | None) -> bool:
    """It has stopped where `update --resolve` can go on."""
    return bool(git and (git.operation in ("rebase", "merge") if git.operation else git.unmerged_files))


def start_notes(workspace: Workspace) -> tuple[str, ...]:
    """For a worktree that was made just now. Only a host of an older release then has none on record."""
    if workspace.start_notes is None:
        return (
            f"Host {workspace.host} runs an older Stead. It does not fetch a base that it has, compare branches with "
            "yours, or start an automation from the default branch.",
        )
    return workspace.start_notes


def running(workspace: Workspace) -> str:
    return ", ".join(process.name for process in workspace.processes if process.is_live)


def process_status(process: ProcessSummary) -> str:
    return process.status if process.exit_code is None else f"{process.status} ({process.exit_code})"


def absence(host: Host) -> str:
    """One sentence on a host that is away or in trouble, or nothing."""
    if host.reachable:
        return f"Host {host.name}: {host.problem}." if host.problem else ""
    known = f"What is shown of it is from {age(host.observed_at)}." if host.observed_at else "It has never been seen."
    return f"Host {host.name} is unreachable: {host.problem}. {known}" if host.problem else ""


def stops(plan: DeletePlan) -> list[tuple[str, str]]:
    """Each folder that stays on disk and has processes that the delete ends, with their names."""
    found = {(kept.workspace.host, kept.workspace.path): kept.stopped for kept in plan.kept}
    found |= {(stop.host, stop.path): stop.stopped for stop in plan.stops}
    return [(f"{host}:{short_path(path, host)}", ", ".join(names)) for (host, path), names in found.items() if names]
