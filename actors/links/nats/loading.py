"""Which broker access this machine has."""

import os
from pathlib import Path

from stead.actors.links.nats.access import BROKER_VARIABLES, BrokerAccess, Role, access_at, token_path


def load_access(home: Path, role: Role, *, url: str | None = None, use_environment: bool = True) -> BrokerAccess | None:
    """Finds how to reach the broker: from `url`, else STEAD_NATS_URL, else this machine's invitation."""
    urls, ca, credentials = (os.environ.get(name, "") if use_environment else "" for name in BROKER_VARIABLES)
    if urls := (url or urls).strip():
        return access_at(urls, ca, credentials)
    if not token_path(home, role).exists():
        return None
    from stead.actors.links.nats.invitation import load_invitation

    return load_invitation(home, role).access
