"""One folder under two paths. A bind mount stands in for a file system that ignores letter case, too."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.git import git, make_repository, write
from tests.support.workspace_host import RestoringHost, worktrees

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
MODULE = "tests.hostnode.workspaces.test_spellings"


def one_identity(host, first, second):
    repo_id = host.register(first / "app")
    made = host.create(repo_id)
    stamp = (first / "app/.git/stead-stamp").read_bytes()
    assert (host.register(second / "app"), host.register(second / "app/src")) == (repo_id, repo_id)
    assert (host.status(made), (first / "app/.git/stead-stamp").read_bytes()) == ("ready", stamp)

    git(second / "app", "worktree", "add", second / "by-hand")
    by_hand = host.register(second / "by-hand")
    assert host.register(first / "by-hand") == by_hand
    write(first, {"by-hand/notes": "mine\n"})
    assert (host.status(by_hand), host[by_hand].repository_id, host[by_hand].git.dirty) == ("ready", repo_id, True)
    host.delete(by_hand)
    assert worktrees(first / "app")[1:] == [host.path(made)]
    restored = host.restore_only_entry()
    assert (host.status(restored), (host.path(restored) / "notes").read_text()) == ("ready", "mine\n")

    host.restart(lose_registry=True)
    assert (host.register(second / "app"), host.status(made)) == (repo_id, "ready")
    assert (host.status(restored), host[made].problem) == ("ready", "")
    host.delete(made)
    assert host.status(made) is None

    shutil.copytree(first / "app", first / "copy")
    assert host.register(second / "copy") != repo_id
    (first / "plain").mkdir()
    assert host.register(first / "plain") == host.register(second / "plain")


def test_a_repository_has_one_identity_and_its_copy_another(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    make_repository(tmp_path / "code/app")
    (tmp_path / "Code").mkdir()
    subprocess.run([*OWN_MOUNTS, sys.executable, "-m", MODULE, tmp_path], cwd=Path(__file__).parents[3], check=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    subprocess.run(["mount", "--bind", folder / "code", folder / "Code"], check=True)
    with RestoringHost(folder / "state") as own_host:
        one_identity(own_host, folder / "code", folder / "Code")
