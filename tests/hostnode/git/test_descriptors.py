"""A host lives within the 256 descriptors that macOS gives a process."""

import subprocess
import sys

from tests.support.git import git, make_repository

APP = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
from stead import DesktopNode, HostNode

with HostNode.open(), DesktopNode.open() as desk:
    projects = [desk.projects.add(path) for path in sys.argv[1:]]
    desk.sync()
    print(*(found.git.ahead for found in desk.workspaces.list() if found.git.branch == "packs"))
    print(len(os.listdir("/dev/fd")))
    print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""


def with_a_pack_for_each_commit(path, count):
    repo = make_repository(path)
    script = "".join(
        f"commit refs/heads/packs\ncommitter T <t@example.com> {2_000_000_000 + number} +0000\n"
        f"data <<END\n{path.name}\nEND\n{'' if number else 'from refs/heads/main'}\ncheckpoint\n"
        for number in range(count)
    )
    git(repo, "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "fast-import", input=script.encode())
    assert len(list(repo.glob(".git/objects/pack/*.pack"))) == count
    git(repo, "switch", "packs")
    return repo


def test_a_host_in_an_app_reads_many_packs_and_worktrees(tmp_path):
    repos = [with_a_pack_for_each_commit(tmp_path / f"app-{number}", 45) for number in range(5)]
    for number in range(45):
        git(repos[0], "worktree", "add", "--detach", tmp_path / f"task-{number}", f"packs~{number}")
    result = subprocess.run([sys.executable, "-P", "-c", APP, *repos], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    ahead, in_use, limit = result.stdout.splitlines()
    assert (ahead, limit) == ("45 45 45 45 45", "256")
    assert int(in_use) < 100
