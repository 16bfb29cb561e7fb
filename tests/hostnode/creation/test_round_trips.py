"""What a create gives a worktree outlasts the trash, compaction included."""

import shutil
import subprocess

import pytest

from stead.hostnode.activation.located import locate
from tests.support.git import commit, git, write
from tests.support.trash_host import TrashHost, publish
from tests.support.workspace_host import write_script


@pytest.fixture
def host(home):
    with TrashHost(home) as running:
        yield running


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
def test_a_git_crypt_worktree_comes_back_decrypted(host, repo):
    subprocess.run(["git-crypt", "init"], cwd=repo, check=True, capture_output=True)
    commit(repo, {".gitattributes": "*.key filter=git-crypt\n", "a.key": "kept", "b.key": "old"})
    publish(repo)
    write(path := host.worktree(repo), {"b.key": "changed"})
    host.round_trip(path, repo)
    assert [(path / name).read_text() for name in ("a.key", "b.key")] == ["kept", "changed"]
    assert git(path, "status", "--porcelain") == " M b.key"


def test_outside_code_comes_back_as_such_and_none_of_its_hooks_has_run(host, repo, tmp_path):
    git(repo, "switch", "--quiet", "--detach")
    for hook in ("post-index-change", "reference-transaction", "post-checkout"):
        write_script(repo / "hooks" / hook, f"echo {hook} >> {tmp_path}/ran")
    theirs = commit(repo)
    git(repo, "switch", "--quiet", "main")
    git(repo, "config", "core.hooksPath", "hooks")
    restored = host.round_trip(host.worktree(repo, base=theirs), repo, with_branch=True)
    assert locate(host.workspaces.catalog, restored.workspace_id).outside_source() == f"the commit {theirs[:12]}"
    host.worktree(repo, "again", base="work")
    assert not (tmp_path / "ran").exists()
