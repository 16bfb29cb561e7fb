"""Landing a task whose base has moved on."""

import time
from pathlib import Path

from tests.benchmarks.repositories import commit_changes, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds
from tests.benchmarks.worktrees import git_add
from tests.support.git import git

BY_GIT = "`git rebase`, `merge --ff-only`, `worktree remove`"


def land(bench, repo):
    names, samples = text_files(repo, 30), {"git": [], "library": [], "command": []}
    with Rig(bench, spares=False) as rig:
        project = rig.add(repo)
        ways = {
            "git": lambda name, path: land_by_git(repo, name, path),
            "library": lambda name, path: rig.desk.resources.wait_deleted(rig.desk.landing.land(name).workspace_id),
            "command": lambda name, path: rig.command("land", name),
        }
        for number in range(bench.rounds):
            for way, work in ways.items():
                name = f"{way}-{number}"
                if way == "git":
                    git_add(repo, name)
                path = repo.parent / "by-git" / name if way == "git" else Path(rig.make(project, name).path)
                # A checkout's files are as new as its index, and git reads all such files until it has seen them again.
                time.sleep(1)
                commit_changes(path, [names[:15], names[15:25]])
                before = commit_changes(repo, [names[25:]])
                time.sleep(1)
                git(path, "status"), git(repo, "status")
                rig.rest()
                samples[way].append(seconds(work, name, path))
                assert git(repo, "rev-parse", "HEAD~2") == before and not git(repo, "status", "--porcelain")
                assert not path.exists()
            rig.command("trash", "empty", "--yes")
    bench.compare("Land, with no check", samples["library"], BY_GIT, samples["git"])
    bench.compare("`stead land`", samples["command"], BY_GIT, samples["git"])


def land_by_git(repo, name, path):
    git(path, "rebase", "--quiet", git(repo, "branch", "--show-current"))
    git(repo, "merge", "--quiet", "--ff-only", name)
    git(repo, "worktree", "remove", path)
