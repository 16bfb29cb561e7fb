"""What a user does at a desktop. Each of these runs in the desktop's process, and may be run again after a fault."""

from contextlib import suppress

from stead import NameTaken, NotFound


def add_project(desk, path, host):
    desk.projects.add(path, host=host)


def clone_project(desk, path, host):
    (project,) = desk.projects.list()
    desk.projects.clone(project.id, host, path)


def trust_scripts(desk):
    (project,) = desk.projects.list()
    for checkout in (each.workspace_id for each in project.repositories):
        desk.activation.trust(checkout, desk.activation.scripts(checkout))


def create(desk, name, base=None, project=None, host=None):
    (project,) = [project] if project else desk.projects.list()
    with suppress(NameTaken):
        desk.tasks.create(project.id, name, base=base, host=host)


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


def checkpoint(desk, name, label):
    return desk.checkpoints.take(workspace_id(desk, name), label).id


def history(desk, name):
    return desk.checkpoints.history(workspace_id(desk, name))


def labels(desk, name):
    return [each.label for each in history(desk, name)]


def rewind(desk, name, checkpoint):
    desk.checkpoints.rewind(workspace_id(desk, name), checkpoint)


def update(desk, name, merge, on):
    desk.updating.update(workspace_id(desk, name), merge=merge, on=on)


def land(desk, name, strategy, on):
    desk.landing.land(name, strategy=strategy, commit=True, message=f"Finish {name}", into="main", on=on)
    wait_for_deletes(desk)


def move(desk, name, host):
    desk.moving.move(desk.tasks.find(name).id, host)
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


def workspaces(desk, host=None):
    return _on(host, desk.workspaces.list())


def trash(desk, host=None):
    return _on(host, desk.trash.list())


def branches(desk, host=None):
    return sorted(branch.name for branch in _on(host, desk.branches.list()))


def tasks(desk, host=None):
    """Each name, with its workspace."""
    return {task.name: desk.workspaces.get(task.workspace_id) for task in _on(host, desk.tasks.list())}


def workspace_id(desk, name):
    return desk.tasks.find(name).workspace_id


def _on(host, things):
    return [each for each in things if host in (None, each.host)]
