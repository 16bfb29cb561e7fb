"""Moving a task with 25 changed files to a remote host, on a plain link and on one with 50 ms of delay."""

import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from stead import DesktopNode
from tests.benchmarks.repositories import commit_changes, text_files
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds
from tests.benchmarks.worktrees import git_add
from tests.support.git import git
from tests.support.slow_link import delayed
from tests.support.waiting import until

BY_GIT = "Bundle, fetch, `worktree add`, apply the patch, `worktree remove`"


def move(bench, repo):
    names, other = text_files(repo, 25), bench.scratch / "other"
    git(bench.scratch, "clone", "--quiet", repo, other)
    samples = {"git": [], "plain": [], "delayed": []}
    with Rig(replace(bench, link="local"), spares=False) as here, Rig(replace(bench, link="nats")) as there:
        desk, project = there.desk, here.add(repo)
        desk.projects.add(other, host="box", name=project.name)
        url = there.enter_context(delayed(os.environ["STEAD_NATS_URL"], 0.05))
        far = there.enter_context(DesktopNode.open(nats_url=url, local_host=False))
        until(lambda: far.hosts.get("box").reachable)
        for number in range(bench.rounds):
            for way, mover in (("git", None), ("plain", desk), ("delayed", far)):
                name = f"{way}-{number}"
                if mover:
                    task = desk.tasks.create(project.id, name, host="local")
                    path = Path(desk.workspaces.get(task.workspace_id).path)
                else:
                    git_add(repo, name)
                    path = repo.parent / "by-git" / name
                time.sleep(1)  # git reads again each file that is as new as its index
                commit_changes(path, [names[:15]])
                for changed in names[15:]:
                    with open(path / changed, "a") as file:
                        file.write(f"{name}\n")
                time.sleep(1)
                git(path, "status")
                wanted = git(path, "rev-parse", "HEAD"), git(path, "diff")
                there.wait_for_spare(), here.rest()
                if mover:
                    samples[way].append(seconds(mover.moving.move, task.id, "box"))
                    arrived = desk.workspaces.get(desk.tasks.get(task.id).workspace_id).path
                else:
                    samples[way].append(seconds(move_by_git, repo, path, other, arrived := bench.scratch / name))
                assert (git(arrived, "rev-parse", "HEAD"), git(arrived, "diff")) == wanted and not path.exists()
                if mover:
                    desk.resources.wait_deleted(desk.tasks.delete(task.id).removals[0].workspace.id)
                else:
                    git(other, "worktree", "remove", "--force", arrived)
            there.command("trash", "empty", "--yes")
    bench = replace(bench, link="nats")
    bench.compare("Move a task with 25 changed files, spare ready", samples["plain"], BY_GIT, samples["git"])
    bench.time("The same with 50 ms of delay", samples["delayed"])


def move_by_git(repo, path, other, arrived):
    bundle, branch = arrived.with_suffix(".bundle"), path.name
    git(path, "bundle", "create", "--quiet", bundle, f"{git(repo, 'branch', '--show-current')}..{branch}")
    git(other, "fetch", "--quiet", bundle, f"{branch}:{branch}")
    git(other, "worktree", "add", "--quiet", arrived, branch)
    git(arrived, "apply", input=subprocess.check_output(["git", "-C", path, "diff", "--binary"]))
    git(repo, "worktree", "remove", "--force", path)
