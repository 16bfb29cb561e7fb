"""The released versions, and their code, which comes from the clone's history."""

import io
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASES = {"0.1.0": "0cc732b", "0.2.0": "00e0a3d40"}

_PACKAGES = ("actors", "desktopnode", "hostnode", "messages")


def only(version, fixture="release"):
    """Marks a test of what just that release lacks, or stored."""
    return pytest.mark.parametrize(fixture, [version], indirect=True)


def is_in_history(version):
    command = ["git", "-C", ROOT, "cat-file", "-e", f"{RELEASES[version]}^{{commit}}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def extract(version, folder):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASES[version]])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="tar")
    subprocess.run([sys.executable, "-m", "compileall", "-q", *_PACKAGES], cwd=folder, check=True)
    return folder


class Installation:
    """One version's files in a folder of their own. With `environment`, Python prefers them to the clone's."""

    def __init__(self, folder, source):
        self.folder = folder
        self.environment = {"PYTHONPATH": str(folder)}
        self.replace_with(source)

    def replace_with(self, source):
        """As an upgrade does, under the feet of whatever is running."""
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(source / "src/stead", self.folder / "stead", ignore=shutil.ignore_patterns(*_PACKAGES))
        for package in _PACKAGES:
            shutil.copytree(source / package, self.folder / "stead" / package)
        self._scripts = tomllib.loads((source / "pyproject.toml").read_text())["project"]["scripts"]

    def command(self, script):
        module, function = self._scripts[script].split(":")
        return [sys.executable, "-P", "-c", f"import sys; from {module} import {function}; sys.exit({function}())"]
