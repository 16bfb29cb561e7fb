"""Move, pull and forward."""

import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks.repositories import append_line, text_files
from tests.benchmarks.rig import SCRIPTS
from tests.benchmarks.streams import SERVER, fetch
from tests.benchmarks.tenfold.changes import FILES
from tests.benchmarks.tenfold.commits import COMMITS, committed_task
from tests.benchmarks.tenfold.scene import ESCAPE, WAYS
from tests.support.git import commit, git
from tests.support.waiting import until

CHECKPOINTS, CONNECTIONS, BYTES_EACH, ROUNDS = 15, 10, 10**6, 3


def move_and_pull(scene, times):
    desk, other = scene.desk, scene.bench.scratch / "other"
    if not other.exists():
        git(other.parent, "clone", "--quiet", scene.repo, other)
        desk.projects.add(other, host="box", name=scene.project.name)
    names, commits, checkpoints = text_files(scene.repo, FILES * times), COMMITS * times, CHECKPOINTS * times
    for way in WAYS:
        task = committed_task(scene, name := f"{way}-{times}x", times, host="local")
        for number in range(checkpoints):
            append_line(task.path / names[number % len(names)])
            desk.checkpoints.take(task.id)
        wanted = task.git("rev-parse", "HEAD"), task.git("diff")
        history = {each.id for each in desk.checkpoints.history(task.id)}
        if way == "dashboard":
            scene.board.select(name)
            scene.board.press("M", f"Move {name} to box?")
        move = {
            "library": partial(desk.moving.move, desk.tasks.find(name).id, "box"),
            "command": partial(scene.rig.command, "move", name, "--to", "box"),
            "dashboard": partial(lambda name: scene.board.press("y", f"Moved {name}"), name),
        }
        size = f"{commits} commits, {len(names)} changed files and {checkpoints} checkpoints"
        scene.time("Move {}", size, way, move[way])
        arrived = desk.workspaces.find(name)
        assert (git(arrived.path, "rev-parse", "HEAD"), git(arrived.path, "diff")) == wanted
        assert history <= {each.id for each in desk.checkpoints.history(arrived.id)}

        head = [commit(arrived.path, {name: f"{number}\n"}) for number in range(commits)][-1]
        if way == "dashboard":
            scene.board.press(ESCAPE, f"Moved {name}", gone=True)
            scene.board.press("p", f"Pull {name}?")
        pull = {
            "library": partial(desk.pulling.pull, arrived.id),
            "command": partial(scene.rig.command, "pull", name),
            "dashboard": partial(lambda head: scene.board.press("y", head[:8] + "."), head),
        }
        scene.time("Pull {} commits", commits, way, pull[way])
        assert git(scene.repo, "rev-parse", name) == head
    scene.board.press(ESCAPE, "Esc close", gone=True)


def forward(scene, times):
    desk, count = scene.desk, CONNECTIONS * times
    workspace = scene.rig.make(scene.rig.add(scene.repo), name := f"server-{times}x")
    desk.processes.start(workspace.id, [sys.executable, "-c", SERVER])
    until(lambda: desk.workspaces.get(workspace.id).listening_ports)

    def download(port):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            fetch(connection, BYTES_EACH)

    def time(way, port):
        with ThreadPoolExecutor(count) as threads:
            for _ in range(ROUNDS):
                work = "{} forwarded connections at once, of 1 MB each"
                scene.time(work, count, way, lambda: [*threads.map(download, [port] * count)])

    with desk.forwarding.open(workspace.id) as served:
        time("library", served.ports()[0].local_port)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([SCRIPTS / "stead", "forward", name], **pipes) as command:
        try:
            time("command", int(re.search(r"http://\S+:(\d+)", command.stdout.readline())[1]))
        finally:
            command.terminate()
