"""Typed change events, made from the journal and delivered to each subscriber at its own pace."""

from stead.desktopnode.events.changes import Event
from stead.desktopnode.events.subscriptions import Subscriptions

__all__ = ["Event", "Subscriptions"]
