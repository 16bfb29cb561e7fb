"""The events of conversations, automations and runs, which show their owners' names and their processes' fates."""

from collections.abc import Iterator

from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.conversations.table import ConversationTable
from stead.desktopnode.events.changes import AutomationChanged, Change, ConversationChanged, RunChanged
from stead.desktopnode.events.marks import Marks
from stead.messages.process import PROCESS


class DependentEvents:
    def __init__(self, conversations: ConversationTable, automations: AutomationTable) -> None:
        self.conversations = conversations
        self._automations = automations
        self._runs = automations.runs

    def all(self) -> Iterator[Change]:
        yield from (ConversationChanged(each.id, each) for each in self.conversations.of())
        yield from (AutomationChanged(each.id, each) for each in self._automations.of())
        yield from (change for change in map(self._run, self._runs.ids_in()) if change.run)

    def changed(self, marks: Marks) -> Iterator[Change]:
        conversations, automations, runs = marks.ids["conversation"], marks.ids["automation"], marks.ids["run"]
        for task_id in marks.ids["task"]:
            conversations.update((each.id, None) for each in self.conversations.of(task_id))
        for project_id in marks.ids["project"]:
            automations.update((each.id, None) for each in self._automations.of(project_id))
            runs.update(dict.fromkeys(self._runs.ids_in(project_id)))
        # A run has the id of its process.
        runs.update((each, None) for _, each in marks.keys[PROCESS.name] if self._runs.get(each))

        yield from (ConversationChanged(each, self.conversations.get(each)) for each in conversations)
        run_changes = [self._run(each) for each in runs]
        automations.update((change.run.automation_id, None) for change in run_changes if change.run)
        yield from (AutomationChanged(each, self._automations.get(each)) for each in automations)
        yield from run_changes

    def _run(self, run_id: str) -> RunChanged:
        """A run goes with its automation's project, and comes back with it."""
        run = self._runs.get(run_id)
        return RunChanged(run_id, run if run and self._automations.get(run.automation_id) else None)
