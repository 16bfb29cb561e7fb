import json
import random
import subprocess
import sys

import pytest

from stead import MAX_MESSAGE_CHARS, InvalidInput, NameTaken, NeedsTrust, NotFound, TooLarge
from stead._hooks import parse
from stead._reporting import STATES, check_message, is_session_id
from tests.support.fixtures import STEAD
from tests.support.git import commit
from tests.support.waiting import until

AWKWARD = "--help me\nwith {id}, {prompt} and $(this) 'one' ✓"


def said(desk, task, count):
    def all_of_them():
        messages = desk.conversations.messages(desk.agents.conversation(task.id).id)
        return len(messages) >= count and [(each.role, each.text) for each in messages]

    return until(all_of_them)


def shows(desk, task, state):
    return until(lambda: (now := desk.agents.get(task.id).attention) and now.state == state and now).message


@pytest.fixture
def task(desk, project):
    return desk.tasks.create(project.id, "work")


@pytest.mark.parametrize(("where", "agent"), [("local_site", "claude"), ("remote_site", "codex")])
def test_a_shipped_agent_reports_its_state_and_words_and_is_resumed(request, repo, monkeypatch, where, agent):
    monkeypatch.setenv("CLAUDECODE", "1")  # as when Claude Code starts a sub-task
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
    site = request.getfixturevalue(where)
    desk = site.desk
    task = desk.tasks.create(desk.projects.add(repo, host=site.host).id, "work")
    process = desk.agents.start(task.id, agent=agent, prompt=AWKWARD)
    assert said(desk, task, 2) == [("user", AWKWARD), ("assistant", f"Done: {AWKWARD}")]
    assert shows(desk, task, "finished") == "Done: --help me"
    desk.terminals.send(process.id, "!rm -r build")
    assert shows(desk, task, "waiting") == "Allow Bash? rm -r build"
    for _ in range(2):
        desk.terminals.send(process.id, "y", request_id="once")
    assert said(desk, task, 5)[2:] == [("user", "!rm -r build"), ("user", "y"), ("assistant", "Done: !rm -r build")]

    session = desk.agents.conversation(task.id).session_id
    desk.processes.stop(process.id)
    again = desk.agents.start(task.id, resume=True, prompt="respawn")
    assert session in again.command and again.agent_of == task.id
    assert said(desk, task, 7)[5:] == [("user", "respawn"), ("assistant", "Again: respawn")]
    assert [(each.title, each.agent) for each in desk.conversations.list()] == [(agent, agent)]


def test_an_agent_that_skips_the_hooks_works_as_any_program_and_begins_anew(desk, task, stead):
    first = desk.agents.start(task.id, env={"STAND_IN_HASH": "another"})
    desk.terminals.send(first.id, "hello")
    desk.terminals.send(first.id, keys=["ctrl-d"], enter=False)
    assert desk.processes.wait(first.id).exit_code == 0
    assert said(desk, task, 1) == [("user", "hello")]
    assert "begins anew" in stead("run", "work", "--resume", "--detach").stderr
    assert desk.agents.get(task.id).command == first.command
    assert [(each.agent, len(each.process_ids)) for each in desk.conversations.list()] == [("codex", 2)]


@pytest.mark.parametrize(("prompt", "passed"), [("plain {id}", ["plain {id}"]), ("-x", ["--", "-x"])])
def test_any_command_runs_as_given_with_a_conversation_and_the_prompt(desk, task, prompt, passed):
    command = ("true", "users/{id}", "{id}", "${id}", "{{id}}", "{prompt}")
    assert desk.agents.start(task.id, command, prompt=prompt).command == (*command, *passed)
    assert said(desk, task, 1) == [("user", prompt)]
    assert desk.agents.restart(task.id).command == command


def test_a_command_that_is_defined_for_a_conversation_gets_its_id(desk, task):
    desk.agents.start(task.id, ["true", "{id}"])
    talk = desk.conversations.set_commands(desk.conversations.find("work").id, ["true", "-s={id}", "${id}", "{{id}}"])
    assert desk.agents.restart(task.id).command == ("true", f"-s={talk.id}", "${id}", "{{id}}")


def test_a_name_means_a_conversation_that_the_user_added_before_an_agents(desk, task):
    desk.agents.start(task.id, ["true"])
    added = desk.conversations.create(task.id, "true")
    assert [desk.conversations.find(name) for name in ("work", "true", "work/true")] == [added] * 3


def test_the_same_start_again_makes_nothing_twice(desk, task):
    for _ in range(2):
        desk.agents.start(task.id, ["sh", "-c", "cat", "{id}"], prompt="hello", process_id=task.id)
    assert [each.message_count for each in desk.conversations.list()] == [1]


def test_a_refused_start_leaves_no_conversation(desk, repo, project, task):
    refused = [
        (NotFound, {"agent": "nobody"}),
        (NotFound, {"resume": True}),
        (InvalidInput, {"command": ["true"], "agent": "claude"}),
        (InvalidInput, {"prompt": " "}),
        (InvalidInput, {"prompt": "a\0"}),
        (TooLarge, {"prompt": "é" * 60_001}),
    ]
    for error, options in refused:
        with pytest.raises(error):
            desk.agents.start(task.id, **options)
    commit(repo, {".stead.toml": "[scripts]\nsetup = 'true'\n"})
    with pytest.raises(NeedsTrust):
        desk.agents.start(desk.tasks.create(project.id, "untrusted").id, prompt="hello")
    assert desk.conversations.list() == []
    desk.agents.start(task.id, ["sh", "-c", "cat"], prompt="é" * 60_000, skip_setup=True)
    with pytest.raises(NameTaken):
        desk.agents.start(task.id, prompt="hello")
    assert len(desk.conversations.list()) == 1


def test_a_password_is_not_kept(desk, task):
    process = desk.agents.start(task.id, ["sh", "-c", "stty -echo; echo one; read a; stty echo; echo two; cat"])
    for sign, line in ((b"one", "hunter2"), (b"two", "hello")):
        until(lambda sign=sign: sign in desk.processes.read(process.id).data)
        desk.terminals.send(process.id, line)
    assert said(desk, task, 1) == [("user", "hello")]


def test_an_automation_runs_a_named_agent_to_its_end(desk, project):
    nightly = desk.automations.create(project.id, "nightly", "@daily", agent="claude", prompt="tidy up")
    run = desk.automations.wait_run(desk.automations.run_now(nightly.id).id, 60)
    assert run.status == "succeeded"
    assert said(desk, desk.tasks.get(run.task_id), 2) == [("user", "tidy up"), ("assistant", "Done: tidy up")]
    edited = desk.automations.edit(nightly.id, command=["true"], prompt="")
    assert (edited.agent, edited.prompt, edited.command) == (None, None, ("true",))


def test_search_finds_what_was_said_with_no_other_command_first(stead, local_site, repo):
    local_site.desk.close()
    assert "no agent called" in stead("new", "work", "--agent", "nobody", cwd=repo, code=1).stderr
    report = 'echo "about $1" | stead report said --role assistant'
    report += f"; echo 'more walruses' | {sys.executable} -m stead.hostnode.cli report said --role assistant"
    stead("new", "work", "--prompt", "walruses", "--", "sh", "-c", report, "-", cwd=repo)
    hits = stead.json("conversation", "search", "walruses")
    assert [hit["message"]["text"] for hit in hits] == ["more walruses", "about walruses", "walruses"]


def test_a_message_with_nobody_to_tell_is_refused_in_the_usual_way():
    for given, error in ((b"hello", b"error [not-found]"), (b"\xff", b"not UTF-8"), (b"", b"no text")):
        ran = subprocess.run([*STEAD, "report", "said", "--role", "user"], input=given, capture_output=True)
        assert ran.returncode == 1 and error in ran.stderr


def test_a_hook_with_nobody_to_tell_is_silent():
    ran = subprocess.run([*STEAD, "report", "hook"], input=b'{"hook_event_name": "Stop"}', capture_output=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")


QUESTION = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [{"question": "Which?"}]}}
PAYLOADS = [
    ("Notification", {"notification_type": "permission_prompt", "message": "May I?"}, ("waiting", "May I?")),
    ("Notification", {"notification_type": "idle_prompt", "message": "Idle"}, None),
    ("PreToolUse", QUESTION, ("waiting", "Which?")),
    ("PermissionRequest", {"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}, ("waiting", "Allow Edit? a.py")),
    ("PostToolUse", {"tool_name": "Bash"}, ("working", "")),
    ("PostToolUse", {"agent_id": "helper"}, None),
    ("Stop", {"last_assistant_message": None, "session_id": "-s"}, ("finished", "")),
    ("UserPromptSubmit", {"prompt": "go", "session_id": "s"}, ("working", "")),
]


@pytest.mark.parametrize(("name", "fields", "expected"), PAYLOADS)
def test_each_payload_means_a_state(name, fields, expected):
    event = parse(json.dumps({"hook_event_name": name, **fields}).encode())
    assert (event and event[:2]) == expected


def test_any_payload_gives_a_report_that_can_be_kept_or_none(seed):
    dice = random.Random(seed)
    odd = [None, 1, 1e400, True, [], [[]], {}, {"questions": [7]}, "", "\ud800", "\0\x1b[2J", "--all"]
    payloads = [b"[" * 100_000, b"\xff", b"", b"9" * 5000]
    payloads.append(
        json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "x" * (MAX_MESSAGE_CHARS + 1)}).encode()
    )
    for _ in range(1000):
        name, fields, _ = dice.choice(PAYLOADS)
        fields = {"hook_event_name": name, **fields}
        payload = json.dumps(fields | {dice.choice([*fields]): dice.choice(odd)}).encode()
        cut = dice.randrange(len(payload))
        payloads += [payload, payload[:cut] + dice.randbytes(dice.randrange(2)) + payload[cut + dice.randrange(3) :]]
    events = [*filter(None, map(parse, payloads))]
    assert len(events) > 100
    for event in events:
        assert event.state in STATES and (not event.session or is_session_id(event.session))
        check_message(event.role or "user", (event.summary + event.text).encode().decode()[-MAX_MESSAGE_CHARS:])
        assert len(event.text) <= MAX_MESSAGE_CHARS
