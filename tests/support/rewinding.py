from stead.messages.rewinding import Rewind


class Task:
    """A workspace of a `WorkspaceHost`, with short ways to save and rewind it."""

    def __init__(self, host, workspace_id):
        self.host, self.id, self.path = host, workspace_id, host.path(workspace_id)

    @property
    def checkpoints(self):
        return self.host.workspaces.checkpoints

    def save(self):
        return self.checkpoints.take(self.id, "manual").id

    def rewind(self, checkpoint, *paths, **options):
        return self.host.call(Rewind(self.id, checkpoint, list(paths), **{"while_running": True} | options))


def left_alone(rewound):
    return {path: group.reason for group in rewound.left_alone for path in group.paths}
