from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stead.desktopnode.hosts.api import Host
    from stead.desktopnode.node import DesktopNode


class Subscriptions:
    def __init__(self, desk: DesktopNode) -> None:
        self._desk = desk

    def add(
        self,
        on_change: Callable[[Event], object],
        *,
        with_current: bool,
        dispatch: Callable[[Callable[[], None]], object] | None,
    ) -> Callable[[], None]:
        return self._desk.core.journal.listen(print)


Event = object


class HostChanged:
    host: Host | None
