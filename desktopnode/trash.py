from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stead.desktopnode.node import DesktopNode


class Trash:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk
