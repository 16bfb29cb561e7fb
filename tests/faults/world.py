"""A repository, a host, a desktop and perhaps a broker, with a record of what each should hold."""

from contextlib import ExitStack
from pathlib import Path

from tests.faults import user
from tests.faults.nodes import PATIENCE_S, Host, Node
from tests.faults.witness import open_watched_desktop
from tests.support.broker import Broker
from tests.support.git import commit, git, make_repository, write
from tests.support.process_host import end_processes_under
from tests.support.trash_host import files_of
from tests.support.waiting import until

_FILES = {
    ".gitignore": ".env\nbuild/\n",
    "README.md": "one\ntwo\n",
    **{f"src/part{number % 4}/file{number}.py": f"value = {number}\n" for number in range(24)},
}


class World(ExitStack):
    """`link` is local, nats, or joined: a broker that the caller runs and both homes have joined.

    An `elaborate` repository has a submodule and a hook, which give a create more stages.
    """

    def __init__(self, folder, link="local", *, spares=False, elaborate=False, desk_prepare=None, host_prepare=None):
        super().__init__()
        self.folder, self.spares = folder.resolve(), spares
        self.name = "local" if link == "local" else "box"
        self.host_home = self.folder / "box" / "home"
        self.desk_home = self.host_home if link == "local" else self.folder / "desk" / "home"
        self.repo = self.folder / "box" / "app"
        self.logs = self.folder / "logs"
        self.early_purges = self.logs / "early-purges"
        self.broker = Broker(self.folder / "nats") if link == "nats" else None
        self.host = self.desktop = None
        self.work = {}  # by path, for each checkout that should exist
        self.tasks = {}  # the path of each that should exist
        self.branches = {"main"}
        self.trashed = []
        self._elaborate, self._desk_prepare, self._host_prepare = elaborate, desk_prepare, host_prepare
        self._url = self.broker and self.broker.url

    def __enter__(self):
        try:
            self._begin()
        except BaseException:
            self.close()
            raise
        return self

    def _begin(self):
        self.logs.mkdir(parents=True)
        self.callback(end_processes_under, self.folder)
        self.callback(lambda: [node.kill(with_children=True) for node in (self.desktop, self.host) if node])
        self._make_repository()
        if self.broker:
            self.enter_context(self.broker)
        self.start_host()
        self.start_desktop()
        self.reconnect()
        self.desktop.call(user.add_project, self.repo, self.name)
        self.add_task("bystander")

    def start_host(self):
        self.host = Node(
            self.logs / "host.log",
            *(Host, self.host_home, self.name, self._url),
            prepare=self._host_prepare,
            environment={"STEAD_SPARES": str(int(self.spares))},
        )

    def start_desktop(self):
        self.desktop = Node(
            self.logs / "desktop.log",
            *(open_watched_desktop, self.desk_home, self._url, self.name, self.early_purges),
            prepare=self._desk_prepare,
        )

    def is_reachable(self):
        return self.desktop.call(user.is_reachable, self.name)

    def reconnect(self):
        """A refresh that finds the host gone ends with it unreachable, so one that does not was answered."""
        until(lambda: self.is_reachable() and not self.desktop.call(user.refresh) and self.is_reachable(), PATIENCE_S)

    def add_task(self, name):
        self.desktop.call(user.create, name)
        self.work_in(self.expect_task(name))

    def expect_task(self, name):
        workspace = self.desktop.call(user.tasks).get(name)
        assert workspace and workspace.status == "ready", f"the task {name} has no ready workspace: {workspace}"
        self.tasks[name] = Path(workspace.path)
        self.branches.add(name)
        return self.tasks[name]

    def expect_deleted(self, name, *, with_branch=False):
        """Returns the work that went to the trash."""
        self.trashed.append(name)
        self.branches -= {name} if with_branch else set()
        return self.work.pop(self.tasks.pop(name), None)

    def expect_restored(self, name, work):
        self.trashed.remove(name)
        self.work[self.expect_task(name)] = work

    def work_in(self, path):
        """Leaves a commit that is on no other branch, and staged, dirty, untracked and ignored files."""
        commit(path, {"src/committed.py": f"# {path}\n"})
        write(path, {"README.md": f"staged in {path}\n"})
        git(path, "add", "README.md")
        write(path, {name: f"{name} in {path}\n" for name in ("README.md", "notes/plan.md", ".env", "build/out")})
        self.work[path] = work_of(path)

    def _make_repository(self):
        make_repository(self.repo, _FILES)
        if self._elaborate:
            git(self.repo, "submodule", "add", "--quiet", make_repository(self.folder / "library"), "library")
            commit(self.repo)
            write(self.repo, {".git/hooks/post-checkout": "#!/bin/sh\n"})
            (self.repo / ".git/hooks/post-checkout").chmod(0o755)
        git(self.folder, "clone", "--quiet", "--bare", self.repo, "origin")
        git(self.repo, "remote", "add", "origin", self.folder / "origin")
        git(self.repo, "worktree", "add", "--quiet", by_hand := self.repo.with_name("by-hand"))
        self.branches.add("by-hand")
        self.work_in(by_hand)
        self.work[self.repo] = work_of(self.repo)


def work_of(path):
    """The staged diff is read from git's objects, so it also shows that they and the last commit still exist."""
    files = {name: found for name, found in files_of(path).items() if name.split("/")[0] not in (".", ".git")}
    questions = (("log", "-1", "--format=%H %T"), ("symbolic-ref", "HEAD"), ("diff", "--cached"))
    return files | {" ".join(args): git(path, "--no-optional-locks", *args, check=False) for args in questions}
