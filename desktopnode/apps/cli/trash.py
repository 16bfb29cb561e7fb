"""`trash` and `restore`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from stead import DesktopNode, Held, TrashItem
from stead.desktopnode.apps.cli.common import (
    Cached,
    HostOption,
    Json,
    ProjectOption,
    Yes,
    confirm,
    mention_absent_hosts,
    open_desk,
    refresh,
)
from stead.desktopnode.apps.cli.declaring import Commands, completes
from stead.desktopnode.apps.shared import emptying, output, wording

app = Commands()
trash = app.group(
    "trash",
    "List or empty what is kept of deleted worktrees, branches, tasks and projects.",
    "stead trash",
    "stead trash empty --older-than 30",
)

_completes_items = completes(lambda desk: (item.name for item in desk.trash.list()))
_DAY_S = 24 * 3600
_NAME_HELP = "What it was called, or its old path, branch or id. Narrow it as host:project/name."


@trash.typer.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context,
    host: HostOption = None,
    project: ProjectOption = None,
    cached: Cached = False,
    as_json: Json = False,
) -> None:
    if context.invoked_subcommand is None:
        output.set_json(as_json)
        with open_desk() as desk:
            ls(desk, host, project, cached)
    elif host or project or cached or as_json:
        # Ignoring a filter here would widen what `empty` takes.
        raise typer.BadParameter(f"Options go after `{context.invoked_subcommand}`.")


@trash.command("stead trash ls --json")
def ls(desk: DesktopNode, host: HostOption = None, project: ProjectOption = None, cached: Cached = False) -> None:
    """List what can be restored, newest first."""
    items = _listed(desk, host, project, cached=cached)
    if not cached:
        items = _measured(desk, items, [item for item in items if item.bytes is None])
    if output.wants_json():
        output.print_json(items)
    elif items:
        headers = ("NAME", "PROJECT", "HOST", "BRANCH", "DELETED", "SIZE", "UNSAVED WORK", "ID", "HELD IN", "NOTE")
        output.print_table(headers, map(_row, items))
        output.say(f"Size in all: {emptying.size(items)}. To bring one back: stead restore NAME")
    else:
        output.say("The trash is empty.")
    mention_absent_hosts(desk, host)


@trash.command("stead trash empty", 'stead trash empty "fix login" --yes')
@_completes_items
def empty(
    desk: DesktopNode,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME...]", help=_NAME_HELP)] = None,
    older_than: Annotated[
        int, typer.Option("--older-than", metavar="DAYS", min=0, help="Only what was deleted longer ago.")
    ] = 0,
    host: HostOption = None,
    project: ProjectOption = None,
    yes: Yes = False,
) -> None:
    """Remove entries for good: the named ones, or all. This cannot be undone."""
    from stead.desktopnode.apps.cli.delete_report import finish, follow

    items = [item for item in _listed(desk, host, project, cached=False) if not item.pending]
    if names:
        named = {desk.trash.find(name, among=items).id for name in names}
        items = [item for item in items if item.id in named]
    if older_than:
        now = datetime.now(UTC)
        items = [item for item in items if (now - item.deleted_at).total_seconds() > older_than * _DAY_S]
    if items and not yes:
        confirm(emptying.before_emptying(_measured(desk, items, items)), emptying.QUESTION, yes=False)
    earlier = {(each.host, each.id) for each in desk.resources.pending()}
    items = desk.trash.empty(items)
    # The logs of an erased task's conversations have tombstones of their own.
    logs = [(each.host, each.id) for each in desk.resources.pending() if (each.host, each.id) not in earlier]
    pending, errors = follow(desk, dict.fromkeys([*((item.host, item.id) for item in items), *logs]))
    left = {each.id for each in desk.resources.pending()}
    if emptied := [item for item in items if item.id not in left]:
        output.say(f"Emptied {wording.counted(len(emptied), 'item')}.")
    elif not items:
        output.say("There is nothing to empty.")
    finish(pending, errors)
    output.result({"emptied": emptied, "pending": pending})


@app.command('stead restore "fix login"', 'cd "$(stead restore spike)"')
@_completes_items
def restore(desk: DesktopNode, name: Annotated[str, typer.Argument(metavar="NAME", help=_NAME_HELP)]) -> None:
    """Undo a delete: of a worktree with its task, a branch, a task or a project. Prints the path."""
    with output.progress("Restoring") as on_stage:
        done = desk.trash.restore(name, on_stage=on_stage)
    output.say(f"Withdrew the delete of {done.name}." if done.withdrawn else f"Restored {done.name}.")
    for note in done.notes:
        output.say(note)
    if output.wants_json():
        output.print_json(done.workspace or done)
    elif done.workspace:
        output.print_result(done.workspace.path)


def _listed(desk: DesktopNode, host: str | None, project: str | None, *, cached: bool) -> list[TrashItem]:
    if host:
        desk.hosts.require(host)
    if not cached:
        refresh(desk, [host] if host else None)
    items = desk.trash.list(host=host)
    if project and not any(item.project == project for item in items):  # a deleted project is known only here
        project = desk.projects.find(project).name
    return [item for item in items if project in (None, item.project)]


def _measured(desk: DesktopNode, items: list[TrashItem], to_measure: list[TrashItem]) -> list[TrashItem]:
    with output.progress("Measuring"):
        desk.trash.measure(to_measure)
    now = {(item.host, item.id): item for item in desk.trash.list()}
    return [now.get((item.host, item.id), item) for item in items]


def _row(item: TrashItem) -> tuple[str, ...]:
    return (
        item.name,
        item.project or "",
        item.host,
        item.branch or "",
        "pending" if item.pending else wording.age(item.deleted_at),
        emptying.size([item]) if item.is_on_host and not item.pending else "",
        emptying.unsaved(item),
        item.id[:8],
        wording.short_path(item.location or "", item.host),
        _note(item),
    )


def _note(item: TrashItem) -> str:
    failure = item.outcome.message.partition("\n")[0] if item.outcome else ""
    kind = "" if item.holds in (Held.WORKTREE, Held.UNKNOWN) else f"a {item.holds}"
    states = (kind, "to be emptied" if item.emptying and not item.partly_emptied else "")
    return "; ".join(filter(None, (*states, item.problem or failure or item.note)))
