import os
import subprocess
from pathlib import Path

import pytest

from tests.support.git import commit, git, write


@pytest.fixture
def worked(desk, project):
    """A task with two commits of its own."""
    path = desk.workspaces.get(desk.tasks.create(project.id, "feature").workspace_id).path
    commit(path, {"README.md": "one\ntwo\nthree\n"}, "Count on")
    commit(path, {"feature.py": "if ready:\n    go()\nstop()\n"})
    return Path(path)


def offered(desk):
    return {offer.workspace.name: offer.reason for offer in desk.housekeeping.offers()}


def squash(repo):
    git(repo, "merge", "--squash", "feature")
    return commit(repo, message="Squashed")


@pytest.mark.parametrize(
    ("land", "reason"),
    [
        (lambda repo: git(repo, "merge", "--no-edit", "feature"), "merged into main"),
        (lambda repo: git(repo, "cherry-pick", "main..feature"), "rebased into main"),
        (squash, "squashed into main"),
    ],
)
def test_landed_work_is_offered_also_after_main_rewrote_the_same_lines(desk, repo, worked, land, reason):
    commit(repo, {"README.md": "zero\none\ntwo\n"})
    assert offered(desk) == {}
    land(repo)
    objects = git(repo, "count-objects")
    assert offered(desk) == {"feature": reason} and git(repo, "count-objects") == objects
    commit(repo, {"README.md": "rewritten\n", "feature.py": "rewritten\n"})
    assert offered(desk) == {"feature": reason}


def test_a_fast_forward_is_offered_and_a_task_without_commits_of_its_own_is_not(desk, project, repo, worked):
    desk.tasks.create(project.id, "not begun")
    desk.tasks.create(project.id, "stacked", base="feature")
    follower = desk.workspaces.get(desk.tasks.create(project.id, "only pulled").workspace_id)
    git(repo, "merge", "--ff-only", "feature")
    git(follower.path, "rebase", "main")
    assert offered(desk) == {"feature": "merged into main"}


def test_work_that_landed_on_the_remote_is_offered_and_work_that_was_only_pushed_is_not(desk, repo, worked, tmp_path):
    git(tmp_path, "clone", repo, "server")
    git(repo, "remote", "add", "origin", tmp_path / "server")
    git(worked, "push", "--set-upstream", "origin", "feature")
    git(repo, "fetch")
    git(repo, "branch", "--set-upstream-to=origin/main")
    assert offered(desk) == {}
    squash(tmp_path / "server")
    git(repo, "fetch")
    assert offered(desk) == {"feature": "squashed into origin/main"}


@pytest.mark.parametrize(
    "doubt",
    [
        lambda repo, path: commit(path, {"later.py": "more\n"}),
        lambda repo, path: commit(path, {"feature.py": "if ready:\n    go()\n    stop()\n"}),
        lambda repo, path: write(path, {"notes.txt": "unsaved\n"}),
        lambda repo, path: git(repo, "revert", "--no-edit", "HEAD"),
        lambda repo, path: git(repo, "worktree", "lock", path),
        lambda repo, path: git(path, "bisect", "start"),
    ],
    ids=["a later commit", "only indentation", "untracked", "reverted", "locked", "bisecting"],
)
def test_any_doubt_keeps_it(desk, repo, worked, doubt):
    squash(repo)
    doubt(repo, worked)
    assert offered(desk) == {}


def test_a_worktree_with_someones_program_in_it_is_kept(desk, repo, worked):
    squash(repo)
    with subprocess.Popen(["cat"], cwd=worked, stdin=subprocess.PIPE):
        assert offered(desk) == {}
    assert list(offered(desk)) == ["feature"]


def test_what_changed_after_the_offer_is_not_deleted(desk, repo, worked):
    squash(repo)
    offers = desk.housekeeping.offers()
    write(worked, {"notes.txt": "unsaved\n"})
    assert len(offers) == 1 and desk.housekeeping.clean(offers).removals == ()


def test_clean_lists_asks_and_deletes_through_the_trash(stead, repo, worked):
    squash(repo)
    (offer,) = stead.json("clean")
    assert (offer["path"], offer["reason"], offer["bytes"] > 0) == (str(worked), "squashed into main", True)
    assert "no terminal" in stead("clean", code=1).stderr and worked.exists()
    assert "stead restore feature" in stead("clean", "--yes").stderr and not worked.exists()
    assert stead.json("task", "ls") == []


def test_disk_use_agrees_with_du_and_counts_ignored_files_and_inner_worktrees_apart(stead, repo, worked):
    write(worked, {"build/deep/big.bin": os.urandom(400_000), ".env": "KEY=1\n", "untracked.bin": os.urandom(90_000)})
    os.link(worked / "build/deep/big.bin", worked / "build/again.bin")
    (worked / "outside").symlink_to(repo)
    git(repo, "worktree", "add", "inner")

    def du(*paths):
        return 1024 * int(subprocess.check_output(["du", "-skc", *paths]).split()[-2])

    uses = {each["path"]: (each["bytes"], each["ignored_bytes"]) for each in stead.json("du")["workspaces"]}
    assert uses[str(worked)] == (du(worked), du(worked / "build", worked / ".env"))
    assert uses[str(repo)][0] == du(repo) - du(repo / "inner")
    assert "(trash)" in stead("du").stdout


def test_doctor_is_quiet_when_all_is_well_and_gives_a_fix_for_each_finding(stead, remote_site, repo):
    desk = remote_site.desk
    task = desk.tasks.create(desk.projects.add(repo, host="box").id, "stuck")
    findings = stead.json("doctor")
    assert {each["check"] for each in findings} >= {
        "git",
        "watching",
        "disk",
        "registry",
        "desktop file",
        "broker",
        "host",
    }
    assert {each["severity"] for each in findings if each["check"] != "disk"} == {"ok"}

    git(repo, "worktree", "lock", desk.workspaces.get(task.workspace_id).path)
    stead("rm", "stuck", code=1)
    remote_site.stop_host()
    trouble = {each["check"]: each["fix"] for each in stead.json("doctor", code=1) if each["severity"] != "ok"}
    assert "stead retry stuck" in trouble["delete"] and "stead-host serve" in trouble["host"]
