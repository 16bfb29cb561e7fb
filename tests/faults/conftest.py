import pytest

from tests.faults.nodes import start_fork_server
from tests.faults.world import World


@pytest.fixture(autouse=True)
def fork_server():
    start_fork_server()


@pytest.fixture(params=["local", "nats"])
def world(request, tmp_path):
    with World(tmp_path / "world", request.param) as running:
        yield running
