"""Checkpoint, diff, rewind, `new --from` and history."""

import json
from functools import partial

from tests.benchmarks.repositories import append_line, text_files
from tests.benchmarks.tenfold.scene import ESCAPE, WAYS
from tests.support.git import git

FILES, CHECKPOINTS, ROUNDS = 25, 50, 3


def changed_files(scene, times):
    for way in WAYS:
        task = scene.task(name := f"{way}-{times}x")
        names, clean = text_files(scene.repo, FILES * times), scene.desk.checkpoints.take(task.id)
        if way == "dashboard":
            scene.board.select(name)
            scene.board.press("h", clean.id)
            scene.board.press("c", "Take a checkpoint")
        for each in names:
            append_line(task.path / each)
        _checkpoint(scene, way, task, name, names)
        _diff(scene, way, task, name, names)
        if way != "dashboard":
            _copy(scene, way, task, name, names)
        _rewind(scene, way, task, name, names, clean)


def _checkpoint(scene, way, task, name, names):
    take = {
        "library": lambda: scene.desk.checkpoints.take(task.id, "edited"),
        "command": lambda: scene.rig.command("checkpoint", name, "-m", "edited"),
        "dashboard": lambda: scene.board.press("edited\r", "Saved as"),
    }
    scene.time("A checkpoint of {} changed files", len(names), way, take[way])
    assert task.changed(since="edited") == [] and task.changed() == names


def _diff(scene, way, task, name, names):
    time = partial(scene.time, "The diff of {} files", len(names), way)
    if way == "dashboard":
        scene.board.press(ESCAPE, "newest first", gone=True)
        time(lambda: scene.board.press("v", "one more line"))
        scene.board.press("", f"{len(names)} files")
        scene.board.press("v", "one more line", gone=True)
    else:
        for _ in range(ROUNDS):
            patch = time(task.patch if way == "library" else lambda: scene.rig.command("diff", name))
            assert patch.count(b"\n+one more line\n") == len(names)


def _copy(scene, way, task, name, names):
    copy = f"copy-of-{name}"
    make = {
        "library": lambda: scene.desk.tasks.create(scene.project.id, copy, copy_of=task.id),
        "command": lambda: scene.rig.command("new", copy, "--from", name),
    }
    scene.time("`new --from` a task with {} changed files", len(names), way, make[way])
    assert git(scene.desk.workspaces.find(copy).path, "diff") == task.git("diff")


def _rewind(scene, way, task, name, names, clean):
    if way == "dashboard":
        history = [each.id for each in scene.desk.checkpoints.history(task.id)]
        scene.board.press("h", clean.id)
        scene.board.press("j" * history.index(clean.id), f"Changed since {clean.id}", f"{len(names)} files")
        scene.board.press("r", f"Rewind {name}?")
    rewind = {
        "library": lambda: scene.desk.checkpoints.rewind(task.id, clean.id),
        "command": lambda: scene.rig.command("rewind", name, clean.id, "--yes"),
        "dashboard": lambda: scene.board.press("y", f"Rewound {name}"),
    }
    scene.time("A rewind of {} files", len(names), way, rewind[way])
    assert not task.git("status", "--porcelain")
    if way == "dashboard":
        scene.board.press(ESCAPE, "newest first", gone=True)


def history(scene, times):
    task, count = scene.task(name := f"edited-{times}x"), CHECKPOINTS * times
    checkpoints, names = scene.desk.checkpoints, text_files(scene.repo, FILES)

    def save(number):
        append_line(task.path / names[number % FILES])
        return checkpoints.take(task.id).id

    taken = [save(number) for number in range(count)]
    scene.board.select(name)
    listing = {
        "library": lambda: [each.id for each in checkpoints.history(task.id)],
        "command": lambda: [each["id"] for each in json.loads(scene.rig.command("history", name, "--json"))],
    }
    for _ in range(ROUNDS):
        time = partial(scene.time, "The history of {} checkpoints", count)
        for way, ask in listing.items():
            assert time(way, ask)[:count] == taken[::-1]
        time("dashboard", lambda: scene.board.press("h", f"Changed since {taken[-1]}"))
        scene.board.press(ESCAPE, "newest first", gone=True)
    for number in range(ROUNDS):
        assert scene.time("A save and its checkpoint, after {}", count, "library", partial(save, number)) not in taken
