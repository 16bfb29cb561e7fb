import asyncio
import json
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from textual import events
from textual.binding import BindingsMap

from stead.desktopnode.apps.dashboard import keymap
from stead.desktopnode.apps.dashboard.board import Board
from stead.desktopnode.apps.dashboard.row_table import RowTable
from tests.support import forge
from tests.support.asynchronous import eventually, on_a_loop
from tests.support.dashboard import dashboard
from tests.support.git import commit, git, write
from tests.support.landing import Shop
from tests.support.two_hosts import both  # noqa: F401
from tests.support.window import Window
from tests.support.workspace_host import write_script

_SHOW_ARGUMENTS = 'printf "<%s>" "$@" | tr "\\n" "~"; echo; read answer'


@pytest.fixture
def shop(desk, repo):
    return Shop(desk, repo)


@pytest.fixture
def remote_shop(remote_site, repo):
    return Shop(remote_site.desk, repo, "box")


@pytest.fixture
def named_agent(home, tmp_path):
    program = str(write_script(tmp_path / "helper", _SHOW_ARGUMENTS))
    home.mkdir(mode=0o700, exist_ok=True)
    (home / "settings.toml").write_text(f'[agents.pal]\ncommand = ["{program}"]\nresume = ["{program}", "again"]\n')


@on_a_loop
async def test_a_named_agent_starts_with_its_prompt_once_approved_and_is_resumed(home, named_agent, shop):
    commit(shop.repo, {".stead.toml": '[scripts]\nsetup = "true # shown"\n'})
    async with dashboard(home) as user:
        await user.type("nfix\tpal\tone\ntwo\r")
        await user.sees("| true # shown")
        await user.press("escape")
        await user.sees("The task fix was made, and has no agent yet")
        await user.sees("Prompt", "one")
        assert shop.desk.agents.get(shop.desk.tasks.find("fix").id) is None
        await user.press("enter")
        await user.sees("| true # shown")
        await user.press("y")
        await user.sees("<one~two>")
        await user.type("ibye\r")
        await user.sees("exited")
        await user.press("escape", "m")
        await user.sees_no("finished")
        await user.press("A")
        await user.sees("resume the last")
        await user.type("\tmore\r")
        await user.sees("<again><more>")


@on_a_loop
async def test_what_was_typed_outlasts_each_refusal_and_a_closed_form(home, shop):
    async with dashboard(home) as user:
        await user.type("nfix\t'open\tkeep this\r")
        await user.sees("cannot be split")
        await user.press("escape")
        await user.type("n\tno-such-program\r")
        await user.sees("did not start")
        await user.press("escape", "A")
        await user.sees("Prompt", "keep this")
        await user.type("echo\r")
        await user.sees_no("Prompt")
        await user.sees("keep this")
    assert [task.name for task in shop.desk.tasks.list()] == ["fix"]


@on_a_loop
async def test_a_task_on_a_host_without_the_repository_offers_the_clone_and_the_files(home, both, repo):  # noqa: F811
    commit(repo, {".gitignore": ".env\n", ".stead.toml": 'copy = [".env"]\n'})
    write(repo, {".env": "the secret\n"})
    both.desk.projects.add(repo)
    async with dashboard(home) as user:
        await user.type("nfar\tcat .env\t\t")
        await user.press("enter", "end", "enter")
        await user.sees("Project", "a new clone on box")
        await user.press("tab", "enter")
        await user.sees("Clone app to box?")
        await user.press("y")
        await user.sees(".env", "box lacks it")
        await user.press("y")
        await user.sees("the secret")
        await user.sees("far", "box", "finished")


@on_a_loop
async def test_a_task_on_a_host_starts_from_the_checkout_that_the_board_runs_in(home, both, repo, monkeypatch):  # noqa: F811
    git(repo, "clone", "--quiet", ".", there := repo.with_name("there"))
    both.desk.projects.add(there, host="box", name=both.desk.projects.add(repo).name)
    commit(repo, {"later": "only here\n"})
    monkeypatch.chdir(repo)
    async with dashboard(home) as user:
        await user.type("nfar\tcat later\t\t")
        await user.press("enter", "end", "up", "enter", "tab", "enter")
        await user.sees("only here")
    assert both.desk.tasks.find("far").host == "box"


@on_a_loop
async def test_an_agent_gets_lines_and_keys_in_order_and_a_refused_line_comes_back(home, remote_shop, tmp_path):
    remote_shop.task("far")
    desk, got = remote_shop.desk, tmp_path / "got"
    agent = desk.agents.start(desk.tasks.find("far").id, ["sh", "-c", f"stty raw -echo; echo Allow?; cat > {got}"])
    async with dashboard(home) as user:
        await user.select("far")
        await user.press("i")
        await user.sees("Allow?")
        await user.press("up")
        await user.type("q d\r")
        await user.press("tab", "y", "escape", "ctrl+c", "enter", "tab")
        await eventually(lambda: got.exists() and got.read_bytes() == b"\x1b[Aq d\ry\x1b\x03\r")
        await user.press("escape", "S")
        await user.sees("Stop sh in far?")
        await user.press("y")
        await eventually(lambda: not desk.processes.get(agent.id).is_live)
        await user.press("i")
        user.app.post_message(events.Paste("too\nlate"))
        await user.sees("late")
        await user.press("enter")
        await user.sees("has ended")
        await user.press("escape", "i")
        await user.sees("too")
        await user.sees("late")


@on_a_loop
async def test_checkpoints_show_what_changed_since_and_a_rewind_asks_about_processes(home, remote_shop):
    path, desk = remote_shop.task("far"), remote_shop.desk
    async with dashboard(home) as user:
        await user.select("far")
        await user.type("hcgood\r")
        await user.sees("ago", "good")
        write(path, {"far.txt": "spoiled\n"})
        await asyncio.to_thread(desk.processes.start, desk.workspaces.find("far").id, ["cat"], open_input=True)
        await user.type("cbad\r")
        await user.sees("ago", "bad")
        await user.press("j")
        await user.sees("+", "spoiled")
        assert not any(line.startswith("▌") for line in user.lines()), "the board shows through"
        await user.press("r", "y")
        await user.sees("running there: cat")
        assert (path / "far.txt").read_text() == "spoiled\n"
        await user.press("y")
        await eventually(lambda: (path / "far.txt").read_text() == "far")


@on_a_loop
async def test_a_landing_asks_runs_behind_the_board_keeps_a_failure_and_is_taken_back(home, shop, tmp_path):
    gate = tmp_path / "gate"
    shop.set_check(f"echo testing; until test -e {gate}; do sleep 0.05; done; test -e ok", trust=False)
    path, before = shop.task("fix"), shop.tip()
    write(path, {"loose.txt": "x"})
    async with dashboard(home, notifications=True) as user:
        await user.select("fix")
        await user.press("L")
        await user.sees("loose.txt")
        await user.type("smMine\r")
        await user.sees("Message", "Mine")
        await user.sees("(x) squash")
        await user.sees("y land")
        await user.press("y")
        await user.sees("These scripts would run")
        await user.press("y")
        await user.sees("testing")
        await user.press("escape", "q")
        await user.sees("Still landing: fix")
        await user.press("escape", "L", "ctrl+c")
        await user.sees("Still landing: fix")
        await user.press("escape", "escape")
        await user.sees("L landing: checking")
        gate.touch()
        await user.sees("fix did not land")
        await user.press("m")
        await user.sees("It has no mark")
        await user.sees("fix did not land")
        await user.press("L")
        await user.sees("failed with exit code 1")
        await user.sees("testing")
        assert shop.tip() == before

        write(path, {"ok": "x"})
        await user.press("L")
        await user.sees("Message", "Mine")
        await user.sees("y land")
        await user.press("y")
        await user.sees("Landed fix on main")
        assert shop.subjects(f"{before}..main") == ["Mine"]
        await user.press("escape", "Z")
        await user.sees("Unland fix?")
        await user.press("y")
        await user.sees("fix is a task again")
        assert shop.tip() == before


@on_a_loop
async def test_a_key_right_after_a_move_acts_on_the_new_row_and_a_conflict_can_be_left_to_solve(home, shop):
    shop.task("one")
    path = shop.task("two", {"README.md": "mine\n"})
    commit(shop.repo, {"README.md": "theirs\n"})
    async with dashboard(home, notifications=True) as user:
        await user.select("one")
        await user.type("UyjUy")
        await user.sees("two was not updated")
        await user.sees("README.md")
        await user.press("r")
        await user.sees("two has stopped at a conflict")
        assert "<<<<" in (path / "README.md").read_text()
        (path / "README.md").write_text("both\n")
        await user.press("escape")
        await user.sees("U go on")
        await user.type("Uy")
        await eventually(lambda: git(shop.repo, "show", "two:README.md") == "both")
    assert git(shop.repo, "merge-base", "one", "main") == shop.tip()


@on_a_loop
async def test_a_stopped_cherry_pick_is_not_taken_for_an_update(home, shop):
    path = shop.task("fix", {"README.md": "mine\n"})
    commit(shop.repo, {"README.md": "theirs\n"})
    assert subprocess.run(["git", "cherry-pick", "main"], cwd=path, capture_output=True).returncode == 1
    async with dashboard(home, size=(120, 30)) as user:
        await user.select("fix")
        await user.sees("cherry-pick")
        await user.sees_no("L land")
        await user.press("U")
        await user.sees("Update fix?")
        await user.press("y")
        await user.sees("A git cherry-pick is under way")


@on_a_loop
async def test_a_push_shows_its_refusal_and_then_its_pull_request(home, shop, tmp_path, monkeypatch):
    opened = forge.install(tmp_path / "bin", monkeypatch)
    shop.task("fix")
    async with dashboard(home) as user:
        await user.select("fix")
        await user.type("Py")
        await user.sees("Pushing fix did not finish")
        git(tmp_path, "clone", "--quiet", "--bare", "--single-branch", shop.repo, "remote.git")
        git(shop.repo, "remote", "add", "origin", "https://github.com/shop/app")
        git(shop.repo, "config", f"url.{tmp_path / 'remote.git'}.insteadOf", "https://github.com/shop/app")
        await user.press("escape")
        await user.type("Pp")
        await user.sees("https://github.com/shop/app/pull/1")
    assert git(tmp_path / "remote.git", "rev-parse", "fix") == shop.tip("fix")
    assert len(json.loads(opened.read_text())) == 1


@on_a_loop
async def test_a_task_moves_to_a_new_clone_and_its_branch_is_pulled_back(home, both, repo):  # noqa: F811
    shop = Shop(both.desk, repo)
    write(shop.task("fix"), {"loose.txt": "mine"})
    shop.desk.agents.start(shop.desk.tasks.find("fix").id, ["cat"])
    async with dashboard(home, notifications=True) as user:
        await user.select("fix")
        await user.press("M")
        await user.sees("stops what is running there: cat")
        await user.press("y")
        await user.sees("Clone app to box?")
        await user.press("y")
        await user.sees("Moved fix from local to box")
        path = shop.desk.workspaces.get(shop.desk.tasks.find("fix").workspace_id).path
        assert Path(path, "loose.txt").read_text() == "mine"
        commit(path, {"far.txt": "x"})
        await user.press("escape")
        await user.type("py")
        await user.sees("Made the branch fix")
    assert shop.tip("fix") == git(path, "rev-parse", "HEAD")


@on_a_loop
async def test_a_question_is_legible_at_80_columns_and_keys_typed_while_attaching_stay_off_the_board(home, remote_shop):
    remote_shop.task("far")
    asks = r"printf '\033]9;Allow rm -rf build and dist?\a'; read answer"
    remote_shop.desk.agents.start(remote_shop.desk.tasks.find("far").id, ["sh", "-c", asks])
    async with dashboard(home) as user:
        await user.sees("far", "waiting", "Allow rm -rf build and dist?", "▌")
        await user.select("far")
        await user.type("an")
        await user.sees("End follow")  # with no terminal here, attaching follows the log
        assert "StartForm" not in repr(user.app.screen_stack)
        await user.press("escape")
        await eventually(lambda: len(user.app.screen_stack) == 1)


@on_a_loop
async def test_a_port_is_forwarded_once_until_the_dashboard_closes(home, remote_shop, tmp_path, monkeypatch):
    urls = tmp_path / "urls"
    monkeypatch.setenv("BROWSER", str(write_script(tmp_path / "browser", f'echo "$1" >> {urls}')))
    remote_shop.task("far")
    server = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "0"]
    remote_shop.desk.processes.start(remote_shop.desk.workspaces.find("far").id, server)
    async with dashboard(home, size=(120, 30)) as user:
        await user.select("far")
        await user.sees("o open port")
        await user.press("o", "o")
        await eventually(lambda: urls.exists() and len(urls.read_text().split()) == 2)
        [url] = set(urls.read_text().split())
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with await asyncio.to_thread(direct.open, f"{url}/far.txt") as page:
            assert page.read() == b"far"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))


@on_a_loop
async def test_emptying_names_unsaved_work_and_takes_only_what_it_showed(home, shop):
    desk = shop.desk

    def delete(name):
        write(shop.task(name), {"notes.txt": "x"})
        desk.tasks.delete(desk.tasks.find(name).id)
        desk.sync()

    delete("one")
    delete("two")
    async with dashboard(home) as user:
        await user.press("3")
        await user.sees("two", "worktree")
        await user.press("e")
        await user.sees("1 untracked file")
        await user.press("y")
        await user.sees_no("two")
        await user.press("E")
        await user.sees("gone for good")
        await asyncio.to_thread(delete, "late")
        await user.press("y")
        await eventually(lambda: [item.name for item in desk.trash.list()] == ["late"])


def test_a_shell_on_another_host_is_left_and_found_again(remote_shop):
    path = remote_shop.task("far")
    with Window("ui") as window:
        window.shows(b"far")
        window.type(b"Gt")
        window.shows(b"Attached to shell")
        window.type(b"kept=4; echo at $PWD\r")
        window.shows(f"at {path}".encode())
        for keys, expected in (
            (b"\x1d", b"Projects"),
            (b"t", b"Attached"),
            (b"echo ${kept}2 >n; exit 1\r", b"Projects"),
        ):
            window.seen = b""
            window.type(keys)
            window.shows(expected)
        assert Path(path, "n").read_text() == "42\n"


def test_the_help_names_every_action_by_a_key_that_is_bound_to_it():
    spelled = {"↑": "up", "↓": "down", "←": "left", "→": "right", "1-3": "1 2 3", "Esc": "escape", "PgUp": "pageup"}
    spelled |= {"PgDn": "pagedown", "Tab": "tab", "Enter": "enter", "Space": "space", "Home": "home", "End": "end"}
    words = [word for keys, _ in keymap.HELP for word in keys.split()]
    words += [word for _, meaning in keymap.HELP for word in meaning.split() if word in spelled]
    named = [key for word in words for key in spelled.get(word, word).split()]
    bound = BindingsMap([*Board.BINDINGS, *RowTable.BINDINGS]).key_to_bindings
    told = {each.action for key in BindingsMap([(key, "") for key in named]).key_to_bindings for each in bound[key]}
    untold = {each.action for bindings in bound.values() for each in bindings} - told
    assert untold == {"help", "scroll_pane(8, 0)", "scroll_pane(-8, 0)"}
    assert len(named) == len(set(named))
