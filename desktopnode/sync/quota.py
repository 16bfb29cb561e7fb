"""How much of the desktop file one host may fill."""

from stead.actors.state.store import Store
from stead.messages.errors import TooLarge
from stead.messages.protocol import RecordChanges

MAX_HOST_BYTES = 512 * 2**20
MAX_NAME_CHARS = 256  # of a record's id, kind and scope together
# What any row counts for besides its body and outcome, so that empty ones are bounded too.
_ROW_BYTES = 256

_USED = f"""
    SELECT (SELECT total({_ROW_BYTES} + length(body) + coalesce(length(outcome), 0)) FROM mirror WHERE host = ?1)
        + (SELECT count(*) * {_ROW_BYTES} FROM looked WHERE host = ?1)
"""


def weight(changes: RecordChanges) -> int:
    names = (*changes.removed, *changes.looked, *changes.released)
    return sum(_ROW_BYTES + len(name) for name in names) + sum(
        _ROW_BYTES + len(record.body) + len(record.outcome or b"") for record in changes.records
    )


def too_large() -> TooLarge:
    return TooLarge(f"The host's records take more than {MAX_HOST_BYTES >> 20} MiB.", hint="stead host forget NAME")


class HostQuota:
    """Counts a host's rows only when enough was written that they might be too many, so a change costs no count."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._left: dict[str, float] = {}

    def charge(self, host: str, written: RecordChanges) -> None:
        """Call it inside the transaction, after the write."""
        left = self._left.get(host)
        if left is None:
            file_bytes = self._store.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            left = MAX_HOST_BYTES / 4 - file_bytes
        left = self._left[host] = left - weight(written)
        if left < 0:
            used = self._store.value(_USED, host)
            if used > MAX_HOST_BYTES:
                raise too_large()
            self._left[host] = max(MAX_HOST_BYTES - used, MAX_HOST_BYTES / 16)
