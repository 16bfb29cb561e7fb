"""Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the tutorial with each."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.releases import ROOT

QUIET_PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]


def runs_the_tutorial(python, source, folder):
    """No version is pinned, since a user's install takes the newest that pyproject.toml allows."""
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", *QUIET_PIP, "install", source], cwd=folder, check=True)
    tutorial = [sys.executable, "-m", "pytest", "--quiet", "tests/docs/test_tutorial.py", f"--programs={folder}/bin"]
    return subprocess.run(tutorial, cwd=ROOT).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev installs", description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON", help="default: this one")
    pythons, url, failures = parser.parse_args().pythons, f"git+{ROOT.as_uri()}", 0
    os.environ.pop("PYTHONPATH", None)  # with the checkout on it, pip would find Stead installed already
    with tempfile.TemporaryDirectory(prefix="stead-installs-") as scratch:
        subprocess.run([sys.executable, *QUIET_PIP, "wheel", "--no-deps", url], cwd=scratch, check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        for python in pythons:
            version = subprocess.check_output([python, "--version"], text=True).strip()
            for route, source in ((wheel.name, wheel), ("a git URL", url)):
                passed = runs_the_tutorial(python, source, Path(tempfile.mkdtemp(dir=scratch)))
                print(f"{'Passed' if passed else 'FAILED'}: {route} on {version}", flush=True)
                failures += not passed
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
