import subprocess
import sys

import pytest

from stead.actors.links.nats.access import parse_address
from stead.desktopnode.broker.broker import Broker
from tests.support.broker import free_port, is_listening
from tests.support.links import Ends
from tests.support.waiting import until

SERVE = "import sys; from stead.desktopnode.broker.broker import Broker; Broker(sys.argv[1]).serve()"


@pytest.fixture
def ends():
    with Ends() as ends:
        yield ends


@pytest.fixture
def broker(tmp_path):
    """In a folder whose name would end a string, or begin a variable, in a configuration."""
    broker = Broker(tmp_path / 'a "b" \\ $HOME é')
    broker.init(f"127.0.0.1:{free_port()}")
    return broker


@pytest.fixture
def serve(broker, ends):
    def serve():
        port = parse_address(broker.status().listen).port
        process = ends.enter_context(subprocess.Popen([sys.executable, "-c", SERVE, broker.folder.parent]))
        ends.callback(process.kill)
        until(lambda: is_listening(port) or process.poll() is not None)
        assert process.poll() is None
        return process

    return serve
