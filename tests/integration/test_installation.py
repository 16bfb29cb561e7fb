"""Installs the project from a clone that has no symlinks, as git makes them on Windows."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import stead
from tests.fleet.plain import copy_as_the_image_does
from tests.support.git import commit, git

ROOT = Path(__file__).parents[2]
PACKAGES = ("actors", "desktopnode", "hostnode", "messages")


@pytest.fixture
def clone(tmp_path):
    """Of the working tree, so that uncommitted changes are tested too."""
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in (*PACKAGES, "src", "docs/examples", "tests/support"):
        shutil.copytree(ROOT / name, origin / name, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, origin)
    git(origin, "init", "--quiet")
    commit(origin)
    git(origin, "config", "--global", "core.symlinks", "false")  # for pip's clone too
    git(origin, "clone", "--quiet", origin, clone)
    assert (clone / "src/stead/actors").is_file()
    return clone


def package_by(route, clone):
    dist = clone.with_name("dist")
    if route == "git":
        return f"git+{clone.as_uri()}"
    if route == "image":  # what the fleet's Dockerfile installs, which has the symlinks
        copy_as_the_image_does(dist)
        return dist
    program = f"import setuptools.build_meta as backend; backend.build_{route}({str(dist)!r})"
    subprocess.run([sys.executable, "-P", "-c", program], cwd=clone, check=True)
    (package,) = dist.iterdir()
    return package


def source_files(clone):
    names = set(git(clone, "ls-files", "-z", *PACKAGES, "src/stead").split("\0")[:-1])
    return {name.removeprefix("src/stead/") for name in names - {f"src/stead/{package}" for package in PACKAGES}}


@pytest.fixture
def environment(tmp_path, monkeypatch, request):
    """It borrows this one's libraries, but not its editable Stead: a path line does not read further ones."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    request.getfixturevalue("stead")  # stops the host afterwards
    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    (site_packages(folder) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def site_packages(environment):
    (folder,) = environment.glob("lib/python*/site-packages")
    return folder


def install(environment, *package):
    options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile")
    subprocess.run([environment / "bin/python", "-m", "pip", "install", *options, *package], check=True)


def assert_does_the_main_job(environment, repo, code_folder):
    def run(program, *arguments):
        return subprocess.check_output([environment / "bin" / program, *arguments], cwd=repo, text=True)

    assert run("python", "-c", "import stead.hostnode.cli as c; print(c.__file__)").startswith(f"{code_folder}/")
    assert run("stead", "--version") == f"stead {stead.__version__}\n"
    assert "serve" in run("stead-host", "--help")
    assert json.loads(run("stead", "new", "fix login", "--json"))["status"] == "ready"
    assert run("stead", "run", "fix login", "--", "git", "branch", "--show-current") == "fix-login\n"


@pytest.mark.parametrize("route", ["wheel", "sdist", "git", "image"])
@pytest.mark.long
def test_an_installation_has_every_source_file_and_no_other_and_does_the_main_job(route, clone, environment, repo):
    expected, packages = source_files(clone), site_packages(environment)
    install(environment, package_by(route, clone))
    shutil.rmtree(clone)

    assert {each.name for each in packages.iterdir()} == {
        "libraries.pth",
        "stead",
        f"stead-{stead.__version__}.dist-info",
    }
    installed = packages / "stead"
    assert {str(each.relative_to(installed)) for each in installed.rglob("*") if each.is_file()} == expected
    assert_does_the_main_job(environment, repo, installed)


def test_an_editable_installation_does_the_main_job(clone, environment, repo):
    install(environment, "--editable", clone)
    assert_does_the_main_job(environment, repo, clone)
