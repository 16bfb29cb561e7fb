"""`rm`, `retry` and `untrack`."""

from typing import Annotated, Any

import typer

from stead import DeletePlan, DesktopNode, Task, Workspace
from stead.desktopnode.apps.cli.common import (
    NAME_HELP,
    Name,
    Yes,
    confirm,
    find_workspace,
)
from stead.desktopnode.apps.cli.declaring import Commands, completes
from stead.desktopnode.apps.cli.delete_report import conclude, finish, follow
from stead.desktopnode.apps.shared import output, wording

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


def _described(plan: DeletePlan) -> str:
    lines = [
        f"The project {project.name} goes, with {wording.counted(len(plan.tasks), 'task')}."
        for project in plan.projects
    ]
    for removal in plan.removals:
        workspace = removal.workspace
        place = wording.short_path(workspace.path, workspace.host)
        branch = wording.with_branch(removal.branch.name if removal.branch else None)
        lines.append(output.printable(f"{workspace.name} ({workspace.host}:{place}){branch}"))
        lines += [output.printable(f"  - {risk}") for risk in removal.risks]
        if removal.risks and not workspace.reachable:
            lines.append(f"  as of {wording.age(workspace.observed_at)}")
        if removal.note:
            lines.append(output.printable(f"  {removal.note}"))
    lines += [output.printable(f"This stops, in {place}: {names}") for place, names in wording.stops(plan)]
    lines += [f"Note that {doubt}." for doubt in plan.doubts]
    return "\n".join(lines)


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
