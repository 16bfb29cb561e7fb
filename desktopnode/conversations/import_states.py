"""For each process of a conversation, how much of what it said has been imported. The table is `carriers`."""

from typing import NamedTuple

from stead.actors.state.store import Store
from stead.messages.said import UNHEARD_FIELD

_REQUESTS_CHARS = 8000


class ImportState(NamedTuple):
    process_id: str
    conversation_id: str
    prompt: str | None
    heard: int
    echoes: str


class ImportStates:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, process_id: str) -> ImportState | None:
        rows = self._store.rows(
            f"SELECT {', '.join(ImportState._fields)} FROM carriers WHERE process_id = ?", process_id
        )
        return ImportState(*rows[0]) if rows else None

    def on_hosts(self, task_id: str | None, *, with_news: bool = False) -> list[tuple[str, str]]:
        """The host and id of each that is listed, and whose conversation is not deleted."""
        return self._store.rows(
            "SELECT b.host, c.process_id FROM carriers c"
            " JOIN conversations e ON e.id = c.conversation_id"
            " JOIN bindings b ON b.owner_id = e.id AND b.resource_id = c.process_id"
            " JOIN mirror m ON m.host = b.host AND m.id = c.process_id"
            " WHERE e.deleted_at IS NULL AND m.listing = 'listed' AND (?1 IS NULL OR e.task_id = ?1)"
            " AND (NOT ?2 OR c.prompt IS NOT NULL OR instr(m.body, CAST(?3 AS BLOB))) ORDER BY b.rowid",
            *(task_id, with_news, UNHEARD_FIELD),
        )

    def add(self, process_id: str, conversation_id: str, prompt: str | None) -> None:
        sql = "INSERT OR REPLACE INTO carriers (process_id, conversation_id, prompt) VALUES (?, ?, ?)"
        self._store.change(sql, process_id, conversation_id, prompt)

    def claim_request(self, process_id: str, request_id: str) -> bool:
        """False for one of the latest that it has had."""
        sql = (
            "UPDATE carriers SET requests = substr(requests || ?2, -?3)"
            " WHERE process_id = ?1 AND NOT instr(requests, ?2)"
        )
        return bool(self._store.change(sql, process_id, f"<{request_id}>", _REQUESTS_CHARS))

    def advance(self, process_id: str, heard: int, echoes: str) -> None:
        sql = "UPDATE carriers SET prompt = NULL, heard = ?, echoes = ? WHERE process_id = ?"
        self._store.change(sql, heard, echoes, process_id)
