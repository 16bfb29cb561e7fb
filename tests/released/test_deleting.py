"""A released host cannot preview a delete, nor tell whose a branch is."""

import json

from tests.released.releases import only
from tests.released.test_upgrading import Machine
from tests.support.git import branches, commit, git


@only("0.1.0")
def test_with_a_released_host_the_mirror_is_shown_and_no_doubtful_branch_goes(released_source, repo, tmp_path, stead):
    host, held_back = Machine(tmp_path / "host", released_source), {"STEAD_AUTOSTART": "0"}
    with host.serving([*host.installation.command("stead-host"), "serve", "--name", "local"]):
        stead("host", "add", "local", env=held_back)
        for name in ("renamed", "landed"):
            stead("new", name, "--repo", repo, env=held_back)
            commit(json.loads(stead("show", name, "--json", env=held_back).stdout)["path"], {name: "work\n"})
        git(repo, "merge", "landed")
        git(repo, "branch", "--move", "renamed", "better")
        git(repo, "branch", "renamed")
        asked = stead("rm", "renamed", "--delete-branch", code=1, env=held_back).stderr
        assert "has an older Stead" in asked and "there may be more" in asked
        stead("rm", "renamed", "--delete-branch", "--yes", env=held_back)
        assert all(each["bytes"] for each in stead.json("du", env=held_back)["workspaces"])
        stead("clean", "--delete-branch", "--yes", env=held_back)
    assert branches(repo) == ["better", "main", "renamed"]
