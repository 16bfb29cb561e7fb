"""Waits for deletes that have been recorded, and says what came of them."""

from collections.abc import Iterable, Sequence

from stead import DeletePlan, DesktopNode, PendingDelete, SteadError
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable


def conclude(desk: DesktopNode, plan: DeletePlan) -> list[PendingDelete]:
    """Waits for a plan that was carried out, says what came of it, and returns what stays pending."""
    pending, errors = follow(desk, [(each.host, each.id) for each in plan.tombstoned])
    with output.progress("Stopping its processes"):
        desk.resources.sweep({kept.workspace.host for kept in plan.kept if kept.stopped})
    _narrate(desk, plan, {(each.host, each.id) for each in desk.resources.pending()})
    finish(pending, errors)
    return pending


def follow(desk: DesktopNode, keys: Iterable[tuple[str, str]]) -> tuple[list[PendingDelete], list[SteadError]]:
    """Waits for each tombstone, by host and id. Returns those that stay pending, and the terminal outcomes."""
    pending, errors = [], []
    with output.progress("Deleting"):
        for host, resource_id in keys:
            try:
                if waiting := desk.resources.wait_deleted(resource_id, host=host):
                    pending.append(waiting)
            except SteadError as error:
                errors.append(error)
    return pending, errors


def finish(pending: Sequence[PendingDelete], errors: Sequence[SteadError]) -> None:
    for waiting in pending:
        cause = waiting.outcome.message if waiting.outcome else f"host {waiting.host} is unreachable."
        output.say(
            f"Removal of {waiting.name} is pending: {cause} It is tried again by `stead sync`, `stead ls` or any "
            f"running desktop. To withdraw it: {pasteable('stead restore', waiting.name)}"
        )
    for error in errors[:-1]:
        output.report(error, as_json=False)
    if errors:
        raise errors[-1]


def _narrate(desk: DesktopNode, plan: DeletePlan, unfinished: set[tuple[str, str]]) -> None:
    removed = {(removal.workspace.host, removal.workspace.id) for removal in plan.removals}
    for removal in plan.removals:
        workspace = removal.workspace
        if (workspace.host, workspace.id) not in unfinished:
            item = desk.trash.entry_of(workspace.id, host=workspace.host)
            branch = wording.with_branch(item.deleted_branch if item else None)
            output.say(f"Deleted {workspace.name}{branch}. To undo: {pasteable('stead restore', workspace.name)}")
            for note in filter(None, (removal.note, item.note if item else "")):
                output.say(note)
            if item and item.branch and not (removal.branch or removal.note):
                output.say(f"Its branch {item.branch} stays. See: stead branch ls")
            if item is None and workspace.port:  # only one that was activated has a port
                output.say("Its worktree was already gone, so no teardown script ran.")
    for task in plan.tasks:
        if (task.host, task.workspace_id) not in removed:
            output.say(f"Deleted the task {task.name}. To undo: {pasteable('stead restore', task.name)}")
    for kept in plan.kept:
        output.say(f"Kept {wording.short_path(kept.workspace.path, kept.workspace.host)}: {kept.reason}.")
    for project in plan.projects:
        output.say(f"Deleted the project {project.name}.")
    verb = "To be stopped" if any((each.host, each.id) in unfinished for each in plan.unregistered) else "Stopped"
    for place, names in wording.stops(plan):
        output.say(f"{verb} in {place}: {names}")
    for workspace in plan.unregistered:
        output.say(f"{wording.short_path(workspace.path, workspace.host)} stays on disk.")
