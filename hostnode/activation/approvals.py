"""Which script texts the user has approved, for each repository."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from stead.hostnode.runtime.registry import Registry
from stead.messages.activation import Script
from stead.messages.errors import InvalidInput

_REMEMBERED_APPROVALS = 10_000
_SETTING_PREFIX = "approved-scripts:"


class Approvals:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def review(self, repository_id: str, scripts: Mapping[str, str]) -> dict[str, Script]:
        approved = set(self._approved(repository_id)) if scripts else set()
        digests = {name: hashlib.sha256(f"{name}\0{text}".encode()).hexdigest() for name, text in scripts.items()}
        return {name: Script(name, scripts[name], digest, digest in approved) for name, digest in digests.items()}

    def approve(self, repository_id: str, digests: Sequence[str]) -> None:
        """Calls must not overlap."""
        for digest in digests:
            if not re.fullmatch(r"[0-9a-f]{64}", digest):
                raise InvalidInput(f"{digest[:80]!r} is not the digest of a script.", hint="stead trust")
        approved = list(dict.fromkeys([*digests, *self._approved(repository_id)]))
        self._registry.save_setting(_SETTING_PREFIX + repository_id, approved[:_REMEMBERED_APPROVALS])

    def _approved(self, repository_id: str) -> list[str]:
        return self._registry.setting(_SETTING_PREFIX + repository_id, list[str]) or []
