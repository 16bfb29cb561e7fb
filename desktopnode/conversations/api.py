from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode


class Conversations:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk

    def delete_with(self, owner_id: str, deleted_at: float) -> None: ...

    def revive_with(self, owner_id: str, deleted_at: float) -> None: ...
