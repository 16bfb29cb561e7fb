"""The soak's mix of work. It runs in a desktop's process, and keeps the number of live things steady."""

import itertools
import random
from collections import Counter

from stead import HostUnreachable, OutcomeUnknown
from tests.faults import user
from tests.faults.nodes import open_desktop
from tests.support.git import commit, write


class Worker:
    """Takes one task at a time through its life, on one host after another."""

    def __init__(self, home, url, repositories, seed):
        self.desk = open_desktop(home, url, repositories)
        self.counts = Counter()
        self._name = home.name
        self._random = random.Random(f"{seed} {self._name}")
        self._projects = [self.desk.projects.add(path, host=host, name=host) for host, path in repositories.items()]
        self.desk.subscribe(lambda event: self.counts.update(["events"]))
        self._steps = self._lives()
        self._next = next(self._steps)

    def step(self):
        """A step that meets an absent host is tried again next time, as its user would."""
        name, action = self._next
        try:
            action()
        except (HostUnreachable, OutcomeUnknown):
            self.counts["interrupted"] += 1
        else:
            self.counts[name] += 1
            self._next = next(self._steps)

    def finish(self):
        """Ends the life that is under way. Returns what it has done."""
        while self._next[0] != "create" or self.desk.tasks.list():
            self.step()
        self.desk.sync()
        return self.counts

    def _lives(self):
        for number in itertools.count():
            yield from Errand(self.desk, self._random.choice(self._projects), f"{self._name}-{number}").steps(number)


class Errand:
    def __init__(self, desk, project, name):
        self._desk, self._project, self._name = desk, project, name

    def steps(self, number):
        yield "create", self._create
        yield "edit", self._edit
        yield "command", self._run
        yield "conversation", self._converse
        yield "delete", self._delete
        if number % 2:
            yield "restore", self._restore
            yield "delete", self._delete
        yield "empty", self._empty

    @property
    def _task(self):
        return self._desk.tasks.find(self._name)

    def _create(self):
        user.create(self._desk, self._name, project=self._project)

    def _edit(self):
        path = self._desk.workspaces.get(self._task.workspace_id).path
        commit(path, {"src/app.py": f"print({self._name!r})\n"})
        write(path, {"README.md": self._name, "notes.md": self._name, ".env": self._name})
        self._desk.refresh([self._task.host])

    def _run(self):
        process = self._desk.processes.start(self._task.workspace_id, ["cat", "notes.md"])
        assert self._desk.processes.wait(process.id).exit_code == 0
        assert self._desk.processes.read(process.id).data == self._name.encode()

    def _converse(self):
        unsubscribe = self._desk.subscribe(lambda event: None, with_current=True)
        conversation = self._desk.conversations.create(self._task.id, "talk")
        self._desk.conversations.append_many(conversation.id, [("user", f"line {line}") for line in range(10)])
        assert self._desk.conversations.search("line", conversation_id=conversation.id)
        self._desk.conversations.delete(conversation.id)
        unsubscribe()

    def _delete(self):
        user.delete(self._desk, self._name, True)
        self._require_none_pending()

    def _restore(self):
        user.restore(self._desk, self._name)
        path = self._desk.workspaces.get(self._task.workspace_id).path
        with open(f"{path}/.env") as ignored:
            assert ignored.read() == self._name

    def _empty(self):
        user.empty_trash(self._desk, self._name)
        self._require_none_pending()

    def _require_none_pending(self):
        if self._desk.resources.pending():
            raise HostUnreachable("A delete is still pending.")
