import uuid

import msgspec

from stead.messages import codec
from stead.messages.workspace import WORKSPACE


def copy_workspace(desk, workspace, count):
    """As a host that is away would have left them in the mirror, each with a task."""
    record = desk.core.rows.get(workspace.host, workspace.id).body(WORKSPACE)
    with desk.core.store.write():
        for number in range(count):
            body = codec.encode(msgspec.structs.replace(record, path=f"/work/{number}"))
            copy = (workspace.host, str(uuid.uuid4()), WORKSPACE.name, workspace.repository_id, body)
            desk.core.store.change("INSERT INTO mirror (host, id, kind, scope, body) VALUES (?, ?, ?, ?, ?)", *copy)
            desk._catalog.tasks.insert(workspace.project_id, f"task {number:04}", *copy[:2])
