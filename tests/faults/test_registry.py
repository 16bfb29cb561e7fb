"""A host that comes back with no registry, or with an older one."""

import shutil

import pytest

from tests.faults import user
from tests.faults.audit import audit


def identities(world):
    return {each.path: (each.id, each.origin, each.base) for each in world.desktop.call(user.workspaces)}


def replace_registry(world, backup=None):
    for file in world.host_home.glob("host/registry.db*"):
        file.unlink()
    for file in backup.iterdir() if backup else ():
        shutil.copy(file, world.host_home / "host")


@pytest.mark.long
def test_a_lost_registry_costs_no_id_no_pending_delete_and_nothing_in_the_trash(world):
    ask = world.desktop.call
    for name in ("trashed", "pending"):
        world.add_task(name)
    ask(user.delete, "trashed")
    before = identities(world)
    del before[str(world.tasks["pending"])]
    world.host.kill()
    replace_registry(world)
    ask(user.delete, "pending")
    work = {name: world.expect_deleted(name) for name in ("trashed", "pending")}

    world.start_host()
    audit(world)
    assert identities(world) == before
    for name in work:
        ask(user.restore, name)
        world.expect_restored(name, work[name])
    audit(world)


@pytest.mark.long
def test_an_older_registry_neither_revives_what_went_nor_forgets_what_came(world, tmp_path):
    ask = world.desktop.call
    for name in ("trashed", "emptied", "restored"):
        world.add_task(name)
    world.host.kill()
    backup = tmp_path / "backup"
    backup.mkdir()
    for file in world.host_home.glob("host/registry.db*"):
        shutil.copy(file, backup)
    world.start_host()
    world.reconnect()

    work = {}
    for name in ("trashed", "emptied", "restored"):
        ask(user.delete, name)
        work[name] = world.expect_deleted(name)
    ask(user.empty_trash, "emptied")
    world.trashed.remove("emptied")
    ask(user.restore, "restored")
    world.expect_restored("restored", work["restored"])
    for name in ("newer", "pending"):
        world.add_task(name)
    before = identities(world)
    del before[str(world.tasks["pending"])]
    world.host.kill()
    replace_registry(world, backup)
    ask(user.delete, "pending")
    world.expect_deleted("pending")

    world.start_host()
    world.reconnect()
    # With their trash entries gone, nothing on the host says that these two were deleted on purpose.
    missing = [each for each in ask(user.workspaces) if each.status == "missing"]
    assert sorted(each.own_branch for each in missing) == ["emptied", "restored"]
    ask(user.delete_workspaces, [each.id for each in missing])
    audit(world)
    assert identities(world) == before
