import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from stead import DesktopNode, InvalidInput, NameTaken, NotFound, OutcomeUnknown
from stead.desktopnode.automations import runs, scheduler
from stead.messages.process import PROCESS, StartProcess
from tests.support.fixtures import STEAD
from tests.support.git import commit, git
from tests.support.waiting import until

HOURLY = "0 * * * *"


class Wall:
    """The wall clock of some desktops, which moves only when it is told to."""

    def __init__(self):
        self.desks = []
        self.move("2027-06-01T08:30Z")

    def hang_in(self, desk):
        desk.automations._table.wall_clock = lambda: self.now
        self.desks.append(desk)
        return desk

    def move(self, to):
        """Returns once every occurrence that is due then has been claimed."""
        self.now = datetime.fromisoformat(to).timestamp()
        firing = [desk.automations for desk in self.desks if desk.automations._scheduler]
        for automations in firing:
            automations._scheduler.tick()
        until(lambda: not any(each._scheduler.is_firing and each._table.due() for each in firing))


@pytest.fixture
def wall(desk):
    wall = Wall()
    wall.hang_in(desk)
    return wall


@pytest.fixture
def add(desk, project):
    def add(command=("true",), schedule=HOURLY, name="job", time_zone="UTC", **options):
        return desk.automations.create(project.id, name, schedule, command, time_zone=time_zone, **options)

    return add


class Gate:
    """A command that waits until the test opens it, and then exits with the code given."""

    def __init__(self, path):
        self.path = path
        self.command = [
            "sh",
            "-c",
            'touch "$0.reached"; until [ -s "$0" ]; do sleep 0.02; done; exit $(cat "$0")',
            path,
        ]

    def wait_reached(self):
        until(self.path.with_suffix(".reached").exists)

    def open(self, code=0):
        self.path.write_text(str(code))

    def hold_checkouts(self, repo, named):
        hook = repo / ".git/hooks/post-checkout"
        hook.write_text(f"#!/bin/sh\ncase $PWD in */{named}*) exec sh -c '{self.command[2]}' '{self.path}';; esac\n")
        hook.chmod(0o755)


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


def finished(desk, automation):
    """Its runs, oldest first, once each has ended."""
    return [desk.automations.wait_run(run.id, 60) for run in reversed(desk.automations.history(automation.id))]


def story(desk, automation):
    return [(run.cause, run.status) for run in finished(desk, automation)]


def test_a_run_makes_a_task_and_follows_its_command_to_the_exit_code(site, repo, gate):
    desk = site.desk
    git(repo, "branch", "stable")
    commit(repo, {"newer": ""})
    project = desk.projects.add(repo, host=site.host)
    automation = desk.automations.create(project.id, "a; rm b", "@daily", gate.command, base="stable", paused=True)
    run = desk.automations.run_now(automation.id)
    assert (run.status, run.host, run.ended_at) == ("running", site.host, None)
    gate.open(3)
    run = desk.automations.wait_run(run.id)
    assert (run.status, run.exit_code, run.error) == ("failed", 3, None)
    task = desk.tasks.get(run.task_id)
    assert task.name.startswith("a; rm b 2") and desk.processes.get(run.process_id).workspace_id == task.workspace_id
    assert desk.workspaces.get(task.workspace_id).git.head == git(repo, "rev-parse", "stable")
    gate.open(0)
    again = desk.automations.wait_run(desk.automations.run_now(automation.id).id)
    assert (again.status, again.exit_code, len(desk.tasks.list())) == ("succeeded", 0, 2)


def test_it_fires_only_while_a_desktop_has_opted_in(desk, wall, add):
    automation = add()
    desk.automations.wait_run(desk.automations.run_now(automation.id).id)
    wall.move("2027-06-01T09:00:01Z")
    assert desk.automations.get(automation.id).next_run_at == automation.next_run_at
    desk.automations.start()
    wall.move("2027-06-01T09:00:02Z")
    assert story(desk, automation) == [("manual", "succeeded"), ("schedule", "succeeded")]


@pytest.mark.parametrize(
    ("times", "due"),
    [
        (["03-28T00:59", "03-28T01:00", "03-28T01:30", "03-29T00:30"], ["03-28T01:00", "03-29T00:30"]),
        (["10-31T00:29", "10-31T00:30", "10-31T01:10", "10-31T01:30", "11-01T01:30"], ["10-31T00:30", "11-01T01:30"]),
    ],
    ids=["02:30 is left out", "02:30 comes twice"],
)
def test_it_runs_once_on_the_night_the_clocks_change(desk, wall, add, times, due):
    wall.move(f"2027-{times[0]}Z")
    automation = add(schedule="30 2 * * *", time_zone="Europe/Berlin")
    desk.automations.start()
    for time in times:
        wall.move(f"2027-{time}Z")
        finished(desk, automation)
    assert [f"{run.due_at:%m-%dT%H:%M}" for run in finished(desk, automation)] == due
    assert story(desk, automation) == [("schedule", "succeeded")] * 2


def test_a_long_sleep_gives_one_catch_up_run_and_a_clock_set_back_gives_none(desk, wall, add):
    automation = add()
    desk.automations.start()
    for time in ("2027-06-09T12:20Z", "2027-06-09T11:30Z", "2027-06-09T12:00Z"):
        wall.move(time)
    assert story(desk, automation) == [("catch_up", "succeeded")]
    assert f"{desk.automations.get(automation.id).next_run_at:%d %H:%M}" == "09 13:00"


def test_a_machine_that_has_just_woken_is_given_time_to_find_its_network(desk, wall, add):
    automation = add()
    desk.automations.start()
    ticker = desk.automations._scheduler
    with ticker._ticking:
        ticker._ticked_at -= 3600
        wall.now += 3600
    ticker.tick()
    assert not ticker._claims and desk.automations.history(automation.id) == []
    ticker._awake_at -= scheduler._WAKING_S
    until(lambda: desk.automations.history(automation.id))


def test_desktops_that_race_for_an_occurrence_run_it_once(local_site, closing, desk, wall, add):
    automation = add()
    desks = [desk, *(wall.hang_in(closing(local_site.open_desk())) for _ in range(3))]
    wall.move("2027-06-01T09:00Z")
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda each: each.automations._firing.claim_due(automation.id), desks))
    assert [claim for claim in claims if claim] == [run.id for run in desk.automations.history(automation.id)] != []


def test_two_watching_commands_share_one_catch_up_run(stead, desk, wall, add):
    wall.move("2001-01-01T00:00Z")
    automation = add(schedule="0 0 29 2 *")
    watchers = [subprocess.Popen([*STEAD, "sync", "--watch"], stderr=subprocess.PIPE, text=True) for _ in range(2)]
    try:
        assert all(any("Watching" in line for line in watcher.stderr) for watcher in watchers)
        until(lambda: desk.automations.history(automation.id))
        assert story(desk, automation) == [("catch_up", "succeeded")]
    finally:
        for watcher in watchers:
            watcher.terminate()
            watcher.communicate()
    assert len(desk.tasks.list()) == len(desk.automations.history(automation.id)) == 1


def test_an_unreachable_host_fails_the_run_and_nothing_runs_when_it_is_back(site, repo):
    desk = site.desk
    automation = desk.automations.create(desk.projects.add(repo, host=site.host).id, "job", "@yearly", ["true"])
    site.stop_host()
    run = desk.automations.run_now(automation.id)
    assert (run.status, run.error.code, run.task_id, run.task_name) == ("failed", "host-unreachable", None, None)
    site.start_host()
    desk.sync()
    assert desk.automations.history(automation.id) == [run]
    assert desk.tasks.list() == desk.processes.list() == []


def test_an_overlap_is_skipped_and_the_bounded_history_keeps_the_open_run(monkeypatch, desk, wall, add, gate):
    monkeypatch.setattr(runs, "KEPT_RUNS", 3)
    automation = add(gate.command)
    desk.automations.start()
    for hour in range(9, 16):
        wall.move(f"2027-06-01T{hour:02}:00Z")
    gate.open()
    history = finished(desk, automation)
    assert [(run.number, run.status) for run in history] == [(1, "succeeded"), *((n, "skipped") for n in (5, 6, 7))]
    assert history[-1].error.message == "Run 1 had not ended." and len(desk.tasks.list()) == 1


def test_a_slow_create_delays_no_other_automation(tmp_path, desk, repo, wall, add, gate):
    gate.hold_checkouts(repo, "slow")
    slow = add(name="slow")
    other_repo = tmp_path / "other"
    git(tmp_path, "clone", "--quiet", repo, other_repo)
    quick = desk.automations.create(desk.projects.add(other_repo).id, "quick", "5 * * * *", ["true"], time_zone="UTC")
    desk.automations.start()
    wall.move("2027-06-01T09:00Z")
    gate.wait_reached()
    wall.move("2027-06-01T09:05Z")
    assert story(desk, quick) == [("schedule", "succeeded")]
    assert desk.automations.get(slow.id).last_run.status == "starting"
    gate.open()
    assert story(desk, slow) == [("schedule", "succeeded")]


def test_the_lease_is_renewed_for_as_long_as_the_create_takes(monkeypatch, desk, repo, add, gate):
    monkeypatch.setattr("stead.desktopnode.automations.firing._RENEWALS_PER_LEASE", 2000)
    gate.hold_checkouts(repo, "job")
    automation = add()
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(desk.automations.run_now, automation.id)
        gate.wait_reached()
        first = desk.core.store.value("SELECT until FROM run_leases")
        until(lambda: desk.core.store.value("SELECT until FROM run_leases") > first)
        gate.open()
        assert started.result().process_id


def test_a_command_that_ends_while_no_desktop_runs_is_settled_and_is_no_overlap(local_site, home, closing, add, gate):
    automation = add(gate.command)
    run = local_site.desk.automations.run_now(automation.id)
    local_site.desk.close()
    gate.open(5)
    until(lambda: local_site.node.core.registry.of(PROCESS).get(run.process_id).exit_code == 5)
    desk = closing(DesktopNode.open(home, local_host=False, connect=False))
    assert desk.automations.get_run(run.id).status == "running"
    desk.automations.run_now(automation.id)
    assert [(run.status, run.exit_code) for run in finished(desk, automation)] == [("failed", 5)] * 2


def test_a_run_whose_desktop_is_killed_while_it_starts_fails_once_its_lease_runs_out(desk, repo, add, gate):
    gate.hold_checkouts(repo, "job")
    automation = add()
    with subprocess.Popen([*STEAD, "automation", "run", "job"]) as command:
        gate.wait_reached()
        command.kill()
    gate.open()
    assert desk.automations.get(automation.id).last_run.status == "starting"
    desk.core.store.change("UPDATE run_leases SET until = until - ?", runs.LEASE_S)
    (run,) = finished(desk, automation)
    assert (run.status, run.error.code, run.task_id) == ("failed", "closed", desk.tasks.list()[0].id)
    assert desk.processes.list() == []


@pytest.mark.parametrize("arrived", [True, False])
def test_a_start_that_got_no_answer_ends_as_the_host_later_tells(monkeypatch, desk, add, arrived):
    call = desk._connector.call

    def unanswered(host, verb, **options):
        if not isinstance(verb, StartProcess):
            return call(host, verb, **options)
        held.append(verb)
        raise OutcomeUnknown("No answer.")

    held = []
    monkeypatch.setattr(desk._connector, "call", unanswered)
    run = desk.automations.run_now(add().id)
    assert run.status == "starting"
    if arrived:
        call("local", *held)
    else:
        desk.core.store.change("UPDATE run_leases SET until = until - ?", runs.LEASE_S)
    assert desk.automations.wait_run(run.id, 60).status == ("succeeded" if arrived else "failed")
    until(lambda: bool(desk.processes.get(run.id)) == arrived)


@pytest.mark.parametrize(
    ("files", "options", "code"),
    [
        ({}, {"base": "no-such-ref"}, "unknown-ref"),
        ({}, {"command": ["no-such-program"]}, "process-failed"),
        ({".stead.toml": "[scripts]\nsetup = 'true'\n"}, {}, "needs-trust"),
    ],
)
def test_a_run_that_cannot_start_says_why(desk, repo, add, files, options, code):
    commit(repo, files)
    run = desk.automations.wait_run(desk.automations.run_now(add(**options).id).id)
    assert (run.status, run.error.code) == ("failed", code)


def test_a_run_fails_when_its_task_is_deleted_under_it(desk, add, gate):
    run = desk.automations.run_now(add(gate.command).id)
    desk.tasks.delete(run.task_id)
    assert desk.automations.wait_run(run.id, 60).status == "failed"


def test_a_pause_drops_what_falls_due_and_an_edit_keeps_the_pause(desk, wall, add):
    automations, automation = desk.automations, add()
    automations.start()
    automations.pause(automation.id)
    wall.move("2027-06-01T12:10Z")
    edited = automations.edit(automation.id, schedule="0 15 * * *", time_zone="asia/tokyo", command=["echo", "\udcff"])
    assert (edited.paused, edited.name, edited.command) == (True, "job", ("echo", "\udcff"))
    assert f"{automations.resume(automation.id).next_run_at:%d %H:%M}" == "02 06:00"
    assert automations.history(automation.id) == []


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"schedule": "often"}, InvalidInput),
        ({"time_zone": "Nowhere"}, InvalidInput),
        ({"command": "make test"}, InvalidInput),
        ({"command": []}, InvalidInput),
        ({"host": "nowhere"}, NotFound),
        ({"name": "taken"}, NameTaken),
    ],
)
def test_a_wrong_create_or_edit_changes_nothing(desk, add, change, error):
    existing = [add(paused=True), add(name="taken")]
    with pytest.raises(error):
        add(**{"name": "third"} | change)
    with pytest.raises(error):
        desk.automations.edit(existing[0].id, base="other", **change)
    assert desk.automations.list() == existing


def test_a_plain_folder_is_refused_at_once_and_not_at_the_first_run(desk, tmp_path):
    (tmp_path / "notes").mkdir()
    with pytest.raises(NotFound, match="not a git repository"):
        desk.automations.create(desk.projects.add(tmp_path / "notes").id, "job", HOURLY, ["true"])


def test_a_run_that_is_stopped_fails_even_if_its_command_exits_with_0(desk, add, gate):
    run = desk.automations.run_now(add(["sh", "-c", 'trap "exit 0" TERM; "$@" & wait', "-", *gate.command]).id)
    gate.wait_reached()
    desk.processes.stop(run.process_id)
    assert desk.automations.wait_run(run.id).status == "failed"


def test_deleting_it_leaves_its_task_and_command_alone(desk, add, gate):
    automation = add(gate.command)
    run = desk.automations.run_now(automation.id)
    desk.automations.delete(automation.id)
    desk.sync()
    assert desk.automations.get(automation.id) is desk.automations.get_run(run.id) is None
    assert desk.tasks.get(run.task_id) and desk.processes.get(run.process_id).is_live


def test_a_project_takes_its_automations_and_conversations_in_one_transaction(desk, project, wall, add):
    automation = add()
    talk = desk.conversations.create(desk.tasks.create(project.id, "fix").id, "plan")
    desk.automations.start()
    with pytest.raises(ZeroDivisionError), desk.core.store.write():
        desk.projects.delete(project.id)
        assert desk.automations.list() == desk.conversations.list() == []
        raise ZeroDivisionError
    assert (desk.automations.list(), desk.conversations.list()) == ([automation], [talk])
    desk.projects.delete(project.id)
    desk.sync()
    wall.move("2027-06-01T12:10Z")
    desk.trash.restore("fix")
    assert desk.conversations.list() == [talk]
    assert [(f"{each.next_run_at:%H:%M}", each.last_run) for each in desk.automations.list()] == [("13:00", None)]


def test_closing_during_a_create_fails_the_run_and_leaves_no_thread(stead, home, repo, gate, closing):
    gate.hold_checkouts(repo, "job")
    before, wall = set(threading.enumerate()), Wall()
    with DesktopNode.open(home, run_automations=True) as desk:
        automation = wall.hang_in(desk).automations.create(desk.projects.add(repo).id, "job", HOURLY, ["true"])
        wall.move("2027-06-01T10:00Z")
        gate.wait_reached()
    assert set(threading.enumerate()) <= before
    gate.open()
    assert closing(DesktopNode.open(home, connect=False)).automations.get(automation.id).last_run.status == "failed"


def test_the_command_manages_an_automation_from_start_to_finish(stead, desk, project, repo):
    exits = [sys.executable, "-c", "raise SystemExit(4)"]
    added = stead.json(
        "automation", "add", "job", "0 3 * * *", "--", *exits, cwd=repo / "src", env={"TZ": "Asia/Tokyo"}
    )
    assert (added["project_id"], added["time_zone"], added["next_run_at"][11:]) == (
        project.id,
        "Asia/Tokyo",
        "18:00:00Z",
    )
    assert "exited with code 4" in stead("automation", "run", "job", "--wait", code=1).stderr
    stead("automation", "edit", "job", "--name", "nightly", "--", "echo", "hello")
    run = stead.json("automation", "run", "nightly", "--wait")
    assert stead("logs", run["id"][:8]).stdout == "hello\n"
    assert [each["exit_code"] for each in stead.json("automation", "history", "nightly")] == [0, 4]
    stead("automation", "pause", "nightly")
    assert "paused    succeeded" in stead("automation", "ls").stdout
    again = stead("automation", "rm", "nightly").stderr.partition("To add it again: stead ")[2]
    assert desk.automations.list() == []
    stead(*shlex.split(again))
    assert [(each.name, each.command) for each in desk.automations.list()] == [("nightly", ("echo", "hello"))]
    assert desk.automations.find("nightly").paused


def test_the_command_exits_with_3_when_the_host_is_away(stead, remote_site, repo):
    remote_site.desk.projects.add(repo, host="box")
    remote_site.stop_host()
    stead("automation", "add", "job", "@daily", "--project", "app", "--", "true")
    assert stead.json("automation", "run", "job", code=3)["error"]["code"] == "host-unreachable"
    assert "unreachable" in stead("automation", "history", "job").stdout
