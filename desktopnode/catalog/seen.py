"""The table of finished and failed marks that the user has seen."""

import json
import time
from collections.abc import Iterable

from stead.desktopnode.runtime.core import DesktopCore
from stead.desktopnode.sync.rows import MirrorRow
from stead.messages.attention import UNTIL_SEEN
from stead.messages.process import PROCESS

_KEPT_AFTER_ITS_PROCESS_S = 365 * 24 * 3600


class SeenTable:
    def __init__(self, core: DesktopCore) -> None:
        self._store = core.store
        self._rows = core.rows

    def among(self, process_ids: Iterable[str]) -> dict[str, float]:
        """For each process with a mark that was seen, that mark's `since`."""
        sql = "SELECT process_id, since FROM seen WHERE process_id IN (SELECT value FROM json_each(?))"
        return dict(self._store.rows(sql, json.dumps([*process_ids])))

    def mark(self, processes: Iterable[MirrorRow]) -> int:
        """Returns how many marks that cleared. With none to clear it writes nothing."""
        marks = {
            row.id: record.attention.since
            for row in processes
            if (record := row.body(PROCESS)) and record.attention and record.attention.state in UNTIL_SEEN
        }
        if new := marks.items() - self.among(marks).items():
            now = time.time()
            with self._store.write(durable=False):
                self._store.change_many("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", [(*each, now) for each in new])
                self._store.change(
                    "DELETE FROM seen WHERE seen_at < ?"
                    " AND process_id NOT IN (SELECT id FROM mirror WHERE kind = 'process')",
                    now - _KEPT_AFTER_ITS_PROCESS_S,
                )
        return len(new)

    def mark_workspace(self, host: str, workspace_id: str, task_id: str | None = None) -> int:
        """With a task, the agents of other tasks that share the workspace are left out."""
        return self.mark(
            row
            for row in self._rows.mentioning(PROCESS.name, host, workspace_id)
            if (record := row.body(PROCESS))
            and record.workspace_id == workspace_id
            and (task_id is None or record.agent_of in (None, task_id))
        )
