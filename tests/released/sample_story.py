"""What a user did to leave a sample behind. `make_sample` runs it on the release's code, so it uses public names only.

`solo` is the state folder of one machine on its own. `hub`, `box` and `laptop` are a broker, a host and a desktop.
"""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import stead
from stead import Broker, DesktopNode, HostNode, load_access
from tests.released import archive, contents, landing_story
from tests.released.archive import MADE_IN
from tests.support.broker import free_port, is_listening
from tests.support.git import commit, git, make_repository, write
from tests.support.waiting import until

FILES = {
    "README.md": "one\ntwo\n",
    "src/app.py": "print('app')\n",
    "src/untouched.py": "print('as in main')\n",
    "docs/untouched.md": "A folder that compaction frees whole.\n",
    "removed.txt": "soon gone\n",
    ".gitignore": ".env\nbuild/\n",
    ".stead.toml": '[scripts]\ngreet = "echo hello"\n',
}


def make_app():
    app = make_repository(MADE_IN / "app", FILES)
    make_repository(MADE_IN / "library", {"library.py": "pass\n"})
    git(app, "submodule", "add", "--quiet", "../library", "library")
    commit(app, message="Add the library")
    git(app, "clone", "--quiet", "--bare", app, MADE_IN / "origin.git")
    git(app, "remote", "add", "origin", MADE_IN / "origin.git")
    git(app, "fetch", "--quiet", "origin")
    return app


def work_in(path):
    """Leaves every sort of work that exists nowhere else."""
    git(path, "branch", "--set-upstream-to", "origin/main")
    commit(path, {"dropped.txt": f"only a reflog of {path.name} has this\n"}, "Take a wrong turn")
    git(path, "reset", "--quiet", "--hard", "HEAD~")
    commit(path, {"unpushed.txt": f"committed in {path.name}\n"}, "Do the work")
    git(path, "submodule", "update", "--quiet", "--init")
    commit(path / "library", {"patch.py": f"# for {path.name}\n"}, "Patch the library")
    write(path / "library", {"notes.txt": "untracked in a submodule\n"})
    write(path, {"README.md": f"only the index of {path.name} has this\n", "added.txt": "staged\n"})
    git(path, "add", "README.md", "added.txt")
    write(path, {"README.md": "changed again\n", "src/app.py": "print('unstaged')\n", ".env": "MODE=sample\n"})
    write(path, {"notes/größe.txt": "untracked\n", "run.sh": "#!/bin/sh\n", "build/out.bin": b"\x00\xff\r\n"})
    (path / "removed.txt").unlink()
    (path / "run.sh").chmod(0o750)
    (path / "link").symlink_to("README.md")
    (path / "empty").mkdir()


class Story:
    def __init__(self, desk, repository, host):
        self.desk = desk
        self.project = desk.projects.add(repository, host=host)
        self.checkouts = {}

    def task(self, name, work=work_in):
        task = self.desk.tasks.create(self.project.id, name)
        path = Path(self.desk.workspaces.get(task.workspace_id).path)
        work(path)
        self.checkouts[name] = {"path": str(path), "contents": contents.of_checkout(path)}
        return task

    def delete(self, task, **options):
        self.desk.tasks.delete(task.id, **options)
        assert self.desk.resources.wait_deleted(task.workspace_id) is None

    def run(self, task, name, script):
        process = self.desk.processes.start(task.workspace_id, ["sh", "-c", script], name=name)
        self.desk.processes.wait(process.id)

    def converse(self, task, title):
        talk = self.desk.conversations.create(task.id, title, ["echo", "{id}"], resume_command=["echo", "again"])
        self.desk.conversations.append_many(talk.id, [("user", f"Why {title}?"), ("assistant", "Le café: 期限切れ")])
        return talk


def delete_a_branch(desk, app):
    git(app, "branch", "--track", "old-idea", "origin/main")
    for message in ("Have an idea", "Think again"):
        idea = git(app, "commit-tree", "-p", "main", "-m", message, "main^{tree}")
        git(app, "update-ref", "-m", message, "refs/heads/old-idea", idea)
    before = contents.of_branch(app, "old-idea")
    desk.refresh()
    branch = desk.branches.find("old-idea")
    desk.branches.delete(branch.id)
    assert desk.resources.wait_deleted(branch.id) is None
    return before


def one_machine():
    home, app = MADE_IN / "solo", make_app()
    with DesktopNode.open(home, local_host=False) as desk:
        with HostNode.open(home):
            story = Story(desk, app, "local")
            story.delete(story.task("compacted"))
            story.delete(story.task("compacted with branch"), delete_branch=True)

            (MADE_IN / "notes").mkdir()
            notes = desk.projects.add(MADE_IN / "notes", name="plain notes")
            desk.tasks.archive(desk.tasks.create(notes.id, "archived", in_place=True).id)

            live = story.task("fix login")
            desk.tasks.set_status(live.id, "review")
            desk.activation.trust(live.workspace_id, desk.activation.scripts(live.workspace_id))
            story.run(live, "failing", "echo out; echo err >&2; exit 3")
            story.run(live, "counting", "seq 2000")
            desk.processes.wait(desk.conversations.start(story.converse(live, "plan").id).id)

            nightly = desk.automations.create(
                story.project.id, "nightly", "0 3 * * *", ["true"], time_zone="Europe/Berlin"
            )
            desk.automations.wait_run(desk.automations.run_now(nightly.id).id)
            desk.automations.edit(nightly.id, command=["false"])
            desk.automations.wait_run(desk.automations.run_now(nightly.id).id)

            until(lambda: all(item.compacted for item in desk.trash.list()), 600)
            fresh = story.task("fresh")
            talk = story.converse(fresh, "hidden")
            hidden = contents.plain(desk.conversations.messages(talk.id))
            story.delete(fresh)
            story.delete(story.task("fresh with branch"), delete_branch=True)
            branch = delete_a_branch(desk, app)
            waiting = story.task("waiting")
            desk.trash.measure(desk.trash.list())
            desk.refresh()
            assert not any(item.compacted for item in desk.trash.list() if item.name.startswith("fresh"))
        desk.tasks.delete(waiting.id)
        return {
            "desktop": contents.of_desktop(desk),
            "checkouts": story.checkouts,
            "deleted_branch": branch,
            "hidden_messages": hidden,
        }


@contextmanager
def serving(home, port):
    with subprocess.Popen([sys.executable, "-P", "-c", f"import stead; stead.Broker({str(home)!r}).serve()"]) as server:
        try:
            until(lambda: is_listening(port))
            yield
        finally:
            server.terminate()


def three_machines():
    hub, box, laptop, port = MADE_IN / "hub", MADE_IN / "box", MADE_IN / "laptop", free_port()
    broker = Broker(hub)
    broker.init(f"127.0.0.1:{port}")
    host_token = broker.invite("host", "box").token
    desktop_token = broker.invite("desktop", "laptop", ["box"]).token
    (MADE_IN / "revoked.token").write_text(broker.invite("desktop", "stolen", ["box"]).token + "\n")
    broker.revoke("stolen")
    with serving(hub, port):
        stead.join(host_token, "host", home=box)
        stead.join(desktop_token, home=laptop)
        with DesktopNode.open(laptop, local_host=False) as desk:
            with HostNode.open(box, access=load_access(box, "host")):
                until(lambda: desk.hosts.require("box").reachable)
                story = Story(desk, make_repository(MADE_IN / "service", FILES), "box")
                task = story.task("remote", lambda path: write(path, {"notes.txt": "made on box\n"}))
                desk.refresh(["box"])
            desk.tasks.delete(task.id)
            desktop = contents.of_desktop(desk)
    status = broker.status()
    return {
        "address": status.address,
        "members": contents.plain(status.members),
        "desktop": desktop,
        "checkouts": story.checkouts,
    }


if __name__ == "__main__":
    assert stead.__version__ == sys.argv[1], f"This is Stead {stead.__version__}."
    fleet = three_machines()
    archive.pack(sys.argv[1], {"solo": one_machine(), "broker": fleet, "landing": landing_story.two_machines()})
