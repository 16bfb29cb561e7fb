import asyncio
import json
import os
import signal
import subprocess
import time

import msgspec

from stead import TerminalSize
from stead.desktopnode.apps.dashboard import pages, rows
from stead.messages import codec
from stead.messages.workspace import WORKSPACE
from tests.support.asynchronous import on_a_loop
from tests.support.dashboard import dashboard
from tests.support.fixtures import STEAD
from tests.support.git import commit, git, write
from tests.support.many_workspaces import copy_workspace
from tests.support.window import Window


def make(desk, project, name):
    return desk.workspaces.get(desk.tasks.create(project.id, name).workspace_id)


@on_a_loop
async def test_changes_commits_and_processes_show_live_and_roll_up(home, desk, project):
    workspace = make(desk, project, "fix login")
    async with dashboard(home, size=(160, 45)) as user:
        await user.sees("● fix login", "in progress", "fix-login", "clean")
        commit(workspace.path)
        write(workspace.path, {"README.md": "one\nthree\nfour\n"})
        process = desk.processes.start(workspace.id, ["cat"], name="agent", open_input=True)
        await user.sees("fix login", "+2 -1*", "↑1", "agent")
        desk.processes.stop(process.id)
        await user.sees_no("fix login", "agent")
        desk.processes.start(workspace.id, ["false"])
        await user.sees("▲ fix login")
        await user.sees("▲ app")
        await user.press("exclamation_mark")
        await user.sees("false: failed (1)")
        await user.press("g", "space")
        await user.sees("Needs you", "folded")
        await user.sees_no("fix login")
        await user.press("2")
        await user.sees("▲ local", "reachable")


@on_a_loop
async def test_a_first_task_is_made_in_the_current_repository_and_a_refusal_is_explained(home, desk, repo, monkeypatch):
    monkeypatch.chdir(repo)
    async with dashboard(home) as user:
        await user.press("n")
        await user.sees("New task")
        await user.press(*"fix", "enter")
        await user.sees("● fix", "in progress")
        await user.sees("fix · clean")
        await user.press("n")
        await user.sees("New task")
        await user.press(*"fix", "enter")
        await user.sees("already has a task called 'fix'")
        await user.press("2", *["tab"] * 4, *"own", "enter")
        await user.sees("● fix2")
        await user.sees("own · clean")
    assert [task.name for task in desk.tasks.list()] == ["fix", "fix2"]


@on_a_loop
async def test_a_delete_is_previewed_can_be_called_off_and_is_undone(home, desk, project, repo):
    workspace = make(desk, project, "spike")
    write(workspace.path, {"notes.txt": "unsaved\n"})
    async with dashboard(home) as user:
        await user.select("spike")
        await user.press("d")
        await user.sees("1 untracked file")
        await user.press("escape")
        await user.sees_no("Delete spike?")
        assert desk.tasks.matching("spike")

        await user.press("d")
        await user.sees("y delete")
        await user.press("b")
        await user.sees("[x] branch too")
        await user.press("y")
        await user.sees_no("spike")
        assert not git(repo, "branch", "--list", "spike")
        await user.press("u")
        await user.sees("● spike", "+1 -0")


@on_a_loop
async def test_a_delete_that_would_stop_more_than_was_shown_asks_again(home, desk, project):
    workspace = make(desk, project, "spike")
    git(workspace.path, "update-index", "--skip-worktree", "README.md")
    write(workspace.path, {"README.md": "mine\n"})
    async with dashboard(home) as user:
        await user.select("spike")
        await user.press("d")
        await user.sees("told to overlook")
        await asyncio.to_thread(desk.processes.start, workspace.id, ["cat"], name="agent", open_input=True)
        await user.press("y")
        await user.sees("will be stopped: agent")
        assert desk.tasks.matching("spike")


@on_a_loop
async def test_a_delete_announces_that_teardown_was_skipped(home, desk, project, repo):
    commit(repo, {".stead.toml": '[scripts]\nteardown = "true"\n'})
    make(desk, project, "spike")
    async with dashboard(home, size=(120, 30), notifications=True) as user:
        await user.select("spike")
        await user.press("d")
        await user.sees("y delete")
        await user.press("y")
        await user.sees("Deleted spike. Its teardown was skipped")


@on_a_loop
async def test_the_trash_page_follows_deletes_and_restores(home, desk, project):
    task = desk.tasks.create(project.id, "spike")
    async with dashboard(home) as user:
        await user.press("4")
        await user.sees("The trash is empty")
        desk.tasks.delete(task.id)
        await user.sees("● spike", "worktree", "app")
        await user.press("u")
        await user.sees("● spike", "in progress")


@on_a_loop
async def test_failed_deletes_of_every_kind_are_retried_or_untracked(home, desk, project, repo):
    workspace = make(desk, project, "locked")
    git(repo, "worktree", "lock", workspace.path)
    desk.tasks.delete(workspace.tasks[0].id)
    desk.branches.delete(desk.branches.find("main").id)
    desk.sync()
    async with dashboard(home) as user:
        await user.sees("✖ locked", "delete failed")
        await user.sees("Trash (2) ✖")
        await user.press("3")
        await user.sees("✖ main", "branch")
        await user.sees("r retry", "x untrack anyway")
        git(repo, "worktree", "unlock", workspace.path)
        await user.press("r")
        await user.sees("Trash (1)")
        await user.press("home", "x")
        await user.sees("Untrack anyway?")
        await user.press("y")
        await user.sees_no("Trash (")
        await user.sees("● locked", "worktree")
    assert not os.path.exists(workspace.path)
    assert git(repo, "branch", "--list", "main")


@on_a_loop
async def test_an_absent_host_shows_its_age_and_its_delete_waits(home, remote_site, repo):
    desk = remote_site.desk
    make(desk, desk.projects.add(repo, host="box"), "far")
    async with dashboard(home) as user:
        await user.sees("far", "box", "in progress")
        await asyncio.to_thread(remote_site.stop_host)
        await user.sees("box is unreachable, last seen", "ago")
        await user.sees("far", "as of", "ago")
        await user.select("far")
        await user.press("d")
        await user.sees("host box is away")
        await user.press("y")
        await user.sees("far", "deleting")
        await user.press("3")
        await user.sees("far", "Waiting for its host")
        await asyncio.to_thread(remote_site.start_host)
        await user.sees("● far", "worktree")
        await user.sees_no("unreachable")


@on_a_loop
async def test_names_and_output_are_never_markup_or_escapes(home, desk, repo):
    project = desk.projects.add(repo, name="[/b][@click=app.quit]")
    git(repo, "worktree", "add", "--detach", repo.parent / "\x1b[2J\udcff")
    workspace = make(desk, project, "[red]x[/]")
    script = r"printf '\033]0;title\007\033[31m[bold]red\033[m\033[2J\a\n10%%\rdone\n'; exit 3"
    for name in ("one", "two"):
        desk.processes.wait(desk.processes.start(workspace.id, ["sh", "-c", script], name=name).id)
    desk.refresh()
    async with dashboard(home, size=(120, 30), notifications=True) as user:
        await user.sees("[/b][@click=app.quit]")
        await user.sees(r"\x1b[2J\udcff")
        await user.select("red")
        await user.press("n")
        await user.sees("Project", "[/b][@click=app.quit]")
        await user.press("escape", "l")
        await user.sees("Which process?")
        await user.press("down", "enter")
        await user.sees("one", "ended with code 3")
        assert [line.rstrip() for line in user.lines()[1:3]] == ["[bold]red", "done"]
        await user.press("escape", "d")
        await user.sees("Delete [red]x[/]?")
        await user.sees("y delete")
        await user.press("y")
        await user.sees("Deleting [red]x[/].")
        assert "\x1b" not in user.screen()


@on_a_loop
async def test_a_log_follows_its_end_unless_it_is_scrolled_back(home, desk, project):
    script = "printf '%0200d\\n' 0; seq 30000; cat"
    process = desk.processes.start(make(desk, project, "build").id, ["sh", "-c", script], open_input=True)
    async with dashboard(home) as user:
        await user.press("G", "l")
        await user.sees("29999")
        await user.press("home")
        await user.sees("20010")
        desk.processes.input(process.id).write(b"the last words\n")
        desk.processes.input(process.id).close()
        await user.sees("ended with code 0")
        await user.sees("20010")
        await user.press("end")
        await user.sees("the last words")


@on_a_loop
async def test_the_help_fits_80_by_24_and_keys_are_harmless_with_nothing_selected(home, desk):
    async with dashboard(home, notifications=True) as user:
        await user.press("question_mark")
        await user.sees("Move.")
        await user.sees("● ok", "✖ error")
        await user.sees("Esc close")
        await user.press("escape", *"djkgGrxlacAimtoThULZPeS", "space", "exclamation_mark", "enter", "u")
        await user.sees("Nothing to undo")


@on_a_loop
async def test_with_5000_workspaces_only_the_rows_in_sight_are_drawn(home, local_site, desk, project, monkeypatch):
    workspace = make(desk, project, "a first")
    local_site.stop_host()
    copy_workspace(desk, workspace, 5000)
    drawn, sorts, draw, groups = set(), [], rows.WorkRow.draw, pages.groups
    monkeypatch.setattr(rows.WorkRow, "draw", lambda row, overview: drawn.add(row) or draw(row, overview))
    async with dashboard(home) as user:
        await user.sees("app", "5,002")
        await user.press("end", "up")
        await user.sees("task 4998", "/work/4998")
        assert len(drawn) <= 2 * 24

        monkeypatch.setattr(pages, "groups", lambda *args: sorts.append(args) or groups(*args))
        row = desk.core.rows.get("local", desk.workspaces.find("task 4998").id)
        record = row.body(WORKSPACE)
        record = msgspec.structs.replace(record, git=msgspec.structs.replace(record.git, lines_added=7))
        desk.core.store.change("UPDATE mirror SET body = ? WHERE id = ?", codec.encode(record), row.id)
        await user.sees("task 4998", "+7 -0")
        assert not sorts

        await user.press("slash", *"TASK 123", "enter")
        await user.sees("app", "15")


def test_attach_lends_the_real_terminal_and_takes_it_back(desk, project):
    workspace = make(desk, project, "work")
    desk.processes.start(workspace.id, ["sh", "-c", "echo ready; sed s/in/out/"], name="agent", terminal=TerminalSize())
    with Window("ui") as window:
        window.shows(b"agent")
        window.type(b"G")
        window.shows(b"attach")
        window.type(b"a")
        window.shows(b"ready\r\n")
        window.type(b"typed in\r")
        window.shows(b"typed out")
        window.seen = b""
        window.type(b"\x1d")
        window.shows(b"Projects")
        window.type(b"q")
        assert window.exit_code() == 0
    assert desk.workspaces.get(workspace.id).active


def test_text_that_is_typed_ahead_lands_in_its_field(desk, project):
    with Window("ui") as window:
        window.shows(b"(repository)")
        window.type(b"nand/or quads\r")
        window.shows(b"in progress")
        window.type(b"/nd/q")
        window.shows(b"Nothing matches")
    assert [task.name for task in desk.tasks.list()] == ["and/or quads"]


def test_automations_run_while_it_is_open_and_a_signal_puts_the_terminal_right(desk, project):
    automation = desk.automations.create(project.id, "nightly", "0 3 * * *", ["true"])
    desk.core.store.change("UPDATE automations SET next_run_at = ?", time.time())
    with Window("ui") as window:
        window.shows(b"nightly")
        window.command.send_signal(signal.SIGTERM)
        assert window.exit_code() == 0
    assert desk.automations.history(automation.id)


def test_without_a_terminal_it_refuses_and_names_another_command(stead):
    assert "needs a terminal" in (message := stead("ui", code=1).stderr) and "stead ls" in message


def test_with_json_it_prints_the_state_and_then_each_change(desk, project):
    as_a_background_job = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    with subprocess.Popen([*as_a_background_job, *STEAD, "ui", "--json"], stdout=subprocess.PIPE) as command:
        try:
            events = map(json.loads, command.stdout)
            assert "project" in {change["event"] for change in next(events)["changes"]}
            desk.projects.rename(project.id, "shop")
            assert next(each for each in events if each["event"] == "project")["project"]["name"] == "shop"
        finally:
            command.send_signal(signal.SIGTERM)
    assert command.returncode == 0


@on_a_loop
async def test_tasks_that_share_a_workspace_each_show_their_own_attention(home, desk, project):
    calm = desk.tasks.create(project.id, "calm")
    loud = desk.tasks.create(project.id, "loud", workspace_id=calm.workspace_id)
    async with dashboard(home, size=(160, 45)) as user:
        desk.agents.start(loud.id, ["false"])
        await user.sees("▲ loud", "failed")
        await user.sees("● calm")
        await user.sees_no("● calm", "failed")
