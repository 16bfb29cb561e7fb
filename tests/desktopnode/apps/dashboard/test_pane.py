"""Who comes first in the table, and what the pane shows of them."""

import asyncio
import os
from pathlib import Path

from stead import TerminalSize
from stead.desktopnode.apps.dashboard.pane import diff, patch
from stead.messages.terminal import ReadScreen
from tests.support.asynchronous import eventually, on_a_loop
from tests.support.dashboard import dashboard
from tests.support.git import commit, write
from tests.support.process_host import shell


def agent(desk, project, name, script, **options):
    task = desk.tasks.create(project.id, name)
    return task, desk.agents.start(task.id, shell(script), **options)


def cell(user, text):
    return next(each for strip in user.app.screen._compositor.render_strips() for each in strip if text in each.text)


@on_a_loop
async def test_those_in_need_come_first_and_the_selection_stays_on_its_task(home, desk, project):
    asks = r"read line; printf '\033]9;%s\a' ; read line; cat"
    (_, early), (_, late) = (agent(desk, project, name, asks.replace("%s", f"Ask {name}?")) for name in ("zed", "yan"))
    idle, neighbour = (desk.tasks.create(project.id, name) for name in ("idle", "neighbour"))
    async with dashboard(home, notifications=True) as user:
        await user.select("idle")
        for process in (early, late):
            desk.processes.input(process.id).write(b"\n")
            await user.sees("waiting", "Ask zed?" if process is early else "Ask yan?")
        await eventually(lambda: [line[:9].strip(" ▲") for line in user.lines()[2:5]] == ["◆ Needs", "zed", "yan"])
        await user.sees("▌", "idle")
        for name in ("zed", "yan", "zed"):
            await user.press("tab")
            await user.sees("▌", name)
        desk.processes.input(early.id).write(b"\n")
        await user.sees("1 needs you")
        await user.sees("▌", "zed", "working")
        await user.press("slash", *"idle", "enter", "tab")
        await user.sees("▌", "yan")

        await user.select("idle")
        desk.tasks.delete(idle.id)
        await user.sees_no("idle")
        await user.press("d")
        await user.sees("Select a task")
        await user.press("j")
        await user.sees("▌", neighbour.name)


@on_a_loop
async def test_rows_name_conflicts_and_the_log_marks_a_failure_seen(home, desk, project):
    for name in ("ours", "theirs"):
        task = desk.tasks.create(project.id, name)
        commit(desk.workspaces.get(task.workspace_id).path, {"README.md": f"{name}\n"})
    desk.agents.start(task.id, shell("echo no terminal; exit 3"), terminal=None)
    async with dashboard(home) as user:
        await user.sees("ours", "+1 -2", "≠ theirs")
        await user.sees("theirs", "failed")
        await user.press("tab")
        await user.sees("no terminal")
        assert desk.workspaces.get(task.workspace_id).attention.needs_person
        await user.press("l")
        await user.sees("ended with code 3")
        await user.press("escape")
        await user.sees_no("Needs you")


@on_a_loop
async def test_a_screen_is_shown_live_around_its_cursor_and_is_never_resized(home, remote_site, repo):
    desk = remote_site.desk
    script = r"seq -f 'line %g' 45; printf '\033[31mprompt\033[m '; read a; stty size; read a; printf '\033[3H'; cat"
    _, process = agent(desk, desk.projects.add(repo, host="box"), "tall", script, terminal=TerminalSize(120, 50))
    keys = desk.processes.input(process.id)
    async with dashboard(home) as user:
        await user.select("tall")
        await user.sees("prompt")
        assert cell(user, "prompt").style.color.number == 1
        keys.write(b"\n")
        await user.sees("50 120")
        await user.press(*"KKK")
        await user.sees_no("prompt")
        await user.press("space", "home")
        await user.sees_no("NAME")
        await user.sees("line 1 ")
        await user.press("escape")
        await user.sees("prompt")
        keys.write(b"\n")
        await user.sees("line 3 ")
        await asyncio.to_thread(remote_site.stop_host)
        await user.sees("Host box is unreachable")
        await user.sees_no("line 3 ")
        await asyncio.to_thread(remote_site.start_host)
        await user.sees("line 3 ")


@on_a_loop
async def test_a_host_that_keeps_no_screens_shows_the_log(home, desk, project, monkeypatch):
    agent(desk, project, "old", "echo from the log; cat")
    monkeypatch.setattr(ReadScreen, "verb", "process.unknown")
    async with dashboard(home) as user:
        await user.press("G")
        await user.sees("from the log")
        assert user.app.screen.query_one("LogLines").display


@on_a_loop
async def test_a_large_diff_is_live_and_only_what_is_in_sight_is_coloured(home, desk, project, monkeypatch):
    path = desk.workspaces.get(desk.tasks.create(project.id, "work").workspace_id).path
    write(path, {"big.py": "pass\n" * 100_000, "z\x1b[2J.py": "import first\n\x1b]0;title\a\n"})
    Path(path, "picture.png").write_bytes(b"\0\1" * 1000)
    Path(path, "README.md").unlink()
    os.symlink("big.py", Path(path, "README.md"))
    counted = []
    monkeypatch.setattr(diff, "coloured", lambda *args, **how: counted.extend(args[1]) or patch.coloured(*args, **how))
    async with dashboard(home, size=(120, 24), background=0xFFFFFF) as user:
        await user.select("work")
        await user.press("v")
        await user.sees("A big.py", "+100000")
        await user.press("]", "]")
        await user.sees("A binary file")
        await user.press("]")
        await user.sees(r"2 + \x1b]0;title\x07")
        await eventually(lambda: cell(user, "import").text == "import")
        assert cell(user, "import").style.color != cell(user, "title").style.color
        write(path, {"a.py": "pass\n" * 30, "z\x1b[2J.py": "import other\nx\n"})
        await user.sees("1 + import other")
        write(path, {"z\x1b[2J.py": "import third\nx\n"})
        await user.sees("1 + import third")
        assert len(counted) < 500 and "\x1b" not in user.screen()
