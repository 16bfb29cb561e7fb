"""`desk.pushing`."""

from collections.abc import Callable

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.transfers.crossing import Crossings, owner_ids
from stead.messages.pushing import Push, Pushed, PushFetched


class Pushing(Feature):
    def __init__(self, foundation: Foundation, crossings: Crossings) -> None:
        super().__init__(foundation)
        self._crossings = crossings

    def push(
        self,
        workspace_id: str,
        *,
        pull_request: bool = False,
        branch: str | None = None,
        on: str | None = None,
        on_stage: Callable[[str], None] | None = None,
    ) -> Pushed:
        """Pushes the workspace's branch under its own name, or as `branch`. It replaces only its own earlier pushes.

        It goes from the project's repository on the host `on`: by default this machine's if there is one, and else its
        own. With `pull_request` it then finds or opens one into the base, through `gh` or `glab`.
        """
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        owner_id = owner_ids(workspace)[0]
        if (crossing := self._crossings.to(workspace, on)) is None:
            own = Push(workspace.id, pull_request, owner_id, branch)
            return self._hosts.call(workspace.host, own, on_stage=on_stage)
        task = crossing.fetch_branch(on_stage, with_summary=pull_request)
        verb = PushFetched(crossing.other.repository_id, owner_id, task, pull_request, branch)
        return self._hosts.call(crossing.other.host, verb, on_stage=on_stage)
