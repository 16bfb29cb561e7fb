"""A host with the real workspace kind and one with the model, which take the same verbs and suffer the same mishaps.

Each has one repository at `repository_path`. Run as a program, this is a real host that is killed during one verb.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from stead.hostnode.git.checkout import STAMP_FILE
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.runtime.core import HostCore
from stead.hostnode.trash.entry import MANIFEST, TrashEntry
from stead.messages import codec
from stead.messages.moving import PackWorktree
from stead.messages.protocol import Request
from stead.messages.rewinding import Rewind
from stead.messages.workspace import (
    WORKSPACE,
    CopySource,
    CreateFromParcel,
    CreateWorktree,
    DeleteWorktree,
    Register,
    WorktreeSpec,
)
from tests.simulation.disk import Disk, Worktree
from tests.simulation.witness import Witness
from tests.simulation.workspaces import ModelWorkspaces
from tests.simulation.world import Crash, Process, World
from tests.support.direct_host import DirectHost, new_id
from tests.support.git import git, make_repository, write

TASK_ID = "5f0c1b9e-6a52-4c57-9d0e-3b1f7a2c8e41"


class _Host(DirectHost):
    def __init__(self, home, folder):
        self.home = home
        self.repository_path = f"{folder}/app"
        self.at_stage = {}  # what happens, once, as a stage begins
        self._folder = folder
        self._registry_file = home / "host" / "registry.db"
        self._open()

    def register(self, **fields):
        self.repository_id = self.call(Register(self.repository_path, **fields)).id
        return self.repository_id

    def creation(self, workspace_id, name="work"):
        return CreateWorktree(workspace_id, WorktreeSpec(self.repository_id, name, parent_folder=str(self._folder)))

    def create(self, name="work"):
        self.call(verb := self.creation(new_id(), name))
        return verb.id

    def delete(self, workspace_id, **fields):
        self.call(DeleteWorktree(workspace_id, self.repository_id, **fields))

    def pack(self, workspace_id):
        return self.call(PackWorktree(workspace_id, TASK_ID))

    def arrival(self, workspace_id):
        """The create that a move of that worktree sends. One repository stands for both ends."""
        departure = self.pack(workspace_id)
        spec = replace(self.creation(workspace_id).spec, copy_of=CopySource(workspace_id, departure.checkpoint))
        return CreateFromParcel(new_id(), spec, parcel=departure.parcel.inline, task_id=TASK_ID)

    def __getitem__(self, workspace_id):
        return self.registry.of(WORKSPACE).get(workspace_id)

    def listed(self):
        """The status of each worktree, after a refresh."""
        self.refresh()
        return {key: each.status for key, each in self.registry.of(WORKSPACE).all().items() if each.kind == "worktree"}

    def restart(self, meanwhile=lambda: None):
        self.close()
        meanwhile()
        self._open()

    def lose_registry(self):
        self.restart(self._remove_registry)

    def back_up_registry(self):
        """Returns what puts that older registry back."""

        def put_back():
            self._remove_registry()
            self._registry_file.write_bytes(copies[0])

        copies = []
        self.restart(lambda: copies.append(self._registry_file.read_bytes()))
        return lambda: self.restart(put_back)

    def _remove_registry(self):
        for file in self._registry_file.parent.glob("registry.db*"):
            file.unlink()

    def _on_stage(self, verb, stage):
        self.at_stage.pop(stage, lambda: None)()


class RealHost(_Host):
    def __init__(self, home, folder):
        make_repository(folder / "app")
        super().__init__(home, folder)

    def _open(self):
        DirectHost.__init__(self, self.home, [Workspaces], self._on_stage)

    def finish(self, replies):
        return replies.get(timeout=120)

    def kill_during(self, verb, stage):
        def run():
            program = [sys.executable, "-m", __name__, self.home, stage, verb.verb, codec.encode(verb).hex()]
            assert subprocess.run(program, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL

        self.restart(run)

    @contextmanager
    def failing(self, operation):
        if operation == "scan":
            stamp = Path(self.repository_path, ".git", STAMP_FILE)
            content = stamp.read_bytes()
            stamp.write_bytes(b"damaged")
            yield
            stamp.write_bytes(content)
            return
        stage = {"checkout": "checkout", "removal": "move folder"}[operation]
        before = self.at_stage.get(stage, lambda: None)

        def fail():
            before()
            raise OSError("The disk failed.")

        self.at_stage[stage] = fail
        yield

    @contextmanager
    def unmounted(self):
        away = self._folder.rename(self._folder.with_name("away"))
        yield
        away.rename(self._folder)

    def add_by_hand(self, path):
        git(self.repository_path, "worktree", "add", "--detach", path)

    def remove_by_hand(self, path):
        git(self.repository_path, "worktree", "remove", "--force", path)

    def remove_folder_by_hand(self, path):
        shutil.rmtree(path)

    def move_by_hand(self, path, new_path):
        git(self.repository_path, "worktree", "move", path, new_path)

    def set_lock(self, path, reason):
        git(self.repository_path, "worktree", *(["lock", "--reason", reason] if reason else ["unlock"]), path)

    def work_in(self, path, piece):
        write(path, {f"{piece}.work": piece})

    def on_disk(self):
        """The work in each worktree, by its path."""
        folders = [link.parent for link in self._folder.glob("*/.git") if link.is_file()]
        return {str(folder): {file.stem for file in folder.glob("*.work")} for folder in folders}

    def work_in_trash(self):
        return {file.stem for file in self.home.rglob("*.work")}

    def set_aside(self, workspace_id):
        """It rewinds the worktree to the checkpoint that its note names."""
        (checkpoint,) = re.findall(r"Checkpoint (\w+) has", " ".join(self[workspace_id].start_notes))
        self.call(Rewind(workspace_id, checkpoint))
        return self.on_disk()[self[workspace_id].path]

    def named_in_trash(self):
        notes = (TrashEntry.load(file.parent).manifest.note for file in (self.home / "trash").rglob(MANIFEST))
        return {piece for note in notes for piece in re.findall(r"(\w+)\.work", note)}


class ModelHost(_Host):
    def __init__(self, home, folder):
        self._world = World(seed=0)
        self._disk = Disk(self._world, [f"{folder}/app"])
        (self._repository,) = self._disk.repositories.values()
        super().__init__(home, folder)

    def _open(self):
        self.clock, self.events = Process(self._world, "host", self._die), []
        kind = type("Workspaces", (ModelWorkspaces,), {"disk": self._disk, "witness": mock.Mock(Witness)})
        self.core = HostCore(self.home, [kind], self.clock, self.clock, self._on_stage)
        self.registry = self.core.registry
        self.core.start()
        self.core.serve(self)

    def close(self):
        self.core.stop()
        self.clock.alive = False

    def _die(self):
        self.clock.alive = False
        self.registry.close()

    def send(self, request):
        replies = super().send(request)
        if not self._world.current:
            self._world.run_until(lambda: not replies.empty() or not self.clock.alive, limit_s=10)
        return replies

    def finish(self, replies):
        self._world.run_until(lambda: not replies.empty(), limit_s=10)
        return replies.get_nowait()

    def kill_during(self, verb, stage):
        self.at_stage[stage] = mock.Mock(side_effect=Crash)
        self.send(self.request(verb))
        assert not self.clock.alive
        self._open()

    def failing(self, operation):
        return mock.patch.dict(self._disk.failure_rates, {operation: 1})

    def unmounted(self):
        return mock.patch.object(self._repository, "away", True)

    def add_by_hand(self, path):
        self._repository.worktrees[path] = Worktree(path)

    def remove_by_hand(self, path):
        del self._repository.worktrees[path]

    remove_folder_by_hand = remove_by_hand  # the model has no list of git's that could outlive a folder

    def move_by_hand(self, path, new_path):
        worktree = self._repository.worktrees[new_path] = self._repository.worktrees.pop(path)
        worktree.path = new_path

    def set_lock(self, path, reason):
        self._repository.worktrees[path].locked = reason

    def work_in(self, path, piece):
        self._repository.worktrees[path].work.add(piece)

    def on_disk(self):
        return {path: worktree.work for path, worktree in self._repository.worktrees.items()}

    def work_in_trash(self):
        return {piece for worktree in self._disk.trash for piece in worktree.work}

    def set_aside(self, workspace_id):
        return self._repository.stamped(workspace_id).set_aside

    def named_in_trash(self):
        return {piece for worktree in self._disk.trash for piece in worktree.named_in_trash}


if __name__ == "__main__":
    home, fatal_stage, name, body = sys.argv[1:]
    die = partial(os.kill, os.getpid(), signal.SIGKILL)
    host = DirectHost(Path(home), [Workspaces], lambda verb, stage: stage == fatal_stage and die())
    now_s = host.clock.now()
    request = Request(new_id(), name, bytes.fromhex(body), host.events[-1].position.epoch, now_s, now_s + 60)
    host.send(request).get(timeout=120)
