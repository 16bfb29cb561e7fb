import json
import operator
import os
import queue
import threading
import typing
from contextlib import suppress

import msgspec
import pytest

from stead import Change, Closed, Snapshot, TaskChanged, WorkspaceChanged, WorkspaceStatus
from stead.desktopnode.events import subscriptions
from stead.desktopnode.storage.journal import JournalEntry
from tests.support.git import write
from tests.support.many_workspaces import copy_workspace
from tests.support.waiting import until


class Replica:
    """What an app would hold that knows of the desktop only through events."""

    def __init__(self):
        self.events, self.held = [], {}

    def __call__(self, event):
        held = {} if isinstance(event, Snapshot) else dict(self.held)
        for change in event.changes if isinstance(event, Snapshot) else [event]:
            *key, value = msgspec.structs.astuple(change)
            held[type(change), *key] = value
        self.held = {key: value for key, value in held.items() if value}
        self.events.append(event)

    def of(self, event_type):
        return [value for key, value in self.held.items() if key[0] is event_type]

    def workspace(self, task):
        return self.held.get((WorkspaceChanged, task.host, task.workspace_id))

    def timeless(self):
        return {
            key: msgspec.structs.replace(value, observed_at=None) if hasattr(value, "observed_at") else value
            for key, value in self.held.items()
        }


def follow(desk, **options):
    replica = Replica()
    replica.unsubscribe = desk.subscribe(replica, with_current=True, **options)
    until(lambda: replica.events)
    return replica


def assert_catches_up(replica, desk):
    def is_current():
        fresh = follow(desk)
        fresh.unsubscribe()
        differences[:] = [(fresh.timeless(), replica.timeless())]
        return operator.eq(*differences[0])

    differences = []
    with suppress(AssertionError):
        until(is_current)
    expected, held = differences[0]
    assert held == expected


def test_events_alone_keep_a_replica_equal_to_the_desktop(site, repo):
    desk = site.desk
    replica = follow(desk)
    project = desk.projects.add(repo, host=site.host)
    task = desk.tasks.create(project.id, "fix login")
    for step in (
        lambda: desk.tasks.create(project.id, "in place", in_place=True),
        lambda: desk.tasks.rename(task.id, "fix logout"),
        lambda: desk.projects.rename(project.id, "shop"),
        lambda: desk.processes.wait(desk.processes.start(task.workspace_id, ["true"]).id),
        lambda: (desk.processes.remove(desk.processes.list()[0].id), desk.sync()),
        lambda: desk.conversations.append(desk.conversations.create(task.id, "chat").id, "user", "hello"),
        lambda: desk.automations.create(project.id, "nightly", "0 3 * * *", ["true"], host=site.host),
        lambda: desk.automations.wait_run(desk.automations.run_now(desk.automations.list()[0].id).id),
        lambda: (desk.tasks.rename(task.id, "fix both"), desk.projects.rename(project.id, "store")),
        site.stop_host,
        lambda: desk.tasks.delete(task.id),
        lambda: (site.start_host(), desk.sync()),
        lambda: desk.trash.restore(task.id),
        lambda: (desk.projects.delete(project.id), desk.sync()),
    ):
        step()
        assert_catches_up(replica, desk)
    kinds = {type(event) for event in replica.events[1:]}
    assert kinds == set(typing.get_args(Change))


def test_a_saved_file_becomes_an_event_about_its_workspace_alone(desk, project):
    task = desk.tasks.create(project.id, "edit")
    desk.tasks.create(project.id, "quiet")
    desk.refresh()
    replica = follow(desk)
    with open(f"{replica.workspace(task).path}/new.txt", "w") as file:
        file.write("one\ntwo\n")
    until(lambda: replica.workspace(task).git.lines_added == 2)
    assert {(type(event), event.id) for event in replica.events[1:]} == {(WorkspaceChanged, task.workspace_id)}


def test_a_commit_by_another_process_is_an_event_that_prints_as_json(stead, desk, project):
    task = desk.tasks.create(project.id, "old")
    replica = follow(desk)
    stead("task", "rename", "old", "new")
    until(lambda: replica.workspace(task).name == "new")
    printed = [json.loads(msgspec.json.encode(event)) for event in replica.events]
    assert printed[0]["event"] == "snapshot"
    assert [each["task"]["name"] for each in printed if each["event"] == "task"] == ["new"]


def test_a_create_that_returns_at_once_reports_its_stages(desk, project, repo, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    write(repo, {".git/hooks/post-checkout": f"#!/bin/sh\ncat {gate}\n"})
    os.chmod(repo / ".git/hooks/post-checkout", 0o755)
    replica = follow(desk)
    task = desk.tasks.create(project.id, "slow", wait=False)
    with open(gate, "w"):
        until(lambda: replica.workspace(task) and replica.workspace(task).stage)
        assert replica.workspace(task).status is WorkspaceStatus.CREATING
    until(lambda: replica.workspace(task).status is WorkspaceStatus.READY)


def test_one_change_costs_the_database_the_same_among_many_rows(local_site, desk, project):
    workspace = desk.workspaces.get(desk.tasks.create(project.id, "fix").workspace_id)
    local_site.stop_host()
    entries = [
        JournalEntry("resource:workspace", "local", workspace.id),
        JournalEntry("task", None, workspace.tasks[0].id),
    ]

    def steps():
        counted, store = [], desk.core.store
        with store.write():  # so that the reads use a connection that no other thread does
            store._writer.set_progress_handler(lambda: bool(counted.append(1)), 1)
            assert len(desk._new_event_reader().changes(entries)) == 2
            store._writer.set_progress_handler(None)
        return len(counted)

    among_few = steps()
    copy_workspace(desk, workspace, 1000)
    assert steps() < 2 * among_few


def test_a_stuck_or_failing_subscriber_harms_no_one_and_gets_the_latest_state(desk, project, caplog):
    task = desk.tasks.create(project.id, "0", in_place=True)
    release, names = threading.Event(), []

    def stuck(event):
        release.wait()
        if isinstance(event, TaskChanged):
            names.append(event.task.name)

    desk.subscribe(stuck)
    desk.subscribe(lambda event: 1 / 0)
    replica = follow(desk)
    for number in range(1, 31):
        desk.tasks.rename(task.id, str(number))
    until(lambda: replica.of(TaskChanged)[0].name == "30")
    release.set()
    until(lambda: names[-1:] == ["30"])
    assert len(names) <= 2
    until(lambda: caplog.text.count("A subscriber failed") > 1)


def test_a_subscriber_that_falls_far_behind_gets_a_snapshot(desk, project, monkeypatch):
    monkeypatch.setattr(subscriptions, "MAX_MARKS", 5)
    deliveries, replica = queue.SimpleQueue(), Replica()
    desk.subscribe(replica, with_current=True, dispatch=deliveries.put)
    first = deliveries.get(timeout=30)
    for number in range(20):
        desk.tasks.create(project.id, str(number), in_place=True)
    assert deliveries.empty()
    first()
    deliveries.get(timeout=30)()
    assert [type(event) for event in replica.events] == [Snapshot, Snapshot]
    assert len(replica.of(TaskChanged)) == 20


def test_a_dispatcher_decides_the_thread_and_delivers_nothing_after_unsubscribing(desk, project):
    deliveries, threads = queue.SimpleQueue(), []
    unsubscribe = desk.subscribe(
        lambda event: threads.append(threading.current_thread()), with_current=True, dispatch=deliveries.put
    )
    deliveries.get(timeout=30)()
    desk.projects.rename(project.id, "shop")
    late = deliveries.get(timeout=30)
    unsubscribe()
    late()
    assert threads == [threading.current_thread()]


def test_a_callback_may_call_the_api_and_close_the_node(local_site, project):
    desk, made = local_site.open_desk(), queue.SimpleQueue()

    def on_change(event):
        task = desk.tasks.create(project.id, "from a callback")
        desk.close()
        made.put((task, threading.current_thread()))

    desk.subscribe(on_change, with_current=True)
    task, thread = made.get(timeout=30)
    assert (task.name, thread.name) == ("from a callback", "stead-events")
    until(lambda: not thread.is_alive())
    assert made.empty()
    with pytest.raises(Closed):
        desk.subscribe(print)
