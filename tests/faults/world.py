"""One or two hosts, a desktop and perhaps a broker, with a record of what each should hold."""

from contextlib import ExitStack, suppress
from pathlib import Path

from stead import HostUnreachable, OutcomeUnknown
from tests.faults import user
from tests.faults.gate import Gate
from tests.faults.nodes import PATIENCE_S, Host, Node
from tests.faults.witness import open_watched_desktop
from tests.support.broker import Broker
from tests.support.git import commit, git, make_repository, write
from tests.support.process_host import end_processes_under
from tests.support.trash_host import files_of
from tests.support.waiting import until

IGNORED = (".env", "build/out")

_SILENCES = 2
_FILES = {
    ".gitignore": ".env\nbuild/\n",
    "README.md": "one\ntwo\n",
    **{f"src/part{number % 4}/file{number}.py": f"value = {number}\n" for number in range(24)},
}


class Site:
    """A host with its copy of the repository."""

    def __init__(self, world, name, folder, url):
        self.world, self.name, self.url = world, name, url
        self.host_home, self.repo = folder / "home", folder / "app"
        self.host = None
        self.work = {}  # by path, for each checkout that should exist
        self.tasks = {}  # the path of each that should exist
        self.branches = {"main"}
        self.trashed = []

    def start_host(self):
        world = self.world
        self.host = Node(
            world.logs / f"{self.name}.log",
            *(Host, self.host_home, self.name, self.url, world.gate.on_stage),
            prepare=world.host_prepare,
            environment={"STEAD_SPARES": str(int(world.spares))},
        )

    def kill_host(self, *, with_all):
        """Its commands have left its family, and are known by their folders."""
        self.host.kill(with_children=with_all)
        if with_all:
            end_processes_under(self.repo.parent)

    def add_task(self, name):
        self.world.ask(user.create, name, None, None, self.name)
        self.work_in(self.expect_task(name))

    def expect_task(self, name):
        workspace = self.world.desktop.call(user.tasks, self.name).get(name)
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

    def expect_as_it_is(self, path):
        self.work[path] = work_of(path)

    def work_in(self, path, mark=""):
        """Leaves a commit that is on no other branch, and staged, dirty, untracked and ignored files."""
        commit(path, {"src/committed.py": f"# {path} {mark}\n"})
        write(path, {"README.md": f"staged in {path} {mark}\n"})
        git(path, "add", "README.md")
        untracked = f"notes/{path.name}{mark}.md"
        write(path, {name: f"{name} in {path} {mark}\n" for name in ("README.md", untracked, *IGNORED)})
        self.expect_as_it_is(path)


class World(Site, ExitStack):
    """It is its own first site. `link` is local, nats, or joined: a broker that the caller runs and both homes joined.

    An `elaborate` repository has a submodule and a hook, which give a create more stages. With `far` a second host, on
    the broker, has a clone.
    """

    def __init__(
        self, folder, link="local", *, spares=False, elaborate=False, far=False, desk_prepare=None, host_prepare=None
    ):
        ExitStack.__init__(self)
        self.folder, self.spares, self.patience_s = folder.resolve(), spares, PATIENCE_S
        self.broker = Broker(self.folder / "nats") if link == "nats" or far else None
        self._broker_url = url = self.broker and self.broker.url
        is_local = link == "local"
        Site.__init__(self, self, "local" if is_local else "box", self.folder / "box", None if is_local else url)
        self.far = Site(self, "far", self.folder / "far", url) if far else None
        self.sites = [self, self.far] if far else [self]
        self.desk_home = self.host_home if is_local else self.folder / "desk" / "home"
        self.logs = self.folder / "logs"
        self.early_purges = self.logs / "early-purges"
        self.gate = Gate(self.logs)
        self.desktop = None
        self.loose_ends = []  # for each forwarded connection that may still be open, its server's future
        self.desk_prepare, self.host_prepare = desk_prepare, host_prepare
        self._elaborate = elaborate

    def __enter__(self):
        try:
            self._begin()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def nodes(self):
        return [node for node in (self.desktop, *(site.host for site in self.sites)) if node]

    def _begin(self):
        self.logs.mkdir(parents=True)
        self.callback(end_processes_under, self.folder)
        self.callback(lambda: [node.kill(with_children=True) for node in self.nodes])
        self._make_repository()
        if self.broker:
            self.enter_context(self.broker)
        for site in self.sites:
            site.start_host()
        self.start_desktop()
        self.reconnect()
        self.ask(user.add_project, self.repo, self.name)
        if self.far:
            self.ask(user.clone_project, self.far.repo, self.far.name)
            self.far.expect_as_it_is(self.far.repo)
        self.add_task("bystander")

    def start_desktop(self):
        hosts = [site.name for site in self.sites]
        self.desktop = Node(
            self.logs / "desktop.log",
            *(open_watched_desktop, self.desk_home, self._broker_url, hosts, self.early_purges),
            prepare=self.desk_prepare,
        )

    def is_reachable(self):
        return all(self.desktop.call(user.is_reachable, site.name) for site in self.sites)

    def reconnect(self):
        """A refresh that finds a host gone ends with it unreachable, so one that does not was answered."""

        def is_answered():
            return self.is_reachable() and not self.desktop.call(user.refresh) and self.is_reachable()

        until(is_answered, PATIENCE_S, pause_s=0.05)

    def ask(self, function, *args):
        """On a crowded machine a host may fall silent for long enough to be given up. Its user then asks again."""
        for _ in range(_SILENCES):
            with suppress(HostUnreachable, OutcomeUnknown):
                return self.desktop.call(function, *args)
            self.reconnect()
        return self.desktop.call(function, *args)

    def commit_to_main(self, files):
        commit(self.repo, files)
        self.expect_as_it_is(self.repo)

    def pull_main_to_far(self):
        git(self.far.repo, "pull", "--quiet", "--ff-only", self.repo, "main")
        self.far.expect_as_it_is(self.far.repo)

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
        self.expect_as_it_is(self.repo)


def work_of(path):
    """The staged diff is read from git's objects, so it also shows that they and the last commit still exist."""
    files = {name: found for name, found in files_of(path).items() if name.split("/")[0] not in (".", ".git")}
    questions = (("log", "-1", "--format=%H %T"), ("symbolic-ref", "HEAD"), ("diff", "--cached"))
    return files | {" ".join(args): git(path, "--no-optional-locks", *args, check=False) for args in questions}
