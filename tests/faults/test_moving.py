"""A kill of each party at each stage of a move, over the TLS broker. The hosts share no remote and no network.

Without `--seeds` it tries a sample, and with it every pair.
"""

import itertools
import random
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from stead import SteadError
from tests.faults.networks import Networks, entering, inside, run_in
from tests.faults.nodes import PATIENCE_S, Host, Node, open_desktop
from tests.support.fixtures import STEAD
from tests.support.git import branches, commit, git, make_repository, write
from tests.support.host_command import STEAD_HOST
from tests.support.process_host import end_processes_under
from tests.support.waiting import until
from tests.support.worktree_state import state

QUICK_SEEDS = 1

HOSTS = ("alpha", "beta")
PARTIES = ("desktop", "source", "target", "broker")
CREATE, DELETE = "workspace.create-from-parcel", "workspace.delete"
STAGES = (
    *(("desktop", stage) for stage in ("send", "transfer")),
    *(("target", (CREATE, stage)) for stage in ("copy", "add", "checkout", "verify", "activate")),
    *(("desktop", stage) for stage in ("switch", "trash")),
    *(("source", (DELETE, stage)) for stage in ("teardown", "delete branch")),
)
SAMPLE = (("target", STAGES[5]), ("desktop", STAGES[7]))


def begin(desk, repo):
    until(lambda: all(desk.hosts.get(host).reachable for host in HOSTS), PATIENCE_S)
    project = desk.projects.add(repo, host=HOSTS[0])
    desk.projects.clone(project.id, HOSTS[1])
    desk.tasks.create(project.id, "fix", host=HOSTS[0])
    return {each.host: Path(each.path) for each in desk.projects.get(project.id).repositories}


def move(desk, host, hold_at=None, signal=None):
    """At that stage it makes the file, and waits until that is gone."""
    pending = [hold_at]

    def on_stage(stage):
        if stage in pending:
            pending.clear()
            signal.touch()
            until(lambda: not signal.exists(), PATIENCE_S)

    desk.moving.move(
        desk.tasks.find("fix").id, host, on_stage=on_stage, on_progress=lambda done, total: on_stage("transfer")
    )


def place(desk):
    task = desk.tasks.find("fix")
    return task.id, task.host, Path(desk.workspaces.get(task.workspace_id, host=task.host).path)


def is_connected(desk):
    with suppress(SteadError):
        for host in HOSTS:
            desk._connector.catch_up(host)
        return True


def is_settled(desk):
    desk.sync()
    return not desk.resources.pending()


class Fleet(ExitStack):
    def start(self, folder):
        self.folder, self.nodes, networks = folder, {}, self.enter_context(Networks())
        hub, near = folder / "hub", networks.near
        run_in(near, hub, *STEAD, "broker", "init", "--address", f"{networks.connect()}:4222")
        self.networks = {"broker": near, "desktop": near, HOSTS[0]: networks.far, HOSTS[1]: networks.add_third()}
        for host in HOSTS:
            token = run_in(near, hub, *STEAD, "broker", "invite", "host", host)
            run_in(self.networks[host], folder / host, *STEAD_HOST, "join", input=token)
        token = run_in(near, hub, *STEAD, "broker", "invite", "desktop", "me", *(f"--host={each}" for each in HOSTS))
        run_in(near, folder / "desktop", *STEAD, "join", input=token)
        self.callback(end_processes_under, folder)
        for name in ("broker", *HOSTS, "desktop"):
            self.revive(name)
            self.callback(self.kill, name)

    def revive(self, name):
        network, home = self.networks[name], self.folder / name
        if name == "broker":
            self.nodes[name] = psutil.Popen(
                inside(network, self.folder / "hub", *STEAD, "broker", "serve"), stdout=subprocess.DEVNULL
            )
        else:
            opening = (Host, home, name, None) if name in HOSTS else (open_desktop, home, None, HOSTS)
            self.nodes[name] = Node(self.folder / f"{name}.log", *opening, prepare=entering(network))

    def kill(self, name):
        if node := self.nodes.pop(name, None):
            if name != "broker":
                return node.kill(with_children=True)
            for process in (doomed := [*node.children(recursive=True), node]):
                process.kill()
            psutil.wait_procs(doomed)

    def ask(self, function, *args):
        return self.nodes["desktop"].call(function, *args)

    def strike(self, victim, holder, stage, target):
        """Kills one while a move is held at that stage, and brings it back."""
        signal, desktop = self.folder / "held", self.nodes["desktop"]
        if holder == "desktop":
            desktop.begin(move, target, stage, signal)
            until(signal.exists, PATIENCE_S)
        else:
            self.nodes[holder].call(Host.hold_at, *stage)
            desktop.begin(move, target)
            until(lambda: self.nodes[holder].call(Host.is_holding), PATIENCE_S)
        self.kill(victim)
        signal.unlink(missing_ok=True)
        if holder not in ("desktop", victim):
            self.nodes[holder].call(Host.release)
        self.revive(victim)
        if victim != "desktop":
            with suppress(SteadError):
                desktop.result()
        until(lambda: self.ask(is_connected), PATIENCE_S)


def work_in(path, chance):
    """Too much for one message, and with a commit that replaces the last."""
    git(path, "reset", "--quiet", "--hard", "main")
    commit(path, {"committed.bin": chance.randbytes(100_000)})
    write(path, {"README.md": f"staged {chance.random()}"})
    git(path, "add", "README.md")
    write(path, {"README.md": f"edited {chance.random()}", "untracked.bin": chance.randbytes(100_000)})
    return state(path)


@pytest.mark.timeout(1200)
def test_the_task_is_whole_on_one_side_and_the_same_call_finishes_the_move(tmp_path, closing, seed, request):
    fleet, chance = closing(Fleet()), random.Random(seed)
    fleet.start(tmp_path)
    repositories = fleet.ask(begin, make_repository(tmp_path / "app"))
    for party, (holder, stage) in itertools.product(PARTIES, STAGES) if request.config.getoption("seeds") else SAMPLE:
        print(f"Killing the {party} at {stage}", flush=True)
        task_id, source, path = fleet.ask(place)
        (target,), wanted = set(HOSTS) - {source}, work_in(path, chance)
        names = {"source": source, "target": target}
        fleet.strike(names.get(party, party), names.get(holder, holder), stage, target)

        same_id, host, path = fleet.ask(place)
        assert (same_id, state(path)) == (task_id, wanted)
        if host == source and chance.random() < 0.5:
            wanted = work_in(path, chance)
        fleet.ask(move, target)
        until(lambda: fleet.ask(is_settled), PATIENCE_S)
        same_id, host, path = fleet.ask(place)
        assert (same_id, host, state(path)) == (task_id, target, wanted)
        for name, expected in ((source, ["main"]), (target, ["fix", "main"])):
            assert branches(repositories[name]) == expected
            assert len(git(repositories[name], "worktree", "list").split("\n")) == len(expected)
            assert git(repositories[name], "remote") == ""
