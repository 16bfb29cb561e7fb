import pytest

from stead.hostnode.observation.poller import Poller
from tests.hostnode.observation.bench import Bench, GitLog


@pytest.fixture
def start_bench(tmp_path, monkeypatch):
    """Without polling unless asked for, so that a poll can neither hide a missed event nor add to a count."""
    benches = []

    def start(*, polling=False, **options):
        with monkeypatch.context() as patch:
            if not polling:
                patch.setattr(Poller, "start", lambda self: None)
            benches.append(Bench(tmp_path / "state", **options))
        return benches[-1]

    yield start
    for bench in benches:
        bench.observer.stop()


@pytest.fixture
def bench(start_bench):
    return start_bench()


@pytest.fixture
def git_log(monkeypatch):
    return GitLog(monkeypatch)
