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
from stead.desktopnode.apps.shared import output, wording

app = Commands(position=30)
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
        output.say(f"Size in all: {_size(items)}. To bring one back: stead restore NAME")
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
    from stead.desktopnode.apps.cli.deleting import finish, follow

    items = [item for item in _listed(desk, host, project, cached=False) if not item.pending]
    if names:
        named = {desk.trash.find(name, among=items).id for name in names}
        items = [item for item in items if item.id in named]
    if older_than:
        now = datetime.now(UTC)
        items = [item for item in items if (now - item.deleted_at).total_seconds() > older_than * _DAY_S]
    if items and not yes:
        confirm(_described(_measured(desk, items, items)), "Empty? This cannot be undone.", yes=False)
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
        _size([item]) if item.is_on_host and not item.pending else "",
        _unsaved(item),
        item.id[:8],
        wording.short_path(item.location or "", item.host),
        _note(item),
    )


def _note(item: TrashItem) -> str:
    failure = item.outcome.message.partition("\n")[0] if item.outcome else ""
    kind = "" if item.holds in (Held.WORKTREE, Held.UNKNOWN) else f"a {item.holds}"
    states = (kind, "to be emptied" if item.emptying and not item.partly_emptied else "")
    return "; ".join(filter(None, (*states, item.problem or failure or item.note)))


def _size(items: list[TrashItem]) -> str:
    sizes = [item.bytes for item in items if not item.pending]
    known = sum(size or 0 for size in sizes)
    if None not in sizes:
        return wording.size(known)
    return f"over {wording.size(known)}" if known else "not measured"


def _unsaved(item: TrashItem) -> str:
    """Unknown never reads as none."""
    work = item.unsaved
    files = {
        "changed file": work.changed_files,
        "untracked file": work.untracked_files,
        "ignored file": work.ignored_files,
    }
    counts = {"commit": work.commits} | (files if item.holds is not Held.BRANCH else {})
    if all(count is None for count in counts.values()):
        return "unknown"
    found = [wording.counted(count, noun) for noun, count in counts.items() if count]
    return ", ".join([*found, *(f"maybe {noun}s" for noun, count in counts.items() if count is None)]) or "none"


def _described(items: list[TrashItem]) -> str:
    lines = ["These will be gone for good, with their tasks, conversations and logs:"]
    for item in items:
        if not item.is_on_host:
            what = f"{item.name} ({item.holds}, deleted {wording.age(item.deleted_at)}). {item.note}"
            lines.append(output.printable(what.rstrip()))
            continue
        what = f"{item.name} ({item.holds} on {item.host}, deleted {wording.age(item.deleted_at)}, {_size([item])})"
        lines += [output.printable(what), f"  - unsaved work: {_unsaved(item)}"]
    return "\n".join(lines)
