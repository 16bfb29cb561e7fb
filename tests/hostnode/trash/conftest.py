import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.trash_host import TrashHost


@pytest.fixture
def host(home):
    with TrashHost(home) as running:
        yield running


@pytest.fixture
def work(host, repo):
    return host.worktree(repo)


@pytest.fixture
def other_disk(tmp_path):
    shared_memory = Path("/dev/shm")
    if not shared_memory.is_dir() or shared_memory.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    folder = Path(tempfile.mkdtemp(dir=shared_memory))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def mount():
    """`mount(folder)` puts a small empty file system there until the test ends."""
    points = []

    def mount_at(folder, size="2m"):
        folder.mkdir(parents=True, exist_ok=True)
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True
        ).returncode:
            pytest.skip("mounting is not allowed here")
        points.append(folder)
        return folder

    yield mount_at
    for point in reversed(points):
        subprocess.run(["umount", "--lazy", point], check=True)
