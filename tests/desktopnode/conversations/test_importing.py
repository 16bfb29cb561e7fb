"""The tests report from their own process, as a child of the agent would."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stead import MAX_MESSAGE_CHARS, DesktopNode, HostUnreachable, NotFound, TooLarge, _reporting, report_said
from stead.hostnode.processes import table
from tests.support.waiting import until


class Talk:
    def __init__(self, site, repo, monkeypatch, **options):
        self.site, desk = site, site.desk
        self.task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, "work", **options)
        self.process = desk.agents.start(self.task.id, ["sh", "-c", "cat"], prompt="zebracorn")
        self.id = desk.agents.conversation(self.task.id).id
        self.folder = site.host_home / "host" / "processes" / self.process.id
        monkeypatch.setenv(_reporting.FOLDER_VARIABLE, str(self.folder))

    def texts(self):
        return [each.text for each in self.site.desk.conversations.messages(self.id, after=1, limit=1000)]

    def goes_quiet(self):
        """From here on the desktop imports only when it is asked to."""
        self.site.desk.close()
        self.site.desk = DesktopNode.open(self.site.desk_home, nats_url=self.site.url, local_host=False, connect=False)
        return self.site.desk

    def traces(self, word):
        homes = {self.site.host_home, self.site.desk_home}
        files = (path for home in homes for path in home.rglob("*") if path.is_file())
        # Another program reads them, since closing a file here would drop this process's SQLite locks.
        return subprocess.run(["grep", "-ls", word, *files], capture_output=True, text=True).stdout.split()


@pytest.fixture
def talk(local_site, repo, monkeypatch):
    return Talk(local_site, repo, monkeypatch)


def test_messages_of_any_size_arrive_live_and_after_an_absence(site, repo, monkeypatch):
    talk = Talk(site, repo, monkeypatch)
    report_said("assistant", "live")
    until(lambda: talk.texts() == ["live"])
    site.stop_host()
    assert site.desk.conversations.collect() == [site.host]
    with pytest.raises(HostUnreachable):
        site.desk.conversations.collect_all_of(talk.task.id)
    site.desk.close()
    site.desk = None
    texts = ["first", "a€😀" * (MAX_MESSAGE_CHARS // 3), "same", "same"]
    for text in texts:
        report_said("assistant", text)
    site.start_host()
    site.restart_desk()
    until(lambda: len(talk.texts()) == 5)
    assert talk.texts() == ["live", *texts]
    until(lambda: not any(path.stat().st_size for path in (talk.folder / "said").glob("5")))


def test_many_reporters_and_two_desktops_on_one_file_keep_each_message_once(local_site, closing, talk):
    closing(local_site.open_desk())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda who: [report_said("assistant", f"{who} {number}") for number in range(40)], "abc"))
    local_site.desk.conversations.collect_all_of(talk.task.id)
    assert sorted(talk.texts(), key=lambda text: text[0]) == [f"{who} {n}" for who in "abc" for n in range(40)]


KILLED_DESKTOP = """
import os, signal, sys
from stead import DesktopNode
from stead.desktopnode.conversations.import_states import ImportStates

desk = DesktopNode.open(sys.argv[1], local_host=False, connect=False)
call, die = desk._connector.call, lambda *_: os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[2] == "before the commit":
    ImportStates.advance = die
desk._connector.call = lambda host, verb: die() if verb.verb == "process.drop-said" else call(host, verb)
desk.conversations.collect()
"""


@pytest.mark.parametrize("when", ["before the commit", "after it"])
def test_an_import_that_was_killed_is_finished_by_the_next(talk, when):
    talk.goes_quiet()
    for text in ("zebracorn", "one", "zebracorn"):
        report_said("user", text)
    killed = subprocess.run([sys.executable, "-c", KILLED_DESKTOP, talk.site.desk_home, when])
    assert killed.returncode == -signal.SIGKILL and bool(talk.texts()) == (when == "after it")
    talk.goes_quiet().refresh()
    assert talk.texts() == ["one", "zebracorn"]
    assert [path.stat().st_size for path in (talk.folder / "said").iterdir()] == [0]


def test_a_process_is_not_evicted_before_its_messages_are_imported(talk, monkeypatch):
    monkeypatch.setattr(table, "_FINISHED_LIMIT", 0)
    monkeypatch.setattr(table, "_RECENT_LIMIT", 0)
    desk = talk.goes_quiet()
    report_said("assistant", "last words")
    desk.processes.stop(talk.process.id)
    evicted = desk.agents.start(talk.task.id, ["true"])
    desk.processes.wait(evicted.id)
    desk.agents.start(talk.task.id, ["true"])
    until(lambda: not (talk.folder.parent / evicted.id).exists())
    desk.conversations.collect()
    assert talk.texts() == ["last words"]


def test_removing_a_process_keeps_what_it_said(talk):
    desk = talk.goes_quiet()
    report_said("assistant", "last words")
    desk.processes.remove(talk.process.id)
    desk.sync()
    assert talk.texts() == ["last words"] and not talk.folder.exists()


def test_removing_a_process_while_its_host_is_away_keeps_what_it_said(site, repo, monkeypatch):
    talk = Talk(site, repo, monkeypatch)
    site.stop_host()
    report_said("assistant", "last words")
    talk.goes_quiet().processes.remove(talk.process.id)
    site.desk.close()
    site.desk = None
    site.start_host()
    site.desk = DesktopNode.open(site.desk_home, nats_url=site.url, local_host=False, connect=False)
    site.desk.sync()
    assert talk.texts() == ["last words"] and not talk.folder.exists()


@pytest.mark.parametrize("in_place", [False, True])
def test_messages_come_back_with_a_deleted_task(local_site, repo, monkeypatch, in_place):
    talk = Talk(local_site, repo, monkeypatch, in_place=in_place)
    desk = talk.goes_quiet()
    report_said("assistant", "before the delete")
    desk.tasks.delete(talk.task.id)
    desk.sync()
    desk.trash.restore("work")
    desk.conversations.collect()
    assert talk.texts() == ["before the delete"]


@pytest.mark.parametrize("erased", ["conversation", "trash", "trash in place"])
def test_erasing_takes_the_hosts_copy(local_site, repo, monkeypatch, erased):
    talk = Talk(local_site, repo, monkeypatch, in_place=erased == "trash in place")
    desk = talk.goes_quiet()
    report_said("assistant", "zebracorn " * 50_000)
    desk.conversations.collect()
    report_said("assistant", "zebracorn, not imported")
    assert talk.traces("zebracorn")
    if erased == "conversation":
        desk.conversations.delete(talk.id)
    else:
        desk.tasks.delete(talk.task.id)
        desk.sync()
        desk.trash.empty()
    desk.sync()
    assert desk.conversations.search("zebracorn") == []
    desk.close()
    assert talk.traces("zebracorn") == []


def test_a_damaged_message_is_passed_over_and_a_newer_one_is_left(talk):
    desk = talk.goes_quiet()
    (talk.folder / "said" / "1").write_bytes(b"\xff{")
    (talk.folder / "said" / "2").write_text('{"version": 1, "at": 2e9, "role": "\\n", "text": "no role"}')
    report_said("assistant", "whole")
    (newer := talk.folder / "said" / "4").write_text('{"version": 2}')
    desk.conversations.collect()
    assert (talk.texts(), newer.read_text()) == (["whole"], '{"version": 2}')


def test_a_report_that_cannot_be_kept_is_refused(talk, monkeypatch):
    desk = talk.goes_quiet()
    monkeypatch.setattr(_reporting, "MAX_KEPT_MESSAGES", 2)
    report_said("assistant", "one")
    report_said("assistant", "two")
    with pytest.raises(TooLarge, match="keeps up to 2 messages"):
        report_said("assistant", "three")
    desk.conversations.collect()
    report_said("assistant", "four")
    desk.conversations.collect()
    assert talk.texts() == ["one", "two", "four"]

    monkeypatch.setenv("STEAD_CONVERSATION_ID", talk.id)
    other = desk.processes.start(talk.task.workspace_id, ["true"])
    monkeypatch.setenv(_reporting.FOLDER_VARIABLE, str(talk.folder.parent / other.id))
    with pytest.raises(NotFound, match="no conversation"):
        report_said("assistant", "to nobody")
