import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stead.hostnode.kinds.processes import Processes
from stead.hostnode.spares.demand import Demand, share_out
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.spares.spare import TREE
from stead.hostnode.trash.entry import Mark
from stead.messages.activation import Activate, Deactivate, ListScripts, Trust
from stead.messages.housekeeping import CheckHealth
from stead.messages.process import PROCESS, ProcessSpec, StartProcess
from stead.messages.workspace import CopySource, CreateWorktree, Unregister, WorktreeSpec
from tests.support.direct_host import new_id
from tests.support.git import commit, git, write
from tests.support.process_host import end_processes_under, is_alive
from tests.support.waiting import until
from tests.support.workspace_host import RestoringHost, write_script


class PreparingHost(RestoringHost):
    halves = (*RestoringHost.halves, Processes)

    def approve(self, repo):
        self.repo_id = self.register(repo)
        digests = [script.digest for script in self.call(ListScripts(self.repo_id))]
        self.call(Trust(self.repo_id, digests, dict(os.environ)))

    def prepared(self):
        return [spare for spare in self.workspaces.spares.listing() if spare.is_prepared]

    def new(self, name="work", *, activate=True, **spec):
        verb = CreateWorktree(
            new_id(), WorktreeSpec(self.repo_id, name, **spec), activate=activate, environment=dict(os.environ)
        )
        self.call(verb)
        return verb.id

    def settled(self, workspace_id):
        until(lambda: self[workspace_id].activation.setup != "running")
        return self[workspace_id].activation.setup

    def ran(self, workspace_id):
        return sorted(run.name for run in self.registry.of(PROCESS).all().values() if run.workspace_id == workspace_id)

    def findings(self):
        return [finding for finding in self.call(CheckHealth()) if finding.check == "prepare"]

    def keep_up(self, repo):
        """Returns after a whole round of upkeep."""
        debris = self.home / "spares" / "debris"
        for _ in range(2):
            debris.mkdir(parents=True)
            self.register(repo)
            until(lambda: not debris.exists())


@pytest.fixture
def host(home, tmp_path):
    host = PreparingHost(home)
    yield host
    host.close()
    end_processes_under(tmp_path)


@pytest.fixture
def runs(tmp_path):
    file = tmp_path / "runs"
    return lambda: file.read_text().split() if file.exists() else []


def configure(repo, run="cat lock > out", inputs=("lock",), before="", after=""):
    named = "" if inputs is None else f"inputs = {json.dumps(inputs)}\n"
    run = f"pwd -P >> {repo.parent}/runs; {run}"
    settings = f"{before}\n[prepare]\nrun = {json.dumps(run)}\n{named}{after}"
    commit(repo, {".stead.toml": settings, ".gitignore": "out\n.env\n.npmrc\nbuild\n", "lock": "1", "src/a.c": "a"})


def test_prepare_runs_ahead_at_low_priority_without_ports_or_copies_and_setup_follows(host, repo, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "hunter2")
    setup = '[scripts]\nsetup = "cat out .env > build"'
    configure(repo, "echo $(nice) ${STEAD_PORT-none} $(ls .env) > out", before='copy = [".env"]', after=setup)
    write(repo, {".env": "copied"})
    host.approve(repo)
    until(host.prepared)
    assert subprocess.run(["grep", "-r", "hunter2", host.home]).returncode == 1
    work = host.new()
    assert (host.settled(work), host.ran(work)) == ("done", ["setup"])
    assert (host.path(work) / "build").read_text() in ("10 none\ncopied", f"{max(10, os.nice(0))} none\ncopied")


@pytest.mark.parametrize(("edited", "out", "ran"), [("lock", "2", ["prepare"]), ("src/a.c", "1", [])])
def test_a_copy_is_prepared_again_only_if_an_input_differs(host, repo, edited, out, ran):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    write(repo, {edited: "2"})
    work = host.new(copy_of=CopySource(host.repo_id))
    assert (host.settled(work), host.ran(work), (host.path(work) / "out").read_text()) == ("done", ran, out)


def test_nothing_runs_before_approval(host, repo, runs):
    configure(repo)
    host.repo_id = host.register(repo)
    work = host.new()
    until(host.workspaces.spares.listing)
    assert (host.settled(work), runs()) == ("needs_trust", [])
    host.approve(repo)
    assert (host.settled(work), host.ran(work)) == ("done", ["prepare"])
    until(host.prepared)


def test_commands_and_setup_wait_for_prepare_even_across_a_restart(host, repo, tmp_path, monkeypatch):
    (host.home / "host.toml").write_text("spares = false")
    os.mkfifo(gate := tmp_path / "gate")
    configure(repo, f"cat {gate} > out", after='[scripts]\nsetup = "echo $WHO >> out"')
    host.approve(repo)
    monkeypatch.setenv("WHO", "setup")
    work = host.new()
    monkeypatch.delenv("WHO")
    host.call(StartProcess(new_id(), ProcessSpec(work, ["cp", "out", "build"]), dict(os.environ)))
    host.restart()
    gate.write_text("prepare ")
    until(lambda: (seen := host.path(work) / "build").exists() and seen.read_text() == "prepare setup\n")


def test_a_failed_prepare_stops_setup_and_only_what_failed_is_run_again(host, repo):
    (host.home / "host.toml").write_text("spares = false")
    configure(repo, "test -e .env && echo x >> out", after='[scripts]\nsetup = "test -e build"')
    host.approve(repo)
    work = host.new()
    assert (host.settled(work), host.ran(work)) == ("failed", ["prepare"])
    for needed, state in ((".env", "failed"), ("build", "done")):
        write(host.path(work), {needed: ""})
        host.call(Activate(work))
        assert (host.settled(work), (host.path(work) / "out").read_text()) == (state, "x\n")
    host.call(Deactivate(work))
    host.call(Activate(work))
    assert (host.settled(work), (host.path(work) / "out").read_text()) == ("done", "x\nx\n")


def other_node(repo, monkeypatch):
    write_script(repo.parent / "bin/node", "true")
    monkeypatch.setenv("PATH", f"{repo.parent}/bin:{os.environ['PATH']}")


def drop_folder(repo, monkeypatch):
    git(repo, "rm", "-r", "src")
    commit(repo)


def hook_that_edits(repo, monkeypatch):
    write_script(repo / ".git/hooks/post-checkout", "echo 2 > lock")


def hook_that_adds(repo, monkeypatch):
    write_script(repo / ".git/hooks/post-checkout", "echo omit=dev > .npmrc")


CHANGES = {
    "an input": ("cat lock > out", lambda repo, _: commit(repo, {"lock": "2"})),
    "an installer's settings": ("true", lambda repo, _: commit(repo, {"src/.nvmrc": "22"})),
    "the user's settings": ("true", lambda repo, _: write(Path.home(), {".npmrc": "omit=dev"})),
    "a program": ("true", other_node),
    "an installer's variable": ("true", lambda _, patch: patch.setenv("NODE_ENV", "production")),
    "a variable that it names": ("echo $flavor > out", lambda _, patch: patch.setenv("flavor", "mint")),
    "a file that it read": ("cat src/*.c > out", lambda repo, _: commit(repo, {"src/a.c": "b"})),
    "a file that it would read": ("cat src/*.c > out", lambda repo, _: commit(repo, {"src/b.c": "b"})),
    "a folder that it listed": ("ls src > out", lambda repo, _: commit(repo, {"src/package/new.py": ""})),
    "a secret that it names": ("echo $MY_TOKEN > out", lambda _, patch: patch.setenv("MY_TOKEN", "new")),
    "an ignored input, by a hook": ("true", hook_that_adds),
    "the commit that it asked for": ("git rev-parse HEAD > out", lambda repo, _: commit(repo, {"other": ""})),
    "a file where it writes": ("touch made", lambda repo, _: commit(repo, {"made": "tracked"})),
    "the folder that it wrote in": ("test ! -d src || touch src/out", drop_folder),
    "an input, by a hook": ("cat lock > out", hook_that_edits),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.long
def test_a_spare_does_not_serve_after_a_change_of(host, repo, monkeypatch, change):
    configure(repo, CHANGES[change][0])
    host.approve(repo)
    until(host.prepared)
    CHANGES[change][1](repo, monkeypatch)
    work = host.new()
    assert (host.settled(work), host.ran(work)) == ("done", ["prepare"])
    if "hook" not in change:
        until(host.prepared)
        assert host.ran(host.new("next")) == []


def test_a_hook_that_leaves_the_inputs_alone_costs_no_prepare(host, repo):
    configure(repo)
    write_script(repo / ".git/hooks/post-checkout", "echo local > .env")
    host.approve(repo)
    until(host.prepared)
    assert host.ran(host.new()) == []


def test_where_reads_leave_no_trace_a_spare_serves_only_its_own_commit(host, repo):
    (spares := host.home / "spares").mkdir(exist_ok=True)
    if not shutil.which("chattr") or subprocess.run(["chattr", "+A", spares]).returncode:
        pytest.skip("access times cannot be turned off here")
    configure(repo, "cat src/a.c > out")
    host.approve(repo)
    until(host.prepared)
    commit(repo, {"src/a.c": "b"})
    work = host.new()
    assert (host.settled(work), (host.path(work) / "out").read_text()) == ("done", "b")
    until(host.prepared)
    assert host.ran(host.new("next")) == []


def test_a_daemon_that_prepare_leaves_in_a_spare_is_ended(host, repo, tmp_path):
    daemon = "import subprocess as s; print(s.Popen(['sleep', '100'], start_new_session=True).pid)"
    configure(repo, f'{sys.executable} -c "{daemon}" > {tmp_path}/pid')
    host.approve(repo)
    until(host.prepared)
    until(lambda: not is_alive(int((tmp_path / "pid").read_text())), 10)


def test_the_next_host_ends_a_daemon_of_a_script_that_a_kill_cut_short(host):
    """The host's death ends only the script's own session."""
    tree = host.home / "spares" / new_id() / "spare" / TREE
    environment = os.environ | {"STEAD_WORKSPACE_PATH": str(tree)}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=environment, start_new_session=True) as daemon:
        host.restart(meanwhile=lambda: write(tree, {".git": ""}))
        assert daemon.wait(15) == -signal.SIGKILL


def sees_reads(folder):
    (probe := folder / "probe").write_text("x")
    os.utime(probe, (0, 1))
    os.utime(folder, (0, 1))
    return probe.read_text() and os.listdir(folder) and probe.stat().st_atime and folder.stat().st_atime


def test_a_spare_serves_a_base_that_moved_and_a_caller_in_another_terminal(host, repo, monkeypatch, tmp_path):
    if not sees_reads(tmp_path):
        pytest.skip("this file system keeps no access times")
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    commit(repo, {"src/a.c": "changed", "src/b.c": "new"})
    monkeypatch.setenv("TERM_SESSION_ID", "other")
    monkeypatch.setenv("PATH", f"/nowhere:{os.environ['PATH']}")
    work = host.new()
    assert (host.settled(work), host.ran(work), git(host.path(work), "status", "--porcelain")) == ("done", [], "")
    assert [(host.path(work) / name).read_text() for name in ("out", "src/a.c")] == ["1", "changed"]


def test_the_create_that_starts_the_host_takes_the_spare_that_was_left(host, repo, monkeypatch):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    created, load = threading.Event(), SparePool._load
    monkeypatch.setattr(SparePool, "_load", lambda pool: created.wait(30) and load(pool))
    host.restart()
    work = host.new()
    created.set()
    assert (host.settled(work), host.ran(work)) == ("done", [])


def test_without_inputs_every_file_is_one_and_the_spare_follows_its_base(host, repo):
    configure(repo, "true", inputs=None)
    host.approve(repo)
    (old,) = until(host.prepared)
    commit(repo, {"other": ""})
    host.keep_up(repo)
    until(lambda: host.prepared() not in ([], [old]))
    assert host.ran(host.new()) == []


def test_a_changed_script_is_neither_served_nor_run_until_approved(host, repo, runs):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    configure(repo, "echo new > out")
    work = host.new()
    until(host.workspaces.spares.listing)
    assert (host.settled(work), (host.path(work) / "out").exists(), len(runs())) == ("needs_trust", False, 1)


@pytest.mark.parametrize(("copied", "inputs"), [(".env", [".env"]), (".env", None), (".npmrc", ["lock"])])
def test_prepare_runs_in_the_worktree_when_a_copied_file_is_an_input(host, repo, runs, copied, inputs):
    configure(repo, f"cat {copied} > out", inputs, before=f'copy = ["{copied}"]')
    write(repo, {copied: "token"})
    host.approve(repo)
    assert copied in until(host.findings)[0].message
    work = host.new()
    assert (host.settled(work), (host.path(work) / "out").read_text()) == ("done", "token")
    assert runs() == [str(host.path(work))]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("exit 3", "exit code 3"),
        ("echo 2 > lock", "changed the tracked file lock"),
        ("echo 2 > lock; git add lock", "changed the tracked file lock"),
        ("sleep 100", "stopped after"),
    ],
)
@pytest.mark.long
def test_a_bad_prepare_costs_one_spare_is_not_repeated_and_shows_with_its_log(host, repo, runs, run, words):
    (host.home / "host.toml").write_text(f"spare_prepare_minutes = {0.02 if 'sleep' in run else 1}")
    configure(repo, f"echo the cause; {run}")
    host.approve(repo)
    (finding,) = until(lambda: [each for each in host.findings() if each.severity == "warning"])
    assert words in finding.message
    assert subprocess.check_output(finding.fix, shell=True) == b"the cause\n"
    host.restart()
    host.approve(repo)
    until(host.workspaces.spares.listing)
    host.keep_up(repo)
    assert (len(runs()), host.prepared()) == (1, [])
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    assert not host.findings()


def test_a_prepare_that_keeps_changing_the_users_settings_is_tried_twice(host, repo, runs):
    configure(repo, "echo more >> ~/.npmrc")
    host.approve(repo)
    assert "outside the worktree" in until(lambda: [f for f in host.findings() if f.severity == "warning"])[0].message
    host.keep_up(repo)
    assert len(runs()) == 2


@pytest.mark.parametrize("end", ["the host stops", "the script changes"])
def test_a_prepare_that_is_no_longer_wanted_is_ended_with_its_children(host, repo, tmp_path, end):
    configure(repo, f"sleep 100 & echo $! > {tmp_path}/pid; wait")
    host.approve(repo)
    pid = int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    if end == "the host stops":
        host.restart()
    else:
        configure(repo)
        host.approve(repo)
        until(host.prepared)
    until(lambda: not is_alive(pid))


def test_nothing_is_prepared_on_a_nearly_full_disk_or_kept_over_the_budget(host, repo, runs):
    (host.home / "host.toml").write_text("spare_reserve_gb = 1000000")
    configure(repo, "head -c 3000000 /dev/urandom > out")
    host.approve(repo)
    host.keep_up(repo)
    assert runs() == []
    (host.home / "host.toml").write_text("spare_budget_gb = 0.002")
    host.keep_up(repo)
    until(lambda: runs() and not os.path.exists(runs()[0]))
    host.keep_up(repo)
    assert (len(runs()), host.prepared()) == (1, [])


def test_outside_code_is_never_prepared_ahead(host, repo, runs):
    configure(repo)
    git(repo, "switch", "--detach")
    git(repo, "update-ref", "refs/pull/7/head", commit(repo, {"strangers": ""}))
    host.approve(repo)
    host.keep_up(repo)
    assert (runs(), host.workspaces.spares.listing()) == ([], [])
    git(repo, "switch", "main")
    host.keep_up(repo)
    until(host.prepared)
    review = host.new(base="pull/7/head")
    git(repo, "switch", "--detach", "refs/pull/7/head")
    host.keep_up(repo)
    assert (host.settled(review), (host.path(review) / "out").exists(), len(runs())) == ("needs_trust", False, 1)


def test_a_create_without_setup_gets_nothing_of_prepares(host, repo):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    assert not (host.path(host.new(activate=False)) / "out").exists()


@pytest.mark.parametrize("expired", [False, True])
def test_a_restored_worktree_is_prepared_again_only_if_its_dependencies_expired(host, repo, expired):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    host.delete(host.new())
    if expired:
        inventory = host.workspaces.store.inventory
        inventory.load(*inventory.ids()).write(Mark.EXPIRED, ["node_modules"])
    restored = host.restore_only_entry()
    if not expired:
        host.call(Activate(restored))
    until(lambda: host[restored].activation and host[restored].activation.setup == "done")
    assert host.ran(restored) == (["prepare"] if expired else [])


def test_the_link_stays_when_the_repository_is_let_go(host, repo, runs):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    path = host.path(host.new())
    host.call(Unregister(host.repo_id))
    until(lambda: not list(host.home.glob("spares/*/used")))
    assert Path(runs()[0]).resolve() == path


def test_the_pool_grows_after_misses_up_to_four_and_shrinks_when_idle(host, repo):
    configure(repo)
    host.approve(repo)
    until(host.prepared)
    together = threading.Barrier(6)
    host.on_stage = lambda verb, stage: stage == "checkout" and together.wait(30)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(host.new, "abcdef"))
    until(lambda: len(host.prepared()) == 4)
    host.keep_up(repo)
    assert len(host.prepared()) == 4
    (host.home / "host.toml").write_text("spare_idle_minutes = 0")
    host.keep_up(repo)
    assert len(host.prepared()) == 1


def test_every_repository_gets_one_spare_before_any_gets_two():
    demands = {"old": Demand(1, size_bytes=3), "busy": Demand(2, count=4, size_bytes=3)}
    assert share_out(demands, 10) == {"old": 1, "busy": 2}


def test_copied_build_output_does_not_pass_for_a_spares_own(host, repo):
    makefile = "build/out: in\n\tmkdir -p build; cp in build/out\n"
    commit(repo, {".stead.toml": 'copy = ["build"]', ".gitignore": "build\n", "Makefile": makefile, "in": "committed"})
    host.approve(repo)
    until(host.workspaces.spares.listing)
    write(repo, {"in": "uncommitted"})
    subprocess.run(["make"], cwd=repo, check=True)
    path = host.path(host.new())
    assert (path / "build/out").read_text() == "uncommitted"
    subprocess.run(["make"], cwd=path, check=True)
    assert (path / "build/out").read_text() == "committed"


@pytest.mark.parametrize("copier", ["setup", "a script that setup calls", "a hook"])
def test_build_output_that_a_script_copies_does_not_pass_for_a_spares_own(host, repo, copier):
    copy = f"cp -Rp {repo}/build . && make"
    setup = {"setup": copy, "a script that setup calls": "sh ./copy.sh", "a hook": "true"}[copier]
    if copier == "a hook":
        write_script(repo / ".git/hooks/post-checkout", copy)
    files = {"Makefile": "build/out: in\n\tmkdir -p build; cp in build/out\n", "in": "committed", "copy.sh": copy}
    commit(repo, {".stead.toml": f'[scripts]\nsetup = "{setup}"', ".gitignore": "build\n", **files})
    host.approve(repo)
    (spare,) = until(host.workspaces.spares.listing)
    inode = (spare.path / "work/tree/in").stat().st_ino
    write(repo, {"in": "uncommitted"})
    subprocess.run(["make"], cwd=repo, check=True)
    path = host.path(work := host.new())
    assert (host.settled(work), (path / "build/out").read_text()) == ("done", "committed")
    assert ((path / "in").stat().st_ino, git(path, "status", "--porcelain")) == (inode, "")


def test_new_branches_start_from_the_base_in_the_settings_which_is_fetched_first(host, repo, tmp_path):
    git(tmp_path, "clone", repo, clone := tmp_path / "clone")
    write(clone, {".stead.toml": 'base = "origin/main"'})
    git(clone, "branch", "existing")
    old = git(clone, "rev-parse", "HEAD")
    host.approve(clone)
    new = commit(repo, {"later": ""})
    specs = ({}, {"branch": "fresh"}, {"branch": "existing"}, {"base": "HEAD"})
    assert [git(host.path(host.new(**spec)), "rev-parse", "HEAD") for spec in specs] == [new, new, old, old]
