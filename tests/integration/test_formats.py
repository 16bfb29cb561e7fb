"""Files of every released format must keep opening, so a released migration never changes: add another."""

import hashlib

import pytest

from stead.desktopnode.storage.schema import MIGRATIONS as DESKTOP_MIGRATIONS
from stead.hostnode.runtime.registry import _MIGRATIONS as REGISTRY_MIGRATIONS

RELEASED = {
    "desktop": (DESKTOP_MIGRATIONS, ["fef30088e05550a9"]),
    "registry": (REGISTRY_MIGRATIONS, ["2edcadbcddda99d9"]),
}


def digest(migration):
    return hashlib.sha256(" ".join(migration.split()).encode()).hexdigest()[:16]


@pytest.mark.parametrize("file", RELEASED)
def test_released_migrations_are_unchanged(file):
    migrations, digests = RELEASED[file]
    assert [digest(migration) for migration in migrations[: len(digests)]] == digests
