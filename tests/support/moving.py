"""A desktop with two hosts in this process, each with a repository of its own."""

from contextlib import ExitStack
from pathlib import Path

from stead import HostNode, load_access
from tests.support.git import git
from tests.support.waiting import until


class Pair(ExitStack):
    """`box` is the site's host, and the other is `local`."""

    def __init__(self, site, repo):
        super().__init__()
        self.site, self.desk = site, site.desk
        self.at_stage = lambda host, verb, stage: None
        site.stop_host()
        site.start_host(on_stage=lambda *stage: self.at_stage("box", *stage))
        self.local = self.start("local", site.desk_home)
        self.repos = {"local": repo}
        self.project = self.desk.projects.add(repo)

    def start(self, name, home):
        access = None if name == "local" else load_access(home, "host", url=self.site.url)
        node = HostNode.open(home, name=name, access=access, on_stage=lambda *stage: self.at_stage(name, *stage))
        self.callback(node.close)
        self.desk.hosts.add(name)
        until(lambda: self.desk.hosts.get(name).reachable)
        return node

    def clone_to(self, host):
        self.repos[host] = folder = self.repos["local"].with_name(f"app-on-{host}")
        git(folder.parent, "clone", "--quiet", "--no-local", self.repos["local"], folder)
        git(folder, "remote", "remove", "origin")
        self.project = self.desk.projects.add(folder, host=host, name=self.project.name)

    def new(self, name="fix", host="local", **options):
        task = self.desk.tasks.create(self.project.id, name, host=host, **options)
        return task, self.path(task)

    def path(self, task):
        return Path(self.desk.workspaces.get(self.desk.tasks.get(task.id).workspace_id).path)

    def move(self, task, host, **options):
        moved = self.desk.moving.move(task.id, host, **options)
        return moved, Path(moved.workspace.path)

    def worktrees(self, host):
        self.desk.sync()
        return git(self.repos[host], "worktree", "list", "--porcelain").count("worktree ") - 1
