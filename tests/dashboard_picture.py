"""Exports docs/dashboard.svg from the real dashboard, on real hosts. Run: python -m tests.dashboard_picture"""

import asyncio
import io
import os
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme

from tests.support.broker import Broker
from tests.support.dashboard import dashboard
from tests.support.fixtures import Site
from tests.support.git import commit, make_repository, sealed_environment, write
from tests.support.waiting import until

PICTURE = Path(__file__).parents[1] / "docs" / "dashboard.svg"


# A stand-in for an agent: it prints its first argument, reports the others, and waits.
AGENT = '#!/bin/sh\nprintf "$1"; shift; [ $# = 0 ] || stead report "$@"; read answer\n'
ASKS = (
    "\\033[1m> The login form forgets the session after a redirect. Fix it.\\033[m\\n\\n"
    "\\033[32m●\\033[m Read \\033[1msrc/session.py\\033[m\\n"
    "\\033[32m●\\033[m Edited \\033[1msrc/session.py\\033[m \\033[32m+5\\033[m \\033[31m-2\\033[m\\n"
    "\\033[32m●\\033[m Ran \\033[1mpytest\\033[m: 41 passed, \\033[31m1 failed\\033[m on a stale build\\n\\n"
    "\\033[1;33mAllow rm -rf build?\\033[m (y/n) "
)
SERVES = "import socket, sys; port = socket.create_server(('127.0.0.1', 0)); sys.stdin.read()"
SESSION = '''"""Sessions, kept in a signed cookie."""

MAX_AGE_S = 3600


def remember(response, user):
    token = sign(user.id)
    response.set_cookie("session", token)
    return response
'''
FIXED = SESSION.replace("3600", "24 * 3600").replace(
    '"session", token)', '\n        "session", token, path="/", samesite="Lax"\n    )  # a redirect must keep it'
)
BACKGROUND = 0x16181E
_COLOURS = "16181e f07178 8ccd7d ebc369 69a5fa c891eb 5fc8d2 d6dae2"
_BRIGHT_COLOURS = "5f6676 fa878c a0dc91 f5d282 82b4ff d7a5f5 78d7e1 ffffff"
_NORMAL, _BRIGHT = ([tuple(bytes.fromhex(each)) for each in row.split()] for row in (_COLOURS, _BRIGHT_COLOURS))
TERMINAL = TerminalTheme(_NORMAL[0], _NORMAL[7], _NORMAL, _BRIGHT)


def a_days_work(desk, user, stack):
    def task(project, name, host="local", commits=0, lines=0, agent=None, status=None, session=None):
        made = desk.tasks.create(project.id, name, host=host)
        path = desk.workspaces.get(made.workspace_id).path
        for number in range(commits):
            commit(path, {f"src/{name.split()[0]}_{number}.py": "pass\n" * 17})
        if lines:
            write(path, {f"src/{name.split()[0]}.py": "pass\n" * lines})
        if session:
            write(path, {"src/session.py": session})
        if agent:
            process = desk.agents.start(made.id, [str(user / "agent"), *agent])
            stack.callback(desk.processes.stop, process.id)
            state = agent[1] if agent[1:] else "working"
            until(lambda: (told := desk.processes.get(process.id).attention) and told.state == state)
        if status:
            desk.tasks.set_status(made.id, status)
        return made

    def repository(path):
        return make_repository(path, {"src/session.py": SESSION})

    write(user, {"agent": AGENT})
    (user / "agent").chmod(0o755)
    shop, api = (desk.projects.add(repository(user / "code" / name)) for name in ("shop", "api"))
    desk.projects.add(repository(user.parent / "srv" / "shop"), host="buildbox")
    task(shop, "fix login", commits=2, session=FIXED, agent=[ASKS, "waiting", "Allow rm -rf build?"])
    task(api, "rate limits", commits=4, status="review", agent=["Done.", "finished", "12 tests added"])
    commit(user / "code" / "api", {"NEWS": "1.1\n"})
    task(api, "webhook retries", commits=1, lines=41, agent=["Reading", "working"])
    dark = task(shop, "dark mode", lines=230, agent=["Editing", "working"])
    server = desk.processes.start(dark.workspace_id, [sys.executable, "-c", SERVES], name="dev", open_input=True)
    stack.callback(desk.processes.stop, server.id)
    task(shop, "new checkout", commits=3, session=SESSION.replace("3600", "900"), status="blocked")
    task(shop, "load test", host="buildbox", commits=1, lines=6)
    until(lambda: desk.workspaces.get(dark.workspace_id).listening_ports)
    desk.review.conflicts()
    desk.sync()


async def screenshot(home):
    async with dashboard(home, size=(138, 26), background=BACKGROUND) as user:
        await user.sees("load test", "buildbox", "in progress")
        await user.sees("Allow rm -rf build? (y/n)")
        console = Console(width=138, height=26, file=io.StringIO(), record=True, color_system="truecolor")
        console.print(user.app.screen._compositor.render_update(full=True, simplify=True))
        return console.export_svg(title="stead ui", theme=TERMINAL)


def main(target):
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "nats")) as broker, ExitStack() as stack:
        user = Path(name).resolve() / "user"
        os.environ.update(sealed_environment(user), STEAD_NATS_URL=broker.url)
        home = user / ".stead"
        stack.enter_context(Site(home, home, "local"))
        remote = stack.enter_context(Site(home, user.parent / "box", "buildbox", broker.url))
        a_days_work(remote.desk, user, stack)
        picture = asyncio.run(screenshot(home))
    # Rich links to a font on the web and to itself.
    picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", picture, flags=re.DOTALL)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    target.write_text("".join(f"{line.strip()}\n" for line in picture.splitlines() if line.strip()), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else PICTURE)
