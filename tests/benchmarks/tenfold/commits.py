"""Update, push and land."""

from functools import partial

from tests.benchmarks.repositories import commit_changes, text_files
from tests.benchmarks.tenfold.scene import ESCAPE, WAYS
from tests.support.git import git

COMMITS, FILES_IN_EACH, BASE_COMMITS, QUEUE = 5, 5, 20, 2


def committed_task(scene, name, times, **options):
    task, names = scene.task(name, **options), text_files(scene.repo, COMMITS * FILES_IN_EACH * times)
    commit_changes(task.path, [names[start :: COMMITS * times] for start in range(COMMITS * times)])
    return task


def _move_base(scene, count):
    """Each commit adds a file. Returns the last."""
    start = git(scene.repo, "rev-parse", "HEAD")
    stream = "".join(
        "commit refs/heads/ahead\ncommitter Test <test@example.com> 1700000000 +0000\ndata 4\nBase\n"
        + f"from {start}\n" * (number == 0)
        + f"M 644 inline base/{start[:8]}/{number}.txt\ndata <<END\n{start} {number}\nEND\n\n"
        for number in range(count)
    )
    git(scene.repo, "fast-import", "--quiet", "--force", input=stream.encode())
    git(scene.repo, "merge", "--quiet", "--ff-only", "ahead")
    return git(scene.repo, "rev-parse", "HEAD")


def update_push_and_land(scene, times):
    desk, command, remote = scene.desk, scene.rig.command, scene.bench.scratch / "remote"
    if not remote.exists():
        git(remote.parent, "clone", "--quiet", "--bare", scene.repo, remote)
        git(scene.repo, "remote", "add", "origin", remote)
    own, others = COMMITS * times, BASE_COMMITS * times

    def time(work, size, way, *, library, keys, asks, done):
        """The dashboard is timed from the answer to its question."""
        if way == "dashboard":
            scene.board.press(keys, asks)
        ways = library, partial(command, work.split()[0].lower(), name), lambda: scene.board.press("y", done)
        scene.time(work, size, way, ways[WAYS.index(way)])

    for way in WAYS:
        task = committed_task(scene, name := f"{way}-{times}x", times, base="main")
        if way == "dashboard":
            scene.board.select(name)
        size, base = f"{own} commits, the base {others} on", _move_base(scene, others)
        update, push = partial(desk.updating.update, task.id), partial(desk.pushing.push, task.id)
        time("Update {}", size, way, library=update, keys="U", asks=f"Update {name}?", done=f"Updated {name}")
        assert task.git("rev-parse", f"HEAD~{own}") == base and not task.git("status", "--porcelain")

        time("Push {} commits", own + others, way, library=push, keys="P", asks=f"Push {name}?", done=f"Pushed {name}")
        assert git(remote, "rev-parse", name) == task.git("rev-parse", "HEAD")

        base, land = _move_base(scene, others), partial(desk.landing.land, name)
        time("Land {}", size, way, library=land, keys="L", asks="There is no check", done=f"Landed {name}")
        assert git(scene.repo, "rev-parse", f"HEAD~{own}") == base and not git(scene.repo, "status", "--porcelain")
        desk.resources.wait_deleted(task.id)
    scene.board.press(ESCAPE, f"Landing {name}", gone=True)


def queue(scene, times):
    count = QUEUE * times
    ways = {
        "library": lambda names: [scene.desk.landing.land(name) for name in names],
        "command": lambda names: scene.rig.command("land", *names),
    }
    for way, land in ways.items():
        names, files = [f"{way}-{times}x-{number}" for number in range(count)], text_files(scene.repo, count * 5)
        for number, name in enumerate(names):
            commit_changes(scene.task(name).path, [files[number::count]])
        base = _move_base(scene, BASE_COMMITS)
        scene.time("Land a queue of {} tasks", count, way, partial(land, names))
        assert git(scene.repo, "rev-parse", f"HEAD~{count}") == base
        assert git(scene.repo, "diff", "--name-only", base).split() == files
