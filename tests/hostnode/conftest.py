import pytest

from tests.support.workspace_host import WorkspaceHost


@pytest.fixture
def spares_setting():
    return "0"


@pytest.fixture
def host_class():
    return WorkspaceHost


@pytest.fixture
def host(home, monkeypatch, spares_setting, host_class):
    monkeypatch.setenv("STEAD_SPARES", spares_setting)
    with host_class(home) as host:
        yield host


@pytest.fixture
def repo_id(host, repo):
    return host.register(repo)
