"""The events of conversations, automations and runs, which show their owners' names and their processes' fates."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from stead.desktopnode.events.changes import AutomationChanged, Change, ConversationChanged, RunChanged
from stead.desktopnode.events.marks import Marks
from stead.messages.process import PROCESS

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode


def all_dependents(desk: DesktopNode) -> Iterator[Change]:
    for conversation in desk.conversations.list():
        yield ConversationChanged(conversation.id, conversation)
    for automation in desk.automations.list():
        yield AutomationChanged(automation.id, automation)
    yield from (change for change in map(partial(_run, desk), _run_ids(desk)) if change.run)


def changed_dependents(desk: DesktopNode, marks: Marks) -> Iterator[Change]:
    conversations, automations, runs = marks.ids["conversation"], marks.ids["automation"], marks.ids["run"]
    for task_id in marks.ids["task"]:
        conversations.update((each.id, None) for each in desk.conversations.list(task_id))
    for project_id in marks.ids["project"]:
        automations.update((each.id, None) for each in desk.automations.list(project_id))
        runs.update(dict.fromkeys(_run_ids(desk, project_id)))
    # A run has the id of its process.
    runs.update((each, None) for _, each in marks.keys[PROCESS.name] if desk.automations.get_run(each))

    yield from (ConversationChanged(each, desk.conversations.get(each)) for each in conversations)
    run_changes = [_run(desk, each) for each in runs]
    automations.update((change.run.automation_id, None) for change in run_changes if change.run)
    yield from (AutomationChanged(each, desk.automations.get(each)) for each in automations)
    yield from run_changes


def _run_ids(desk: DesktopNode, project_id: str | None = None) -> list[str]:
    sql = "SELECT r.id FROM runs r JOIN automations a ON a.id = r.automation_id WHERE ifnull(a.project_id = ?, true)"
    return [run_id for (run_id,) in desk.core.store.rows(sql, project_id)]


def _run(desk: DesktopNode, run_id: str) -> RunChanged:
    """A run goes with its automation's project, and comes back with it."""
    run = desk.automations.get_run(run_id)
    return RunChanged(run_id, run if run and desk.automations.get(run.automation_id) else None)
