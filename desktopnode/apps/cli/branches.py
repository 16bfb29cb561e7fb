"""`stead branch`."""

from typing import Annotated

import typer

from stead import Branch, BranchInUse, DesktopNode
from stead.desktopnode.apps.cli import delete_report
from stead.desktopnode.apps.cli.common import (
    Cached,
    HostOption,
    ProjectOption,
    Yes,
    confirm,
    mention_absent_hosts,
    project_id_of,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording
from stead.messages.hints import pasteable

app = Commands()
commands = app.group(
    "branch", "The local branches of each repository.", "stead branch ls", "stead branch rm app/fix-login"
)


@commands.command()
def ls(desk: DesktopNode, cached: Cached = False, project: ProjectOption = None, host: HostOption = None) -> None:
    """List branches."""
    project_id = project_id_of(desk, project)
    if not cached:
        refresh(desk, [host] if host else None)
    branches = desk.branches.list(host=host, project_id=project_id)
    output.result_table(branches, ("BRANCH", "PROJECT", "HOST", "TIP", "STATUS", "CHECKED OUT IN"), map(_row, branches))
    mention_absent_hosts(desk, host)


def _row(branch: Branch) -> tuple[str, ...]:
    status = ("delete_failed" if branch.outcome else "deleting") if branch.delete_pending else ""
    holder = wording.short_path(branch.checked_out_in or "", branch.host)
    return branch.name, branch.project or "", branch.host, branch.tip[:8], status, holder


@commands.command()
def rm(
    desk: DesktopNode,
    names: Annotated[list[str], typer.Argument(metavar="BRANCH...", help="Narrow it as host:project/branch.")],
    yes: Yes = False,
) -> None:
    """Delete branches. `stead restore` undoes it."""
    refresh(desk)
    branches = [desk.branches.find(name) for name in names]
    for branch in branches:
        host = desk.hosts.require(branch.host)
        if not host.reachable:
            confirm(wording.absence(host), f"Delete {branch.name} when it returns, if it has not moved?", yes=yes)
        elif branch.checked_out_in:
            raise BranchInUse(
                f"{branch.name} is checked out in {branch.checked_out_in}.",
                hint=pasteable("stead rm", f"{branch.host}:{branch.checked_out_in}", delete_branch=True),
            )
    for branch in branches:
        desk.branches.delete(branch.id, host=branch.host)
    pending, errors = delete_report.follow(desk, [(branch.host, branch.id) for branch in branches])
    unfinished = {each.id for each in desk.resources.pending()}
    for branch in branches:
        if branch.id not in unfinished:
            output.say(f"Deleted the branch {branch.name}. To undo: {pasteable('stead restore', branch.name)}")
    delete_report.finish(pending, errors)
    output.result({"branches": branches, "pending": pending})
