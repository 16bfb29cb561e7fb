"""The desktop file's format. Once a version is released its migration never changes; add another."""

from stead.desktopnode.storage.schema import (
    agents,
    agreements,
    alerts,
    asked_refs,
    automations,
    conversations,
    core,
    erasure,
    seen,
    subtasks,
)

APPLICATION_ID = 0x53746444
MIGRATIONS = (
    core.VERSION_1 + conversations.VERSION_1 + automations.VERSION_1,
    erasure.VERSION_2,
    seen.VERSION_3,
    alerts.VERSION_4,
    subtasks.VERSION_5,
    agents.VERSION_6,
    agreements.VERSION_7,
    agents.VERSION_8,
    asked_refs.VERSION_9,
)
