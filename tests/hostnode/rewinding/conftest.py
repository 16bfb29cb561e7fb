import pytest

from tests.support.rewinding import Task


@pytest.fixture
def task(host, repo_id):
    return Task(host, host.create(repo_id, "task"))
