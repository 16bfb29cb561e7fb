"""The guarantees, checked against a world that has had its chance to heal."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

from stead.hostnode.checkpoints.storage import read_about
from tests.faults import user
from tests.faults.nodes import Host
from tests.faults.witness import mirrored, steps_back
from tests.faults.world import work_of
from tests.support.git import git
from tests.support.process_host import processes_under
from tests.support.trash_host import pins


class Violation(AssertionError):
    pass


def audit(world, patience_s=None):
    """What is wrong with the picture may heal within the patience. Harm to work is final."""
    deadline = time.monotonic() + (world.patience_s if patience_s is None else patience_s)
    pause_s = 0.05
    world.reconnect()
    while (faults := list(_unhealed(world))) and time.monotonic() < deadline:
        time.sleep(pause_s := min(2 * pause_s, 2.0))
        world.reconnect()
    if faults := [*_harm(world), *faults]:
        raise Violation("\n".join(faults))


def require_same(what, found, expected):
    if found != expected:
        raise Violation(f"{what}: {_changed(found, expected)}")


def _changed(found, expected):
    keys = sorted(key for key in expected | found if expected.get(key) != found.get(key))
    return [{key: _changed(found[key], expected[key])} if isinstance(found.get(key), dict) else key for key in keys]


def _harm(world):
    for site in world.sites:
        for path, work in site.work.items():
            if not path.is_dir():
                yield f"removed without a tombstone: {path}"
            elif (found := work_of(path)) != work:
                yield f"work is lost in {path}: {_changed(found, work)}"
        if steps := world.desktop.call(steps_back, site.name):
            yield f"the mirror went backwards: {steps}"
    if world.early_purges.exists():
        yield f"a tombstone was purged while its resource existed: {world.early_purges.read_text()}"


def _unhealed(world):
    ask = world.desktop.call
    yield from _differ("tombstones", ask(user.pending), [])
    records = [each for site in world.sites for each in site.host.call(Host.records).items()]
    yield from _differ("mirror against host", ask(mirrored).items(), records)
    yield from _differ("processes", _orphans(world), [])
    for site in world.sites:
        yield from _unhealed_at(site, ask)


def _unhealed_at(site, ask):
    tasks = [(name, workspace and Path(workspace.path)) for name, workspace in ask(user.tasks, site.name).items()]
    yield from _differ("tasks", tasks, site.tasks.items())

    listed = _worktrees(site.repo)
    shown = [
        (Path(each.path), each.status.value, each.git and each.git.head, each.git and each.git.branch, each.locked)
        for each in ask(user.workspaces, site.name)
    ]
    yield from _differ("mirror against git", shown, listed)
    expected = {*site.work, *site.tasks.values()}
    yield from _differ("worktrees", [path for path, *_ in listed], expected)
    yield from _differ("branches", git(site.repo, "branch", "--format=%(refname:short)").split(), site.branches)
    yield from _differ("mirrored branches", ask(user.branches, site.name), site.branches)

    trash = ask(user.trash, site.name)
    entry_ids = {item.id for item in trash}
    yield from _differ("trash", [(item.name, item.problem) for item in trash], [(name, "") for name in site.trashed])
    yield from _differ("trash folders", [path.name for path in site.host_home.glob("trash/*")], entry_ids)
    yield from _differ("refs of no entry", {ref.split("/")[-2] for ref in pins(site.repo)} - entry_ids, [])
    borrowers = {path.name for path in site.repo.glob(".git/stead/borrowers/*")}
    abouts = map(read_about, site.host_home.glob("host/checkpoints/*"))
    yield from _differ("borrowers", borrowers - entry_ids - {about.name for about in abouts if about}, [])
    yield from _differ("folders", site.host_home.glob("worktrees/*/*"), site.tasks.values())
    admin_dirs = [Path(gitdir.read_text().strip()).parent for gitdir in site.repo.glob(".git/worktrees/*/gitdir")]
    yield from _differ("admin folders", [*admin_dirs, site.repo], expected)
    yield from _differ("unlisted admin folders", [len([*site.repo.glob(".git/worktrees/*")])], [len(admin_dirs)])
    locks = [*site.repo.glob(".git/**/*.lock"), *site.repo.glob(".git/stead-locks.*")]
    yield from _differ("locks", [*locks, *site.host_home.glob("host/creating/*")], [])
    halfway = [*site.host_home.glob("host/rewinding/*"), *site.repo.glob(".git/**/stead-rewinding")]
    halfway += [*site.repo.glob(".git/**/stead-next-*"), *site.repo.glob(".git/**/stead-index-*")]
    yield from _differ("unfinished changes", halfway, [])


def _orphans(world):
    """Processes that work in this world, and that no living node has started."""
    nodes = {node.process.pid for node in world.nodes}
    for process in processes_under(world.folder):
        with suppress(psutil.Error):
            if process.pid not in nodes and nodes.isdisjoint(each.pid for each in process.parents()):
                yield process.cmdline()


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
