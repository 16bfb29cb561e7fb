"""A released host takes no commits or files and forwards no port, and still makes tasks from what it has."""

import pytest

from stead import DesktopNode, HostNode, Unsupported
from tests.released.releases import only
from tests.released.test_upgrading import Machine
from tests.support.git import commit, git
from tests.support.waiting import until


@only("0.1.0")
def test_what_a_released_host_cannot_take_is_named(released_source, repo, tmp_path, home, broker):
    git(tmp_path, "clone", "--quiet", repo, there := tmp_path / "there")
    commit(repo)
    host = Machine(tmp_path / "host", released_source, STEAD_HOME=str(tmp_path / "box"), STEAD_NATS_URL=broker.url)
    with (
        host.serving([*host.installation.command("stead-host"), "serve", "--name", "box"]),
        HostNode.open(home, name="local"),
        DesktopNode.open(home, nats_url=broker.url, local_host=False) as desk,
    ):
        until(lambda: all(desk.hosts.add(name).reachable for name in ("local", "box")))
        project = desk.projects.add(repo)
        with pytest.raises(Unsupported, match="newer Stead"):
            desk.projects.clone(project.id, "box")
        desk.projects.add(there, host="box", name=project.name)
        here = project.repository_on("local").workspace_id
        task = desk.tasks.create(project.id, "work", host="box", from_workspace_id=here)
        made = desk.workspaces.get(task.workspace_id)
        assert (made.git.head, made.start_notes) == (git(there, "rev-parse", "HEAD"), None)
        with pytest.raises(Unsupported, match=r"^Host box .*newer Stead"):
            desk.checkpoints.take(made.id)
        with pytest.raises(Unsupported, match="too old"):
            desk.forwarding.open(made.id, [(0, 3000)])
