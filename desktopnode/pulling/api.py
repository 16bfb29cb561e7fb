"""`desk.pulling`."""

from collections.abc import Callable

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.transfers.crossing import Crossings, owner_ids
from stead.messages.errors import InvalidInput
from stead.messages.hints import pasteable
from stead.messages.pulling import Pulled, TakeBranch
from stead.messages.subjects import LOCAL_HOST


class Pulling(Feature):
    def __init__(self, foundation: Foundation, crossings: Crossings) -> None:
        super().__init__(foundation)
        self._crossings = crossings

    def pull(
        self, workspace_id: str, *, branch: str | None = None, on_stage: Callable[[str], None] | None = None
    ) -> Pulled:
        """Fetches a remote workspace's branch into this machine's repository, under its own name or as `branch`.

        It makes that branch or fast-forwards it, and replaces only what an earlier pull put there.
        """
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        if (crossing := self._crossings.to(workspace, LOCAL_HOST)) is None:
            raise InvalidInput(
                f"{workspace.name} is on this machine, so its branch is here already.",
                hint=pasteable("stead update", workspace.name),
            )
        task = crossing.fetch_branch(on_stage)
        verb = TakeBranch(crossing.other.repository_id, owner_ids(workspace)[0], workspace.name, task, branch)
        return self._hosts.call(LOCAL_HOST, verb, on_stage=on_stage)
