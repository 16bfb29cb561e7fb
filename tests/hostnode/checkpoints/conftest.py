import pytest

from stead.hostnode.checkpoints import pacing
from tests.support.checkpoints import Task
from tests.support.workspace_host import RestoringHost


@pytest.fixture(autouse=True)
def no_pause_is_long_enough(monkeypatch):
    monkeypatch.setattr(pacing, "QUIET_S", 600)


@pytest.fixture
def host_class():
    return RestoringHost


@pytest.fixture
def task(host, repo):
    return Task(host, repo)


@pytest.fixture
def configure(host):
    def restart_with(**settings):
        (host.home / "host.toml").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        host.restart()
        host.refresh()

    return restart_with
