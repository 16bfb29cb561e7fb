"""The host half of the branch kind."""

from contextlib import suppress
from functools import partial

from stead.hostnode.deletion.flow import delete_branch
from stead.hostnode.git.reader import RefReader
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY
from stead.hostnode.workspaces.recording import record_branches
from stead.messages.branch import BRANCH, DeleteBranch
from stead.messages.errors import SteadError
from stead.messages.kinds import check_id


class Branches(HostHalf):
    kind = BRANCH

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self._catalog, self._store = host.definition(Workspaces).catalog, host.definition(Workspaces).store
        self._catalog.branch_listeners.append(partial(record_branches, host.registry))
        self._deleted_from: set[str] = set()

    def observe(self) -> None:
        """Branches arrive with the workspaces' look, but one that was deleted and made again seems no change there."""
        while self._deleted_from:
            repository_id = self._deleted_from.pop()
            with suppress(SteadError, OSError):
                reader = RefReader(self._catalog.repository(repository_id).common_dir)
                self._catalog.on_branches(repository_id, reader.branches())

    @handles(DeleteBranch, keys=lambda verb: (REPOSITORY_KEY(check_id(verb.repository_id)),))
    def _delete(self, verb: DeleteBranch, call: Call) -> None:
        if delete_branch(self._catalog, self._store, verb):
            self._deleted_from.add(verb.repository_id)
