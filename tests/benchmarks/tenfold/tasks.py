"""Conflicts among many tasks, and a new task with many installed files."""

import json
from functools import partial
from itertools import combinations
from pathlib import Path

from tests.benchmarks.repositories import append_line, commit_changes, text_files, wide
from tests.benchmarks.tenfold.scene import WAYS
from tests.support.git import commit
from tests.support.review import Task

TASKS, RIVALS, INSTALLED, ROUNDS = 20, 4, 2000, 3


def conflicts(scene, times):
    """Each task has committed a file of its own, and shares another with three rivals."""
    desk, count = scene.desk, TASKS * times
    repo = wide(scene.bench.scratch / f"app{times}", files=260)  # 200 checkouts of more would take minutes
    project, names = scene.rig.add(repo), text_files(repo, count + count // RIVALS + 1)
    tasks = [Task.new(desk, project, f"task-{times}x-{number:03}") for number in range(count)]
    for number, task in enumerate(tasks):
        commit_changes(task.path, [[names[number]]])
        task.write({names[count + number // RIVALS]: f"task {number}\n"})
    ids = [task.id for task in tasks]
    groups = (ids[start : start + RIVALS] for start in range(0, count, RIVALS))
    expected = {frozenset(pair) for group in groups for pair in combinations(group, 2)}
    ways = {
        "library": lambda: [(each.workspace_id, each.with_) for each in desk.review.conflicts().pairs],
        "command": lambda: [
            (each["workspace_id"], each["with"]) for each in json.loads(scene.rig.command("conflicts", "--json"))
        ],
    }

    def time(work, way, change):
        pairs = scene.time(f"Conflicts among {{}} tasks, {work}", count, way, lambda: (change(), ways[way]())[1])
        assert {frozenset(pair) for pair in pairs if pair[0] in ids} == expected

    desk.review.conflicts()
    for way in ways:
        for _ in range(ROUNDS):
            time("after a save", way, partial(append_line, tasks[0].path / names[count]))
        time("after a commit to their base", way, partial(commit_changes, repo, [names[-1:]]))

    def list_after_a_commit():
        commit_changes(repo, [names[-1:]])
        return json.loads(scene.rig.command("ls", "--json"))

    listed = scene.time("`ls` of {} tasks, after a commit to their base", count, "command", list_after_a_commit)
    assert [each["git"]["behind"] for each in listed if each["id"] in ids] == [3] * count

    def save_a_conflict():
        tasks[-1].write({names[0]: "another\n"})
        scene.board.press("", f"Conflicts with task-{times}x-000")

    scene.board.select(f"task-{times}x-{count - 1:03}")
    scene.time("Conflicts among {} tasks, after a save", count, "dashboard", save_a_conflict)


def prepare(scene, times):
    rig, count = scene.rig, INSTALLED * times
    if times == 1:
        rig.restart_host(spares=True)
    install = f"for n in $(seq {count // 100}); do mkdir -p deps/$n && (cd deps/$n && touch $(seq 100)); done"
    repo = wide(scene.bench.scratch / f"app{times}x")
    commit(repo, {".gitignore": "deps/\n", ".stead.toml": f"[prepare]\nrun = '{install}'\ninputs = ['.gitignore']\n"})
    project = rig.add(repo)
    rig.command("trust", "--repo", repo, "--yes")
    scene.desk.tasks.create(project.id, f"first-{times}x")
    for way in WAYS:
        name = f"{way}-{times}x"
        rig.wait_for_spare(holding=f"deps/{count // 100}/100")
        if way == "dashboard":
            scene.board.select(f"first-{times}x")
            scene.board.press("n", "New task")
        make = {
            "library": partial(scene.desk.tasks.create, project.id, name),
            "command": partial(rig.command, "new", name, "--project", project.name),
            "dashboard": partial(lambda name: scene.board.press(f"{name}\r", "▌", name, "clean"), name),
        }
        scene.time("A new task with {} prepared files", count, way, make[way])
        workspace = scene.desk.workspaces.find(name)
        assert len([*Path(workspace.path).glob("deps/*/*")]) == count
        assert not scene.desk.processes.list(workspace.id), "no spare served"
