import os
import threading

import pytest

import stead
from stead import (
    AttentionState,
    HostUnreachable,
    InvalidInput,
    NameTaken,
    NotFound,
    ProcessChanged,
    Severity,
    TerminalSize,
    TimedOut,
    WorkspaceChanged,
)
from stead.hostnode.attention import judging, watcher
from stead.hostnode.processes import table
from tests.support.process_host import shell
from tests.support.waiting import until

WORKING, QUIET, WAITING, FINISHED, FAILED = AttentionState


class Agent:
    """Does what is written to a pipe of its own, which is no input, and needs no host."""

    def __init__(self, site, repo, name="work", **options):
        self.site = site
        desk = site.desk
        self.task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, name)
        os.mkfifo(pipe := repo.parent / f"{name}.orders")
        self._orders = open(pipe, "r+b", buffering=0)  # noqa: SIM115
        self._done = repo.parent / f"{name}.done"
        script = f'while read -r order <&3; do eval "$order"; : > {self._done}; done 3< {pipe}'
        self.id = desk.agents.start(self.task.id, shell(script), **options).id

    def does(self, order):
        self._done.unlink(missing_ok=True)
        self._orders.write(f"{order}\n".encode())
        if not order.startswith("exit"):
            until(self._done.exists)

    @property
    def workspace(self):
        return self.site.desk.workspaces.get(self.task.workspace_id)

    def becomes(self, state, message=None):
        def has_become():
            attention = self.workspace.attention
            return attention and attention.state is state and message in (None, attention.message) and attention

        return until(has_become)

    def types(self, keys):
        self.site.desk.processes.input(self.id).write(keys)


@pytest.fixture
def agent(local_site, repo):
    return Agent(local_site, repo)


def test_a_bell_a_report_and_a_crash_reach_the_mirror(site, repo):
    agent, desk, events = Agent(site, repo), site.desk, []
    desk.subscribe(events.append, with_current=True)
    assert agent.becomes(WORKING).process_id == agent.id
    agent.does(r"printf '\033]9;Allow edit?\007'")
    agent.becomes(WAITING, "Allow edit?")
    assert agent.workspace.severity is Severity.WARNING
    agent.types(b"y")
    agent.becomes(WORKING)

    agent.does(r"""setsid -w sh -c 'sh -c "$STEAD_COMMAND report finished all done"' </dev/null >/dev/null""")
    assert desk.attention.wait(agent.task.workspace_id, timeout_s=30).attention.message == "all done"

    def last_told():
        return [each.workspace.attention for each in events if isinstance(each, WorkspaceChanged)][-1:]

    until(lambda: any(told and told.needs_person and told.message == "all done" for told in last_told()))
    assert desk.attention.mark_seen(agent.task.id) == 1 and agent.workspace.attention.state is QUIET
    until(lambda: [each for each in events if isinstance(each, ProcessChanged)][-1].process.attention.state is QUIET)

    agent.does("exit 3")
    agent.becomes(FAILED, "exit code 3")
    desk.attention.mark_seen(agent.task.workspace_id)
    assert (agent.workspace.attention, agent.workspace.severity) == (None, Severity.OK)


def test_nothing_is_lost_or_repeated_while_the_host_is_down(agent, local_site):
    def restarting(order):
        local_site.stop_host()
        agent.does(order)
        local_site.start_host()

    restarting(r"printf '\a'")
    first = agent.becomes(WAITING)
    restarting(":")
    assert agent.workspace.attention == first
    agent.types(b"y")
    restarting(":")
    assert agent.workspace.attention.state is WORKING

    restarting(r"printf '\a'; $STEAD_COMMAND report finished built")
    local_site.desk.refresh()
    agent.becomes(FINISHED, "built")
    local_site.desk.attention.mark_seen(agent.id)
    restarting(":")
    assert agent.workspace.attention.state is QUIET

    restarting(r"printf '\a'; seq 500")
    agent.becomes(WORKING)
    restarting("exit 1")
    agent.becomes(FAILED)


def test_each_desktop_remembers_what_it_has_seen(remote_site, repo, tmp_path):
    agent = Agent(remote_site, repo)
    agent.does("exit 1")
    agent.becomes(FAILED)
    with stead.DesktopNode.open(tmp_path / "other", nats_url=remote_site.url, local_host=False) as other:
        other.hosts.add(remote_site.host)
        remote_site.desk.attention.mark_seen(agent.id)
        told = until(lambda: other.processes.get(agent.id)).attention
        assert told.state is FAILED and agent.workspace.attention is None


def test_an_absent_hosts_attention_is_never_taken_for_current(agent, local_site):
    attention, work = local_site.desk.attention, agent.task.workspace_id
    with pytest.raises(TimedOut):
        attention.wait(work, timeout_s=0.01)
    agent.does("exit 0")
    agent.becomes(FINISHED)
    local_site.stop_host()
    assert agent.workspace.attention.state is FINISHED and not agent.workspace.reachable
    with pytest.raises(HostUnreachable):
        attention.wait(work)


def test_a_wait_returns_the_one_that_calls_also_after_a_restart(agent, local_site, repo):
    other, found = Agent(local_site, repo, "other"), []
    ids = [each.task.workspace_id for each in (agent, other)]
    waiter = threading.Thread(target=lambda: found.append(local_site.desk.attention.wait(*ids, timeout_s=30)))
    waiter.start()
    agent.does("echo busy; sleep 0.2")
    local_site.stop_host()
    local_site.start_host()
    other.does(r"printf '\a'")
    waiter.join()
    assert [each.name for each in found] == ["other"]


def test_time_and_further_work_end_a_state(local_site, repo, monkeypatch):
    for name, seconds in {"QUIET_AFTER_S": 0.3, "SETTLING_S": 0, "MOVED_ON_S": 0.1}.items():
        monkeypatch.setattr(judging, name, seconds)
    monkeypatch.setattr(watcher, "_LOOK_S", 0.03)
    agent = Agent(local_site, repo)
    agent.becomes(QUIET)
    agent.does(r"printf '\a'; for i in 1 2 3 4 5 6 7 8; do printf '\r| %s' $i; sleep 0.05; done")
    assert agent.workspace.attention.state is WAITING
    agent.does("while sleep 0.03; do echo step; done &")
    agent.becomes(WORKING)


def test_writing_and_ringing_cause_few_deltas(agent, local_site):
    def deltas_of(order):
        before = local_site.desk.core.mirror.cursor("local").revision
        agent.does(order)
        return local_site.desk.core.mirror.cursor("local").revision - before

    agent.does("echo")
    local_site.desk.refresh()
    assert deltas_of(r"for i in $(seq 40); do printf '\033[?25l%s\n\033[?25h' $i; sleep 0.03; done") <= 1
    assert deltas_of(r"for i in $(seq 5000); do printf '\a\033]9;%s\007' $i; done") <= 5
    agent.becomes(WAITING, "5000")


def test_an_agents_failure_and_log_outlast_any_runs(agent, desk, monkeypatch):
    monkeypatch.setattr(table, "_FINISHED_LIMIT", 1)
    monkeypatch.setattr(table, "_RECENT_LIMIT", 1)
    agent.does("echo broke")
    agent.does("exit 2")
    agent.becomes(FAILED)
    for _ in range(3):
        desk.processes.wait(desk.processes.start(agent.task.workspace_id, ["true"]).id)
    until(lambda: len(agent.workspace.processes) == 2)
    assert agent.becomes(FAILED).process_id == desk.agents.get(agent.task.id).id == agent.id
    assert b"broke" in desk.processes.read(agent.id).data


def test_a_task_has_one_agent_and_a_stopped_one_needs_nobody(agent, desk):
    with pytest.raises(NameTaken):
        desk.agents.start(agent.task.id, ["true"])
    agent.does(r"printf '\a'")
    with pytest.raises(InvalidInput, match="list of arguments"):
        desk.agents.restart(agent.task.id, "true")
    assert desk.processes.get(agent.id).is_live
    again = desk.agents.restart(agent.task.id)
    assert again.id != agent.id and again.command == desk.processes.get(agent.id).command
    assert agent.becomes(WORKING).process_id == again.id
    desk.processes.stop(again.id)
    assert agent.workspace.attention is None


def test_other_processes_count_without_an_agent_and_beside_one_only_when_they_ask(desk, project):
    task = desk.tasks.create(project.id, "work")

    def attention_after(script, **options):
        desk.processes.wait(desk.processes.start(task.workspace_id, shell(script), **options).id)
        return desk.workspaces.get(task.workspace_id).attention

    assert attention_after("exit 1", followed=True) is None
    assert attention_after("exit 1").state is attention_after("true").state is FAILED
    agent = desk.agents.start(task.id, ["sleep", "300"])
    assert attention_after("exit 1").process_id == agent.id
    server = desk.processes.start(task.workspace_id, shell(r"printf '\a'; read x"), terminal=TerminalSize())
    assert desk.attention.wait(task.workspace_id, timeout_s=30).attention.process_id == server.id


def test_landing_clears_the_mark(agent, desk):
    agent.does("echo new > file && git add file && git commit -qm work")
    agent.does("exit 0")
    agent.becomes(FINISHED)
    desk.landing.land("work", keep=True)
    assert agent.workspace.attention is None


def test_a_delete_clears_the_mark_for_good(agent, desk):
    agent.does("exit 1")
    agent.becomes(FAILED)
    desk.tasks.delete(agent.task.id)
    with pytest.raises(NotFound):
        desk.attention.wait(agent.task.workspace_id)
    desk.sync()
    desk.trash.restore("work")
    restored = desk.workspaces.find("work")
    assert [each.id for each in restored.processes] == [agent.id] and restored.attention is None


def test_a_report_is_plain_text_and_an_unreadable_one_is_passed_over(agent, home, desk, monkeypatch):
    monkeypatch.setenv("STEAD_PROCESS_FOLDER", str(folder := home / "host/processes" / agent.id))
    stead.report("waiting", "a\x1b[2J\nb\udcff" + "c" * 1000)
    assert agent.becomes(WAITING).message == "a [2J b?" + "c" * 292
    for content in (b"\xff", b'{"version": 2, "at": 1, "state": "finished"}', b'{"version": 1, "state": "odd"}'):
        (folder / "reports/state").write_bytes(content)
        desk.refresh()
        assert agent.workspace.attention.state is WAITING
