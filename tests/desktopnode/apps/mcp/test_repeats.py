import json
from pathlib import Path

from stead.desktopnode.catalog import subtasks
from tests.support.git import commit, git
from tests.support.mcp_client import value_of
from tests.support.waiting import until


def test_a_create_that_timed_out_and_is_repeated_gives_one_task_and_one_agent(mcp, serve, shop, lead, desk, tmp_path):
    reached, go, starts = tmp_path / "reached", tmp_path / "go", tmp_path / "starts"
    shop.hook("post-checkout", f"touch {reached}; until [ -e {go} ]; do sleep 0.02; done")
    command = ["sh", "-c", f'echo "$0" >> {starts}']
    (desk.home / "settings.toml").write_text(f"[agents.noting]\ncommand = {json.dumps(command)}\n")
    desk.processes.wait(desk.agents.start(desk.tasks.find("lead").id, agent="noting", prompt="Lead").id)
    assert "noting" in mcp.fails("not-found", "start_subtask", name="typo", agent="nothing")["message"]
    call = {"name": "part", "prompt": "Do $it"}
    first = mcp.begin("start_subtask", **call)
    until(reached.exists)
    first.cancel()
    repeats = [server.begin("start_subtask", **call) for server in (mcp, serve(lead), mcp)]
    go.touch()
    ids = {value_of(each)["task"]["id"] for each in repeats}
    mcp("wait_for_tasks", tasks=["part"])
    desk.tasks.rename(*ids, "renamed")
    again = serve(lead)("start_subtask", **call)
    assert ids == {again["task"]["id"]} and again["already_started"]
    assert starts.read_text() == "Lead\nDo $it\n" and len(desk.tasks.list()) == 2
    [conversation] = desk.conversations.list(*ids)
    assert [each.text for each in desk.conversations.messages(conversation.id)] == ["Do $it"]
    mcp.fails("name-taken", "start_subtask", name="renamed", command=["true"])


def test_a_create_that_was_cut_short_is_finished_only_by_its_own_repeat(mcp, serve, shop, lead, desk):
    other = serve(shop.task("other"))
    commit(lead, {".gitattributes": "lead.txt filter=broken"}, "Filter")
    for name, value in (("clean", "cat"), ("smudge", "false"), ("required", "true")):
        git(lead, "config", f"filter.broken.{name}", value)
    mcp.fails("git-failed", "start_subtask", name="part", command=["true"])
    git(lead, "config", "filter.broken.smudge", "cat")
    failed = desk.tasks.find("part")
    other.fails("name-taken", "start_subtask", name="part", command=["true"])
    assert mcp("start_subtask", name="part", command=["true"])["task"]["id"] == failed.id


def test_an_answer_is_typed_once_for_each_request(mcp, serve, lead, desk, monkeypatch):
    program = 'read a; read b; read c; echo "got $a $b $c"'
    mcp("start_subtask", name="part", command=["sh", "-c", program])
    with monkeypatch.context() as patched:  # as if the server died before it could note the answer
        patched.setattr(subtasks.SubtaskTable, "finish", lambda *_: None)
        mcp("answer_agent", task="part", request_id="1", text="y")
    calls = [server.begin("answer_agent", task="part", request_id="1", text="y") for server in (mcp, serve(lead))]
    assert sorted(value_of(each)["already_typed"] for each in calls) == [False, True]
    mcp("answer_agent", task="part", request_id="2", text="y")
    mcp("answer_agent", task="part", request_id="3", text="n")
    mcp("wait_for_tasks", tasks=["part"])
    assert mcp("read_log", task="part")["text"].endswith("got y y n\n")
    assert mcp("answer_agent", task="part", request_id="3", text="n")["already_typed"]


def test_landing_and_deleting_happen_once_and_never_reach_a_namesake(mcp, serve, shop, lead, desk):
    commit(Path(mcp("start_subtask", name="part", command=["true"])["task"]["path"]), {"a": "a"}, "Part")
    mcp("start_subtask", name="junk", command=["cat"])
    servers = (mcp, serve(lead))
    landings = [server.begin("land_task", task="part") for server in servers]
    assert sorted(value_of(each)["already_landed"] for each in landings) == [False, True]
    deletes = [server.begin("delete_task", task="junk") for server in servers]
    assert sorted(value_of(each)["already_deleted"] for each in deletes) == [False, True]
    mcp.fails("not-found", "land_task", task="junk")
    shop.task("part"), shop.task("junk")
    assert mcp("land_task", task="part")["already_landed"] and mcp("delete_task", task="junk")["already_deleted"]
    assert shop.subjects("main..lead") == ["lead 0", "Part"] and len(desk.tasks.list()) == 3


def test_a_runaway_agent_is_stopped_whichever_of_its_tasks_asks(mcp, serve, desk, monkeypatch):
    monkeypatch.setattr(subtasks, "MAX_SUBTASKS", 2)
    monkeypatch.setattr(subtasks, "MAX_SUBTASKS_AN_HOUR", 3)
    child = serve(mcp("start_subtask", name="child", command=["true"])["task"]["path"])
    calls = [server.begin("start_subtask", name=name, command=["true"]) for server, name in ((mcp, "a"), (child, "b"))]
    [made] = [value_of(each)["task"]["id"] for each in calls if not each.result().is_error]
    child.fails("too-many", "start_subtask", name="c", command=["true"])
    assert len(desk.tasks.list()) == 3 and mcp("start_subtask", name="child", command=["true"])["already_started"]
    mcp("delete_task", task=made)
    mcp("delete_task", task=mcp("start_subtask", name="c", command=["true"])["task"]["id"])
    assert "hour" in mcp.fails("too-many", "start_subtask", name="d", command=["true"])["message"]
