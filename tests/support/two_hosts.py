"""This machine's host and the host `box`, which one desktop reaches, and repositories for them."""

import shutil
from pathlib import Path

import pytest

from stead import HostNode
from stead.desktopnode.transfers.commits import CommitSender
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
    CommitSender(desk._foundation).send_commits(*ends, tips, lambda done, total: progress.append(done))
    return progress[-1]


def refs(repository):
    return git(repository, "for-each-ref")


def add_submodule(outer, inner, path):
    git(outer, "submodule", "--quiet", "add", inner, path)
    git(outer, "submodule", "--quiet", "update", "--init", "--recursive")
    git(outer, "commit", "--quiet", "--message", f"Add {path}")


def cloned(site, repository, path=None, **options):
    """The project, and its folder on `box`."""
    project = site.desk.projects.clone(site.desk.projects.add(repository).id, "box", path, **options)
    return project, Path(project.repository_on("box").path)


def task_on_box(site, project, name, **options):
    """Its workspace, made as from inside this machine's checkout."""
    options.setdefault("from_workspace_id", project.repository_on("local").workspace_id)
    task = site.desk.tasks.create(project.id, name, host="box", **options)
    return site.desk.workspaces.get(task.workspace_id)
