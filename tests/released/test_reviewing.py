"""A released host makes no diff, finds no conflicts and copies no task."""

from tests.released.releases import only
from tests.released.test_upgrading import Machine


@only("0.1.0")
def test_with_a_released_host_the_conflicts_are_unknown(released_source, repo, tmp_path, stead):
    host, held_back = Machine(tmp_path / "host", released_source), {"STEAD_AUTOSTART": "0"}
    with host.serving([*host.installation.command("stead-host"), "serve", "--name", "local"]):
        stead("host", "add", "local", env=held_back)
        made = stead.json("new", "t", "--repo", repo, env=held_back)
        assert (made["conflicts"], made["git"]["total"]) == (None, None)
        assert "runs an older Stead" in stead("conflicts", code=1, env=held_back).stderr
        assert "needs a newer Stead" in stead("diff", "t", code=1, env=held_back).stderr
        assert "needs a newer Stead" in stead("new", "copy", "--from", "t", code=1, env=held_back).stderr
        assert "copy" not in [each["name"] for each in stead.json("ls", env=held_back)]
