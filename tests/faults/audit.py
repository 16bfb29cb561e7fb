"""The guarantees, checked against a world that has had its chance to heal."""

import time
from pathlib import Path

from stead.hostnode.checkpoints.storage import read_about
from tests.faults import user
from tests.faults.nodes import Host
from tests.faults.witness import mirrored, steps_back
from tests.faults.world import work_of
from tests.support.git import git
from tests.support.trash_host import pins


class Violation(AssertionError):
    pass


def audit(world, patience_s=30):
    """What is wrong with the picture may heal within the patience. Harm to work is final."""
    deadline = time.monotonic() + patience_s
    world.reconnect()
    while (faults := list(_unhealed(world))) and time.monotonic() < deadline:
        time.sleep(0.05)
        world.reconnect()
    if faults := [*_harm(world), *faults]:
        raise Violation("\n".join(faults))


def _harm(world):
    for path, work in world.work.items():
        if not path.is_dir():
            yield f"removed without a tombstone: {path}"
        elif (found := work_of(path)) != work:
            yield f"work is lost in {path}: {sorted(key for key in work | found if work.get(key) != found.get(key))}"
    if world.early_purges.exists():
        yield f"a tombstone was purged while its resource existed: {world.early_purges.read_text()}"
    if steps := world.desktop.call(steps_back):
        yield f"the mirror went backwards: {steps}"


def _unhealed(world):
    ask = world.desktop.call
    yield from _differ("tombstones", ask(user.pending), [])
    yield from _differ("mirror against host", ask(mirrored).items(), world.host.call(Host.records).items())
    tasks = [(name, workspace and Path(workspace.path)) for name, workspace in ask(user.tasks).items()]
    yield from _differ("tasks", tasks, world.tasks.items())

    listed = _worktrees(world.repo)
    shown = [
        (Path(each.path), each.status.value, each.git and each.git.head, each.git and each.git.branch, each.locked)
        for each in ask(user.workspaces)
    ]
    yield from _differ("mirror against git", shown, listed)
    expected = {*world.work, *world.tasks.values()}
    yield from _differ("worktrees", [path for path, *_ in listed], expected)
    yield from _differ("branches", git(world.repo, "branch", "--format=%(refname:short)").split(), world.branches)
    yield from _differ("mirrored branches", ask(user.branches), world.branches)

    trash = ask(user.trash)
    entry_ids = {item.id for item in trash}
    yield from _differ("trash", [(item.name, item.problem) for item in trash], [(name, "") for name in world.trashed])
    yield from _differ("trash folders", [path.name for path in world.host_home.glob("trash/*")], entry_ids)
    yield from _differ("refs of no entry", {ref.split("/")[-2] for ref in pins(world.repo)} - entry_ids, [])
    borrowers = {path.name for path in world.repo.glob(".git/stead/borrowers/*")}
    abouts = map(read_about, world.host_home.glob("host/checkpoints/*"))
    yield from _differ("borrowers", borrowers - entry_ids - {about.name for about in abouts if about}, [])
    yield from _differ("folders", world.host_home.glob("worktrees/*/*"), world.tasks.values())
    admin_dirs = [Path(gitdir.read_text().strip()).parent for gitdir in world.repo.glob(".git/worktrees/*/gitdir")]
    yield from _differ("admin folders", [*admin_dirs, world.repo], expected)
    yield from _differ("unlisted admin folders", [len([*world.repo.glob(".git/worktrees/*")])], [len(admin_dirs)])
    locks = [*world.repo.glob(".git/**/*.lock"), *world.repo.glob(".git/stead-locks.*")]
    yield from _differ("locks", [*locks, *world.host_home.glob("host/creating/*")], [])


def _worktrees(repo):
    blocks = git(repo, "worktree", "list", "--porcelain", check=False).split("\n\n")
    return [
        (
            Path(each.get("worktree", "")),
            each.get("prunable", "ready"),
            each.get("HEAD"),
            each.get("branch", "").removeprefix("refs/heads/"),
            each.get("locked"),
        )
        for each in (dict(line.partition(" ")[::2] for line in block.split("\n")) for block in blocks)
    ]


def _differ(what, found, expected):
    found, expected = sorted(map(str, found)), sorted(map(str, expected))
    if found != expected:
        stray = [each for each in found if found.count(each) > expected.count(each)]
        yield f"{what}: stray {stray}, lacking {[each for each in expected if each not in found]}"
