import pytest

from tests.support.based_tasks import BasedTask, lines
from tests.support.git import make_repository


@pytest.fixture
def repo(tmp_path):
    files = {name: lines() for name in ("a", "b", "c", "src/d")}
    return make_repository(tmp_path / "app", files | {".gitignore": ".env\nbuild/\n"})


@pytest.fixture
def task(host, repo):
    return BasedTask(host, repo)
