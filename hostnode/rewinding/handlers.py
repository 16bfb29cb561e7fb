"""The rewind verb, and clearing up after a host that was killed in the middle of a change."""

import os
import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import asdict

from stead.actors.state.home import remove_drafts
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.machine.disk import remove_tree
from stead.hostnode.rewinding.journal import JOURNAL_SUFFIX, UNDONE, tell_cut_short, undo_interrupted
from stead.hostnode.rewinding.records import folder_for
from stead.hostnode.rewinding.transaction import RECORD_SUFFIX, Transaction
from stead.hostnode.rewinding.writing_back import WriteBack
from stead.hostnode.runtime.definition import Call, HostContext, handles
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.messages.errors import InvalidInput, NeedsConfirmation, NotReady, SteadError
from stead.messages.preview import Asker
from stead.messages.rewinding import Rewind, Rewound
from stead.messages.status import WorkspaceStatus

_UNFINISHED = (WorkspaceStatus.CREATING, WorkspaceStatus.CREATE_FAILED, WorkspaceStatus.DELETING)


class Rewinding:
    def __init__(
        self, host: HostContext, checkpoints: Checkpoints, running_in: Callable[[str, Asker | None], Sequence[str]]
    ) -> None:
        self._host = host
        self._checkpoints = checkpoints
        self._catalog = checkpoints.catalog
        self._running_in = running_in

    def take_back_half_written(self) -> None:
        """Before anything looks at the worktrees."""
        remove_drafts(folder_for(self._host.home))
        for workspace_id in self._ids_with(RECORD_SUFFIX):
            self._try(self._take_back, workspace_id)

    def undo_interrupted(self) -> None:
        """Once the observer runs. A request for such a workspace waits for its turn."""
        for workspace_id in self._ids_with(JOURNAL_SUFFIX):
            self._host.executor.submit((WORKSPACE_KEY(workspace_id),), partial(self._try, self._undo, workspace_id))

    def forget(self, workspace_id: str) -> None:
        for leftover in folder_for(self._host.home).glob(f"{workspace_id}.*"):
            remove_tree(leftover)

    @handles(Rewind, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _rewind(self, verb: Rewind, call: Call) -> Rewound:
        if (record := self._catalog.record(verb.id)).status in _UNFINISHED:
            raise NotReady(f"{record.path} cannot be rewound: its status is {record.status}.")
        paths = [*map(_inside, verb.paths)] or None
        self._checkpoints.refuse_if_folder_is_gone(verb.id, verb.checkpoint)
        checkpoint = self._checkpoints.find(verb.id, verb.checkpoint)
        done = WriteBack(
            self._checkpoints,
            verb.id,
            self._checkpoints.capture_of(verb.id, checkpoint),
            "rewind",
            f"stead rewind: to checkpoint {checkpoint.id}",
            paths,
            standing_in=verb.keep_folder,
            approve=partial(self._approve, verb),
        ).run()
        (folder_for(self._host.home) / f"{verb.id}{JOURNAL_SUFFIX}").unlink(missing_ok=True)  # the user has chosen
        return Rewound(**asdict(done), to=checkpoint)

    def _approve(self, verb: Rewind, dropped: str) -> None:
        """Names all objections at once, since one yes answers them all."""
        names = () if verb.while_running else self._running_in(verb.id, verb.asker)
        running = f"Its files would change under what is running there: {', '.join(names)}." if names else ""
        if objections := [each for each in (running, "" if verb.drop_commits else dropped) if each]:
            raise NeedsConfirmation("\n".join(objections))

    def _ids_with(self, suffix: str) -> list[str]:
        names = os.listdir(folder_for(self._host.home))
        return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]

    def _try(self, step: Callable[[str], None], workspace_id: str) -> None:
        try:
            step(workspace_id) if self._catalog.records.get(workspace_id) else self.forget(workspace_id)
        except (SteadError, OSError) as error:
            with suppress(SteadError):
                self._checkpoints.tell(workspace_id, f"A change that was cut short could not be undone: {error}")

    def _take_back(self, workspace_id: str) -> None:
        checkout = self._catalog.checkout(workspace_id)
        transaction = Transaction(self._host.home, workspace_id, checkout, self._catalog.reader(checkout.common_dir))
        command = transaction.unfinished()
        result = UNDONE if transaction.take_back() else "was left so, since git was used there afterwards."
        if command:
            tell_cut_short(self._checkpoints, workspace_id, command, result)

    def _undo(self, workspace_id: str) -> None:
        self._catalog.survey(self._catalog.repository_id_of(workspace_id))
        undo_interrupted(self._checkpoints, workspace_id)


def _inside(path: str) -> str:
    normal = posixpath.normpath(path)
    if not path or "\0" in path or posixpath.isabs(normal) or normal.partition("/")[0] == "..":
        raise InvalidInput(f"{path[:200]!r} is not a path inside the worktree.", hint="")
    return "" if normal == "." else normal
