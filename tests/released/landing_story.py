"""The part of a sample that 0.2.0 added: checkpoints, agents, landings, pushes and moves, finished and unfinished.

`studio` is the state folder of a desktop with its own host, and `annex` that of a second host.
"""

import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stead import DesktopNode, HostNode, TerminalSize, load_access
from tests.released import contents
from tests.released.archive import MADE_IN
from tests.support.broker import Broker
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until

FILES = {
    "greeting.txt": "hello\n",
    ".gitignore": ".env\ninstalled\n",
    ".stead.toml": """copy = [".env"]
prepare = { run = "touch installed", inputs = [] }
land = { check = "test -e installed" }
""",
}
# It writes enough for its screen to be saved, and little that does not compress.
AGENT = """yes ........ | head -n 500000; printf '\\033[2J\\033[H\\033[31mWhich colour?\\033[0m\\n'
echo 'I need a colour.' | stead report said --role assistant; stead report waiting 'Pick one'; read colour; exit 3"""
DIES_IN_A_REWIND = """
import os, sys, stead, stead.hostnode.rewinding.swapping as swapping
swapping.Swap._prune = lambda *arguments: os._exit(9)
with stead.HostNode.open(sys.argv[1]), stead.DesktopNode.open(sys.argv[1], local_host=False) as desk:
    desk.checkpoints.rewind(desk.tasks.find("half rewound").id, "empty")"""


class CutShort(Exception):
    pass


@contextmanager
def two_hosts(root):
    with (
        TemporaryDirectory() as scratch,
        Broker(scratch) as broker,
        HostNode.open(root / "studio"),
        HostNode.open(root / "annex", name="annex", access=load_access(root / "annex", "host", url=broker.url)),
        DesktopNode.open(root / "studio", nats_url=broker.url, local_host=False) as desk,
    ):
        until(lambda: all(desk.hosts.add(name).reachable for name in ("local", "annex")))
        desk.sync()
        yield desk


def path_of(desk, name):
    return Path(desk.workspaces.find(name).path)


def labelled_checkpoints(desk, task):
    """The others expire as the sample ages."""
    return contents.plain([each for each in desk.checkpoints.history(task.id) if each.label])


def leave_uncommitted_work(path):
    write(path, {"staged.txt": f"only the index of {path.name} has this\n"})
    git(path, "add", "staged.txt")
    write(path, {"staged.txt": "changed again\n", "notes/größe.txt": "untracked\n"})


class Story:
    def __init__(self, desk):
        self.desk, self.shop = desk, make_repository(MADE_IN / "shop", FILES)
        write(self.shop, {".env": "MODE=sample\n"})
        git(self.shop, "clone", "--quiet", "--bare", self.shop, MADE_IN / "shop.git")
        git(self.shop, "remote", "add", "origin", MADE_IN / "shop.git")
        self.project = desk.projects.add(self.shop)
        desk.projects.clone(self.project.id, "annex")
        desk.projects.send_files(self.project.id, "annex")
        for repository in desk.projects.require(self.project.id).repositories:
            desk.activation.trust(repository.workspace_id, desk.activation.scripts(repository.workspace_id))
        self.work, self.histories = {}, {}

    def task(self, name, files=None, **options):
        task = self.desk.tasks.create(self.project.id, name, **options)
        self.desk.activation.wait(task.workspace_id)
        commit(path := path_of(self.desk, name), files or {f"{name}.txt": "committed\n"}, f"Work on {name}")
        return task, path

    def note(self, name, path):
        self.work[name] = contents.of_work(path)

    def take_checkpoints(self):
        for name in ("drafted", "discarded"):
            task, path = self.task(name)
            leave_uncommitted_work(path)
            self.note(name, path)
            self.desk.checkpoints.take(task.id, "draft")
            git(path, "reset", "--quiet", "--hard", "HEAD~")
            git(path, "clean", "--quiet", "-fd")
            git(path, "reflog", "expire", "--expire=now", "HEAD", name)
            self.desk.checkpoints.take(task.id, "given up")
            self.histories[name] = labelled_checkpoints(self.desk, task)
        self.desk.tasks.delete(task.id, delete_branch=True)
        assert self.desk.resources.wait_deleted(task.workspace_id) is None

    def answer_an_agent(self):
        started = self.desk.subtasks.start(self.project.id, "asking", ["sh", "-c", AGENT])
        agent = started.agent
        self.desk.attention.wait(started.task.id)
        self.desk.processes.resize(agent.id, TerminalSize(60, 5))
        self.desk.subtasks.answer(started.task.id, "first", "red")
        self.desk.processes.wait(agent.id)
        until(lambda: self.desk.agents.conversation(started.task.id).message_count)
        return contents.plain(self.desk.terminals.screen(agent.id))

    def push_and_pull(self):
        task, path = self.task("pushed")
        self.desk.pushing.push(task.id)
        git(path, "commit", "--quiet", "--amend", "--message", "Say it better")
        task, path = self.task("pulled", host="annex")
        self.desk.pulling.pull(task.id)
        git(path, "commit", "--quiet", "--amend", "--message", "Say it better")

    def move(self):
        def cut_short(stage):
            if stage == "switch":
                raise CutShort

        for name, on_stage in (("moved", None), ("half moved", cut_short)):
            task, path = self.task(name)
            leave_uncommitted_work(path)
            self.note(name, path)
            with suppress(CutShort):
                self.desk.moving.move(task.id, "annex", on_stage=on_stage)

    def land_and_conflict(self):
        conflicted, path = self.task("conflicted", {"greeting.txt": "hello, you\n"})
        leave_uncommitted_work(path)
        self.note("conflicted", path)
        self.note("landed", self.task("landed", {"greeting.txt": "hello, all\n"})[1])
        self.desk.landing.land("landed")
        assert self.desk.updating.update(conflicted.id, resolve=True).conflicts

    def prepare_to_rewind(self):
        task, path = self.task("half rewound")
        self.desk.checkpoints.take(task.id, "empty")
        write(path, {"set aside.txt": "the rewind had moved this away\n"})
        self.note("half rewound", path)
        return path / "set aside.txt"


def two_machines():
    with two_hosts(MADE_IN) as desk:
        story = Story(desk)
        story.take_checkpoints()
        screen = story.answer_an_agent()
        story.push_and_pull()
        story.land_and_conflict()
        set_aside = story.prepare_to_rewind()
        story.move()
    assert subprocess.run([sys.executable, "-P", "-c", DIES_IN_A_REWIND, MADE_IN / "studio"]).returncode == 9
    assert not set_aside.exists()
    return {"work": story.work, "histories": story.histories, "screen": screen}
