"""Installs the project outside its checkout. A build that loses the symlinked packages would still succeed, empty."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import stead
from tests.support.git import commit, git

ROOT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path / "source"
    for name in ("actors", "desktopnode", "hostnode", "messages", "src"):
        shutil.copytree(
            ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    git(copy, "init", "--quiet")
    commit(copy)
    return copy


def pip(*arguments, python=sys.executable):
    offline = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
    subprocess.run([python, "-m", "pip", arguments[0], *offline, *arguments[1:]], check=True)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_stead_does_the_main_job(route, source, repo, tmp_path, monkeypatch, request):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    request.getfixturevalue("stead")  # stops the host afterwards
    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    # It borrows this environment's libraries, but not its editable Stead: a path line does not read further ones.
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    if route == "wheel":
        pip("wheel", "--wheel-dir", tmp_path / "dist", source)
    package = next((tmp_path / "dist").glob("*.whl")) if route == "wheel" else f"git+{source.as_uri()}"
    pip("install", "--ignore-installed", "--no-compile", package, python=folder / "bin/python")
    shutil.rmtree(source)

    def run(program, *arguments):
        return subprocess.check_output([folder / "bin" / program, *arguments], cwd=repo, text=True)

    assert run("python", "-c", "import stead.hostnode.daemon.node as n; print(n.__file__)").startswith(str(packages))
    assert {"py.typed", "__init__.pyi", "messages", "actors", "hostnode", "desktopnode"} <= set(
        os.listdir(packages / "stead")
    )
    assert run("stead", "--version") == f"stead {stead.__version__}\n"
    assert "serve" in run("stead-host", "--help")
    assert json.loads(run("stead", "new", "fix login", "--json"))["status"] == "ready"
    assert run("stead", "run", "fix login", "--", "git", "branch", "--show-current") == "fix-login\n"
