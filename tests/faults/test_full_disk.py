"""A disk with no byte to spare, under a host and its repository or under a desktop."""

import errno
import shutil
import subprocess

import pytest

from stead import DesktopNode, DiskFull
from stead.actors.state.reserve import keep_reserve, make_room
from tests.faults import user
from tests.faults.audit import audit
from tests.faults.nodes import Host
from tests.faults.world import World


@pytest.fixture
def small_disk():
    mounted = []

    def mount(folder):
        folder.mkdir(parents=True)
        command = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("a tmpfs cannot be mounted here")
        mounted.append(folder)
        return folder

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(file):
    with pytest.raises(OSError) as caught, open(file, "ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("link", ["local", "nats"])
@pytest.mark.long
def test_deleting_and_emptying_the_trash_get_a_user_out_of_a_full_disk(tmp_path, small_disk, link, restarts):
    disk = small_disk(tmp_path / "world/box")
    with World(tmp_path / "world", link) as world:
        world.add_task("hog")
        if restarts:  # after a clean stop SQLite has to make its side files again
            world.desktop.call(DesktopNode.close)
            world.host.call(Host.stop)
            world.desktop.kill()
            world.host.kill()
        fill(world.tasks["hog"] / "build/out")
        if restarts:
            world.start_host()
            world.start_desktop()
            world.reconnect()
        world.desktop.call(user.delete, "hog")
        world.desktop.call(user.empty_trash, "hog")
        world.expect_deleted("hog")
        world.trashed.clear()
        audit(world)
        assert shutil.disk_usage(disk).free > 32 * 2**20


@pytest.mark.parametrize("link", ["local", "nats"])
def test_a_create_on_a_full_disk_says_so_and_is_finished_once_there_is_room(tmp_path, small_disk, link):
    disk = small_disk(tmp_path / "world/box")
    with World(tmp_path / "world", link) as world:
        fill(disk / "filler")
        with pytest.raises(DiskFull):
            world.desktop.call(user.create, "more")
        (disk / "filler").unlink()
        world.add_task("more")
        audit(world)


def test_a_desktop_on_a_full_disk_still_deletes_and_catches_up_once_there_is_room(tmp_path, small_disk):
    disk = small_disk(tmp_path / "world/desk")
    with World(tmp_path / "world", "nats") as world:
        world.add_task("doomed")
        fill(disk / "filler")
        world.desktop.call(user.delete, "doomed")
        world.expect_deleted("doomed")

        fill(disk / "filler")
        with pytest.raises(DiskFull):
            world.desktop.call(user.create, "more")
        world.work_in(world.tasks["bystander"])
        assert set(world.desktop.call(user.tasks)) == {"bystander"}
        (disk / "filler").unlink()
        audit(world)


def test_the_reserve_goes_bit_by_bit_and_comes_back_once_there_is_room(tmp_path, small_disk):
    disk = small_disk(tmp_path / "disk")
    keep_reserve(disk)
    whole = (disk / "reserve").stat().st_blocks
    for _ in range(3):
        fill(disk / "filler")
        make_room(disk)
        assert shutil.disk_usage(disk).free > 2**20
    (disk / "filler").unlink()
    make_room(disk)
    assert (disk / "reserve").stat().st_blocks == whole
