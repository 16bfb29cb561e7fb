"""What a user does at a desktop. Each of these runs in the desktop's process, and may be run again after a fault."""

from contextlib import suppress

from stead import NameTaken, NotFound


def add_project(desk, path, host):
    desk.projects.add(path, host=host)


def create(desk, name, base=None, project=None):
    (project,) = [project] if project else desk.projects.list()
    with suppress(NameTaken):
        desk.tasks.create(project.id, name, base=base)


def delete(desk, name, delete_branch=False):
    if desk.tasks.matching(name):
        desk.tasks.delete(desk.tasks.find(name).id, delete_branch=delete_branch)
    wait_for_deletes(desk)


def delete_workspaces(desk, ids):
    desk.deletions.delete(workspaces=ids)
    wait_for_deletes(desk)


def restore(desk, name):
    with suppress(NotFound):
        desk.trash.restore(name)


def empty_trash(desk, name):
    desk.trash.empty([item for item in desk.trash.list() if item.name == name])
    wait_for_deletes(desk)


def wait_for_deletes(desk):
    for pending in desk.resources.pending():
        desk.resources.wait_deleted(pending.id)


def refresh(desk):
    desk.refresh()


def is_reachable(desk, host):
    return desk.hosts.get(host).reachable


def pending(desk):
    return desk.resources.pending()


def workspaces(desk):
    return desk.workspaces.list()


def trash(desk):
    return desk.trash.list()


def branches(desk):
    return sorted(branch.name for branch in desk.branches.list())


def tasks(desk):
    """Each name, with its workspace."""
    return {task.name: desk.workspaces.get(task.workspace_id) for task in desk.tasks.list()}
