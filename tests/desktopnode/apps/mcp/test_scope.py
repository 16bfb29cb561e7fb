from pathlib import Path

import pytest

from stead import NotAllowed
from tests.support.fixtures import STEAD
from tests.support.git import commit, git, make_repository
from tests.support.mcp_client import McpClient


def start(mcp, name):
    """Its folder, with one commit."""
    path = Path(mcp("start_subtask", name=name, command=["true"])["task"]["path"])
    commit(path, {f"{name}.txt": name}, name)
    return path


def assert_left_alone(mcp, task):
    for tool in ("update_task", "land_task", "delete_task"):
        mcp.fails("not-allowed", tool, task=task)
    mcp.fails("not-allowed", "answer_agent", task=task, request_id="1", text="y")


def test_the_variables_or_any_folder_of_a_task_hold_the_server_to_it(serve, shop, lead, desk, repo):
    other, own = shop.task("other"), desk.tasks.find("lead")
    nested = make_repository(lead / "vendor")
    desk.projects.add(nested)
    for mcp in (serve(nested), serve(other, STEAD_WORKSPACE_ID=own.workspace_id)):
        assert mcp("list_tasks")["own_task_id"] == own.id
        assert_left_alone(mcp, "other")
        assert_left_alone(mcp, desk.tasks.find("other").id)
        mcp.fails("not-allowed", "start_subtask", name="away", command=["true"], project="vendor")
    assert "+other" in mcp("read_diff", task="other")["patch"]
    mcp.fails("not-allowed", "delete_task", task="lead")
    mcp.fails("not-allowed", "answer_agent", task="lead", request_id="1", text="y")
    outside = serve(repo)
    start(outside, "free")
    assert outside("land_task", task="free")["target"] == outside("land_task", task="other")["target"] == "main"


def test_a_repository_is_registered_only_once_a_subtask_is_started_in_it(serve, desk, repo):
    mcp = serve(repo)
    assert mcp("list_tasks")["own_task_id"] is None and not desk.workspaces.list()
    assert mcp("start_subtask", name="first", command=["true"])["task"]["project"] == "app"
    serve(repo.parent).fails("not-found", "start_subtask", name="lost", command=["true"])


def test_a_restarted_server_keeps_its_descendants_though_one_between_was_erased(mcp, serve, lead, desk):
    child = serve(start(mcp, "child"))
    start(mcp, "sibling"), start(child, "grandchild")
    assert_left_alone(child, "lead")
    assert_left_alone(child, "sibling")
    child.fails("not-allowed", "land_task", task="child")  # that would change its parent
    mcp("delete_task", task="child")
    desk.trash.empty()
    desk.sync()
    assert not desk.tasks.deleted("child")
    assert_left_alone(child, "sibling")
    restarted = serve(lead)
    assert "into='lead'" in restarted.fails("not-allowed", "land_task", task="grandchild")["hint"]
    assert restarted("land_task", task="grandchild", into="lead")["target"] == "lead"


def test_into_reaches_only_the_branches_of_its_own_tasks(mcp, shop, lead, repo):
    shop.task("other"), start(mcp, "part"), start(mcp, "sibling")
    git(repo, "branch", "release")
    git(repo, "symbolic-ref", "refs/heads/alias", "refs/heads/main")
    before = git(repo, "for-each-ref", "refs/heads")
    for task in ("part", "lead"):
        for into in ("main", "refs/heads/main", "alias", "release", "other"):
            mcp.fails("not-allowed", "land_task", task=task, into=into)
    assert git(repo, "for-each-ref", "refs/heads") == before
    assert mcp("land_task", task="part", into="sibling")["target"] == "sibling"
    own = mcp("land_task", task="lead")
    assert (own["target"], own["deleted"]) == ("main", False) and lead.exists()
    assert mcp("land_task", task="lead")["already_landed"]


def test_a_name_that_is_an_id_or_a_shared_worktree_reaches_no_other_task(mcp, serve, shop, desk):
    part = start(mcp, "part")
    workspace_id = desk.tasks.find("part").workspace_id
    start(mcp, workspace_id)
    mcp.fails("not-allowed", "land_task", task="part")
    mcp("delete_task", task=workspace_id)
    desk.tasks.create(shop.project.id, "guest", workspace_id=workspace_id)
    mcp.fails("not-allowed", "land_task", task="part")
    mcp.fails("not-allowed", "update_task", task="part")
    serve(part).fails("ambiguous", "list_tasks")
    agent = desk.agents.get(desk.tasks.find("part").id)
    assert serve(part, STEAD_PROCESS_ID=agent.id)("list_tasks")["own_task_id"] == agent.agent_of


def test_without_its_tasks_desktop_every_call_says_so(shop, lead, remote_desk):
    variables = {"STEAD_WORKSPACE_ID": shop.desk.tasks.find("lead").workspace_id}
    for environment in (variables, {}):
        with McpClient(remote_desk(), lead, environment) as mcp:
            assert "no desktop" in mcp.fails("unsupported", "start_subtask", name="x", command=["true"])["message"]


@pytest.fixture
def remote_desk(local_site, tmp_path):
    """Opens an empty desktop that reaches the same host, as on a machine that is only a host."""
    (home := tmp_path / "empty").mkdir(mode=0o700)
    (home / "host").symlink_to(local_site.host_home / "host")
    return lambda: local_site.open_desk(home)


def test_no_route_approves_a_script_empties_the_trash_or_skips_the_check(serve, shop, desk, repo, monkeypatch):
    shop.set_check("false", trust=False)
    lead = shop.task("lead", {".stead.toml": ""})
    mcp = serve(lead)
    start(mcp, "part")
    assert "user" in mcp.fails("needs-trust", "land_task", task="part")["hint"]
    mcp("start_subtask", name="sly", command=[*STEAD, "run", "part", "--", *STEAD, "trust", "part", "--yes"])
    assert mcp("wait_for_tasks", tasks=["sly"])["ready"][0]["agent"]["exit_code"] == 1
    assert "Only a person" in mcp("read_log", task="sly")["text"]
    shell = desk.agents.start(desk.tasks.find("lead").id, ["cat"])
    serve(repo)("answer_agent", task="lead", request_id="1", text="stead trash empty --yes")
    with monkeypatch.context() as patched, pytest.raises(NotAllowed):
        patched.setenv("STEAD_PROCESS_ID", shell.id)
        desk.trash.empty()
    shop.trust(desk.tasks.find("part").workspace_id)
    assert "land.check" in mcp.fails("check-failed", "land_task", task="part")["hint"]
    assert mcp("read_log", task="part", process="land.check")["ended"]


def test_setup_that_awaits_approval_holds_the_agent_back_until_the_call_is_repeated(serve, shop, desk, repo):
    commit(repo, {".stead.toml": '[scripts]\nsetup = "touch ready"\n'}, "Setup")
    mcp, call = serve(repo), {"name": "part", "command": ["cat", "ready"]}
    assert "stead trust" in mcp.fails("needs-trust", "start_subtask", **call)["hint"]
    shop.trust(desk.tasks.find("part").workspace_id)
    assert not mcp("start_subtask", **call)["already_started"]
    assert mcp("wait_for_tasks", tasks=["part"])["ready"][0]["agent"]["exit_code"] == 0
