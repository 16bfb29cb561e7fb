import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stead.messages.errors import (
    BranchClash,
    BranchInUse,
    GitFailed,
    InvalidInput,
    NotFound,
    PathTaken,
    SpecMismatch,
    UnknownRef,
)
from stead.messages.workspace import CreateWorktree, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git, make_repository
from tests.support.waiting import until
from tests.support.workspace_host import branches, filter_checkouts, worktrees, write_script


@pytest.fixture
def clone(repo, tmp_path):
    git(tmp_path, "clone", "--quiet", repo, "clone")
    return tmp_path / "clone"


def upstream(path):
    return git(path, "rev-parse", "--symbolic-full-name", "@{upstream}", check=False).replace("@{upstream}", "")


def test_a_create_replies_with_a_ready_and_observed_worktree(host, home, repo, repo_id):
    record = host[host.create(repo_id)]
    assert (record.status, record.origin, record.path) == ("ready", "made", str(home / "worktrees/app/fix-login"))
    assert (record.base, record.own_branch, record.stage, record.plan) == ("refs/heads/main", "fix-login", "", None)
    assert (record.git.branch, record.git.head, record.git.dirty) == ("fix-login", git(repo, "rev-parse", "@"), False)
    assert "locked" not in git(repo, "worktree", "list", "--porcelain")


@pytest.mark.parametrize("lose_registry", [False, True])
def test_the_same_id_and_spec_again_does_nothing_and_another_spec_is_refused(host, repo, repo_id, lose_registry):
    made = host.create(repo_id)
    host.restart(lose_registry=lose_registry)
    host.register(repo)
    host.create(repo_id, id=made)
    with pytest.raises(SpecMismatch):
        host.create(repo_id, "another", id=made)
    assert worktrees(repo) == [repo, host.path(made)]


def test_one_id_sent_many_times_at_once_makes_one_worktree(host, repo, repo_id):
    made = new_id()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: host.create(repo_id, id=made), range(6)))
    assert (worktrees(repo), branches(repo)) == ([repo, host.path(made)], ["fix-login", "main"])


def test_twenty_creates_at_once_from_a_base_that_must_be_fetched(host, repo, clone):
    git(repo, "switch", "--create", "next")
    tip, clone_id = commit(repo, {"new": "new\n"}), host.register(clone)
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda _: host.create(clone_id, base="origin/next"), range(20)))
    assert {(host[key].status, host[key].base, host[key].git.head) for key in made} == {
        ("ready", "refs/remotes/origin/next", tip)
    }
    assert len({host[key].path for key in made}) == len({host[key].git.branch for key in made}) == 20
    assert "fix-login" not in (clone / ".git/config").read_text()


@pytest.mark.parametrize("base", ["next", "v2", "pull/7/head", "origin/next~0", "{tip}", "{tip:.10}"])
def test_any_form_of_unknown_base_is_fetched(host, repo, clone, base):
    git(repo, "switch", "--create", "next")
    tip = commit(repo)
    git(repo, "tag", "--annotate", "--message", "Two", "v2")
    git(repo, "update-ref", "refs/pull/7/head", tip)
    made = host.create(host.register(clone), base=base.format(tip=tip))
    assert (host[made].git.head, host[made].git.branch, upstream(host.path(made))) == (tip, "fix-login", "")


def test_a_fetch_that_wants_a_password_fails_with_gits_words(host, repo, repo_id, monkeypatch):
    class AskForPassword(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), AskForPassword) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        git(repo, "remote", "add", "origin", f"http://127.0.0.1:{server.server_port}/app.git")
        try:
            with pytest.raises(GitFailed, match="prompts disabled") as failure:
                host.create(repo_id, base="origin/next")
        finally:
            server.shutdown()
    assert (failure.value.stage, list(host.records.all())) == ("fetch", [repo_id])


def test_an_existing_local_branch_is_taken_as_it_is(host, repo, repo_id):
    git(repo, "branch", "old")
    old = git(repo, "rev-parse", "old")
    commit(repo)
    record = host[host.create(repo_id, branch="old")]
    assert (record.git.branch, record.git.head, record.base) == ("old", old, None)


@pytest.mark.parametrize("branch", ["topic/x", "origin/topic/x"])
def test_a_remote_branch_is_tracked(host, repo, clone, branch):
    git(repo, "branch", "topic/x")
    git(clone, "fetch")
    made = host.create(host.register(clone), branch=branch)
    assert (host[made].git.branch, upstream(host.path(made))) == ("topic/x", "refs/remotes/origin/topic/x")


@pytest.mark.parametrize(
    ("spec", "error", "words"),
    [
        ({"base": "nowhere"}, UnknownRef, "nowhere"),
        ({"base": "--force"}, UnknownRef, "--force"),
        ({"base": "main:README.md"}, UnknownRef, "README"),
        ({"branch": "main"}, BranchInUse, "checked out at .*app"),
        ({"branch": "release"}, BranchClash, "release/1"),
        ({"branch": "release/1/fix"}, BranchClash, "beside release/1:"),
        ({"branch": "release/1", "base": "main"}, BranchClash, "already exists"),
        ({"branch": "--force"}, InvalidInput, "--force"),
        ({"parent_folder": "~/.gitconfig/below"}, PathTaken, "is a file"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(host, repo, repo_id, spec, error, words):
    git(repo, "branch", "release/1")
    commit(repo)
    with pytest.raises(error, match=words):
        host.create(repo_id, **spec)
    assert (list(host.records.all()), worktrees(repo), branches(repo)) == ([repo_id], [repo], ["main", "release/1"])


def test_an_unknown_repository_is_refused(host):
    with pytest.raises(NotFound):
        host.create(new_id())


def test_a_derived_name_avoids_whatever_has_it(host, home, repo, repo_id):
    git(repo, "branch", "release/1")
    git(repo, "tag", "release-3")
    (home / "worktrees/app/release").mkdir(parents=True)
    verb = CreateWorktree(new_id(), WorktreeSpec(repo_id, "Release"), reserved_branches=["release-2"])
    host.call(verb)
    assert (host[verb.id].git.branch, host.path(verb.id).name) == ("release-4", "release-2")


def test_any_text_gives_a_safe_and_unique_branch_and_folder(host, home, repo_id):
    names = [
        "--force",
        "../x",
        "a; rm b",
        "[bold]",
        "🎉",
        "🎈",
        "",
        "HEAD",
        "x.lock",
        "修复 登录",
        "é" * 5000,
        "a\0\n\udce9",
    ]
    made = [host.create(repo_id, name) for name in names]
    assert [host[key].spec.name for key in made] == names
    assert {host.path(key).parent for key in made} == {home / "worktrees/app"}
    assert len({host[key].git.branch for key in made}) == len(names)


def test_two_repositories_of_one_name_get_a_folder_each(host, repo_id, tmp_path):
    namesake_id = host.register(make_repository(tmp_path / "other" / "app"))
    assert [host.path(host.create(key)).parent.name for key in (repo_id, namesake_id)] == ["app", "app-2"]


def test_a_removed_folder_that_git_still_lists_gives_up_its_entry_and_no_other(host, home, repo, repo_id):
    wanted, other = home / "worktrees/app/fix-login", home / "worktrees/app/other"
    for path in (wanted, other):
        git(repo, "worktree", "add", path)
        shutil.rmtree(path)
    assert host.path(host.create(repo_id, branch="fix-login")) == wanted
    assert (worktrees(repo), len(host.trash())) == ([repo, wanted, other], 1)


def test_a_failing_hook_keeps_the_worktree_and_its_failure_is_noted(host, repo, repo_id):
    write_script(repo / ".git/hooks/post-checkout", "touch .env; echo no node_modules >&2; exit 3")
    made = host.create(repo_id)
    (note,) = host[made].start_notes
    assert note.endswith("post-checkout failed with exit code 3: no node_modules")
    assert host.status(made) == "ready" and (host.path(made) / ".env").exists()


def test_a_failing_filter_leaves_nothing_and_a_replay_succeeds(host, repo, repo_id):
    failing = filter_checkouts(repo, "echo no licence >&2; exit 3")
    made = new_id()
    with pytest.raises(GitFailed, match="no licence"):
        host.create(repo_id, id=made)
    assert (host.status(made), host.registry.outcome(made).failure.stage) == ("create_failed", "checkout")
    assert (worktrees(repo), branches(repo), host.path(made).exists()) == ([repo], ["main"], False)
    assert not host.trash()
    write_script(failing, "cat")
    host.create(repo_id, id=made)
    assert (host[made].status, host[made].git.branch, host.registry.outcome(made)) == ("ready", "fix-login", None)


def test_a_failed_create_keeps_an_existing_branch_and_trashes_what_it_did_not_write(host, repo, repo_id):
    filter_checkouts(repo, "echo key > .env; exit 1")
    git(repo, "branch", "old")
    made = new_id()
    with pytest.raises(GitFailed):
        host.create(repo_id, id=made, branch="old")
    (held,) = host.trash()
    assert (worktrees(repo), branches(repo), host.status(made)) == ([repo], ["main", "old"], "create_failed")
    assert any(".env" in files for _, _, files in os.walk(held.location))


def test_a_failed_add_leaves_no_branch(host, repo, repo_id, tmp_path):
    (repo / ".git/worktrees").symlink_to(tmp_path / "nowhere")
    made = new_id()
    with pytest.raises(GitFailed):
        host.create(repo_id, id=made)
    assert (host[made].status, branches(repo)) == ("create_failed", ["main"])


def test_a_slow_create_shows_its_stage_and_holds_up_no_other(host, repo, repo_id, tmp_path):
    write_script(
        repo / ".git/hooks/post-checkout", f"case $PWD in *slow) until [ -e {tmp_path}/go ]; do sleep 0.01; done; esac"
    )
    slow = new_id()
    with ThreadPoolExecutor() as pool:
        try:
            twice = [pool.submit(host.create, repo_id, "slow", id=slow) for _ in range(2)]
            until(lambda: host[slow] and host[slow].stage == "hook")
            host.delete(host.create(repo_id, "quick"))
            assert host.status(slow) == "creating"
        finally:
            (tmp_path / "go").touch()
    assert ([future.result() for future in twice], host[slow].status) == ([slow, slow], "ready")


def test_the_hook_is_found_and_run_as_git_does_it_and_its_changes_are_seen(host, repo, repo_id, tmp_path):
    git(repo, "config", "core.hooksPath", "untracked hooks")
    write_script(repo / "untracked hooks/post-checkout", 'echo "$* ${GIT_DIR-none} $(ls -A | xargs)" > said')
    git(repo, "worktree", "add", tmp_path / "plain")
    made = host.create(repo_id)
    assert (host.path(made) / "said").read_text() == (tmp_path / "plain/said").read_text()
    assert host[made].git.untracked_files == 1


def test_other_kinds_join_in_before_it_is_ready_and_cannot_fail_it(host, repo_id):
    seen = []
    host.workspaces.after_create += [lambda verb, call: 1 / 0, lambda verb, call: seen.append(host[verb.id].status)]
    assert (host[host.create(repo_id)].status, seen) == ("ready", ["creating"])
