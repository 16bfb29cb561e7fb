import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from stead import (
    MAX_MESSAGE_CHARS,
    Ambiguous,
    DesktopNode,
    HostUnreachable,
    InvalidInput,
    NewMessage,
    NotFound,
    TooLarge,
)
from tests.support.waiting import until

STAYS = ["sleep", "600"]


@pytest.fixture
def task(desk, project):
    return desk.tasks.create(project.id, "fix login", in_place=True)


@pytest.fixture
def talks(desk):
    return desk.conversations


@pytest.fixture
def talk(talks, task):
    return talks.create(task.id, "plan", STAYS)


def said(*texts):
    return [("user", text) for text in texts]


def found(talks, query, **options):
    return [hit.message.text for hit in talks.search(query, **options)]


def test_messages_page_in_order_from_either_end(talks, talk, task):
    talks.append(talks.create(task.id, "other").id, "user", "elsewhere")
    assert talks.append(talk.id, "user", "m1").number == 1
    assert talks.append_many(talk.id, said(*(f"m{number}" for number in range(2, 11)))) == range(2, 11)

    def page(**options):
        return [message.text for message in talks.messages(talk.id, limit=3, **options)]

    assert page() == ["m8", "m9", "m10"]
    assert page(before=8) == ["m5", "m6", "m7"]
    assert page(after=0) == page(after=-(2**70)) == ["m1", "m2", "m3"]
    assert page(after=4, before=6) == ["m5"]
    assert page(after=10) == page(before=1) == page(after=2**70) == []


def test_appends_from_two_desktops_each_get_a_number_of_their_own(local_site, closing, talks, talk):
    writers = [talks, closing(local_site.open_desk()).conversations]
    with ThreadPoolExecutor(4) as pool:
        messages = list(pool.map(lambda index: writers[index % 2].append(talk.id, "user", str(index)), range(40)))
    assert sorted(messages, key=lambda message: message.number) == talks.messages(talk.id)
    assert [message.number for message in talks.messages(talk.id)] == list(range(1, 41))


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (("user", "x" * (MAX_MESSAGE_CHARS + 1)), TooLarge),
        (("user", "\udcff"), InvalidInput),
        (("user", b"bytes"), InvalidInput),
        (("two\nlines", "text"), InvalidInput),
        (NewMessage("user", "no zone", datetime(2026, 1, 1)), InvalidInput),
    ],
    ids=["too long", "not Unicode", "not text", "role", "time"],
)
def test_one_bad_message_leaves_the_whole_batch_out(talks, talk, bad, error):
    with pytest.raises(error):
        talks.append_many(talk.id, [("user", "fine"), bad])
    assert talks.get(talk.id) == talk
    assert talks.messages(talk.id) == talks.search("fine") == []


@pytest.mark.parametrize("size", [1, MAX_MESSAGE_CHARS])
def test_a_batch_without_end_is_refused(talks, talk, size):
    with pytest.raises(TooLarge, match="at once"):
        talks.append_many(talk.id, itertools.repeat(("user", "x" * size)))


def test_a_bulk_append_is_one_change_to_tell_of(desk, talks, talk):
    heard = []
    desk.core.journal.listen(heard.append)
    talks.append_many(talk.id, said(*map(str, range(20_000))))
    assert None not in heard
    assert {entry.topic for entries in heard for entry in entries if entry.id == talk.id} == {"conversation", "message"}


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("EXPIRY token", "the token's expiry"),
        ("cafe", "Café au lait"),
        ("数据库", "连接数据库失败"),
        ("किताब", "यह किताब है"),
        ("src/app.py", "edit src/app.py now"),
        ("this OR that", "this or that"),
        ("NOT", "not yet"),
        ('"quoted', 'a "quoted" word'),
        ("text:col* ^ -x NEAR(", "near text: col x"),
        ("nul\0byte", "a nul\0byte"),
        ("'); DROP TABLE messages; --", "drop table messages"),
    ],
)
def test_a_search_is_words_and_never_syntax(talks, talk, query, text):
    talks.append_many(talk.id, said("this", "that", "token", "库数据", "कुतुब", "app src py", "colour", text))
    assert found(talks, query) == [text]


def test_a_search_without_a_word_finds_nothing(talks, talk):
    talks.append(talk.id, "user", "* text")
    assert found(talks, "") == found(talks, '* " ()') == []


def test_an_excerpt_shows_the_word_wherever_it_is(talks, talk):
    talks.append(talk.id, "user", f"{'before ' * 500}the\nNeedle here{' after' * 500}")
    (hit,) = talks.search("(needle)")
    assert "the Needle here" in hit.excerpt and len(hit.excerpt) < 200


def test_a_search_pages_through_exactly_the_conversations_asked_for(desk, project, talks, task):
    other, doomed = (desk.tasks.create(project.id, name, in_place=True) for name in ("other", "doomed"))
    owners = [doomed, task, other, doomed, task, doomed]
    made = [talks.create(owner.id, f"c{index}") for index, owner in enumerate(owners)]
    for number in range(5):
        for each in made:
            talks.append_many(each.id, said(f"word {each.title} {number}", "noise"))
    desk.tasks.delete(doomed.id)

    def everything(**options):
        hits = []
        while page := talks.search("word", after=hits[-1] if hits else None, limit=3, **options):
            hits += page
        return [hit.message.text for hit in hits]

    def of(*titles):
        return [f"word {title} {number}" for title in titles for number in (4, 3, 2, 1, 0)]

    assert everything() == of("c4", "c2", "c1")
    assert everything(task_id=task.id) == of("c4", "c1")
    assert everything(conversation_id=made[2].id) == of("c2")
    assert everything(task_id=doomed.id) == []


def test_paging_searching_and_the_cascade_cost_the_same_for_any_length(desk, project, talks, talk):
    def steps(action):
        """SQLite's own count, in one transaction so that one connection does it all."""
        counted, store = [], desk.core.store
        with store.write():
            store._writer.set_progress_handler(lambda: bool(counted.append(1)), 100)
            action()
            store._writer.set_progress_handler(None)
        return len(counted) * 100

    talks.append(talk.id, "user", "common first")
    long_task = desk.tasks.create(project.id, "long", in_place=True)
    long = talks.create(long_task.id, "long")
    talks.append_many(long.id, said(*(f"common w{number}" for number in range(30_000))))
    for action in (
        lambda: talks.messages(long.id, after=15_000),
        lambda: talks.search("common"),
        lambda: talks.search("common", conversation_id=talk.id),
        lambda: desk.tasks.delete(long_task.id),
        lambda: talks.search("common"),
    ):
        assert steps(action) < 10_000


def test_it_is_found_by_title_task_or_id_and_an_ambiguous_name_lists_candidates(talks, talk, task):
    assert talks.find("plan") == talks.find("fix login") == talks.find("fix login/plan") == talks.find(talk.id[:6])
    talks.create(task.id, "review")
    with pytest.raises(Ambiguous, match="fix login/review"):
        talks.find("fix login")
    assert talks.rename(talk.id, "[bold] 🙂").title == talks.find("[bold] 🙂").title
    with pytest.raises(NotFound):
        talks.find("plan")


def test_an_export_holds_every_message_with_its_time(talks, talk):
    first = NewMessage("assistant", "two\nlines", datetime(2026, 5, 4, 3, 2, 1, tzinfo=UTC))
    talks.append_many(talk.id, [first, *said(*map(str, range(250)))])
    lines = [json.loads(line) for line in talks.export(talk.id, "jsonl")]
    assert lines[0] == {"role": "assistant", "text": "two\nlines", "created_at": "2026-05-04T03:02:01Z"}
    assert [line["text"] for line in lines[1:]] == list(map(str, range(250)))
    assert "".join(talks.export(talk.id)).startswith("# plan\n\n## assistant, 2026-05-04 03:02:01 UTC\n\ntwo\nlines\n")


def test_a_deleted_conversation_leaves_nothing_for_the_next_one_to_inherit(talks, talk, task):
    talks.append(talk.id, "user", "secret")
    talks.delete(talk.id)
    successor = talks.create(task.id, "plan")
    talks.append(successor.id, "user", "fresh")
    assert talks.get(talk.id) is None
    assert (found(talks, "secret"), found(talks, "fresh")) == ([], ["fresh"])


def test_it_starts_and_resumes_in_its_workspace(site, repo):
    desk = site.desk
    task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, "agent")
    script = ["sh", "-c", 'echo "$0 $1 $STEAD_CONVERSATION_ID $STEAD_WORKSPACE_ID"']
    talk = desk.conversations.create(task.id, "plan", [*script, "new", "{id}"], resume_command=[*script, "on", "{id}!"])
    processes = [desk.processes.wait(desk.conversations.start(talk.id, resume=each).id) for each in (False, True)]
    assert [desk.processes.read(process.id).data.decode().split() for process in processes] == [
        ["new", talk.id, talk.id, task.workspace_id],
        ["on", f"{talk.id}!", talk.id, task.workspace_id],
    ]
    assert desk.conversations.get(talk.id).process_ids == tuple(process.id for process in processes)


def test_however_many_start_it_at_once_one_process_carries_it(local_site, closing, desk, talks, talk):
    starters = [talks, closing(local_site.open_desk()).conversations] * 2
    with ThreadPoolExecutor(4) as pool:
        started = {process.id for process in pool.map(lambda each: each.start(talk.id), starters)}
    assert started == {talks.start(talk.id, resume=True).id} == {process.id for process in desk.processes.list()}


def test_a_process_that_ended_unseen_is_not_taken_for_the_one_that_carries_it(local_site, home, closing, task, repo):
    talks = local_site.desk.conversations
    talk = talks.create(task.id, "plan", ["sh", "-c", "until rm go 2>/dev/null; do sleep 0.02; done"])
    first = talks.start(talk.id)
    local_site.desk.close()
    (repo / "go").touch()
    until(lambda: local_site.node.core.registry._entries[first.id].body.exit_code == 0)
    desk = closing(DesktopNode.open(home, local_host=False, connect=False))
    assert desk.processes.get(first.id).is_live
    second = desk.conversations.start(talk.id)
    assert second.is_live and second.id != first.id


def test_with_the_host_away_it_is_read_and_deleted_and_its_process_goes_later(site, repo):
    desk, talks = site.desk, site.desk.conversations
    task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, "agent", in_place=True)
    talk, idle = talks.create(task.id, "plan", STAYS), talks.create(task.id, "idle", STAYS)
    process, bystander = talks.start(talk.id), desk.processes.start(task.workspace_id, STAYS)
    site.stop_host()
    with pytest.raises(HostUnreachable):
        talks.start(idle.id)
    talks.append(talk.id, "user", "offline")
    assert found(talks, "offline") == ["offline"]
    talks.delete(talk.id)
    assert [pending.id for pending in desk.resources.pending()] == [process.id]
    site.start_host()
    until(lambda: desk.processes.get(process.id) is None)
    assert [(each.id, each.is_live) for each in desk.processes.list()] == [(bystander.id, True)]


def test_a_task_takes_its_conversations_and_brings_them_back(desk, project, talks):
    task = desk.tasks.create(project.id, "agent")
    talk = talks.create(task.id, "plan", STAYS)
    talks.append(talk.id, "user", "remember")
    first = talks.start(talk.id)
    desk.tasks.delete(task.id)
    assert talks.list() == talks.search("remember") == []
    until(lambda: not desk.resources.pending())
    desk.trash.restore("agent")
    assert found(talks, "remember") == ["remember"]
    second = talks.start(talk.id, resume=True)
    assert second.is_live and second.id != first.id


def test_restoring_a_task_before_its_host_is_back_spares_the_agent(local_site, desk, talks, talk, task):
    process = talks.start(talk.id)
    local_site.stop_host()
    desk.tasks.delete(task.id)
    assert desk.processes.get(process.id).delete_pending
    desk.trash.restore(task.name)
    local_site.start_host()
    desk.sync()
    assert talks.start(talk.id).id == process.id


def test_deleting_a_task_loads_nothing_that_only_schedules_need(stead, repo):
    stead("new", "quick", cwd=repo)
    imports = stead("rm", "quick", "--yes", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "conversations.cascade" in imports
    assert not [name for name in ("cronsim", "tzlocal") if f" {name}\n" in imports]


def test_the_command_keeps_a_conversation_from_start_to_finish(stead, remote_site, repo):
    desk = remote_site.desk
    task = desk.tasks.create(desk.projects.add(repo, host="box").id, "fix")
    agent = [sys.executable, "-c", "import sys; print(sys.argv[1]); sys.exit(7)", "{id}"]
    talk = stead.json("conversation", "new", "fix", "plan", "--resume-with", "echo 'once more'", "--", *agent)
    assert talk["task_id"] == task.id
    assert stead("conversation", "start", "plan", code=7).stdout == f"{talk['id']}\n"
    assert stead("conversation", "resume", "plan").stdout == "once more\n"
    stead("conversation", "append", "plan", "--role", "assistant", input="red \x1b[31malert\n")
    assert "red \\x1b[31malert" in stead("conversation", "show", "plan").stdout
    assert "red \\x1b[31malert" in stead("conversation", "search", "RED", "--in", "plan").stdout
    assert stead.json("conversation", "rm", "plan", code=1)["error"]["code"] == "needs-confirmation"
    stead("conversation", "rm", "plan", "--yes")
    assert stead.json("conversation", "ls") == desk.processes.list() == []


def test_an_export_is_imported_however_it_was_saved_and_a_bad_line_is_named(stead, talks, talk, task):
    talks.append_many(talk.id, said("één\u2028", "two\r\nlines"))
    exported = stead("conversation", "export", "plan", "--format", "jsonl").stdout
    copy = talks.create(task.id, "copy")
    assert "Line 3" in stead("conversation", "import", "copy", input=f'{exported}{{"role": 1}}', code=1).stderr
    stead("conversation", "import", "copy", input="\ufeff" + exported.replace("\n", "\r\n\r\n"))
    assert "".join(talks.export(copy.id, "jsonl")) == exported
