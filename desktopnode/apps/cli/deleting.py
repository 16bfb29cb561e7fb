"""`rm`, `retry`, `untrack` and `sync`, and the confirmation and report that every delete shares."""

import queue
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer

from stead import DeletePlan, DesktopNode, PendingDelete, SteadError, Task, Workspace
from stead.desktopnode.apps.cli.common import (
    NAME_HELP,
    Name,
    Yes,
    confirm,
    find_workspace,
    mention_absent_hosts,
    open_desk,
)
from stead.desktopnode.apps.cli.declaring import Commands, completes
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

app = Commands()

_completes_pending = completes(lambda desk: (pending.name for pending in desk.resources.pending()))
DeleteBranch = Annotated[bool, typer.Option("--delete-branch", help="Delete its branch too.")]
KeepWorktree = Annotated[bool, typer.Option("--keep-worktree", help="Delete only the task.")]


@app.command('stead rm "fix login"', "stead rm spike-1 spike-2 --delete-branch --yes")
def rm(
    desk: DesktopNode,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help=NAME_HELP)],
    delete_branch: DeleteBranch = False,
    keep_worktree: KeepWorktree = False,
    yes: Yes = False,
) -> None:
    """Delete a task and its worktree, or a worktree that has no task. `stead restore` undoes it."""
    targets = [_target(desk, name) for name in names]
    delete(
        desk,
        yes=yes,
        tasks=[target.id for target in targets if isinstance(target, Task)],
        workspaces=[target for target in targets if isinstance(target, Workspace)],
        delete_branch=delete_branch,
        keep_worktree=keep_worktree,
    )


def _target(desk: DesktopNode, name: str) -> Task | Workspace:
    if desk.tasks.matching(name):
        return desk.tasks.find(name)
    workspace = find_workspace(desk, name)
    return desk.tasks.find(name) if workspace.tasks else workspace


def delete(desk: DesktopNode, *, yes: bool, **what: Any) -> None:
    """Asks if need be, deletes, and waits for the hosts that can be reached. `what` is for `desk.deletions`."""
    if what["delete_branch"] and what["keep_worktree"]:
        raise typer.BadParameter("A branch cannot be deleted while its worktree is kept.")
    if yes and not what["delete_branch"]:  # nothing is asked and no branch is chosen, so no host need look first
        plan = desk.deletions.delete(**what)
    else:
        with output.progress("Asking the hosts"):
            plan = desk.deletions.preview(**what, refs_only=yes)
        if plan.needs_confirmation or (plan.projects and plan.tasks):
            confirm(_described(plan), "Delete? It can be undone with `stead restore`.", yes=yes)
        desk.deletions.carry_out(plan)
    pending = conclude(desk, plan)
    output.result({"plan": plan, "pending": pending})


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


def _described(plan: DeletePlan) -> str:
    lines = [
        f"The project {project.name} goes, with {wording.counted(len(plan.tasks), 'task')}."
        for project in plan.projects
    ]
    for removal in plan.removals:
        workspace = removal.workspace
        place = wording.short_path(workspace.path, workspace.host)
        branch = _with_branch(removal.branch.name if removal.branch else None)
        lines.append(output.printable(f"{workspace.name} ({workspace.host}:{place}){branch}"))
        lines += [output.printable(f"  - {risk}") for risk in removal.risks]
        if removal.risks and not workspace.reachable:
            lines.append(f"  as of {wording.age(workspace.observed_at)}")
        if removal.note:
            lines.append(output.printable(f"  {removal.note}"))
    lines += [output.printable(f"This stops, in {place}: {names}") for place, names in wording.stops(plan)]
    lines += [f"Note that {doubt}." for doubt in plan.doubts]
    return "\n".join(lines)


def _with_branch(name: str | None) -> str:
    return f", with its branch {name}" if name else ""


def _narrate(desk: DesktopNode, plan: DeletePlan, unfinished: set[tuple[str, str]]) -> None:
    removed = {(removal.workspace.host, removal.workspace.id) for removal in plan.removals}
    for removal in plan.removals:
        workspace = removal.workspace
        if (workspace.host, workspace.id) not in unfinished:
            item = desk.trash.entry_of(workspace.id, host=workspace.host)
            branch = _with_branch(item.deleted_branch if item else None)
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


@app.command('stead retry "fix login"')
@_completes_pending
def retry(desk: DesktopNode, name: Name) -> None:
    """Try a pending or failed delete again."""
    target = desk.resources.find_pending(name)
    desk.resources.retry(target.id, host=target.host)
    pending, errors = follow(desk, [(target.host, target.id)])
    finish(pending, errors)
    if not pending:
        output.say(f"Deleted {target.name}.")
    output.result({"id": target.id, "pending": pending})


@app.command('stead untrack "fix login"')
@_completes_pending
def untrack(desk: DesktopNode, name: Name) -> None:
    """Give up a pending or failed delete, and stop showing what it was for. Nothing on the host is touched."""
    target = desk.resources.find_pending(name)
    desk.resources.untrack(target.id, host=target.host)
    output.say(f"No longer tracking {target.name}. It stays on host {target.host} as it is.")
    output.result({"id": target.id})


@app.command("stead sync", "stead sync --watch --json")
def sync(
    watch: Annotated[bool, typer.Option("--watch", help="Stay, to sweep and to run automations.")] = False,
) -> None:
    """Bring the mirror up to date and carry out pending deletes."""
    with open_desk(stays=watch) as desk:
        with output.progress("Syncing"):
            desk.sync()
        hosts, pending = desk.hosts.list(), desk.resources.pending()
        output.result_table(
            {"hosts": hosts, "pending": pending},
            ("PENDING", "KIND", "HOST", "SINCE", "WHY"),
            map(_pending_row, pending),
        )
        mention_absent_hosts(desk)
        output.say(f"In sync with {wording.counted(sum(host.reachable for host in hosts), 'host')}.")
        if watch:
            _watch(desk)


def _pending_row(pending: PendingDelete) -> tuple[str, ...]:
    why = pending.outcome.message.partition("\n")[0] if pending.outcome else "waiting for its host"
    return pending.name, pending.kind, pending.host, wording.age(pending.since), why


def _watch(desk: DesktopNode) -> None:
    from stead import HostChanged

    def tell(event: object) -> None:
        if output.wants_json():
            output.print_json(event)
        elif isinstance(event, HostChanged) and (host := event.host):
            output.say(wording.absence(host) or f"Host {host.name} is {host.presence}.")

    # Printed on this thread, so that a reader who leaves ends the command.
    events: list[object] = []
    deliveries: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
    desk.subscribe(events.append, dispatch=deliveries.put)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output.say("Watching. Ctrl-C stops.")
    with suppress(KeyboardInterrupt):
        while True:
            with suppress(queue.Empty):
                deliveries.get(timeout=1)()  # a wait without a limit cannot be interrupted on Windows
            while events:
                tell(events.pop(0))
