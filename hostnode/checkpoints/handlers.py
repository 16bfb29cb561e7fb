"""The handlers of the checkpoint verbs. They hold no workspace's key, so a running script delays none."""

from itertools import dropwhile

from stead.actors.keys import KeyType
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages import codec
from stead.messages.checkpoint import (
    MANUAL,
    Checkpoint,
    FindCheckpoint,
    HistoryPage,
    ListCheckpoints,
    MeasureCheckpoints,
    NoteTasks,
    TakeCheckpoint,
    checked_label,
)
from stead.messages.kinds import check_id

_CHECKPOINT, _TASKS, _MEASURE = KeyType("checkpoint"), KeyType("task notices")(), KeyType("measure checkpoints")()
_PAGE_MARGIN_BYTES = 64


class CheckpointHandlers:
    def __init__(self, catalog: Catalog, checkpoints: Checkpoints) -> None:
        self._catalog = catalog
        self._checkpoints = checkpoints

    @handles(TakeCheckpoint, keys=lambda verb: (_CHECKPOINT(verb.workspace_id),))
    def _take(self, verb: TakeCheckpoint, call: Call) -> Checkpoint:
        return self._checkpoints.take(verb.workspace_id, MANUAL, checked_label(verb.label), thorough=False)

    @handles(ListCheckpoints, keys=lambda verb: (_CHECKPOINT(verb.workspace_id),))
    def _list(self, verb: ListCheckpoints, call: Call) -> HistoryPage:
        wanted = self._checkpoints.history(verb.workspace_id)
        if last := verb.after:
            rest = list(dropwhile(lambda each: each.id != last.id, wanted))
            wanted = rest[1:] if rest else [each for each in wanted if each.at < last.at]  # it was dropped meanwhile
        page: list[Checkpoint] = []
        room = call.max_result_bytes - _PAGE_MARGIN_BYTES
        for checkpoint in wanted[: verb.limit]:
            # One name that is not UTF-8 makes the whole page take the longer encoding.
            if (room := room - 2 * len(codec.encode(checkpoint))) < 0 and page:
                return HistoryPage(page, has_more=True)
            page.append(checkpoint)
        return HistoryPage(page, has_more=False)

    @handles(FindCheckpoint, keys=lambda verb: (_CHECKPOINT(verb.workspace_id),))
    def _find(self, verb: FindCheckpoint, call: Call) -> Checkpoint:
        return self._checkpoints.find(verb.workspace_id, verb.text)

    @handles(NoteTasks, keys=lambda verb: (_TASKS,))
    def _note_tasks(self, verb: NoteTasks, call: Call) -> None:
        known = self._catalog.record(verb.workspace_id).task_ids
        task_ids = {*known, *map(check_id, verb.present)}.difference(verb.gone)
        self._catalog.records.update(verb.workspace_id, task_ids=sorted(task_ids))
        self._catalog.observer.tell_again(verb.workspace_id)
        self._checkpoints.follow(verb.workspace_id)

    @handles(MeasureCheckpoints, keys=lambda verb: (_MEASURE,))
    def _measure(self, verb: MeasureCheckpoints, call: Call) -> int:
        folders = self._checkpoints.folders
        return sum(map(folders.used_bytes, folders.ids()))
