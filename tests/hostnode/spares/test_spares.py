import os
import re
import shutil
import stat

import pytest

from stead.hostnode.machine.settings import read_host_settings
from stead.hostnode.spares import seal
from stead.messages.errors import BadSettings, GitFailed
from stead.messages.workspace import Unregister
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until
from tests.support.workspace_host import branches, write_script


@pytest.fixture
def spares_setting():
    return ""


@pytest.fixture
def repo(repo):
    write_script(repo / "bin/run", "true")
    (repo / "link").symlink_to("README.md")
    commit(repo, {"docs/a.txt": "a\n$Id$\n", "docs/deep/b.txt": "b\n", "data/big.bin": b"\0\1\2"})
    return repo


def spares(home):
    return sorted(marker.parent for marker in home.glob("spares/*/*/ready"))


def ready_tree(home):
    return until(lambda: spares(home))[0] / "work/tree"


def contents(checkout):
    """All that git's checkout leaves behind, apart from times and the worktree's own name."""
    files = {}
    for path in checkout.rglob("*"):
        mode = path.lstat().st_mode
        files[str(path.relative_to(checkout))] = (
            mode,
            (os.readlink(path) if stat.S_ISLNK(mode) else path.is_file() and path.name != ".git" and path.read_bytes()),
        )
    admin_dir = checkout / git(checkout, "rev-parse", "--git-dir")
    return {
        "files": files,
        "mode": checkout.stat().st_mode,
        "stale in the index": git(checkout, "diff-files", "--name-only"),
        "index": git(checkout, "ls-files", "--stage", "-t", "--sparse"),
        "status": git(checkout, "--no-optional-locks", "status", "--porcelain", "--ignored"),
        "reflogs": git(checkout, "log", "-g", "--format=%H %gs", "HEAD", git(checkout, "branch", "--show-current")),
        "admin": {re.sub(r"\.[0-9a-f]{40}|^0x.*(?=\.ref)", "", path.name) for path in admin_dir.rglob("[!.]*")}
        - {"stead-stamp", "stead-first-index"},
    }


def create_beside_git(host, repo, repo_id, **spec):
    """Asserts that both make the same worktree, and returns whether Stead's came from the spare."""
    tree = ready_tree(host.home)
    with open(tree / "README.md") as held:  # so that its inode is not used again
        made = host.path(host.create(repo_id, **spec))
        from_spare = os.path.samestat(os.fstat(held.fileno()), (made / "README.md").stat())
    git(repo, "worktree", "add", "--no-track", "-b", "plain", host.home.parent / "plain", spec.get("base", "HEAD"))
    assert contents(made) == contents(host.home.parent / "plain")
    return from_spare


def use_filter(repo, smudge="tr a-z A-Z"):
    git(repo, "config", "filter.shout.smudge", smudge)
    git(repo, "config", "filter.shout.clean", "tr A-Z a-z")
    git(repo, "config", "filter.shout.required", "true")
    commit(repo, {".gitattributes": "b*.txt filter=shout\n"})


def use_lfs(repo):
    git(repo, "lfs", "install")
    git(repo, "lfs", "track", "*.bin")
    commit(repo, {"data/big.bin": b"\3\4"})


SETUPS = {
    "plain": lambda repo: None,
    "line endings": lambda repo: commit(repo, {".gitattributes": "*.txt text eol=crlf ident\n"}),
    "filter": use_filter,
    "lfs": use_lfs,
    "sparse": lambda repo: git(repo, "sparse-checkout", "set", "docs"),
    "sparse index": lambda repo: git(repo, "sparse-checkout", "set", "--sparse-index", "docs"),
    "split index": lambda repo: git(repo, "config", "core.splitIndex", "true"),
    "many files": lambda repo: git(repo, "config", "feature.manyFiles", "true"),
    "hook": lambda repo: write_script(repo / ".git/hooks/post-checkout", 'echo "$*" $(ls) >> said'),
    "index hook": lambda repo: write_script(repo / ".git/hooks/post-index-change", 'echo "$*" >> .env'),
}


@pytest.mark.parametrize("moved_on", [False, True], ids=["same commit", "later commit"])
@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.long
def test_a_worktree_from_a_spare_equals_one_from_git(host, repo, setup, moved_on):
    SETUPS[setup](repo)
    repo_id = host.register(repo)
    ready_tree(host.home)
    if moved_on:
        shutil.rmtree(repo / "docs/deep")
        commit(repo, {"docs/a.txt": "changed\n", "docs/new/b2.txt": "new\n", "docs/new.bin": b"\5"})
    assert create_beside_git(host, repo, repo_id)


def test_a_filter_runs_in_the_worktrees_own_place_and_its_failure_fails_the_create(host, repo):
    use_filter(repo, smudge="cat >/dev/null; basename $PWD; test $(basename $PWD) != bad")
    repo_id = host.register(repo)
    ready_tree(host.home)
    assert (host.path(host.create(repo_id)) / "docs/deep/b.txt").read_text() == "fix-login\n"
    ready_tree(host.home)
    with pytest.raises(GitFailed, match="shout"):
        host.create(repo_id, "bad")
    assert branches(repo) == ["fix-login", "main"]


def use_branch_settings(repo):
    write(repo, {".git/crlf": "[core]\nautocrlf = true\n"})
    for branch in ("fix-login", "plain"):
        git(repo, "config", f"includeIf.onbranch:{branch}.path", "crlf")


OUTDATERS = {
    "attributes in the tree": lambda repo: commit(repo, {"docs/.gitattributes": "*.txt ident\n"}),
    "attributes of the repository": lambda repo: write(repo, {".git/info/attributes": "*.txt eol=crlf\n"}),
    "attributes of the user": lambda repo: write(os.environ["HOME"], {".config/git/attributes": "*.txt ident\n"}),
    "line endings": lambda repo: git(repo, "config", "--global", "core.autocrlf", "true"),
    "settings for the branch": use_branch_settings,
    "links": lambda repo: git(repo, "config", "core.symlinks", "false"),
    "sparse patterns": lambda repo: git(repo, "sparse-checkout", "set", "docs"),
}


@pytest.mark.parametrize("change", OUTDATERS)
def test_an_outdated_spare_is_not_handed_out(host, repo, repo_id, change):
    ready_tree(host.home)
    OUTDATERS[change](repo)
    assert not create_beside_git(host, repo, repo_id)


TAMPERINGS = {
    "edit": lambda tree: (tree / "docs/deep/b.txt").write_text("c\n"),
    "add": lambda tree: (tree / "docs/deep/.env").touch(),
    "remove": lambda tree: (tree / "docs/a.txt").unlink(),
    "mode": lambda tree: (tree / "docs/a.txt").chmod(0o600),
    "index": lambda tree: (tree.parent / "admin/index").write_bytes(b""),
}


def after_its_last_change(spare, action):
    """File times move in ticks, and without watches a change within the spare's own last tick cannot be seen."""
    clock = spare.parents[2] / "clock"
    until(lambda: clock.touch() or clock.stat().st_ctime_ns > (spare / "ready").stat().st_mtime_ns)
    action(spare / "work/tree")


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_a_spare_that_was_touched_is_not_handed_out(host, repo, monkeypatch, tampering, watched):
    if not watched:
        monkeypatch.setattr(seal, "watch_limit", lambda: 0)
    repo_id = host.register(repo)
    after_its_last_change(ready_tree(host.home).parents[1], TAMPERINGS[tampering])
    assert not create_beside_git(host, repo, repo_id)


def test_a_spare_whose_commit_was_pruned_is_not_handed_out(host, repo):
    commit(repo, {"gone": "soon\n"})
    repo_id = host.register(repo)
    ready_tree(host.home)
    for command in (
        "reset --hard HEAD~",
        "update-ref -d ORIG_HEAD",
        "reflog expire --expire=now --all",
        "gc --prune=now",
    ):
        git(repo, *command.split())
    assert not create_beside_git(host, repo, repo_id)


def test_git_does_not_list_a_spare_and_it_survives_gc_and_a_restart(host, repo, repo_id):
    tree = ready_tree(host.home)
    git(repo, "gc", "--prune=now")
    host.restart()
    (listed,) = until(host.workspaces.spares.listing)
    assert (listed.path / "work/tree", listed.size_bytes > 0, (repo / ".git/worktrees").exists()) == (tree, True, False)
    assert create_beside_git(host, repo, repo_id)


@pytest.mark.parametrize("damage", [TAMPERINGS["edit"], lambda tree: (tree.parents[1] / "ready").unlink()])
def test_a_touched_or_half_built_spare_is_replaced_at_start(host, repo, repo_id, damage):
    old = ready_tree(host.home).parents[1]
    host.restart(meanwhile=lambda: after_its_last_change(old, damage))
    until(lambda: not old.exists())
    assert create_beside_git(host, repo, repo_id)


def test_the_next_spare_is_built_for_the_base_last_asked_for(host, repo, repo_id):
    git(repo, "branch", "old", "HEAD~")
    ready_tree(host.home)
    host.create(repo_id, base="old")
    assert not (ready_tree(host.home) / "docs").exists()


@pytest.mark.parametrize(
    "setting", ["spares = false", "spare_budget_gb = 0", "spare_expiry_days = 0", "spare_reserve_gb = 1000000"]
)
def test_spares_go_and_none_is_built_when_off_over_budget_expired_or_short_of_room(host, repo, repo_id, setting):
    old = ready_tree(host.home)
    (host.home / "host.toml").write_text(setting)
    debris = host.home / "spares" / "debris"
    for _ in range(2):  # a round of upkeep clears debris before it builds, so the second shows that the first is over
        debris.mkdir()
        host.register(repo)
        until(lambda: not debris.exists())
    until(lambda: not old.exists())
    assert not spares(host.home)


def test_the_budget_keeps_the_repository_used_last(host, repo_id, tmp_path):
    (first,) = until(host.workspaces.spares.listing)
    (host.home / "host.toml").write_text(f"spare_budget_gb = {(first.size_bytes + 1) / 1e9}")
    other_id = host.register(make_repository(tmp_path / "other"))
    until(lambda: [spare.repository_id for spare in host.workspaces.spares.listing()] == [other_id])
    until(lambda: not first.path.exists())


def test_unregistering_clears_the_spare_away(host, repo_id):
    ready_tree(host.home)
    host.call(Unregister(repo_id))
    until(lambda: not os.listdir(host.home / "spares"))


def test_settings_work_as_windows_saves_them(tmp_path):
    (tmp_path / "host.toml").write_bytes(b"\xef\xbb\xbf\r\nspares = false\r\n")
    assert not read_host_settings(tmp_path).spares


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\nSpares = false", "line 2: 'Spares' is not a setting"),
        (b'spares = "no"', "line 1: spares must be true or false"),
        (b"spare_budget_gb = -1", "line 1: spare_budget_gb must be a number"),
        (b"spares = False", "line 1, column 10"),
        ("spares = false".encode("utf-16"), "UTF-8"),
    ],
)
def test_wrong_settings_name_the_file_the_place_and_the_cause(tmp_path, content, words):
    (tmp_path / "host.toml").write_bytes(content)
    with pytest.raises(BadSettings, match=f"host.toml.*{words}"):
        read_host_settings(tmp_path)
