import shutil
import subprocess

import pytest

from stead.hostnode.git.checkout import STAMP_FILE
from tests.support.git import commit, git, make_repository
from tests.support.waiting import until
from tests.support.workspace_host import WorkspaceHost, write_script


def test_a_worktree_made_by_hand_is_adopted_and_goes_when_it_does(host, repo, repo_id, tmp_path):
    git(repo, "worktree", "add", tmp_path / "side")
    first = host.id_at(tmp_path / "side")
    assert (host[first].origin, host[first].git.branch) == ("adopted", "side")
    git(repo, "worktree", "remove", tmp_path / "side")
    git(repo, "worktree", "add", tmp_path / "side")
    assert host.id_at(tmp_path / "side") not in (first, None)
    assert host[first] is None


def test_a_made_worktree_stays_as_missing_beside_its_replacement(host, repo, repo_id):
    made = host.create(repo_id)
    path = host.path(made)
    git(repo, "worktree", "remove", path)
    git(repo, "worktree", "add", path)
    assert (host.status(made), host[made].git) == ("missing", None)
    assert sorted(record.origin for record in host.records.all().values() if record.path == str(path)) == [
        "adopted",
        "made",
    ]


def test_worktrees_on_a_disk_that_was_away_return_with_their_ids(host, repo, repo_id, tmp_path):
    disk = tmp_path / "disk"
    made = host.create(repo_id, parent_folder=str(disk))
    git(repo, "worktree", "add", disk / "side")
    adopted = host.id_at(disk / "side")
    disk.rename(tmp_path / "away")
    assert (host.status(made), host[adopted]) == ("missing", None)
    (tmp_path / "away").rename(disk)
    assert (host.status(made), host.id_at(disk / "side"), host[made].git.branch) == ("ready", adopted, "fix-login")


def test_a_moved_worktree_keeps_its_id(host, repo, repo_id, tmp_path):
    made = host.create(repo_id)
    git(repo, "worktree", "move", host.path(made), tmp_path / "moved")
    (tmp_path / "moved" / "new").write_text("new\n")
    assert (host.id_at(tmp_path / "moved"), host[made].git.lines_added) == (made, 1)


def test_a_moved_and_repaired_repository_is_found_through_its_worktrees(host, repo, repo_id, tmp_path):
    made = host.create(repo_id)
    repo.rename(tmp_path / "moved")
    assert (host.status(repo_id), host[made].status, host[made].git) == ("missing", "broken", None)
    git(tmp_path / "moved", "worktree", "repair")
    assert (host.id_at(tmp_path / "moved"), host[repo_id].status, host[made].status) == (repo_id, "ready", "ready")


def test_a_worktree_without_its_git_file_is_broken_even_inside_another_repository(host, repo, repo_id, tmp_path):
    outer = make_repository(tmp_path / "outer")
    made = host.create(repo_id, parent_folder=str(outer))
    (host.path(made) / ".git").unlink()
    assert (host.status(made), host[made].git) == ("broken", None)
    assert host.register(host.path(made) / "src") == made
    git(repo, "worktree", "repair")
    assert host.status(made) == "ready"


def test_a_failed_listing_changes_nothing_but_no_longer_shows_clean(host, repo, repo_id, tmp_path):
    git(repo, "worktree", "add", tmp_path / "side")
    adopted, entries = host.id_at(tmp_path / "side"), repo / ".git" / "worktrees"
    with host.workspaces.catalog.surveys_paused(repo_id):  # between the two, the listing would be empty
        entries.rename(tmp_path / "entries")
        entries.symlink_to(entries)
    host.workspaces.catalog.survey(repo_id)
    assert (host.status(adopted), host[adopted].git) == ("ready", None)
    with host.workspaces.catalog.surveys_paused(repo_id):
        entries.unlink()
        (tmp_path / "entries").rename(entries)
    assert (host.status(adopted), host[adopted].git.branch, host[adopted].problem) == ("ready", "side", "")


@pytest.mark.parametrize(("content", "cause"), [(b"\xc1", "damaged"), (b"\x81\xa6format\x02", "newer Stead")])
def test_a_damaged_or_newer_stamp_degrades_its_own_record_alone(host, repo, repo_id, content, cause):
    bad, good = host.create(repo_id, "bad"), host.create(repo_id, "good")
    stamp = repo / ".git" / "worktrees" / "bad" / STAMP_FILE
    host.restart(meanwhile=lambda: stamp.write_bytes(content))
    assert (host.status(bad), host[good].status, host[good].git.branch) == ("broken", "ready", "good")
    assert str(stamp) in host[bad].problem and cause in host[bad].problem
    assert stamp.read_bytes() == content
    assert host.registry.has_looked(repo_id)


def test_a_copied_admin_folder_gets_a_new_id(host, repo, repo_id, tmp_path):
    made = host.create(repo_id)
    folder = shutil.copytree(host.path(made), tmp_path / "copy")
    admin_dir = shutil.copytree(repo / ".git/worktrees/fix-login", repo / ".git/worktrees/copy")
    (folder / ".git").write_text(f"gitdir: {admin_dir}\n")
    (admin_dir / "gitdir").write_text(f"{folder}/.git\n")
    assert host.id_at(folder) not in (made, None)
    assert host.path(made).name == "fix-login"


def test_a_dead_id_is_not_revived_by_its_stamp(host, repo, repo_id, tmp_path):
    git(repo, "worktree", "add", tmp_path / "side")
    first = host.id_at(tmp_path / "side")
    (tmp_path / "side").rename(tmp_path / "away")
    assert host.status(first) is None
    host.delete(first, repo_id)
    (tmp_path / "away").rename(tmp_path / "side")
    assert host.id_at(tmp_path / "side") not in (first, None)


def test_an_add_in_progress_is_adopted_only_when_it_is_done(host, repo, repo_id, tmp_path):
    commit(repo, {".gitattributes": "README.md filter=slow\n"})
    slow = write_script(
        tmp_path / "slow", f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.01; done; cat"
    )
    with subprocess.Popen(["git", "-C", repo, "-c", f"filter.slow.smudge={slow}", "worktree", "add", "-q", "../side"]):
        try:
            until((tmp_path / "began").exists)
            assert host.id_at(tmp_path / "side") is None
        finally:
            (tmp_path / "go").touch()
    side = host[host.id_at(tmp_path / "side")]
    assert (side.git.dirty, side.locked) == (False, None)


def test_a_locked_worktree_that_is_away_stays_listed_with_the_reason(host, repo, repo_id, tmp_path):
    git(repo, "worktree", "add", "--lock", "--reason", "on a stick", tmp_path / "side")
    adopted = host.id_at(tmp_path / "side")
    (tmp_path / "side").rename(tmp_path / "away")
    assert (host.status(adopted), host[adopted].locked) == ("missing", "on a stick")


def test_a_look_that_finds_nothing_new_publishes_nothing(host, repo_id):
    host.create(repo_id)
    host.refresh()
    revision = host.registry.revision
    host.workspaces.catalog.survey(repo_id)
    host.refresh()
    assert host.registry.revision == revision


def test_an_adopted_worktree_returns_with_its_disk_even_if_no_record_was_left_there(host, repo, repo_id, tmp_path):
    side = tmp_path / "disk" / "side"
    git(repo, "worktree", "add", side)
    adopted = host.id_at(side)
    host.restart(meanwhile=lambda: side.parent.rename(tmp_path / "away"))
    assert (host.status(adopted), host.status(adopted)) == (None, None)
    (tmp_path / "away").rename(side.parent)
    assert host.id_at(side) == adopted


def test_a_create_by_another_host_in_the_same_repository_ends_up_ready(host, repo, repo_id, tmp_path):
    with WorkspaceHost(tmp_path / "other", lambda verb, stage: host.workspaces.catalog.survey(repo_id)) as other:
        made = other.create(other.register(repo))
    assert (host.status(made), host[made].git.branch) == ("ready", "fix-login")
