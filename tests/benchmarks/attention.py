"""How soon the mirror knows that an agent needs a person, and what busy agents cost."""

import os
import time

from stead import AttentionState
from tests.benchmarks.rig import Rig
from tests.support.git import make_repository
from tests.support.process_host import python, shell

WRITERS, WRITING_S, BELLS = 30, 10, 20
WRITES = python("import time\nwhile True: print(time.time()); time.sleep(0.1)")


def bell_until_mirrored(bench):
    os.mkfifo(pipe := bench.scratch / "ring")
    with Rig(bench, spares=False) as rig, open(pipe, "r+b", buffering=0) as orders:
        desk, project = rig.desk, rig.add(make_repository(bench.scratch / "app"))
        task = desk.tasks.create(project.id, "ringing")
        keys = desk.processes.input(desk.agents.start(task.id, shell(f"cat {pipe}")).id)

        def reach(state):
            rig.wait_for(lambda: desk.workspaces.get(task.workspace_id).attention.state is state)

        def ring():
            keys.write(b"y")
            reach(AttentionState.WORKING)
            time.sleep(0.05)
            started = time.perf_counter()
            orders.write(b"\a")
            reach(AttentionState.WAITING)
            return time.perf_counter() - started

        rig.rest()
        bench.time("A bell, until mirrored", [ring() for _ in range(BELLS)])

        writers = [desk.agents.start(desk.tasks.create(project.id, f"t{n}").id, WRITES).id for n in range(WRITERS)]
        rig.wait_for(lambda: all(desk.processes.get(each).last_output_at for each in writers))
        bench.time(f"The same while {WRITERS} agents write", [ring() for _ in range(BELLS)])
        before = desk.core.mirror.cursor(rig.name).revision
        time.sleep(WRITING_S)
        deltas = desk.core.mirror.cursor(rig.name).revision - before
        bench.note(f"Deltas in {WRITING_S} s while {WRITERS} agents write", str(deltas))
