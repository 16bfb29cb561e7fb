"""How facts are put into words, the same in the command and the dashboard."""

import os
from datetime import UTC, datetime

from stead import DeletePlan, GitState, Host, Severity, Total, Workspace, WorkspaceStatus
from stead.messages.quantities import counted as counted
from stead.messages.quantities import size as size

SEVERITY_STYLES = {Severity.OK: "green", Severity.BUSY: "cyan", Severity.WARNING: "yellow", Severity.ERROR: "red"}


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


def branch(git: GitState | None) -> str:
    if git is None:
        return ""
    return git.branch or f"({(git.head or '')[:8]})"


def changes(workspace: Workspace) -> str:
    """Unknown never reads as clean."""
    if (git := workspace.git) is None:
        return "?" if workspace.repository_id else ""
    if git.lines_added or git.lines_removed:
        return f"+{git.lines_added} -{git.lines_removed}"
    return "changed" if git.dirty else "clean"


def total(counts: Total) -> str:
    return f"{counted(counts.files, 'file')}, +{counts.lines_added} -{counts.lines_removed}"


def some_paths(paths: tuple[str, ...], more: int) -> str:
    return " ".join(filter(None, (", ".join(paths), f"and {more} more" if more else "")))


def distance(git: GitState | None) -> str:
    if git is None:
        return ""
    return " ".join(f"{mark}{count}" for mark, count in (("↑", git.ahead), ("↓", git.behind)) if count)


def status(workspace: Workspace) -> str:
    if workspace.status is WorkspaceStatus.CREATING and workspace.stage:
        return f"creating: {workspace.stage}"
    return (workspace.status is WorkspaceStatus.READY and operation(workspace.git)) or workspace.status.value


def operation(git: GitState | None) -> str:
    """What git has begun there and a person must finish. A stash that was applied can leave conflicts by itself."""
    if git is None:
        return ""
    if git.unmerged_files:
        return ": ".join(filter(None, (git.operation, counted(git.unmerged_files, "conflict"))))
    return f"{git.operation} under way" if git.operation else ""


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
