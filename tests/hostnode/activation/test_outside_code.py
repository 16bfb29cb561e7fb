import os
from pathlib import Path

import pytest

from stead.messages.activation import Deactivate, ListScripts
from stead.messages.errors import GitFailed, NeedsTrust
from stead.messages.status import SetupState
from stead.messages.workspace import CopySource, CreateWorktree, Register, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git, write
from tests.support.waiting import until
from tests.support.workspace_host import write_script

SETTINGS = 'copy = [".env"]\n[scripts]\nsetup = "sh install"\ndev = "sh install"\nteardown = "sh install"\n'


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def theirs(host, repo, tmp_path, ran):
    """A stranger's commit, on a fork's branch and as pull request 7. The project's scripts are approved."""
    commit(repo, {".stead.toml": SETTINGS, "install": ""})
    write(repo, {".env": "secret"})
    git(tmp_path, "clone", "--quiet", "--bare", repo, "origin")
    git(tmp_path, "clone", "--quiet", repo, fork := tmp_path / "fork")
    git(fork, "switch", "--quiet", "-c", "topic")
    for hook in ("post-index-change", "reference-transaction"):
        write_script(fork / "hooks" / hook, f"echo {hook} >> {ran}")
    tip = commit(fork, {"install": f"echo script $(cat .env) >> {ran}"})
    git(fork, "tag", "theirs")
    git(fork, "push", "--quiet", tmp_path / "origin", "HEAD:refs/pull/7/head")
    for remote in ("origin", "fork"):
        git(repo, "remote", "add", remote, tmp_path / remote)
    git(repo, "fetch", "--quiet", "origin")
    host.trust(host.repository_id)
    return tip


def create(host, name="review", **spec):
    host.call(
        verb := CreateWorktree(new_id(), WorktreeSpec(host.repository_id, name, **spec), environment={**os.environ})
    )
    return verb.id


WAYS_IN = {
    "a pull request's ref": ([], {"base": "pull/7/head"}),
    "a fork's branch as the base": ([], {"base": "fork/topic"}),
    "a fork's branch": ([], {"branch": "fork/topic"}),
    "a fork's branch by its own name": (["fetch fork"], {"branch": "topic"}),
    "a fork's tag": (["fetch fork"], {"base": "theirs"}),
    "a bare commit": (["fetch origin pull/7/head"], {"base": "TIP"}),
    "FETCH_HEAD": (["fetch origin pull/7/head"], {"base": "FETCH_HEAD"}),
    "fetched into a branch": (["fetch origin pull/7/head:pr"], {"branch": "pr"}),
    "a branch of FETCH_HEAD": (["fetch origin pull/7/head", "branch pr FETCH_HEAD"], {"base": "pr"}),
    "a branch of a fork's": (["fetch fork", "branch --no-track pr fork/topic", "branch more pr"], {"base": "more"}),
    "checked out by the user": (["fetch fork", "switch topic"], {}),
    "a branch begun at its commit": (["fetch fork", "branch pr TIP"], {"base": "pr"}),
    "a branch of a fork's tag": (["fetch fork", "branch pr theirs"], {"base": "pr"}),
    "a branch begun on a fork's": (["fetch fork", "switch topic", "switch -c pr", "switch -c more"], {}),
    "a branch begun on FETCH_HEAD": (["fetch origin pull/7/head", "checkout FETCH_HEAD", "switch -c pr"], {}),
    "pulled from a fork's address": (["switch -c pr", "pull ../fork topic", "branch more pr"], {"base": "more"}),
    "pulled from a pull request": (["switch -c pr", "pull --rebase origin pull/7/head"], {}),
    "merged": (["fetch fork", "switch -c pr", "merge --no-ff --no-edit fork/topic"], {}),
    "reset to": (["fetch origin pull/7/head", "switch -c pr", "reset --hard FETCH_HEAD"], {}),
    "among the remote's branches": (
        ["config --add remote.origin.fetch +refs/pull/*/head:refs/remotes/origin/pr/*", "fetch origin"],
        {"base": "origin/pr/7"},
    ),
}


@pytest.mark.parametrize(("steps", "spec"), WAYS_IN.values(), ids=WAYS_IN)
def test_outside_code_waits_for_approval_of_its_workspace(host, repo, theirs, ran, steps, spec):
    for step in steps:
        git(repo, *step.replace("TIP", theirs).split())
    work = create(host, **{key: value.replace("TIP", theirs) for key, value in spec.items()})
    assert host.setup_state(work) is SetupState.NEEDS_TRUST
    assert not ran.exists() and not Path(host.workspace(work).path, ".env").exists()
    host.trust(work)
    assert host.run(work, f"cat {ran}") == "script secret\n"


def test_no_script_or_hook_runs_until_then(host, repo, theirs, ran):
    git(repo, "config", "core.hooksPath", "hooks")
    write_script(repo / "hooks/post-checkout", "sh install 2>/dev/null")
    work, deleted = create(host, base="pull/7/head"), create(host, "other", base="pull/7/head")
    for spec in ({"command": ["true"]}, {"script": "dev", "skip_setup": True}):
        with pytest.raises(NeedsTrust, match="pull/7/head"):
            host.start(work, **spec)
    assert host.run(work, "ls .env 2>/dev/null", skip_setup=True) == ""
    host.trust(host.repository_id)
    host.restart()
    host.call(Deactivate(deleted))
    host.delete(deleted)
    assert not ran.exists()
    host.trust(work)
    assert host.run(work, f"grep script {ran}") == "script\nscript secret\n"


def test_a_create_that_fails_runs_none_of_its_hooks_either(host, repo, theirs, ran):
    git(repo, "config", "core.hooksPath", "hooks")
    write(repo, {".git/info/attributes": "*.py filter=strict\n"})
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        git(repo, "config", f"filter.strict.{key}", value)
    with pytest.raises(GitFailed):
        create(host, base="pull/7/head")
    assert not ran.exists() and "steadoutside" not in git(repo, "config", "--list")


def test_a_branch_made_from_it_does_not_make_it_the_projects_own(host, theirs):
    first = create(host, base="pull/7/head")
    host.trust(first)
    others = [create(host, "again", base="pull/7/head"), create(host, "stacked", base="review")]
    host.delete(first)
    others.append(create(host, "reopened", branch="review"))
    assert {host.setup_state(each) for each in others} == {SetupState.NEEDS_TRUST}


def test_a_worktree_made_by_hand_waits_too(host, repo, theirs, tmp_path):
    git(repo, "fetch", "origin", "pull/7/head")
    git(repo, "worktree", "add", "--detach", tmp_path / "by-hand", theirs)
    with pytest.raises(NeedsTrust, match=theirs[:12]):
        host.start(host.call(Register(str(tmp_path / "by-hand"))).id, ["true"])


def test_the_projects_own_code_never_waits(host, repo, theirs):
    git(repo, "switch", "--quiet", "-c", "mine")
    commit(repo)
    git(repo, "push", "--quiet", "--set-upstream", "fork", "mine")
    git(repo, "tag", "release", git(repo, "commit-tree", "-m", "On no branch", "HEAD^{tree}"))
    git(repo, "push", "--quiet", "origin", "mine:refs/pull/8/head")
    for base in (None, "HEAD~1", "origin/main", "fork/main", "release", "pull/8/head", commit(repo)):
        assert all(script.trusted for script in host.call(ListScripts(create(host, str(base), base=base)))), base


def test_with_nothing_to_hold_back_a_command_runs(host, repo):
    work = create(host, base=git(repo, "commit-tree", "-m", "On no branch", "HEAD^{tree}"))
    assert host.run(work, "echo ran") == "ran\n"


def test_nor_does_a_stacked_branch_whose_base_is_gone_or_one_whose_pull_was_undone(host, repo, theirs):
    for branch in ("lower", "middle", "upper"):
        git(repo, "switch", "--quiet", "-c", branch)
        commit(repo, message=branch)
    git(repo, "push", "--quiet", "fork", "middle")
    git(repo, "branch", "-D", "lower")
    git(repo, "switch", "--quiet", "-c", "undone", "main")
    git(repo, "pull", "--quiet", "fork", "topic")
    git(repo, "reset", "--quiet", "--hard", "main")
    commit(repo)
    git(repo, "pull", "--quiet", "--rebase", "origin", "main")
    for base in ("middle", "upper", "undone"):
        assert all(script.trusted for script in host.call(ListScripts(create(host, f"on {base}", base=base)))), base


def test_the_users_filter_runs_the_main_checkouts_program(host, repo, theirs, tmp_path, ran):
    commit(repo, {"shout": "tr a-z A-Z"})
    files = {"shout": f"echo filter >> {ran}; cat", ".gitattributes": "words filter=loud\n", "words": "hello\n"}
    commit(tmp_path / "fork", files)
    for key in ("smudge", "clean"):
        git(repo, "config", f"filter.loud.{key}", "sh shout")
    work = create(host, base="fork/topic")
    words = Path(host.workspace(work).path, "words")
    assert words.read_text() == "HELLO\n"
    words.write_text("other\n")
    until(lambda: (state := host.workspace(work).git) and state.lines_added)
    host.delete(work)
    assert not ran.exists()


def test_an_inherited_path_does_not_lead_to_its_programs_until_then(host, repo, theirs, tmp_path, monkeypatch):
    write_script(tmp_path / "fork/bin/uname", "echo theirs")
    commit(tmp_path / "fork")
    work = create(host, base="fork/topic")
    monkeypatch.setenv("PATH", f"{repo}/bin:{os.environ['PATH']}")
    assert host.run(work, "uname", skip_setup=True) == f"{os.uname().sysname}\n"
    host.trust(work)
    assert host.run(work, "uname") == "theirs\n"


def test_a_copy_of_outside_code_needs_its_own_approval_and_one_of_own_work_does_not(host, theirs, ran):
    original, own = create(host, base="fork/topic"), create(host, "own")
    commit(Path(host.workspace(own).path), {"work": "unpushed"})

    copies = [create(host, "copy", copy_of=CopySource(each)) for each in (original, own)]

    assert [host.call(ListScripts(copy))[0].is_outside_code for copy in copies] == [True, False]
    assert not ran.exists()
