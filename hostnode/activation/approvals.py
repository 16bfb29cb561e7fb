"""Which script texts the user has approved for each repository, and which workspaces of outside code."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from stead.hostnode.activation.located import LocatedWorkspace
from stead.hostnode.runtime.registry import Registry
from stead.messages.activation import Script
from stead.messages.errors import InvalidInput

_REMEMBERED_APPROVALS = 10_000
_SETTING_PREFIX = "approved-scripts:"
_WANTED_PREFIX = "wanted-scripts:"


class Approvals:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def note_wanted(self, workspace_id: str, scripts: dict[str, str]) -> None:
        """What was refused there for want of approval, though its own settings may not have that text."""
        if scripts != self._wanted(workspace_id):
            self._registry.save_setting(_WANTED_PREFIX + workspace_id, scripts or None)

    def review(self, repository_id: str, scripts: Mapping[str, str]) -> dict[str, Script]:
        approved = set(self._approved(repository_id)) if scripts else set()
        digests = {name: hashlib.sha256(f"{name}\0{text}".encode()).hexdigest() for name, text in scripts.items()}
        return {name: Script(name, scripts[name], digest, digest in approved) for name, digest in digests.items()}

    def review_in(self, workspace: LocatedWorkspace, scripts: Mapping[str, str]) -> dict[str, Script]:
        """An approved text such as `npm ci` runs whatever the checkout says, so outside code must be approved too."""
        reviewed = self.review(workspace.repository_id, scripts)
        if reviewed and self.outside_code(workspace):
            return {name: replace(script, trusted=False) for name, script in reviewed.items()}
        return reviewed

    def listing(self, workspace: LocatedWorkspace) -> list[Script]:
        outside = self.outside_code(workspace)
        texts = workspace.settings().scripts | self._wanted(workspace.id)
        scripts = self.review(workspace.repository_id, texts).values()
        return [outside, *scripts] if outside else [*scripts]

    def outside_code(self, workspace: LocatedWorkspace) -> Script | None:
        """If the workspace has some that awaits approval."""
        if (source := workspace.outside_source()) is None:
            return None
        digest = hashlib.sha256(os.fsencode(f"\0{workspace.id}\0{source}")).hexdigest()
        if digest in self._approved(workspace.repository_id):
            return None
        return Script("outside code", source, digest, trusted=False, is_outside_code=True)

    def approve(self, repository_id: str, digests: Sequence[str]) -> None:
        """Calls must not overlap."""
        for digest in digests:
            if not re.fullmatch(r"[0-9a-f]{64}", digest):
                raise InvalidInput(f"{digest[:80]!r} is not the digest of a script.", hint="stead trust")
        approved = list(dict.fromkeys([*digests, *self._approved(repository_id)]))
        self._registry.save_setting(_SETTING_PREFIX + repository_id, approved[:_REMEMBERED_APPROVALS])

    def _wanted(self, workspace_id: str) -> dict[str, str]:
        return self._registry.setting(_WANTED_PREFIX + workspace_id, dict[str, str]) or {}

    def _approved(self, repository_id: str) -> list[str]:
        return self._registry.setting(_SETTING_PREFIX + repository_id, list[str]) or []
