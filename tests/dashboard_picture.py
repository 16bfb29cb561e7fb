"""Exports docs/dashboard.svg from the real dashboard, on real hosts. Run: python -m tests.dashboard_picture"""

import asyncio
import os
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.broker import Broker
from tests.support.dashboard import dashboard
from tests.support.fixtures import Site
from tests.support.git import commit, git, make_repository, sealed_environment, write

PICTURE = Path(__file__).parents[1] / "docs" / "dashboard.svg"


def a_days_work(desk, user, stack):
    def task(project, name, host="local", commits=0, lines=0, running=None, status=None):
        made = desk.tasks.create(project.id, name, host=host)
        path = desk.workspaces.get(made.workspace_id).path
        for number in range(commits):
            commit(path, {f"src/{number}.py": "pass\n"})
        if lines:
            write(path, {"src/main.py": "pass\n" * (200 - lines // 3) + "new\n" * lines})
        if running:
            process = desk.processes.start(
                made.workspace_id, ["sh", "-c", "echo ready; cat"], name=running, open_input=True
            )
            stack.callback(desk.processes.stop, process.id)
        if status:
            desk.tasks.set_status(made.id, status)
        return made

    def repository(path):
        return make_repository(path, {"src/main.py": "pass\n" * 200})

    shop, api = (desk.projects.add(repository(user / "code" / name)) for name in ("shop", "api"))
    desk.projects.add(repository(user.parent / "srv" / "shop"), host="buildbox")
    task(api, "rate limits", commits=4, status="review")
    commit(user / "code" / "api", {"NEWS": "1.1\n"})
    task(api, "webhook retries", commits=1, lines=41, running="agent")
    spike = task(api, "graphql spike", commits=2)
    login = task(shop, "fix login", commits=2, lines=12, running="dev")
    desk.processes.wait(desk.processes.start(login.workspace_id, ["echo", "ok"], name="tests").id)
    task(shop, "dark mode", lines=230, running="agent-2")
    task(shop, "new checkout", commits=3, lines=87, status="blocked")
    task(shop, "load test", host="buildbox", commits=1, lines=6)
    git(user / "code" / "api", "worktree", "lock", desk.workspaces.get(spike.workspace_id).path)
    desk.tasks.delete(spike.id)
    desk.sync()


async def screenshot(home):
    async with dashboard(home, size=(100, 24)) as user:
        await user.sees("buildbox is unreachable")
        await user.select("login")
        await user.sees("fix-login ·")
        return user.app.export_screenshot(simplify=True)


def main(target):
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "nats")) as broker, ExitStack() as stack:
        user = Path(name).resolve() / "user"
        os.environ.update(sealed_environment(user), STEAD_NATS_URL=broker.url)
        home = user / ".stead"
        stack.enter_context(Site(home, home, "local"))
        remote = stack.enter_context(Site(home, user.parent / "box", "buildbox", broker.url))
        a_days_work(remote.desk, user, stack)
        remote.stop_host()
        picture = asyncio.run(screenshot(home))
    # Rich links to a font on the web and to itself.
    picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", picture, flags=re.DOTALL)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    target.write_text("".join(f"{line.strip()}\n" for line in picture.splitlines() if line.strip()), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else PICTURE)
