"""`diff` and `conflicts`."""

import codecs
import json
import posixpath
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

import msgspec
import typer

from stead import ConflictPair, DesktopNode, Diff, FileChange
from stead.desktopnode.apps.cli.common import NAME_HELP, Name, find_workspace, mention_problems
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.subfolder import subfolder_here
from stead.desktopnode.apps.shared import output, wording
from stead.desktopnode.apps.shared.output import Styled
from stead.messages.hints import pasteable

app = Commands()

_MAX_EXPLAINED = 10


@app.command('stead diff "fix login"', "stead diff fix-login --stat", "stead diff fix-login --since 10m -- src")
def diff(
    desk: DesktopNode,
    name: Name,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[-- PATH...]", help="Only these.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="List the files, without the patch.")] = False,
    since: Annotated[str | None, typer.Option(metavar="CHECKPOINT", help="An id, a label or an age.")] = None,
    with_base: Annotated[bool, typer.Option("--with-base", help="Since it left the default branch.")] = False,
) -> None:
    """Show all that a task has changed, committed or not."""
    workspace = find_workspace(desk, name)
    here = subfolder_here(desk, workspace) if paths else ""  # as in git, a path counts from the current folder
    paths = [posixpath.join(here, path) for path in paths or ()]
    with output.progress("Comparing"):
        found = desk.review.diff(workspace.id, since=since, paths=paths, with_base=with_base)
    if output.wants_json():
        output.print_json(found) if stat else _print_json_with_patch(found, desk.review.patch(found))
    elif not found.files:
        if sys.stdout.isatty() and not found.left_out:
            output.say("No changes in those paths, which are names and not patterns." if paths else "No changes.")
    elif stat:
        _print_stat(found)
    elif sys.stdout.isatty():
        from stead.desktopnode.apps.cli.pager import page_patch

        page_patch(desk.review.patch(found, binary=False), workspace.path if workspace.host == "local" else None)
    else:
        sys.stdout.buffer.writelines(desk.review.patch(found))
    sys.stdout.flush()
    for note in found.notes:
        output.say(note)
    for path in found.left_out:
        cause = "a repository of its own, or too many files" if path.endswith("/") else "too large, or unreadable"
        output.say(f"Left out: changes in {output.printable(path)} ({cause}).")


def _print_stat(found: Diff) -> None:
    output.print_table(None, map(_stat_row, found.files))
    print(wording.total(found.total))


def _stat_row(file: FileChange) -> list[output.Cell]:
    return [
        file.status.replace("_", " "),
        Styled(f"+{file.lines_added}" if file.lines_added else "binary" if file.binary else "", "green"),
        Styled(f"-{file.lines_removed}" if file.lines_removed else "", "red"),
        f"{file.old_path} -> {file.path}" if file.old_path else file.path,
    ]


def _print_json_with_patch(found: Diff, patch: Iterable[bytes]) -> None:
    """A piece at a time, since a patch can be of any size."""
    pieces = codecs.iterdecode(patch, "utf-8", "surrogateescape")
    first = next(pieces, "")  # a failure up to here is still reported as JSON
    sys.stdout.write(json.dumps({**msgspec.to_builtins(found), "patch": first})[:-2])
    sys.stdout.writelines(json.dumps(piece)[1:-1] for piece in pieces)
    print('"}')


@app.command("stead conflicts", 'stead conflicts "fix login" --json')
def conflicts(
    desk: DesktopNode, name: Annotated[str | None, typer.Argument(metavar="[NAME]", help=NAME_HELP)] = None
) -> None:
    """List the tasks that conflict with their base or with each other."""
    workspace_id = None if name is None else find_workspace(desk, name).id
    with output.progress("Asking the hosts"):
        found = desk.review.conflicts(workspace_id)
    ids = {*found.unknown, *(key for pair in found.pairs for key in (pair.workspace_id, pair.with_))}
    names = {key: workspace.name if (workspace := desk.workspaces.get(key)) else key for key in ids}
    rows = (
        (names[pair.workspace_id], names[pair.with_], wording.some_paths(pair.paths, pair.more_paths))
        for pair in found.pairs
    )
    output.result_table(found.pairs, ("NAME", "WITH", "PATHS"), rows)
    doubts = [
        f"{output.printable(names[key])}: its conflicts are not all known. {why}" for key, why in found.unknown.items()
    ]
    mention_problems(doubts, _MAX_EXPLAINED)
    if not output.wants_json():
        for line in _advice(desk, found.pairs, names, workspace_id):
            output.say(line)
    if found.unknown:
        raise typer.Exit(1)  # a script must not take a short list for the whole
    if not (found.pairs or output.wants_json()):
        output.say("No conflicts.")


def _advice(
    desk: DesktopNode, pairs: Sequence[ConflictPair], names: Mapping[str, str], asked: str | None
) -> Iterator[str]:
    if behind := next((pair for pair in pairs if pair.with_ == "base"), None):
        yield f"To solve one with the base: {pasteable('stead update', names[behind.workspace_id], resolve=True)}"
    if any(pair.with_ != "base" for pair in pairs):
        yield "Of two tasks, land one. The other then conflicts with its base, and is solved there."
    tasks = [each for each in desk.workspaces.list() if each.tasks]
    places = {(each.project, each.host) for each in tasks}
    meant = {each.project for each in tasks if asked in (None, each.id)}
    if any(count > 1 for count in Counter(project for project, _ in places if project in meant).values()):
        yield "Tasks on different hosts are not compared with each other."
