"""This machine's host and the host `box`, which one desktop reaches, and repositories for them."""

import shutil

import pytest

from stead import HostNode
from stead.desktopnode.transfers.commits import Transfers
from tests.support.git import git

needs_lfs = pytest.mark.skipif(shutil.which("git-lfs") is None, reason="needs git-lfs")


@pytest.fixture
def both(remote_site, home):
    """`remote_site`, with a local host too."""
    with HostNode.open(home, name="local"):
        remote_site.desk.hosts.add("local")
        yield remote_site


def send_commits(desk, project, source, target, *tips):
    """Returns how many bytes travelled."""
    progress = [0]
    ends = [(host, desk.projects.require(project.id).repository_on(host).workspace_id) for host in (source, target)]
    Transfers(desk._foundation).send_commits(*ends, tips, lambda done, total: progress.append(done))
    return progress[-1]


def refs(repository):
    return git(repository, "for-each-ref")


def add_submodule(outer, inner, path):
    git(outer, "submodule", "--quiet", "add", inner, path)
    git(outer, "submodule", "--quiet", "update", "--init", "--recursive")
    git(outer, "commit", "--quiet", "--message", f"Add {path}")
