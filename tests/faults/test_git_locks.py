"""Git dies with the host while it holds locks that the whole repository shares."""

import os

import pytest

from tests.faults import user
from tests.faults.audit import audit
from tests.faults.world import World
from tests.support.git import write
from tests.support.waiting import until

HOOK = """\
#!/bin/sh
[ -e packed-refs.lock ] || exit 0
touch "{reached}"
exec sleep 600
"""


@pytest.fixture
def crashed(tmp_path):
    """The host and its git were killed in the middle of deleting a task's branch."""
    with World(tmp_path / "world") as world:
        world.add_task("doomed")
        world.desktop.call(user.refresh)
        hook, reached = world.repo / ".git/hooks/reference-transaction", tmp_path / "reached"
        write(hook.parent, {hook.name: HOOK.format(reached=reached)})
        hook.chmod(0o755)
        world.desktop.begin(user.delete, "doomed", True)
        until(reached.exists)
        world.host.kill(with_children=True)
        world.desktop.result()
        hook.unlink()
        assert (world.repo / ".git/refs/heads/doomed.lock").exists()
        yield world


def test_the_next_host_clears_the_locks_that_its_git_died_with(crashed):
    crashed.start_host()
    crashed.expect_deleted("doomed", with_branch=True)
    audit(crashed)


@pytest.mark.parametrize("later_by_s", [-3600, 3600])
@pytest.mark.long
def test_a_lock_that_another_git_took_is_left_alone(crashed, later_by_s):
    theirs, unrelated = crashed.repo / ".git/packed-refs.lock", crashed.repo / ".git/index.lock"
    os.utime(theirs, (theirs.stat().st_mtime + later_by_s,) * 2)
    unrelated.touch()
    crashed.start_host()
    assert theirs.exists() and unrelated.exists()
