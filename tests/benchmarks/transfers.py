"""A first clone to a host beside `git clone --no-local`, on a plain link and on one with 50 ms of delay."""

import os
import shutil
from contextlib import nullcontext

from stead import DesktopNode
from stead.actors.state.host_lock import running_host, stop_host
from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import seconds
from tests.support.git import git
from tests.support.slow_link import delayed


def first_clone(bench, repo):
    if bench.link != "nats":
        return
    with Rig(bench, spares=False) as rig:
        rig.desk.close()
        rig.callback(lambda: (holder := running_host(rig.home)) and stop_host(rig.home, holder))
        url = os.environ["STEAD_NATS_URL"]
        for suffix, way in (("", nullcontext(url)), (", 50 ms away", delayed(url, 0.05))):
            with way as near, DesktopNode.open(nats_url=near) as desk:
                project = desk.projects.add(repo)
                ours, theirs = zip(*(_round(bench, desk, project, repo) for _ in range(bench.rounds)), strict=True)
                bench.compare(f"First clone{suffix}", ours, "`git clone --no-local`", theirs)


def _round(bench, desk, project, repo):
    sent, plain = bench.scratch / "sent", bench.scratch / "plain"
    desk.refresh()
    plain_s = seconds(git, bench.scratch, "clone", "--quiet", "--no-local", repo, plain)
    sent_s = seconds(desk.projects.clone, project.id, "box", sent)
    assert git(sent, "rev-parse", "HEAD") == git(plain, "rev-parse", "HEAD") and not git(sent, "status", "--porcelain")
    for folder in (sent, plain):
        shutil.rmtree(folder)
    return sent_s, plain_s
