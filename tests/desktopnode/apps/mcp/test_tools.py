import sys
from pathlib import Path

from stead.desktopnode.apps.mcp import paging
from tests.support.git import commit, git
from tests.support.landing import Shop
from tests.support.mcp_client import McpClient, value_of
from tests.support.waiting import until

ASKS = ["sh", "-c", r'printf "Which file?\a "; read name; echo made > "$name"; echo "wrote $name"']


def test_a_subtask_is_started_answered_read_and_landed_on_its_parent(site, repo, tmp_path, closing):
    shop = Shop(site.desk, repo, site.host)
    commit(repo, {".stead.toml": 'base = "main"\n'}, "Settings")
    lead, main = shop.task("lead"), shop.tip()
    (lead / "draft.txt").write_text("not committed")
    variables = {"STEAD_WORKSPACE_ID": site.desk.tasks.find("lead").workspace_id}
    if site.host != "local":
        closing(type(site)(site.desk_home, site.desk_home, "local"))
    mcp = closing(McpClient(site.open_desk(), tmp_path, variables))

    started = mcp("start_subtask", name="part", command=ASKS)
    assert (started["task"]["base"], started["task"]["host"]) == ("refs/heads/lead", site.host)
    assert Path(started["task"]["path"], "lead.txt").exists() and "uncommitted" in " ".join(started["notes"])
    assert "uncommitted" in " ".join(mcp("start_subtask", name="part", command=ASKS)["notes"])
    assert mcp("wait_for_tasks", tasks=["part"])["ready"][0]["agent"]["attention"] == "waiting"
    assert mcp("read_screen", task="part")["text"] == "Which file?"
    mcp("answer_agent", task="part", request_id="1", text="new.txt")
    site.desk.processes.wait(site.desk.agents.get(started["task"]["id"]).id)
    [ended] = mcp("wait_for_tasks", tasks=["part"])["ready"]
    assert (ended["agent"]["exit_code"], ended["changes"]["files"]) == (0, 1)
    assert "`path`" in mcp.fails("process-failed", "answer_agent", task="part", request_id="2")["hint"]
    assert mcp("read_log", task="part")["text"] == "Which file? new.txt\nwrote new.txt\n"
    diff = mcp("read_diff", task="part")
    assert [each["path"] for each in diff["files"]] == ["new.txt"] and "+made" in diff["patch"]
    assert "commit=true" in mcp.fails("uncommitted-work", "land_task", task="part")["hint"]
    landed = mcp("land_task", task="part", commit=True, message="Add it")
    assert (landed["target"], landed["deleted"]) == ("lead", True)
    assert (lead / "new.txt").read_text() == "made\n" and shop.tip() == main
    assert [each["name"] for each in mcp("list_tasks")["tasks"]] == ["lead"]
    assert mcp("wait_for_tasks", tasks=["part"])["deleted"] == [started["task"]["id"]]


def test_tools_are_described_and_bad_calls_get_a_code_and_a_hint(mcp):
    tools = {tool.name: tool for tool in mcp.tools()}
    assert all(tool.description and tool.output_schema for tool in tools.values())
    changing = {name for name, tool in tools.items() if not tool.annotations.read_only_hint}
    assert changing == {"start_subtask", "answer_agent", "update_task", "land_task", "delete_task"}
    mcp.fails("invalid-input", "trust")
    assert "keep" in mcp.fails("invalid-input", "land_task", task="lead", kep=True)["hint"]
    assert "timeout_s" in mcp.fails("invalid-input", "wait_for_tasks", tasks=["lead"], timeout_s=601)["message"]
    mcp.fails("invalid-input", "start_subtask", name="idle")
    mcp.fails("invalid-input", "start_subtask", name="nul", command=["a\0"])
    mcp.fails("invalid-input", "read_diff", task="lead", cursor="a_b_0_00000000")
    mcp.fails("not-found", "read_screen", task="lead")
    mcp.fails("not-found", "delete_task", task="nothing")
    assert len(mcp("list_tasks", everyones=True)["tasks"]) == 1


def test_waits_block_nothing_and_end_by_time_by_cancelling_and_by_news(mcp, desk):
    mcp("start_subtask", name="slow", command=["cat"])
    quick = mcp("start_subtask", name="quick", command=["true"])["task"]
    waits = [mcp.begin("wait_for_tasks", tasks=["slow"], timeout_s=600) for _ in range(8)]
    mcp("wait_for_tasks", tasks=["quick"])
    desk.attention.mark_seen(quick["id"])
    assert [each["name"] for each in mcp("wait_for_tasks", tasks=["slow", "quick"])["ready"]] == ["quick"]
    assert mcp("wait_for_tasks", tasks=["slow", "quick"], until="all", timeout_s=0.1)["timed_out"]
    assert all(each.cancel() for each in waits[1:]) and not waits[0].done()
    deleted = mcp("delete_task", task="slow")
    outcome = value_of(waits[0])
    assert outcome["deleted"] == [deleted["task_id"]] and not outcome["timed_out"]


def test_a_conflict_is_listed_refused_and_left_to_be_solved(mcp, lead):
    part = Path(mcp("start_subtask", name="part", command=["true"])["task"]["path"])
    commit(part, {"lead.txt": "theirs"}, "Theirs")
    commit(lead, {"lead.txt": "ours"}, "Ours")
    found = mcp("list_conflicts", task="part")["conflicts"]
    assert ("part", "base", ["lead.txt"]) in [(each["task"], each["against"], each["paths"]) for each in found]
    assert "resolve" in mcp.fails("merge-conflict", "land_task", task="part")["hint"]
    assert mcp("update_task", task="part", resolve=True)["conflicts"] == ["lead.txt"]
    assert "update_task with resolve=true" in mcp.fails("not-ready", "land_task", task="part")["hint"]
    (part / "lead.txt").write_text("both")
    assert mcp("update_task", task="part", resolve=True)["conflicts"] == []
    assert mcp("land_task", task="part")["deleted"]


def test_the_pages_of_a_diff_show_one_moment_through_changes_and_a_restart(mcp, serve, lead, desk):
    (lead / "wide.txt").write_text("x" + "é😀" * 9000 + "\n" + "line ✓\n" * 2000)
    if sys.platform == "linux":
        (lead / "not-utf8-\udcff").write_text("x")
    whole = b"".join(desk.review.patch(desk.review.diff(desk.workspaces.find("lead").id))).decode()
    first = mcp("read_diff", task="lead")
    (lead / "wide.txt").unlink()
    git(lead, "commit", "--amend", "-m", "Rewritten")
    pages, restarted = [first], serve(lead)
    while pages[-1]["next_cursor"]:
        pages.append(restarted("read_diff", task="lead", cursor=pages[-1]["next_cursor"]))
    assert len(pages) > 2 and "".join(page["patch"] for page in pages) == whole
    mcp.fails("invalid-input", "read_diff", task="lead", paths=["a"], cursor=first["next_cursor"])


def test_the_pages_of_a_log_are_cut_between_characters_and_sequences(mcp, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_BYTES", 101)
    program = r"print('\x1b[31m😀é\x1b[0m' * 60, end='', flush=True); input(); print('€' * 99, end='')"
    mcp("start_subtask", name="part", command=[sys.executable, "-X", "utf8", "-c", program])
    until(lambda: mcp("read_log", task="part")["skipped_bytes"] == 900 - 101)
    before = mcp("read_log", task="part", from_start=True)
    mcp("answer_agent", task="part", request_id="go")
    until(lambda: mcp("read_log", task="part")["ended"])
    pages = [before]
    while pages[-1]["next_cursor"]:
        pages.append(mcp("read_log", task="part", cursor=pages[-1]["next_cursor"]))
    assert "".join(page["text"] for page in pages) == "😀é" * 60 + "\n" + "€" * 99
    assert mcp("read_log", task="part")["text"] == "€" * 33


def test_the_pages_of_an_answer_are_all_of_one_message(mcp, desk):
    talk = desk.agents.conversation(mcp("start_subtask", name="part", command=["true"], prompt="Go")["task"]["id"])
    assert "read_screen" in mcp.fails("not-found", "read_answer", task="part")["hint"]
    desk.conversations.append_many(talk.id, [("assistant", "Old"), ("assistant", "x" + "😀" * 9000), ("user", "y")])
    pages = mcp.pages("read_answer", task="part")
    first = next(pages)["text"]
    desk.conversations.append(talk.id, "assistant", "Newer")
    assert first + next(pages)["text"] == "x" + "😀" * 9000


def test_a_task_that_goes_between_pages_shifts_no_other(serve, shop, desk, repo, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_BYTES", 1)
    tasks = [desk.tasks.create(shop.project.id, name, workspace_id=desk.workspaces.find("main").id) for name in "abc"]
    pages = serve(repo.parent).pages("list_tasks")
    names = [next(pages)["tasks"][0]["name"]]
    desk.tasks.delete(tasks[0].id)
    assert names + [page["tasks"][0]["name"] for page in pages] == ["a", "b", "c"]


def test_a_cursor_with_the_right_sum_and_the_wrong_shape_is_refused(mcp, desk):
    task = desk.tasks.get(mcp("start_subtask", name="part", command=["true"], prompt="Go")["task"]["id"])
    listings = {
        "read_diff": paging.Cursors("diff", task.workspace_id, ()),
        "read_answer": paging.Cursors("answer", task.id),
        "read_log": paging.Cursors("log", task.id, None),
    }
    for tool, cursors in listings.items():
        for parts in [("a",), ("a", "b"), ("a", "b", "c"), ("a", "-1"), ("--a", "b", 0), ("a", "9" * 30, 0)]:
            mcp.fails("invalid-input", tool, task="part", cursor=cursors.write(*parts))
    for number in (0, 99):
        beyond = listings["read_answer"].write(desk.agents.conversation(task.id).id, number, 0)
        mcp.fails("invalid-input", "read_answer", task="part", cursor=beyond)
