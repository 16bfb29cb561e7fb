"""From nothing to a command that has loaded the project's dependencies.

The project comes from `--repo`. Its committed `.stead.toml` has a `[prepare]`, and a script `check` that loads the
project with a dependency and prints the path of one of the project's own files. The benchmark seals `HOME`, so give the
installers their caches and settings through variables.
"""

import os
import shlex
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.rig import Rig
from tests.benchmarks.timing import timed
from tests.support.git import git
from tests.support.waiting import until

BESIDE = "`git worktree add`, the install, the command"
AT_ONCE = 4


class Race:
    def __init__(self, rig, repo):
        settings = tomllib.loads((repo / ".stead.toml").read_text())
        self.rig, self.repo = rig, repo
        self.install, self.check = settings["prepare"]["run"], settings["scripts"]["check"]
        self.project = rig.add(repo)
        rig.command("trust", "--repo", repo, "--host", rig.name, "--yes")

    def by_stead(self, name):
        return self.rig.command("new", name, "--project", self.project.name, "--", "sh", "-c", self.check)

    def by_hand(self, name):
        path = self.repo.parent / "by-git" / name
        git(self.repo, "worktree", "add", "--quiet", "-b", name, path)
        subprocess.run(["sh", "-ec", self.install], cwd=path, check=True, capture_output=True)
        return subprocess.check_output(["sh", "-c", self.check], cwd=path)

    def time(self, way, names):
        self.rig.rest()
        with ThreadPoolExecutor(len(names)) as threads:
            took_s, printed = timed(lambda: list(threads.map(way, names)))
        for name, output in zip(names, printed, strict=True):
            own_file = Path(os.fsdecode(output).splitlines()[-1]).resolve(strict=True)
            top = Path(git(own_file.parent, "rev-parse", "--show-toplevel"))
            assert (top.name, git(top, "status", "--porcelain")) == (name, ""), output
            git(self.repo, "worktree", "remove", "--force", top)
        return took_s

    def installs(self):
        self.rig.desk.sync()
        return sum(process.name == "prepare" for process in self.rig.desk.processes.list())

    def wait_for_spares(self, count):
        def are_ready():
            assert not (setbacks := list(self.rig.host_home.glob("spares/*/setback"))), setbacks[0].read_bytes()
            return len(list(self.rig.host_home.glob("spares/*/*/ready"))) >= count

        until(are_ready, 1800)

    def compare(self, bench, work, rounds, at_once=1, spares=0):
        ours, theirs = [], []
        for number in range(rounds):
            names = [f"{at_once}-{spares}-{number}-{each}" for each in range(at_once)]
            self.wait_for_spares(spares)
            theirs.append(self.time(self.by_hand, [f"git-{name}" for name in names]))
            before = self.installs()
            ours.append(self.time(self.by_stead, [f"stead-{name}" for name in names]))
            assert self.installs() - before == at_once - spares, "a spare did not serve"
        bench.compare(work, ours, BESIDE if at_once == 1 else f"{at_once} of those at once", theirs)


def time_to_ready(bench, repo):
    # A remote host takes its environment from a login shell.
    exports = (
        f"export {name}={shlex.quote(value)}\n" for name, value in os.environ.items() if _is_for_installers(name)
    )
    (Path.home() / ".profile").write_text("".join(exports))
    with Rig(bench, spares=False) as rig:
        race = Race(rig, repo)
        race.time(race.by_hand, ["warm-the-cache"])
        race.compare(bench, "`stead new -- COMMAND` with no spare", bench.rounds)
        rig.restart_host(spares=True)
        race.time(race.by_stead, ["first"])
        race.compare(bench, "`stead new -- COMMAND`", bench.rounds, spares=1)
        race.wait_for_spares(1)
        race.time(race.by_stead, [f"burst-{each}" for each in range(AT_ONCE)])
        race.compare(bench, f"{AT_ONCE} at once, after a burst", max(1, bench.rounds // 3), AT_ONCE, AT_ONCE)


def _is_for_installers(name):
    return name.upper().startswith(("PATH", "NPM_", "NODE_", "PIP_", "UV_", "SSL_")) or name.upper().endswith("_PROXY")
