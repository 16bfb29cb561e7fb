"""A create that is replayed while its host loses the record can still arrive, so only that host can end its id."""

import pytest

from stead.messages.protocol import Request
from stead.messages.workspace import CreateWorktree, Unregister

pytest_plugins = ["tests.simulation.fixtures"]


@pytest.mark.parametrize("is_deleted_first", [True, False])
def test_its_worktree_cannot_appear_after_the_delete_was_taken_for_done(pair, is_deleted_first):
    pair.host.disk.failure_rates["checkout"] = 1.0
    task = pair.desk.tasks.create(pair.project.id, "task", wait=False)
    pair.expect(lambda: pair.desk.workspaces.get(task.workspace_id).outcome and pair.is_in_sync(), within_s=5)
    pair.host.disk.mend()
    held_back = {CreateWorktree.verb, "workspace.delete"}
    pair.lose = lambda message: isinstance(message, Request) and message.verb in held_back
    pair.desk.tasks.create(pair.project.id, "task", wait=False)
    if is_deleted_first:
        pair.desk.tasks.delete(task.id)

    pair.result(pair.send(Unregister(pair.repository.stamp)))
    pair.expect(lambda: pair.host.registry.has_looked(pair.repository.stamp) and pair.is_in_sync(), within_s=2)
    if not is_deleted_first:
        pair.desk.tasks.delete(task.id)
    held_back.remove(CreateWorktree.verb)
    pair.run_for(1)
    held_back.clear()

    pair.expect(lambda: pair.row(task.workspace_id) is None, within_s=30)
    assert pair.host.disk.worktrees() == []
