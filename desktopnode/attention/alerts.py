"""The table of events that have been announced, which all the programs of a desktop share."""

import time

from stead.actors.state.store import Store
from stead.desktopnode.catalog.views import Attention

_KEPT_S = 30 * 24 * 3600
# The latest event of a process that is still there may be the one that it shows, however old that is.
_FORGET = """
    DELETE FROM alerts AS old WHERE claimed_at < ? AND (
        process_id NOT IN (SELECT id FROM mirror WHERE kind = 'process')
        OR claimed_at < (SELECT max(claimed_at) FROM alerts WHERE process_id = old.process_id)
    )
"""


def claim(store: Store, attention: Attention) -> bool:
    event, now = (attention.process_id, attention.state.value, attention.since.timestamp()), time.time()
    with store.write(durable=False):
        if is_first := bool(store.change("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", *event, now)):
            store.change(_FORGET, now - _KEPT_S)
    return is_first
