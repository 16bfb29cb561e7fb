import pytest

from stead import SetupState
from tests.support.git import commit, write
from tests.support.installers import settings
from tests.support.moving import Pair
from tests.support.waiting import until


@pytest.mark.parametrize("changed", ["draft", "lock"])
def test_a_prepared_spare_serves_a_move_unless_the_task_has_changed_an_input(remote_site, repo, changed):
    run = "cat lock >out; pwd -P >where"
    commit(repo, {".stead.toml": settings(run, ["lock"]), ".gitignore": "out\nwhere\n", "lock": "old"})
    with Pair(remote_site, repo) as pair:
        pair.clone_to("box")
        activation, root = pair.desk.activation, pair.project.repository_on("box").workspace_id
        activation.trust(root, activation.scripts(root))
        spares = pair.site.node.core.context.definitions[0].spares
        task, path = pair.new()
        write(path, {changed: "new"})
        until(lambda: any(each.is_prepared for each in spares.listing()))
        moved, there = pair.move(task, "box")
        assert activation.wait(moved.workspace.id).setup is SetupState.DONE
        assert (there / "out").read_text() == (there / "lock").read_text() and (there / changed).read_text() == "new"
        assert ("/spares/" in (there / "where").read_text()) == (changed == "draft")
