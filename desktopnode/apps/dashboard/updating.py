"""Update, push and pull. Each asks first, and then runs behind the board."""

from stead import MergeConflict, Workspace
from stead.desktopnode.apps.dashboard.dialogs import Alternatives, Question
from stead.desktopnode.apps.dashboard.rows import Row
from stead.desktopnode.apps.dashboard.text import explained, line
from stead.desktopnode.apps.dashboard.workbench import Workbench
from stead.desktopnode.apps.shared import outcomes, wording


class Updates:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._desk = bench, bench.desk

    async def update(self, row: Row) -> None:
        if not (workspace := self._bench.idle_workspace(row, "update")):
            return
        if goes_on := wording.awaits_solving(workspace.git):
            stop = wording.operation(workspace.git)
            facts = line(f"It has stopped ({stop}). This takes its files as they are now, unless a marker remains.")
            dialog = Alternatives(f"Go on with the update of {workspace.name}?", facts, ("y", "go on"))
        else:
            facts = line("This fetches its base, and brings that in. Uncommitted work stays as it is.")
            dialog = Alternatives(f"Update {workspace.name}?", facts, ("y", "rebase"), ("m", "merge"))
        failure = f"{workspace.name} was not updated"
        await self._bench.offer(dialog, lambda key: self._update(workspace, key == "m", goes_on), failure)

    async def push(self, row: Row) -> None:
        if workspace := self._bench.idle_workspace(row, "push"):
            facts = line("This sends the branch ", (wording.branch(workspace.git), "bold"), " to its remote.")
            dialog = Alternatives(f"Push {workspace.name}?", facts, ("y", "push"), ("p", "with a pull request"))
            failure = f"Pushing {workspace.name} did not finish"
            await self._bench.offer(dialog, lambda key: self._push(workspace, key == "p"), failure)

    async def pull(self, row: Row) -> None:
        if (workspace := self._bench.idle_workspace(row, "pull")) and workspace.host == "local":
            self._bench.tell(f"{workspace.name} is on this machine already.")
        elif workspace:
            branch = (wording.branch(workspace.git), "bold")
            facts = line("This fetches the branch ", branch, " into this machine's repository.")
            question = Question(f"Pull {workspace.name}?", facts, "pull")
            await self._bench.offer(question, lambda _: self._pull(workspace), f"{workspace.name} was not pulled")

    async def _update(self, workspace: Workspace, merge: bool, resolve: bool = False) -> None:
        try:
            with self._bench.progress(workspace, "updating") as on_stage:
                done = await self._desk.updating.update(workspace.id, merge=merge, resolve=resolve, on_stage=on_stage)
        except MergeConflict as conflict:
            if resolve:
                raise
            way_on = ("r", "leave the conflict in the worktree, to solve it")
            if await self._bench.ask(Alternatives(f"{workspace.name} was not updated", explained(conflict), way_on)):
                await self._update(workspace, merge, resolve=True)
        else:
            await self._bench.report("Update", outcomes.updated_in_words(workspace.name, done))

    async def _push(self, workspace: Workspace, pull_request: bool) -> None:
        with self._bench.progress(workspace, "pushing") as on_stage:
            pushed = await self._desk.pushing.push(workspace.id, pull_request=pull_request, on_stage=on_stage)
        url = [pushed.pull_request.url] if pushed.pull_request else []
        await self._bench.report("Push", [*outcomes.pushed_in_words(pushed), *url])

    async def _pull(self, workspace: Workspace) -> None:
        with self._bench.progress(workspace, "pulling") as on_stage:
            pulled = await self._desk.pulling.pull(workspace.id, on_stage=on_stage)
        await self._bench.report("Pull", outcomes.pulled_in_words(pulled))
