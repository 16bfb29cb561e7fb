import gc
import os
import signal
from collections import defaultdict

import pytest

from tests.support.git import REFTABLE_SWITCH, git_version, make_repository, sealed_environment

pytest_plugins = ["tests.support.fixtures"]


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, help="how many seeds each property test tries (default: a few)")
    parser.addoption("--long", action="store_true", help="also run every case of the tests that are marked long")
    parser.addoption("--programs", help="the folder whose stead runs the tutorial (default: beside this Python)")
    parser.addoption("--reftable", action="store_true", help="keep every test repository's refs in a reftable")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: without --long, only its first case runs, or none if it has just one")
    # A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("reftable"):
        if git_version() < (2, 47):
            raise pytest.UsageError("--reftable needs git 2.47 or later on PATH.")
        os.environ[REFTABLE_SWITCH] = "1"


def pytest_generate_tests(metafunc):
    """A test that takes `seed` runs once for each. Its module's QUICK_SEEDS says how many CI tries."""
    if "seed" in metafunc.fixturenames:
        count = metafunc.config.getoption("seeds") or getattr(metafunc.module, "QUICK_SEEDS", 3)
        metafunc.parametrize("seed", range(count))


def pytest_collection_modifyitems(config, items):
    if config.getoption("long"):
        return
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("long"):
            cases[item.function].append(item)
    for marked in cases.values():
        for item in marked[1:] or marked:
            item.add_marker(pytest.mark.skip(reason="long: pass --long"))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the test modules and their imports


@pytest.fixture(autouse=True)
def sealed(tmp_path, monkeypatch):
    """No test sees the user's home, git settings or Stead."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "STEAD_", "XDG_", "COLUMNS", "LINES"))]:
        monkeypatch.delenv(name)
    for name, value in sealed_environment(tmp_path / "user").items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(tmp_path):
    """The STEAD_HOME that commands use by default."""
    return tmp_path / "user" / ".stead"


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "app")
