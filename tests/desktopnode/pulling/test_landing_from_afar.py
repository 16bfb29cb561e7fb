"""`land` and `unland` of a task on another host, over NATS."""

import subprocess

from msgspec.structs import replace

from stead import BadMessage, BranchClash, CheckFailed, MergeConflict, NeedsTrust, NotReady
from stead.messages.landing import (
    AcceptLanding,
    AdoptSigned,
    Candidate,
    FinishUnlanding,
    MoveResult,
    MoveTarget,
    MoveTargetBack,
    PrepareLanding,
    StartCheck,
)
from stead.messages.updating import DescribeBranch
from tests.support.git import branches, commit, git
from tests.support.landing import status
from tests.support.waiting import until


def test_the_check_is_this_machines_and_runs_there_and_the_landing_can_be_taken_back(shop, repo):
    path, other = shop.task("fix"), shop.task("other", {"fix.txt": "clash"})
    far_tip = git(shop.far_repo, "rev-parse", "main")
    shop.set_check("test -f ok && pwd")
    before = shop.tip()
    shop.refuses(NeedsTrust, "fix")
    shop.trust(shop.id("fix"))
    shop.refuses(CheckFailed, "fix")
    assert [each.path for each in shop.desk.review.diff(shop.id("fix")).files] == ["fix.txt"]
    start, said = commit(path, {"ok": "", ".stead.toml": ""}), []

    landed = shop.land("fix", strategy="squash", on_output=lambda output: said.append(output.data))

    assert (landed.on, landed.checked, landed.commits) == ("local", True, 1) and bytes(path) in b"".join(said)
    assert shop.tip("main^") == before and (repo / "ok").exists() and not status(repo)
    assert [*branches(repo)] == ["main"] and "fix" not in branches(shop.far_repo) and not path.exists()
    assert git(shop.far_repo, "rev-parse", "main") == far_tip
    until(lambda: [each.paths for each in shop.desk.workspaces.find("other").conflicts or ()] == [("fix.txt",)])
    assert shop.land("fix").already_landed

    for verb_type in (MoveTargetBack, FinishUnlanding):
        with shop.cut_after(verb_type):
            shop.desk.landing.unland("fix")
    restored = shop.desk.landing.unland("fix").workspace
    assert shop.tip() == before and not status(repo) and git(restored.path, "rev-parse", "HEAD") == start
    assert git(other, "rev-parse", "stead-desktop.main") == before


def test_a_queue_mixes_hosts_and_a_stacked_task_follows_its_base(shop, repo, stead):
    shop.task("far")
    shop.task("near", host="local")
    for name in ("inner", "late"):
        shop.task(name, base="far")
    shop.task("stays")
    landed = stead.json("land", "inner", "near", "far", "late", "--yes")["landed"]
    assert [(each["on"], each["target"]) for each in landed] == [("box", "far"), *[("local", "main")] * 3]
    assert shop.subjects("origin/main..main") == ["near 0", "far 0", "inner 0", "late 0"]
    assert "on main of box" in stead("land", "stays", "--on", "box").stderr
    assert (shop.far_repo / "stays.txt").exists() and not (repo / "stays.txt").exists()


def test_a_host_with_no_identity_or_key_lands_commits_of_this_user_and_signed_here(shop, repo, tmp_path):
    path = shop.task("fix")
    commit(repo, {"base": "base"})
    (path / "draft").write_text("draft")
    git(repo, "config", "--global", "--remove-section", "user")
    git(shop.far_repo, "config", "user.useConfigOnly", "true")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    settings = {"user.name": "Own", "user.email": "own@example.com", "user.signingKey": tmp_path / "key"}
    for key, value in (settings | {"commit.gpgSign": "true", "gpg.format": "ssh"}).items():
        git(repo, "config", key, value)
    with shop.cut_after(AdoptSigned):
        shop.land("fix", commit=True)
    assert shop.land("fix").head == shop.tip() and not path.exists() and "fix" not in branches(shop.far_repo)
    assert git(repo, "log", "-2", "--format=%an %cn").splitlines() == ["Own Own", "Test Own"]
    assert all("gpgsig" in git(repo, "cat-file", "commit", each) for each in ("main", "main^"))


def test_cut_short_at_any_step_the_same_call_lands_it_once(shop, repo):
    shop.task("fix")
    shop.set_check(f"echo >> {repo.parent}/runs")
    before = shop.tip()
    shop.refuses(NeedsTrust, "fix")
    shop.trust(shop.id("fix"))
    for verb_type in (PrepareLanding, MoveTarget, AcceptLanding):
        with shop.cut_after(verb_type):
            shop.land("fix")
    assert shop.land("fix").already_landed
    assert shop.subjects(f"{before}..main") == ["fix 0"] and (repo.parent / "runs").read_text() == "\n"
    assert git(shop.far_repo, "rev-parse", "stead-desktop.main") == shop.tip()


def test_a_target_that_moves_meanwhile_is_checked_again_and_later_work_keeps_the_task(shop, repo):
    path = shop.task("fix")
    meanwhile = {MoveTarget: lambda: commit(repo, {"a": ""}, "By hand")}

    def interfere(host, verb, reply):
        if isinstance(verb, AcceptLanding) and reply.landed:
            commit(path, {"later": ""})
        meanwhile.pop(type(verb), lambda: None)()
        return reply

    with shop.replies(interfere):
        assert not shop.desk.landing.land("fix").deleted
    assert shop.subjects("origin/main..main") == ["By hand", "fix 0"]


def test_what_a_host_says_of_a_landing_is_verified(shop, repo):
    path = shop.task("fix")
    stale = git(path, "rev-parse", "HEAD")
    shop.set_check("true")
    shop.refuses(NeedsTrust, "fix")
    shop.trust(shop.id("fix"))
    stale_tree, seen = git(path, "rev-parse", f"{stale}^{{tree}}"), []

    def with_ready(reply, landing=(), **fields):
        seen.append(reply.ready)
        return replace(
            reply, ready=replace(reply.ready, landing=replace(reply.ready.landing, **dict(landing)), **fields)
        )

    for error_type, lie in (
        (CheckFailed, lambda reply: with_ready(reply, check=None)),
        (CheckFailed, lambda reply: with_ready(reply, tree=stale_tree)),
        (BadMessage, lambda reply: with_ready(reply, {"head": stale})),
        (BadMessage, lambda reply: MoveResult(reply.ready.landing)),
    ):
        with shop.lying(MoveTarget, lie):
            shop.refuses(error_type, "fix")
    with shop.lying(PrepareLanding, lambda reply: replace(reply, landed=seen[0].landing)):
        shop.refuses(BadMessage, "fix")

    process_id = shop.desk.workspaces.find("fix").processes[0].id
    forged = replace(seen[0], landing=replace(seen[0].landing, head=stale, before=stale, onto=stale), tree=stale_tree)
    with (
        shop.lying(PrepareLanding, lambda reply: Candidate(stale)),
        shop.lying(StartCheck, lambda reply: process_id),
        shop.lying(MoveTarget, lambda reply: MoveResult(ready=forged)),
    ):
        shop.refuses(NotReady, "fix")

    git(repo, "branch", "release")
    with shop.lying(DescribeBranch, lambda reply: replace(reply, base="refs/heads/release")):
        assert shop.refuses(BranchClash, "fix").hint.endswith("--into release")
    with shop.lying(MoveTarget, lambda reply: with_ready(reply, {"target": "release", "is_undone": True})):
        assert shop.land("fix").head == shop.tip() != shop.tip("release")


def test_a_conflict_with_a_target_that_is_not_the_base_can_be_solved_as_the_hint_says(shop, repo):
    hosts = ("box", "local")
    for host in hosts:
        shop.task(f"on-{host}", {"clash": host}, base="origin/main", host=host)
    commit(repo, {"clash": "target"})
    for host in hosts:
        workspace_id = shop.id(f"on-{host}")
        hint = shop.refuses(MergeConflict, f"on-{host}", on="local").hint
        assert hint == f"stead update on-{host} --onto main --resolve --on local"
        assert shop.desk.updating.update(workspace_id, onto="main", resolve=True).conflicts == ["clash"]
