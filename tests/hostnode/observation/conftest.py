import pytest

from stead.hostnode.machine.settings import HostSettings
from tests.hostnode.observation.bench import Bench, GitLog


@pytest.fixture
def watcher():
    return HostSettings().watcher


@pytest.fixture
def start_bench(tmp_path, watcher):
    """Without polling unless asked for, so that a poll can neither hide a missed event nor add to a count."""
    benches = []

    def start(**options):
        benches.append(Bench(tmp_path / "state", watcher, **options))
        return benches[-1]

    yield start
    for bench in benches:
        bench.stop()


@pytest.fixture
def bench(start_bench):
    return start_bench()


@pytest.fixture
def git_log(monkeypatch):
    return GitLog(monkeypatch)
