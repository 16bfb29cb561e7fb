import pytest

from tests.support.broker import Broker
from tests.support.links import Ends, access_to


@pytest.fixture
def ends():
    with Ends() as ends:
        yield ends


@pytest.fixture
def start_broker(ends, tmp_path):
    return lambda **options: ends.enter_context(Broker(tmp_path / "nats", **options))


@pytest.fixture
def nats(start_broker):
    return start_broker()


@pytest.fixture
def access(nats):
    return access_to(nats.url)
