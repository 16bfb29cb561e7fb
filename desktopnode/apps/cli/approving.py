"""Asks for the approval of scripts, for `trust` and for each command that finds one waiting."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from stead import DesktopNode, NeedsTrust, Script, Workspace
from stead.desktopnode.apps.cli.common import can_ask, confirm, latest
from stead.desktopnode.apps.shared import approval, output
from stead.messages.hints import pasteable

T = TypeVar("T")


def can_ask_to_approve() -> bool:
    return can_ask() and not output.wants_json()


def approving(desk: DesktopNode, workspace_id: str, call: Callable[[], T]) -> T:
    """Approving outside code can bring up its scripts, so this may ask more than once."""
    while True:
        try:
            return call()
        except NeedsTrust:
            if not (can_ask_to_approve() and (workspace := desk.workspaces.get(workspace_id))):
                raise
        if not approve_scripts(desk, [workspace], yes=False):  # somebody else has approved them meanwhile
            return call()


def approve_scripts(desk: DesktopNode, workspaces: Sequence[Workspace], *, yes: bool) -> list[Script]:
    """For workspaces of one repository. Returns what the user approved just now.

    Outside code is approved for the first alone, which is the one that the user named or is in.
    """
    waiting: dict[Script, Workspace] = {}
    for workspace in workspaces:
        scripts = desk.activation.scripts(workspace.id)
        if workspace is not workspaces[0] and any(script.is_outside_code for script in scripts):
            output.say(
                f"{workspace.name} has outside code, so it waits for: {pasteable('stead trust', workspace.name)}"
            )
            continue
        for script in scripts:
            if not script.trusted:
                waiting.setdefault(script, workspace)
    if waiting:
        facts = "\n".join(approval.facts(waiting, workspaces[0].host))
        confirm(facts, approval.question(waiting), yes=yes)
        if yes:
            output.say(facts)
        desk.activation.trust(workspaces[0].id, waiting)
        say_new_notes(workspaces[0], latest(desk, workspaces[0]))
    return [*waiting]


def say_new_notes(before: Workspace, after: Workspace) -> None:
    for note in after.start_notes or ():
        if note not in (before.start_notes or ()):
            output.say(note)
