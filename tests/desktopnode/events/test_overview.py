import random

from msgspec.structs import replace

from stead import (
    PRESENCES,
    HostChanged,
    Overview,
    Presence,
    Severity,
    Snapshot,
    TaskChanged,
    TaskStatus,
    WorkspaceChanged,
    worst,
)


def test_rollups_equal_a_fresh_fold_after_any_events(seed, desk, project):
    task = desk.tasks.create(project.id, "fix", in_place=True)
    workspace, host = desk.workspaces.get(task.workspace_id), desk.hosts.get("local")
    choose, overview = random.Random(seed).choice, Overview()

    def any_change():
        key, name, owner = choose("abc"), choose("xy"), choose("pq")
        changed = replace(workspace, id=key, host=name, project_id=owner, severity=choose([*Severity]))
        status = choose([TaskStatus.BLOCKED, TaskStatus.DONE])
        return choose(
            [
                WorkspaceChanged(name, key, choose([changed, None])),
                TaskChanged(
                    key, choose([replace(task, project_id=owner, host=name, workspace_id=key, status=status), None])
                ),
                HostChanged(name, choose([replace(host, name=name, presence=choose([*Presence])), None])),
            ]
        )

    def own(task):
        return Severity.WARNING if task.status is TaskStatus.BLOCKED else Severity.OK

    for step in range(1, 500):
        overview.apply(any_change() if step % 50 else Snapshot((any_change(), any_change())))
        workspaces, tasks = overview.workspaces.values(), overview.tasks.values()
        assert step % 50 or len(workspaces) + len(tasks) <= 2
        for each in tasks:
            used = [one.severity for one in workspaces if (one.host, one.id) == (each.host, each.workspace_id)]
            assert overview.task_severity(each) == worst([own(each), *used])
        for owner in "pq":
            folded = [each.severity for each in workspaces if each.project_id == owner]
            folded += [own(each) for each in tasks if each.project_id == owner]
            assert overview.project_severity(owner) == worst(folded)
        for name in "xy":
            folded = [each.severity for each in workspaces if each.host == name]
            folded += [PRESENCES.severity(each.presence) for each in overview.hosts.values() if each.name == name]
            assert overview.host_severity(name) == worst(folded)
