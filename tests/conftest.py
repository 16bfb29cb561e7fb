import os

import pytest

from tests.support.git import make_repository, sealed_environment

pytest_plugins = ["tests.support.fixtures"]


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, help="how many seeds each property test tries (default: a few)")


def pytest_generate_tests(metafunc):
    """A test that takes `seed` runs once for each. Its module's QUICK_SEEDS says how many CI tries."""
    if "seed" in metafunc.fixturenames:
        count = metafunc.config.getoption("seeds") or getattr(metafunc.module, "QUICK_SEEDS", 3)
        metafunc.parametrize("seed", range(count))


@pytest.fixture(autouse=True)
def sealed(tmp_path, monkeypatch):
    """No test sees the user's home, git settings or Stead."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "STEAD_", "XDG_"))]:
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
