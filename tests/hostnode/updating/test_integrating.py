"""What a landing does in the task's worktree."""

import shutil
import subprocess

import pytest

from stead import GitFailed, MergeConflict, NeedsTrust, NotReady
from stead.hostnode.runtime.definition import Call
from tests.support.based_tasks import BasedTask, lines
from tests.support.git import commit, git, write
from tests.support.workspace_host import write_script

STRATEGIES = ("rebase", "squash", "merge")


@pytest.fixture
def diverged(task):
    commit(task.path, {"a": lines(l1="task")}, "First\n\nWhy.\n\nCo-authored-by: Other <other@example.com>")
    commit(task.path, {"new": "new\n"}, "Second")
    commit(task.repo, {"a": lines(l12="base"), "b": "base\n"}, "Base")
    return task


def refused(task, error, match, *strategies):
    before = task.state()
    for strategy in strategies:
        with pytest.raises(error, match=match):
            task.integrate(strategy)
        assert task.state() == before


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_target_can_be_fast_forwarded_and_a_repeat_changes_nothing(diverged, strategy):
    old, main = diverged.git("rev-parse", "HEAD", "main").split()
    head = diverged.integrate(strategy)
    assert (diverged.read("a"), diverged.read("b")) == (lines(l1="task", l12="base"), "base\n")
    diverged.git("diff-files", "--quiet")
    assert diverged.status() == [] and diverged.git("rev-parse", "task") == head
    if strategy == "rebase":
        assert diverged.subjects() == ["First", "Second"]
    elif strategy == "squash":
        message = "First\n\nWhy.\n\n- Second\n\nCo-authored-by: Other <other@example.com>"
        assert diverged.git("log", "--format=%P %B", "main..") == f"{main} {message}"
    else:
        assert diverged.git("log", "-1", "--format=%P %s") == f"{main} {old} Merge branch 'task'"
    assert diverged.integrate(strategy) == head


def test_a_rebase_makes_the_very_commits_that_git_does(task, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-02-03T04:05:06+0130")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Zoë O'Other")
    commit(task.path, {"a": lines(l1="task")}, "Subject\n\n# no comment\n\n--flag")
    commit(task.path, {}, "Began empty")
    commit(task.path, {"b": lines(l1="both")}, "The base has this patch")
    commit(task.path, {"c": lines(l1="both")}, "Becomes empty")
    commit(task.path, {"src/d": lines(l1="task")}, "fixup! Subject")
    monkeypatch.delenv("GIT_AUTHOR_NAME")
    commit(task.repo, {"b": lines(l1="both")})
    git(task.repo, "mv", "src/d", "moved")
    commit(task.repo, {"b": lines(l1="changed again"), "c": lines(l1="both", l12="more")})
    git(task.repo, "checkout", "-q", "--detach", "task")
    git(task.repo, "rebase", "main")
    assert task.integrate("rebase") == git(task.repo, "rev-parse", "HEAD")


def test_a_conflict_is_listed_and_changes_nothing(diverged):
    commit(diverged.repo, {"a": lines(l1="clash"), "new": "clash\n"})
    refused(diverged, MergeConflict, "\n  a", *STRATEGIES)


def test_a_conflict_in_a_middle_commit_stops_only_a_rebase(diverged):
    commit(diverged.path, {"b": "clash\n"}, "Try")
    commit(diverged.path, {"b": lines()}, "Take back")
    refused(diverged, MergeConflict, '"Try" conflicts', "rebase")
    diverged.integrate("squash", "All of it")
    assert diverged.subjects() == ["All of it"]


def test_a_rebase_does_not_drop_what_a_merge_commit_changed(diverged):
    diverged.git("merge", "--no-commit", "main")
    commit(diverged.path, {"c": "mended in the merge\n"}, "Merge")
    commit(diverged.repo, {"more": "more\n"})
    refused(diverged, MergeConflict, "merge commit.*\n  c", "rebase")


def test_the_users_settings_move_no_other_branch_and_stash_nothing(diverged):
    for key in ("rebase.autoStash", "rebase.updateRefs", "rebase.autoSquash", "rerere.enabled", "merge.autoStash"):
        diverged.git("config", key, "true")
    diverged.git("config", "merge.ff", "only")
    diverged.git("branch", "stacked", "HEAD~")
    commit(diverged.path, {"new": "newer\n"}, "fixup! First")
    write(diverged.path, {"c": "unsaved\n"})
    stacked = diverged.git("rev-parse", "stacked")
    diverged.integrate("rebase")
    assert diverged.subjects() == ["First", "Second", "fixup! First"]
    diverged.integrate("merge")
    assert (diverged.git("rev-parse", "stacked"), diverged.git("stash", "list")) == (stacked, "")
    assert diverged.status() == [" M c"]


@pytest.mark.parametrize("strategy", ["rebase", "merge"])
def test_what_a_rewritten_base_dropped_does_not_come_back(host, repo, strategy):
    commit(repo, {"secret": "oops\n"}, "Dropped")
    task = BasedTask(host, repo)
    commit(task.path, {"own": "own\n"}, "Own")
    git(repo, "rm", "secret")
    git(repo, "commit", "--amend", "--allow-empty", "-m", "Mended")
    task.integrate(strategy)
    assert task.git("diff", "--name-only", "main") == "own" and "Dropped" not in task.subjects()


def test_commits_that_the_base_took_from_the_task_and_gave_up_stay_its_own(diverged):
    diverged.integrate("rebase")
    for commit_name in ("task~", "task"):
        git(diverged.repo, "merge", "--ff-only", commit_name)
    git(diverged.repo, "reset", "--hard", "HEAD~2")
    commit(diverged.repo, {"more": "more\n"})
    diverged.integrate("rebase")
    assert diverged.subjects() == ["First", "Second"]


@pytest.mark.parametrize("strategy", ["rebase", "squash"])
def test_commits_of_an_upstream_that_is_ahead_are_not_the_tasks(host, repo, tmp_path, strategy):
    git(tmp_path, "clone", "-q", repo, "clone")
    commit(repo, {"theirs": "theirs\n"}, "Theirs")
    git(tmp_path / "clone", "fetch")
    task = BasedTask(host, tmp_path / "clone", base="origin/main")
    commit(task.path, {"own": "own\n"}, "Own")
    task.integrate(strategy)
    assert task.git("diff", "--name-only", "main") == "own" and "Theirs" not in task.subjects()


def test_a_task_on_a_branch_that_was_squashed_and_deleted_brings_its_own_work_alone(diverged):
    commit(diverged.path, {"a": lines(l1="again")})
    stacked = BasedTask(diverged.host, diverged.repo, "stacked", base="task")
    commit(stacked.path, {"own": "own\n"}, "Own")
    git(diverged.repo, "merge", "--ff-only", diverged.integrate("squash"))
    diverged.git("switch", "--detach")
    diverged.git("branch", "-D", "task")
    assert "Left behind 3 commits" in stacked.update().notes[0] and stacked.subjects() == ["Own"]


def test_a_detached_head_is_what_moves(diverged):
    branch = diverged.git("rev-parse", "task")
    diverged.git("checkout", "--detach", "HEAD~")
    diverged.integrate("rebase")
    assert diverged.subjects() == ["First"] and diverged.git("rev-parse", "task") == branch
    diverged.integrate("squash", "Squashed")
    assert diverged.subjects() == ["Squashed"] and diverged.git("branch", "--show-current") == ""


def test_a_rebase_of_the_users_is_left_under_way(diverged):
    diverged.git("rebase", "--exec", "false", "main", check=False)
    refused(diverged, NotReady, "rebase is under way", *STRATEGIES)


def test_a_refusing_hook_changes_nothing(diverged):
    cases = {"pre-rebase": "rebase", "pre-commit": "squash", "pre-merge-commit": "merge", "commit-msg": "squash merge"}
    for event, strategies in cases.items():
        hook = diverged.hook(event, "echo not today; exit 1")
        refused(diverged, GitFailed, "not today", *strategies.split())
        hook.unlink()
    diverged.hook("reference-transaction", 'test "$1" != prepared')
    refused(diverged, GitFailed, "hook", *STRATEGIES)


@pytest.mark.parametrize(
    ("strategy", "events"),
    [
        ("rebase", ["pre-rebase", "prepare-commit-msg", "post-checkout", "post-commit", "post-rewrite"]),
        ("squash", ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]),
        ("merge", ["prepare-commit-msg", "commit-msg", "pre-merge-commit", "post-merge"]),
    ],
)
def test_hooks_run_in_the_worktree(diverged, tmp_path, strategy, events):
    for event in events:
        edit = 'printf "\\nHook: %s\\n" >> "$1"'.replace("%s", event) if event.endswith("msg") else ""
        diverged.hook(event, f"{edit}\n{{ pwd; cat b; cat; git diff --cached --name-only; }} > {tmp_path}/{event}")
    old = diverged.git("rev-parse", "HEAD")
    head = diverged.integrate(strategy)
    assert all((tmp_path / event).read_text().startswith(f"{diverged.path}\n") for event in events)
    assert all(f"Hook: {event}" in diverged.git("log", "-1") for event in events if event.endswith("msg"))
    seen = {"rebase": ("post-rewrite", f"{old} {head}\n"), "squash": ("pre-commit", "base\na\nnew\n")}
    event, ending = seen.get(strategy, ("pre-merge-commit", "base\na\nb\n"))
    assert (tmp_path / event).read_text().endswith(ending)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_or_not_made(diverged, tmp_path):
    for key, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": tmp_path / "key"}.items():
        diverged.git("config", key, value)
    refused(diverged, GitFailed, "key", *STRATEGIES)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for strategy in STRATEGIES:
        diverged.integrate(strategy)
        assert "gpgsig" in diverged.git("cat-file", "commit", "HEAD")


def test_no_identity_is_made_up(diverged):
    diverged.git("config", "--global", "--remove-section", "user")
    diverged.git("config", "user.useConfigOnly", "true")
    refused(diverged, GitFailed, "who you are", *STRATEGIES)


def test_commit_all_takes_everything_or_leaves_the_index_as_it_was(task):
    write(task.path, {"a": "staged\n"})
    task.git("add", "a")
    write(task.path, {"a": "edited\n", "new": "new\n", "report *": "left\n", ".env": "ignored\n"})
    hook, before = task.hook("pre-commit", "echo formatted > a; exit 1"), task.state()
    commit_all = task.host.workspaces.integration.commit_all
    with pytest.raises(GitFailed, match="pre-commit"):
        commit_all(task.id, "--all of it", Call())
    assert task.state() == before
    hook.unlink()
    assert commit_all(task.id, "--all of it", Call(), leaving=["report *"]) == task.git("rev-parse", "HEAD")
    assert task.subjects() == ["--all of it"] and task.status() == ['?? "report *"']


def test_no_hook_runs_in_outside_code_that_awaits_approval(diverged, tmp_path):
    git(diverged.repo, "update-ref", "refs/pull/1/head", "task")
    diverged.git("reset", "--hard", "main")
    outside = BasedTask(diverged.host, diverged.repo, "outside", base="refs/pull/1/head")
    commit(outside.path, {"own": "own\n"})
    for event in ("post-checkout", "post-rewrite", "reference-transaction", "pre-commit"):
        outside.hook(event, f"touch {tmp_path}/ran")
    refused(outside, NeedsTrust, "pre-commit", "squash")
    outside.integrate("rebase")
    assert outside.read("b") == "base\n" and not (tmp_path / "ran").exists()
    git(outside.repo, "config", "merge.own.driver", "./merge %A")
    write_script(outside.path / "merge", f"touch {tmp_path}/merged")
    commit(outside.path, {".gitattributes": "c merge=own\n", "c": "own\n"})
    commit(outside.repo, {"c": "base\n"})
    refused(outside, NeedsTrust, "merge driver", "rebase")
    assert not (tmp_path / "merged").exists()


def test_outside_code_cannot_bring_hooks_that_nobody_asks_about(task, tmp_path):
    git(task.repo, "update-ref", "refs/pull/1/head", commit(task.path, {"b": "outside\n"}))
    task.git("reset", "--hard", "main")
    outside = BasedTask(task.host, task.repo, "outside", base="refs/pull/1/head")
    for event in ("reference-transaction", "post-index-change"):
        write_script(outside.path / "hooks" / event, f'touch "{tmp_path}/ran"')
    commit(outside.path)
    commit(task.repo, {"c": "base\n"})
    git(task.repo, "config", "core.hooksPath", "hooks")
    outside.integrate("squash", "Squashed")
    write(outside.path, {"a": "clash\n"})
    commit(task.repo, {"a": "base\n"})
    assert outside.update(resolve=True, onto="main").conflicts == ["a"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_merge_attributes_are_those_of_the_base(task, strategy):
    commit(task.path, {"src/d": lines(l1="task")})
    write(task.path, {"b": lines(l1="uncommitted")})
    changed = dict.fromkeys(["src/d", "b"], lines(l1="base"))
    commit(task.repo, changed | {".gitattributes": "b merge=union\n", "src/.gitattributes": "d merge=union\n"})
    task.integrate(strategy)
    assert (task.read("src/d"), task.read("b")) == (lines(l1="base\ntask"), lines(l1="uncommitted\nbase"))

    commit(task.path, {"src/d": lines(l1="again")})
    git(task.repo, "merge", "--ff-only", "task~")
    commit(task.repo, {"src/d": lines(l1="other"), "src/.gitattributes": ""})
    refused(task, MergeConflict, "src/d", strategy)
