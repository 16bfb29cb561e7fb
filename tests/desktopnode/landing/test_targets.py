"""What lands, and on which branch."""

import pytest
from msgspec.structs import replace

from stead import (
    BranchClash,
    GitFailed,
    InvalidInput,
    MergeConflict,
    NothingToLand,
    NotReady,
    UncommittedWork,
    UnknownRef,
)
from tests.support.git import branches, commit, git, write
from tests.support.landing import state_of, status


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, other := tmp_path / "origin")
    git(repo, "remote", "add", "origin", other)
    git(repo, "fetch", "-q")
    git(repo, "branch", "-qu", "origin/main")
    return other


def changed_by(repo, revision):
    return git(repo, "diff", "--name-only", f"{revision}^", revision).split()


def test_squash_and_merge_make_one_commit_with_the_message_and_hooks(shop, repo):
    commit(repo, {".stead.toml": '[land]\nstrategy = "squash"\n'})
    shop.task("one", {"a": "1"}, {"b": "1"}), shop.task("two", {"c": "1"})
    shop.hook("commit-msg", 'printf "\\nSeen: yes\\n" >> "$1"')
    start = shop.tip()
    shop.land("one", message="-n $(both)")
    assert git(repo, "log", "--format=%B", f"{start}..main").strip() == "-n $(both)\n\nSeen: yes"
    assert changed_by(repo, "main") == ["a", "b"]

    before, work = shop.tip(), shop.tip("two")
    shop.land("two", strategy="merge")
    assert git(repo, "log", "-1", "--format=%P") == f"{before} {work}" and "Seen: yes" in git(repo, "log", "-1")
    assert branches(repo) == ["main"] and not status(repo)


def test_a_squash_holds_the_tasks_work_alone_whatever_the_upstream_has(shop, repo, origin):
    commit(origin, {"theirs": "1"}, "Theirs")
    shop.task("behind", base="origin/main")
    landed = shop.land("behind", strategy="squash", message="Behind")
    assert shop.subjects(f"{landed.before}..main") == ["Theirs", "Behind"] and landed.target == "main"
    assert changed_by(repo, "main") == ["behind.txt"] and landed.commits == 1

    shop.task("ahead", base="origin/main")
    shop.land("ahead", strategy="squash")
    assert changed_by(repo, "main") == ["ahead.txt"] and shop.tip("main^") == landed.head

    commit(origin, {"more": "1"})
    shop.task("diverged", base="origin/main"), shop.task("local")
    assert "diverged" in shop.refuses(BranchClash, "diverged").message
    assert shop.land("local").notes == ("main is 1 commit behind origin/main.",)
    assert git(origin, "log", "-1", "--format=%s") == "Change" and not (repo / "more").exists()


def test_a_base_that_is_no_branch_needs_into(shop, repo):
    git(repo, "branch", "release")
    commit(repo, {"unreleased": "1"}, "Unreleased")
    shop.task("pinned", base=shop.tip("release")), shop.task("backport")
    assert "--into" in shop.refuses(InvalidInput, "pinned").hint
    shop.refuses(UnknownRef, "pinned", into="--nowhere")
    shop.land("pinned", into="main")
    shop.land("backport", into="release")
    assert shop.subjects("release") == ["Change", "backport 0"]


def test_a_stack_lands_in_either_order(shop, repo):
    low = shop.task("low", {"f": "1\n"}, {"f": "2\n"})
    shop.task("high", {"f": "3\n"}, base="low"), shop.task("aside", base="low")
    start = commit(repo, {"other": "1"})
    low_id = shop.desk.workspaces.find("low").id
    shop.desk.checkpoints.take(low_id)
    before = commit(low, {"g": "1"})
    assert shop.land("aside").target == "low"
    assert before in [each.head for each in shop.desk.checkpoints.history(low_id)]
    assert "is the base of" in shop.land("low", strategy="squash", message="Low").notes[0]
    assert shop.land("high").target == "main"
    assert shop.subjects(f"{start}..main") == ["Low", "high 0"] and (repo / "f").read_text() == "3\n"


def test_the_real_head_lands_and_other_branches_stay(shop, repo):
    detached, switched = shop.task("detached"), shop.task("switched")
    git(detached, "switch", "-q", "--detach", "main")
    git(switched, "switch", "-qc", "other", "main")
    commit(detached, {"d": "1"}, "Detached"), commit(switched, {"s": "1"}, "Switched")
    shop.land("detached"), shop.land("switched")
    assert shop.subjects("main") == ["Change", "Detached", "Switched"]
    assert {"detached", "switched"} <= set(branches(repo))


def test_a_task_in_the_main_checkout_lands_only_from_a_branch_of_its_own(shop, repo):
    shop.task("here", in_place=True)
    assert "main itself" in shop.refuses(InvalidInput, "here").message
    git(repo, "switch", "-qc", "topic")
    head = commit(repo, {"t": "1"})
    assert shop.land("here").deleted and shop.tip() == head and (repo / "t").exists()
    assert shop.land("here").already_landed and git(repo, "branch", "--show-current") == "topic"
    shop.desk.landing.unland("here")
    assert shop.tip() == shop.tip("topic^") and shop.desk.tasks.find("here")


def test_nothing_to_land_deletes_nothing(shop, repo):
    shop.task("idle", {}), shop.task("twin", {"same": "1"})
    commit(repo, {"same": "1"})
    for name in ("idle", "twin"):
        assert "stead rm" in shop.refuses(NothingToLand, name).hint


def test_what_stops_the_update_changes_nothing(shop, repo):
    path = shop.task("fix", {"README.md": "mine\n"})
    commit(repo, {"README.md": "theirs\n"})
    write(path, {"untracked": "1"})
    before = state_of(path)
    assert "README.md" in shop.refuses(MergeConflict, "fix", commit=True).message and state_of(path) == before
    (path / "untracked").unlink()
    before = state_of(path)
    git(repo, "revert", "--no-edit", "HEAD")
    hook = shop.hook("commit-msg", "exit 1")
    shop.refuses(GitFailed, "fix", strategy="squash", message="Squashed")
    hook.unlink()
    git(repo, "config", "commit.gpgSign", "true")
    git(repo, "config", "gpg.program", "false")
    shop.refuses(GitFailed, "fix")
    assert state_of(path) == before
    git(path, "rebase", "--exec", "false", "HEAD~1", check=False)
    assert "rebase" in shop.refuses(NotReady, "fix").message and "rebase" in git(path, "status")


def test_uncommitted_work_needs_consent_for_each_file(shop, repo):
    path = shop.task("fix", {})
    write(path, {"README.md": "edited", "new.txt": "new", ".env": "ignored"})
    assert "README.md, new.txt" in shop.refuses(UncommittedWork, "fix").message
    preview = shop.desk.landing.preview("fix")
    assert (preview.uncommitted, preview.risks) == (("README.md", "new.txt"), ())
    write(path, {"unasked.txt": "later"})
    assert "committed: unasked.txt." in shop.refuses(UncommittedWork, "fix", agreed=preview).message
    shop.refuses(UncommittedWork, "fix", agreed=replace(preview, uncommitted=("README.md",)))  # a list cut short
    shop.land("fix", commit=True)
    assert changed_by(repo, "main") == ["README.md", "new.txt", "unasked.txt"] and shop.subjects("main")[-1] == "fix"


def test_work_or_a_process_that_comes_late_keeps_the_task(shop, repo):
    path = shop.task("fix")
    hook = shop.hook("post-merge", f"echo late > {path}/late.txt")
    landed = shop.land("fix")
    assert not landed.deleted and "changed since" in landed.notes[0] and (path / "late.txt").exists()
    hook.unlink()

    preview = shop.desk.landing.preview("fix")
    shop.desk.processes.start(landed.workspace_id, ["sleep", "60"])
    assert "sleep started" in shop.land("fix", agreed=preview).notes[0] and (repo / "late.txt").exists()
    preview = shop.desk.landing.preview("fix")
    assert preview.risks == ("running, and will be stopped: sleep",)
    assert shop.land("fix", agreed=preview).already_landed and not path.exists()
