from functools import partial

import pytest

from stead.hostnode.review import live
from tests.support.git import make_repository
from tests.support.review import LINES, Task


@pytest.fixture(autouse=True)
def no_spares(monkeypatch):
    monkeypatch.setenv("STEAD_SPARES", "0")


@pytest.fixture(autouse=True)
def patient_refreshes(monkeypatch):
    monkeypatch.setattr(live, "_PATIENCE_S", 60.0)


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "app", {"a": LINES, "b": LINES.upper(), "lib/c": "c\n" * 9, "lib/d": "d\n" * 9})


@pytest.fixture
def new(desk, project):
    return partial(Task.new, desk, project)
