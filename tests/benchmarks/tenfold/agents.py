"""Screen, send, attention and stop."""

import os
from functools import partial

from stead import AttentionState, TerminalSize
from tests.benchmarks.repositories import small
from tests.benchmarks.tenfold.scene import ESCAPE, WAYS
from tests.support.process_host import python, shell
from tests.support.waiting import until

SIZES = {1: TerminalSize(80, 24), 10: TerminalSize(250, 77)}
CHARACTERS, AGENTS, ROUNDS = 100, 5, 3

# Fills its screen with words in changing colours, and answers each line with its number and length.
PAINTER = python(r"""
import os, sys, tty
columns, rows = os.get_terminal_size()
tty.setcbreak(0)
for row in range(rows - 1):
    print("".join(f"\x1b[38;5;{(row + word) % 256}mword " for word in range(columns // 5 - 1)))
print("\x1b[mpainted", end="", flush=True)
for number, line in enumerate(sys.stdin):
    print(f"\rline {number} has {len(line) - 1}.", end="", flush=True)
""")


def terminal(scene, times):
    desk, size, text = scene.desk, SIZES[times], "x" * CHARACTERS * times
    task = desk.tasks.create(scene.project.id, name := f"agent-{times}x")
    agent = desk.agents.start(task.id, PAINTER, terminal=size).id

    def read():
        return desk.terminals.screen(agent).text

    until(lambda: "painted" in read())
    scene.board.select(name)
    scene.board.press("", "painted")
    scene.board.press("v", "painted", gone=True)
    time = partial(scene.time, "A coloured screen of {}", f"{size.columns}x{size.rows}")
    for way, ask in {"library": read, "command": lambda: scene.rig.command("screen", name).decode()}.items():
        for _ in range(ROUNDS):
            assert time(way, ask).count("word") == (size.rows - 1) * (size.columns // 5 - 1)
    time("dashboard", lambda: scene.board.press("vv", "painted"))

    def send(way, answer):
        if way == "dashboard":
            return scene.board.press(f"\x1b[200~{text}\x1b[201~\r", answer)
        desk.terminals.send(agent, text) if way == "library" else scene.rig.command("send", name, text)
        until(lambda: answer in read())

    for number, way in enumerate(WAYS):
        if way == "dashboard":
            scene.board.press("i", "Your answer")
        answer = f"line {number} has {len(text)}."
        scene.time("Send {} characters, until the answer shows", len(text), way, partial(send, way, answer))
    scene.board.press(ESCAPE, "Your answer", gone=True)


def attention(scene, times):
    desk, count = scene.desk, AGENTS * times
    project = scene.rig.add(small(scene.bench.scratch / f"app{times}"))
    tasks = [desk.tasks.create(project.id, f"agent-{times}x-{number:02}") for number in range(count)]
    for task in tasks:
        os.mkfifo(pipe := scene.bench.scratch / task.name)
        desk.agents.start(task.id, shell(f"(while echo working; do sleep 0.5; done) & exec cat 0<>{pipe}"))
    scene.board.select(tasks[2].name)

    def ring(way, task, others):
        (scene.bench.scratch / task.name).write_text(f"\x1b]9;Question {times}\a")
        if way == "dashboard":
            scene.board.press("", task.name, "waiting")
        elif way == "library":
            assert desk.attention.wait(*(each.workspace_id for each in others)).id == task.workspace_id
        else:
            assert task.name.encode() in scene.rig.command("wait", "--attention", *(each.name for each in others))

    for number, way in enumerate(WAYS):
        act = partial(ring, way, tasks[number], tasks[number:])
        scene.time("A call from one of {} agents, until it is told", count, way, act, rests=False)
        assert desk.workspaces.get(tasks[number].workspace_id).attention.state is AttentionState.WAITING
    stop = partial(desk.processes.stop, *(each.id for each in desk.processes.list() if each.is_live))
    stopped = scene.time("Stop {} agents", count, "library", stop, rests=False)
    assert [each.is_live for each in stopped] == [False] * count
