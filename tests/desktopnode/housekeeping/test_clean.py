"""`clean` takes only what it judged, and says why it keeps the rest."""

import subprocess
from pathlib import Path

import pytest

from stead.hostnode.creation import ignored
from stead.hostnode.housekeeping import commits_made
from tests.support.git import branches, commit, git, make_repository, write

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def worked(desk, project, repo):
    commit(repo, {"long.txt": LINES})
    path = Path(desk.workspaces.get(desk.tasks.create(project.id, "feature").workspace_id).path)
    commit(path, {"long.txt": LINES.replace("line 3\n", "three\n")}, "Spell three")
    commit(path, {"long.txt": LINES.replace("line 3\n", "three\n").replace("line 9\n", "nine\n")}, "Spell nine")
    return path


def reasons(desk):
    judgement = desk.housekeeping.judge()
    return [each.reason for each in judgement.offers], [each.reason for each in judgement.spared]


def merge(repo):
    git(repo, "merge", "--no-ff", "--no-edit", "feature")


def squash(repo):
    git(repo, "merge", "--squash", "feature")
    commit(repo, message="Squashed")


def fast_forward(repo):
    git(repo, "merge", "--ff-only", "feature")


def rebase(repo):
    commit(repo, {"other.txt": "other\n"})
    git(repo, "cherry-pick", "main..feature")


def touch(repo, old="line 16\n"):
    commit(repo, {"long.txt": (repo / "long.txt").read_text().replace(old, "rewritten\n")})


@pytest.mark.parametrize("says_so", [True, False], ids=["by its message", "by its content"])
@pytest.mark.parametrize("land", [merge, squash, fast_forward, rebase])
@pytest.mark.long
def test_reverted_work_is_kept_until_it_lands_again(desk, repo, worked, land, says_so):
    land(repo)
    landed = git(repo, "rev-parse", "HEAD")
    touch(repo, "line 18\n")
    git(repo, "revert", "--no-edit", "--mainline", "1", landed)
    if not says_so:
        git(repo, "commit", "--amend", "--message", "Back out")
    revert = git(repo, "rev-parse", "HEAD")
    assert reasons(desk) == ([], ["its work was reverted in main"])
    touch(repo)
    assert reasons(desk) == ([], ["its work was reverted in main"])
    git(repo, "revert", "--no-edit", revert)
    assert len(desk.housekeeping.offers()) == 1


@pytest.mark.parametrize("land", [merge, squash])
def test_a_revert_of_someone_elses_change_to_the_same_lines_keeps_nothing(desk, repo, worked, land):
    land(repo)
    touch(repo, "nine\n")
    git(repo, "revert", "--no-edit", "HEAD")
    touch(repo, "three\n")
    assert len(desk.housekeeping.offers()) == 1


def test_a_merge_that_threw_the_work_away_is_no_landing(desk, repo, worked):
    git(repo, "merge", "--strategy=ours", "--no-edit", "feature")
    assert desk.housekeeping.offers() == []


def test_only_the_branch_that_landed_goes_and_it_is_named(stead, repo, worked):
    git(worked, "switch", "--create", "hotfix", "main")
    commit(worked, {"fix.txt": "fix\n"})
    git(repo, "merge", "hotfix")
    assert "These branches go too: hotfix" in stead("clean", "--delete-branch", code=1).stderr
    assert "with its branch hotfix" in stead("clean", "--delete-branch", "--yes").stderr
    assert branches(repo) == ["feature", "main"]


def test_a_shared_branch_that_landed_stays(stead, repo, worked):
    git(repo, "switch", "--create", "develop")
    commit(repo)
    git(repo, "switch", "main")
    git(worked, "switch", "develop")
    commit(worked, {"fix.txt": "fix\n"})
    git(repo, "merge", "develop")
    stead("clean", "--delete-branch", "--yes")
    assert not worked.exists() and branches(repo) == ["develop", "feature", "main"]


def test_a_run_that_changed_nothing_is_offered_and_an_unbegun_task_is_not(stead, desk, project, repo):
    desk.tasks.create(project.id, "not begun")
    for name, command in (("looks", ["true"]), ("works", ["git", "commit", "--allow-empty", "--message=Work"])):
        automation = desk.automations.create(project.id, name, schedule="0 3 * * *", command=command)
        desk.automations.wait_run(desk.automations.run_now(automation.id).id)
    listed = {each["name"][:5]: (each["offered"], each["reason"]) for each in stead.json("clean", "--why")}
    assert listed == {
        "looks": (True, "its run changed nothing"),
        "works": (False, "its commits have not landed"),
        "not b": (False, "it has no commits of its own"),
    }
    assert "kept: its commits have not landed" in stead("clean", "--why", "--delete-branch", "--yes").stdout
    assert [name[:5] for name in branches(repo)] == ["main", "not-b", "works"]


def test_work_that_git_status_does_not_show_keeps_it(desk, repo, worked):
    merge(repo)
    make_repository(worked / "build/library")
    assert reasons(desk) == ([], ["a submodule or clone in it has commits of its own"])
    git(worked, "update-index", "--assume-unchanged", "README.md")
    write(worked, {"README.md": "mine\n"})
    assert reasons(desk) == ([], ["it has edits that git was told to overlook"])


@pytest.mark.parametrize("news", ["a program", "another branch", "another task", "a revert"])
def test_what_changed_while_the_question_was_open_is_kept(desk, project, repo, worked, closing, news):
    merge(repo)
    (offer,) = desk.housekeeping.offers()
    if news == "a program":
        closing(subprocess.Popen(["cat"], cwd=worked, stdin=subprocess.PIPE))
    elif news == "another branch":
        git(worked, "switch", "--create", "next")
    elif news == "another task":
        desk.tasks.create(project.id, "review", workspace_id=offer.workspace.id)
    else:
        git(repo, "revert", "--no-edit", "--mainline", "1", "HEAD")
    assert desk.housekeeping.clean([offer], delete_branch=True).removals == ()


def test_du_and_clean_start_no_git_for_each_worktree(local_site, desk, repo, worked, tmp_path, monkeypatch):
    for number in range(48):
        git(repo, "worktree", "add", "--quiet", tmp_path / f"idle-{number}")
    write(tmp_path / "idle-0", {".env": "x" * 50_000, "build/out": "x" * 50_000})
    merge(repo)
    desk.refresh()
    asked = []
    for module in (ignored, commits_made):
        name = "git" if module is ignored else "ask_git"
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, real=real, **more: asked.append(args) or real(*args, **more))
    assert reasons(desk) == (["merged into main"], ["it has no commits of its own"] * 48)
    largest = next(use for use in desk.housekeeping.disk_use().workspaces if use.workspace.path.endswith("idle-0"))
    assert 100_000 <= largest.ignored_bytes < largest.bytes
    assert 0 < len(asked) < 12


def test_one_with_another_worktree_inside_is_kept(desk, repo, worked):
    merge(repo)
    git(repo, "worktree", "add", "--quiet", worked / "build/inner")
    offers, spared = reasons(desk)
    assert not offers and f"{worked}/build/inner lies inside it" in spared


def test_an_edit_that_raised_no_event_keeps_it(desk, repo, worked, tmp_path):
    merge(repo)
    (tmp_path / "other name").hardlink_to(worked / "long.txt")
    offers = desk.housekeeping.offers()
    (tmp_path / "other name").write_text("edited\n")
    assert offers and not desk.housekeeping.clean(offers).removals
