"""Runs docker-compose.yml without Docker: each service is a process, and each volume a folder."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "tests/fleet/Dockerfile"
IMAGE_HOME = "/home/stead"


def load_compose(variables=None):
    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+):-(.*?)}", lambda match: (variables or {}).get(*match.groups()), text))


def mounts(service):
    """The volume at each place."""
    return {place: volume for volume, place, *_ in (mount.split(":") for mount in service["volumes"])}


def copy_as_the_image_does(workdir):
    for *sources, target in (line.split()[1:] for line in DOCKERFILE.read_text().splitlines() if line[:5] == "COPY "):
        for source in map(ROOT.joinpath, sources):
            if source.is_dir():
                shutil.copytree(source, workdir / target, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                (workdir / target).mkdir(parents=True, exist_ok=True)
                shutil.copy(source, workdir / target)


class PlainFleet(ExitStack):
    def __init__(self, folder, variables):
        super().__init__()
        self.folder = folder
        self.services = load_compose(variables)["services"]
        self.processes = {}

    def up(self):
        copy_as_the_image_does(self.folder / "image")
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for needed in needs[name]:
                until(lambda needed=needed: self._is_healthy(needed), 90)
            with open(self.folder / f"{name}.log", "wb") as log:
                self.processes[name] = self._start(name, self.services[name]["command"], log)
            self.callback(self.stop, name)

    def stop(self, name):
        self.processes[name].send_signal(getattr(signal, self.services[name].get("stop_signal", "SIGTERM")))
        return self.processes[name].wait()

    def logs(self):
        return "".join(f"--- {path.stem}\n{path.read_text()}" for path in sorted(self.folder.glob("*.log")))

    def _is_healthy(self, name):
        assert self.processes[name].poll() is None, self.logs()
        form, *command = self.services[name]["healthcheck"]["test"]
        assert form == "CMD"
        return self._start(name, command, subprocess.DEVNULL).wait() == 0

    def _start(self, name, command, output):
        root = self._root_of(name)
        words = [f"{root}{word}" if word.startswith("/") else word for word in command]
        environment = os.environ | {
            "HOME": f"{root}{IMAGE_HOME}",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        del environment["STEAD_HOME"]
        return subprocess.Popen(
            words, cwd=self.folder / "image", env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def _root_of(self, name):
        """The service's own file system, in which it finds only the volumes that it mounts."""
        root = self.folder / name
        if not root.exists():
            for place, volume in mounts(self.services[name]).items():
                source, link = self.folder / "volumes" / volume, Path(f"{root}{place}")
                source.mkdir(parents=True, exist_ok=True)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
            Path(f"{root}{IMAGE_HOME}").mkdir(parents=True, exist_ok=True)
        return root
