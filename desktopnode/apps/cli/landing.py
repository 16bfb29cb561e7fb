"""`land` and `unland`."""

from contextlib import ExitStack
from functools import partial
from itertools import chain, repeat
from typing import Annotated, Any

import typer

from stead import DesktopNode, Landed, LandPreview, Output, SteadError, WorkspaceKind
from stead.desktopnode.apps.cli.approving import approving
from stead.desktopnode.apps.cli.common import NAME_HELP, Name, OnOption, Yes, confirm
from stead.desktopnode.apps.cli.declaring import Commands, completes
from stead.desktopnode.apps.shared import outcomes, output, relay, wording
from stead.messages.hints import pasteable

app = Commands()


@app.command("stead land fix-login", 'stead land fix-login --squash -m "Fix the login"', "stead land one two --commit")
def land(
    desk: DesktopNode,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help=NAME_HELP)],
    squash: Annotated[bool, typer.Option("--squash", help="Land its work as one commit.")] = False,
    merge: Annotated[bool, typer.Option("--merge", help="Land it with a merge commit.")] = False,
    rebase: Annotated[bool, typer.Option("--rebase", help="Land its commits, whatever the settings say.")] = False,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="MESSAGE", help="For each commit that this makes.")
    ] = None,
    commit: Annotated[bool, typer.Option("--commit", help="Commit its uncommitted work first.")] = False,
    into: Annotated[str | None, typer.Option("--into", metavar="BRANCH", help="By default its base.")] = None,
    on: OnOption = None,
    keep: Annotated[bool, typer.Option("--keep", help="Do not delete the task.")] = False,
    yes: Yes = False,
) -> None:
    """Update each task in turn, run the check, move its base to it, and delete it. `stead unland` undoes that."""
    chosen = [name for name, given in (("squash", squash), ("merge", merge), ("rebase", rebase)) if given]
    if len(chosen) > 1:
        raise typer.BadParameter("Give only one of --squash, --merge and --rebase.")
    where: dict[str, Any] = {"strategy": next(iter(chosen), None), "into": into, "on": on, "keep": keep}
    queue = _Queue(desk, [*dict.fromkeys(names)])
    previews = {} if yes else queue.preview(where)
    if facts := [line for preview in previews.values() for line in _to_agree_to(preview, commit)]:
        confirm("\n".join(map(output.printable, facts)), "Land? It can be undone with `stead unland`.", yes=False)
    for name in [*queue.waiting]:
        queue.land(name, previews.get(name), where, message=message, commit=commit)
    queue.finish()


def _to_agree_to(preview: LandPreview, commit: bool) -> list[str]:
    files = () if commit else outcomes.to_be_committed(preview, "would")
    return [*files, *outcomes.risks_of_landing(preview)]


class _Queue:
    """A task that fails is reported, and the rest go on. The failure of an only one is the command's own."""

    def __init__(self, desk: DesktopNode, names: list[str]) -> None:
        self._desk = desk
        self._is_single = len(names) == 1
        self.waiting = names
        self._landed: list[Landed] = []
        self._failed: list[dict[str, object]] = []
        self._pending: list[object] = []

    def preview(self, where: dict[str, Any]) -> dict[str, LandPreview]:
        previews = {}
        for name in [*self.waiting]:
            try:
                with output.progress(f"Looking at {name}"):
                    previews[name] = self._desk.landing.preview(name, **where)
            except SteadError as error:
                self._fail(name, error)
        return previews

    def land(self, name: str, asked: LandPreview | None, where: dict[str, Any], **options: Any) -> None:
        """Files that the user was not `asked` about are still listed before they are committed."""
        files_only: dict[str, Any] = where | {"keep": True}
        try:
            agreed = asked or self._desk.landing.preview(name, **files_only)
            if asked is None or options["commit"]:
                for line in outcomes.to_be_committed(agreed, "will"):
                    output.say(output.printable(line))
            there = self._desk.workspaces.get(agreed.workspace_id)
            was_there = bool(there and (there.tasks or there.kind is WorkspaceKind.WORKTREE))
            attempt = partial(_land_showing_progress, self._desk, name, agreed, where | options)
            self._landed.append(landed := approving(self._desk, agreed.workspace_id, attempt))
            self._conclude(landed, deletes=landed.deleted and was_there)
        except SteadError as error:
            self._fail(name, error)

    def finish(self) -> None:
        output.result({"landed": self._landed, "failed": self._failed, "pending": self._pending})
        if self._failed:
            names = ", ".join(str(each["name"]) for each in self._failed)
            output.say(f"{len(self._landed)} landed. Failed: {names}")
            raise typer.Exit(1)

    def _conclude(self, landed: Landed, *, deletes: bool) -> None:
        from stead.desktopnode.apps.cli.delete_report import finish, follow

        for line in outcomes.landed_in_words(landed):
            output.say(output.printable(line))
        pending, errors = follow(self._desk, [(landed.host, landed.workspace_id)] if landed.deleted else [])
        self._pending += pending
        finish(pending, errors)
        item = self._desk.trash.entry_of(landed.workspace_id, host=landed.host) if deletes else None
        if item and item.note:
            output.say(item.note)
        branch = wording.with_branch(item.deleted_branch if item else None)
        deleted = f"Deleted the task{branch}. " if deletes and not pending else ""
        output.say(f"{deleted}To undo: {pasteable('stead unland', landed.name)}")

    def _fail(self, name: str, error: SteadError) -> None:
        if self._is_single:
            raise error
        self.waiting.remove(name)
        self._failed.append({"name": name, "error": output.error_fields(error)})
        output.say(output.printable(f"{name}:"))
        output.report(error, as_json=False)


def _land_showing_progress(desk: DesktopNode, name: str, agreed: LandPreview, options: dict[str, Any]) -> Landed:
    """The spinner makes way for the check's output."""
    again = chain([""], repeat(" again, since it or its target has changed"))
    with ExitStack() as spinner:
        label = spinner.enter_context(output.progress(f"Landing {name}"))

        def on_stage(stage: str) -> None:
            if stage == "checking":
                spinner.close()
                output.say(output.printable(f"Checking {name}{next(again)} ..."))
            else:
                label(stage)

        def on_output(stretch: Output) -> None:
            relay.mention_gap(stretch)
            relay.write_all(relay.STDERR, stretch.data)

        return desk.landing.land(agreed.workspace_id, agreed=agreed, on_stage=on_stage, on_output=on_output, **options)


@app.command("stead unland fix-login")
@completes(lambda desk: [*(item.name for item in desk.trash.list()), *(task.name for task in desk.tasks.list())])
def unland(desk: DesktopNode, name: Name) -> None:
    """Move the target back and restore the task, unless the target has moved on or been pushed. Prints the path."""
    with output.progress("Taking it back") as on_stage:
        done = desk.landing.unland(name, on_stage=on_stage)
    for line in outcomes.unlanded_in_words(done):
        output.say(line)
    output.result_text(done, done.workspace.path)
