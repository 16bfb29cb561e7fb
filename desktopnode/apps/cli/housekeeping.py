"""`du` and `clean`."""

import shlex
from typing import Annotated

import msgspec
import typer

from stead import DesktopNode, DiskReport, Offer, Workspace
from stead.desktopnode.apps.cli import delete_report
from stead.desktopnode.apps.cli.common import (
    HostOption,
    ProjectOption,
    Yes,
    confirm,
    mention_absent_hosts,
    project_id_of,
)
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording
from stead.desktopnode.apps.shared.output import Cell, Styled

app = Commands()


@app.command("stead du", "stead du --host buildbox --json")
def du(desk: DesktopNode, project: ProjectOption = None, host: HostOption = None) -> None:
    """Show the disk use of each workspace, the trash, the spares and the checkpoints."""
    project_id = project_id_of(desk, project)
    with output.progress("Measuring"):
        report = desk.housekeeping.disk_use(host=host, project_id=project_id)
    if output.wants_json():
        uses = [_with(use.workspace, bytes=use.bytes, ignored_bytes=use.ignored_bytes) for use in report.workspaces]
        output.print_json({"workspaces": uses, "hosts": report.hosts})
    else:
        _print_report(report)
    mention_absent_hosts(desk, host)


def _print_report(report: DiskReport) -> None:
    rows: list[tuple[Cell, ...]] = [
        (_size(use.bytes), _size(use.ignored_bytes), *_place(use.workspace)) for use in report.workspaces
    ]
    amounts = [use.bytes for use in report.workspaces]
    for use in report.hosts:
        parts = {"(trash)": use.trash_bytes, "(spares)": use.spare_bytes, "(checkpoints)": use.checkpoint_bytes}
        for name, amount in parts.items():
            rows.append((_size(amount), "", Styled(name, "dim"), "", use.host, ""))
            amounts.append(amount)
    ignored = sum(use.ignored_bytes or 0 for use in report.workspaces)
    rows.append(
        (Styled(_size(sum(filter(None, amounts))), "bold"), _size(ignored), Styled("total", "bold"), "", "", "")
    )
    output.print_table(("SIZE", "IGNORED", "NAME", "PROJECT", "HOST", "PATH"), rows)


@app.command("stead clean --dry-run --why", "stead clean --delete-branch --yes")
def clean(
    desk: DesktopNode,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list them.")] = False,
    why: Annotated[bool, typer.Option("--why", help="Also list the worktrees that are kept, with the reason.")] = False,
    project: ProjectOption = None,
    host: HostOption = None,
    delete_branch: Annotated[bool, typer.Option("--delete-branch", help="Delete each branch that landed too.")] = False,
    yes: Yes = False,
) -> None:
    """Delete the clean, idle worktrees whose work has landed, or whose automation's run changed nothing.

    With --json it only lists them, unless --yes is given too.

    Work has landed if it was committed in that worktree or on its branch, was merged, rebased or squashed into the
    base, the default branch or the upstream of either, and has not been reverted there. Nothing is fetched. Any doubt
    keeps a worktree, as does a lock, a program in it, or an edit that git was told to overlook. Once you agree, each is
    judged again.
    """
    project_id = project_id_of(desk, project)
    with output.progress("Looking for work that has landed"):
        judgement = desk.housekeeping.judge(host=host, project_id=project_id)
    offers, spared = judgement.offers, judgement.spared if why else []
    mention_absent_hosts(desk, host)
    if not output.wants_json():
        rows = [(each.reason, wording.size(each.bytes), _branch(each), *_place(each.workspace)) for each in offers]
        rows += [(f"kept: {each.reason}", "", "", *_place(each.workspace)) for each in spared]
        output.print_table(("WHY", "SIZE", "BRANCH", "NAME", "PROJECT", "HOST", "PATH"), rows)
    if not offers:
        to_see = " To see why each is kept: stead clean --why" if judgement.spared and not why else ""
        output.say(f"Nothing to clean: no worktree is both landed and idle.{to_see}")
    elif not dry_run and (yes or not output.wants_json()):
        confirm(_summary(offers, delete_branch), "Delete? Each can be undone with `stead restore`.", yes=yes)
        plan = desk.housekeeping.clean(offers, delete_branch=delete_branch)
        taken = {removal.workspace.id for removal in plan.removals}
        for offer in offers:
            if offer.workspace.id not in taken:
                output.say(f"Kept {shlex.quote(offer.workspace.name)}: it has changed since it was listed.")
        delete_report.conclude(desk, plan)
    output.result(
        [
            _with(each.workspace, offered=True, reason=each.reason, bytes=each.bytes, branch=each.branch)
            for each in offers
        ]
        + [_with(each.workspace, offered=False, reason=each.reason, bytes=None, branch=None) for each in spared]
    )


def _summary(offers: list[Offer], delete_branch: bool) -> str:
    total = wording.size(sum(offer.bytes for offer in offers))
    summary = f"{wording.counted(len(offers), 'worktree')} of {total} in all would go to the trash, with their tasks."
    if not delete_branch:
        return summary
    branches = output.printable(", ".join(filter(None, map(_branch, offers))))
    return f"{summary} " + (f"These branches go too: {branches}" if branches else "No branch goes with them.")


def _branch(offer: Offer) -> str:
    return offer.branch.name if offer.branch else ""


def _place(workspace: Workspace) -> tuple[Cell, ...]:
    path = Styled(wording.short_path(workspace.path, workspace.host), "dim")
    return workspace.name, workspace.project or "", workspace.host, path


def _size(amount: int | None) -> str:
    return "?" if amount is None else wording.size(amount)


def _with(workspace: Workspace, **more: object) -> dict[str, object]:
    return {**msgspec.to_builtins(workspace), **more}
