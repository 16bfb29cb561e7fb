"""Landings that race each other and commits by hand, with real kills."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stead import CheckFailed, DesktopNode
from stead.messages.landing import MoveTarget, MoveTargetBack
from tests.faults.gate import Gate
from tests.faults.nodes import Host, Node, open_desktop, start_fork_server
from tests.support.git import branches, commit, git, write
from tests.support.landing import Shop, litter_in, state_of, status
from tests.support.process_host import end_processes_under
from tests.support.waiting import until
from tests.support.workspace_host import write_script

QUICK_SEEDS = 1
MOVING = ("writing the files", "moving the branch", "recording")


class World:
    def __init__(self, home, repo, folder):
        self.home, self.folder = home, folder
        self.gate = Gate(folder)
        self.start_host()
        self.desk = DesktopNode.open(home, local_host=False)
        self.desk.hosts.add("local")
        self.shop = Shop(self.desk, repo)

    def start_host(self):
        self.host = Node(self.folder / "host.log", Host, self.home, None, None, self.gate.on_stage)

    def kill_host(self, *, with_children=True, meanwhile=lambda: None):
        self.host.kill(with_children=with_children)
        until(lambda: not self.desk.hosts.get("local").reachable)
        meanwhile()
        self.gate.release()
        self.start_host()
        until(lambda: self.desk.hosts.get("local").reachable)

    def open_other_desk(self):
        return Node(self.folder / "desk.log", open_desktop, self.home, None, ["local"])

    def cut_short(self, call, *args, when, **options):
        """The desktop goes too, or it would wait for the host and ask again."""
        other = self.open_other_desk()
        other.begin(call, *args)
        until(when)
        other.kill()
        self.kill_host(**options)

    def held_at(self, verb, stage):
        self.gate.hold_at(f"{verb.verb}: {stage}")
        return self.gate.is_holding


@pytest.fixture
def world(home, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")
    start_fork_server()
    made = World(home, repo, tmp_path)
    yield made
    made.desk.close()
    made.host.kill(with_children=True)
    end_processes_under(tmp_path)


def land(desk, name, strategy=None):
    return desk.resources.wait_deleted(desk.landing.land(name, strategy=strategy).workspace_id)


def land_all(desk, strategies):
    with ThreadPoolExecutor(len(strategies)) as pool:
        for name, strategy in strategies.items():
            pool.submit(land, desk, name, strategy)


def unland(desk, name):
    desk.landing.unland(name)


def test_a_kill_among_the_files_is_undone_and_an_edit_since_stays(world, repo, tmp_path):
    commit(repo, {"a": "old", "b": "old", "m": "old", "z": "old"})
    world.shop.task("fix", {"a": "new", "b": "new", "added/file": "new", "m": "new", "z": "new"})
    hang = write_script(tmp_path / "hang", f"touch {tmp_path}/hanging; exec sleep 60")
    write(repo, {".git/info/attributes": "m filter=slow\n"})
    git(repo, "config", "filter.slow.smudge", hang)

    def edit():
        assert (repo / "a").read_text() == "new" and (repo / "z").read_text() == "old"
        write(repo, {"a": "ne", "b": "typed after the kill"})
        (repo / ".git/info/attributes").unlink()

    world.cut_short(land, "fix", when=(tmp_path / "hanging").exists, meanwhile=edit)
    until(lambda: not litter_in(repo / ".git"))
    assert (
        status(repo) == [" M b"]
        and (repo / "b").read_text() == "typed after the kill"
        and not (repo / "added").exists()
    )


def test_a_kill_after_the_ref_moved_is_finished_even_if_the_lock_was_removed_by_hand(world, repo):
    path = world.shop.task("fix", {"a": "1"}, {"b": "1"})
    before = state_of(repo), state_of(path)

    def go_on_by_hand():
        (repo / ".git/index.lock").unlink()
        write(repo, {"staged": "1"})
        git(repo, "add", "staged")

    world.cut_short(land, "fix", "squash", when=world.held_at(MoveTarget, "recording"), meanwhile=go_on_by_hand)
    assert world.shop.land("fix", strategy="squash").already_landed
    assert status(repo) == ["A  staged"] and len(world.shop.subjects("main")) == 2 and not path.exists()

    git(repo, "rm", "-qf", "staged")
    world.cut_short(unland, "fix", when=world.held_at(MoveTargetBack, "recording"))
    world.desk.landing.unland("fix")
    assert (state_of(repo), state_of(path)) == before


def test_the_target_only_moves_to_checked_trees_and_no_commit_is_lost(world, repo, tmp_path, seed):
    dice, shop, passed = random.Random(seed), world.shop, tmp_path / "passed"
    shop.set_check(f"test ! -e bad-0 && git rev-parse 'HEAD^{{tree}}' >> {passed}")
    strategies = {name: dice.choice(["rebase", "squash", "merge"]) for name in ("one", "two", "bad")}
    for name in strategies:
        shop.task(name, {f"{name}-0": name}, {f"{name}-1": name})
    if is_checked_out := dice.random() < 0.7:
        write(repo, {"README.md": "unrelated"})
    else:
        git(repo, "switch", "-q", "--detach")
    start, by_hand, done = shop.tip(), [], threading.Event()

    def commit_by_hand(pauses):
        for number, pause_s in enumerate(pauses):
            if not done.wait(pause_s) and is_checked_out:
                write(repo, {f"hand-{number}": "1"})
                git(repo, "add", f"hand-{number}", check=False)
                if git(repo, "commit", "-m", f"Hand {number}", check=False).startswith("[main"):
                    by_hand.append(f"Hand {number}")

    hand = threading.Thread(target=commit_by_hand, args=([dice.uniform(0, 0.4) for _ in range(4)],))
    victim = dice.choice(["host", "host and its children", "desktop"])
    trap = dice.choice([None, None, *((MoveTarget, stage) for stage in MOVING)])
    is_held = world.held_at(*trap) if trap else lambda: not done.wait(dice.uniform(0, 1.2))
    other = world.open_other_desk()
    hand.start()
    other.begin(land_all, strategies)
    until(lambda: is_held() or other.has_result())
    other.kill()
    if victim == "desktop":
        world.gate.release()
    else:
        world.kill_host(with_children=victim != "host")
    done.set()
    hand.join()

    for name in ("one", "two"):
        land(world.desk, name, strategies[name])
    with pytest.raises(CheckFailed):
        land(world.desk, "bad", strategies["bad"])

    moves = [line.split(" ", 2) for line in git(repo, "reflog", "--format=%H %T %gs", "main").splitlines()]
    landings = [tree for _, tree, why in moves if why.startswith("merge")]
    assert len(landings) == 2 and set(landings) <= set(passed.read_text().split())
    assert all(not git(repo, "rev-list", f"main..{tip}") for tip, _, _ in moves)
    files = set(git(repo, "ls-tree", "--name-only", "main").split())
    assert {"one-0", "one-1", "two-0", "two-1"} <= files and "bad-0" not in files
    assert not git(repo, "log", "--diff-filter=D", "--format=%s", f"{start}..main")
    assert set(by_hand) <= set(shop.subjects("main")) and branches(repo)[-2:] == ["bad", "main"]
    assert [line for line in status(repo) if "hand-" not in line] == [" M README.md"] * is_checked_out
    assert [task.name for task in world.desk.tasks.list()] == ["bad"] and not litter_in(repo / ".git")
    assert git(repo, "ls-tree", "--name-only", "bad", "bad-0", "bad-1").split() == ["bad-0", "bad-1"]
