"""Two hosts that share no remote and cannot reach each other, with only the TLS broker between them."""

import random
from pathlib import Path

import pytest

from tests.faults import user
from tests.faults.networks import Networks, entering
from tests.faults.nodes import PATIENCE_S, Host, Node, open_desktop, start_fork_server
from tests.support.git import branches, commit, git, write
from tests.support.process_host import end_processes_under
from tests.support.waiting import until
from tests.support.worktree_state import state


@pytest.fixture
def ask(tmp_path, closing):
    """Calls a function in the desktop's process."""
    networks, home = closing(Networks()), tmp_path / "desktop"
    address = networks.connect()
    hosts = {"alpha": (networks.far, tmp_path / "alpha"), "beta": (networks.add_third(), tmp_path / "beta")}
    networks.serve_broker(tmp_path / "hub", address, home, hosts)
    networks.callback(end_processes_under, tmp_path)
    start_fork_server()

    def start(network, opener, home, *args):
        node = Node(home.with_suffix(".log"), opener, home, *args, prepare=entering(network))
        networks.callback(node.kill, with_children=True)
        return node

    for name, (network, host_home) in hosts.items():
        start(network, Host, host_home, name, None)
    desktop = start(networks.near, open_desktop, home, None, [*hosts])
    until(lambda: all(desktop.call(user.is_reachable, name) for name in hosts), PATIENCE_S)
    return desktop.call


@pytest.mark.long
@pytest.mark.timeout(600)
def test_a_task_moves_there_and_back_between_hosts_that_reach_only_the_broker(ask, repo, tmp_path):
    repositories, chance = {"alpha": repo, "beta": tmp_path / "clone"}, random.Random(0)
    ask(user.add_project, repo, "alpha")
    ask(user.clone_project, repositories["beta"], "beta")
    ask(user.create, "fix", None, None, "alpha")
    for source, target in (("alpha", "beta"), ("beta", "alpha")):
        path = Path(ask(user.tasks, source)["fix"].path)
        commit(path, {"committed.bin": chance.randbytes(100_000)})  # too much for one message
        write(path, {"README.md": f"staged on {source}"})
        git(path, "add", "README.md")
        write(path, {"README.md": f"edited on {source}", f"untracked-{source}.bin": chance.randbytes(100_000)})
        wanted = state(path)
        ask(user.move, "fix", target)
        assert state(ask(user.tasks, target)["fix"].path) == wanted and not path.exists()
        assert (branches(repositories[source]), branches(repositories[target])) == (["main"], ["fix", "main"])
        assert git(repositories[target], "remote") == ""
