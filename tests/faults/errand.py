"""One task's life in the soak. Each step checks its own result, and may be run again after a fault."""

import socket
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from stead import AttentionState, HostUnreachable, NameTaken, ProcessFailed, SetupState
from tests.faults import user
from tests.faults.nodes import PATIENCE_S
from tests.support.git import commit, git, write
from tests.support.waiting import until

REPOSITORY_FILES = {
    ".gitignore": ".env\nbuild/\n",
    ".stead.toml": """\
[prepare]
run = "mkdir -p build && cat locks/* > build/installed"
inputs = ["locks/*"]

[land]
check = "test -s build/installed"
""",
    "locks/first": "first\n",
}
STEPS = (
    *("create", "prepare", "edit", "command", "conversation", "agent", "answer", "checkpoint", "rewind"),
    *("land", "update", "forward", "move", "delete", "restore", "empty"),
)

_AGENT = ["sh", "-c", r'printf "Which? \a"; read answer; echo "Chose $answer"']
_SERVER = """\
import contextlib, socket
with socket.create_server(("127.0.0.1", 0)) as server:
    print("up", flush=True)
    while True:
        # A killed host resets the connection, and the next try needs this server.
        with contextlib.suppress(ConnectionError), server.accept()[0] as connection:
            connection.sendall(b"".join(iter(lambda: connection.recv(2**16), b"")).upper())
"""


class Errand:
    """The task begins at `home`, where a second one lands under it, and ends at `away`.

    Each desktop writes only files of its own name, so that none of them conflict.
    """

    def __init__(self, desk, owner, number, home, away):
        self._desk, self._owner, self._number, self._home, self._away = desk, owner, number, home, away
        self._name, self._other = f"{owner}-{number}", f"{owner}-{number}-other"
        self._agent_id, self._server_id = str(uuid.uuid4()), str(uuid.uuid4())  # so that each starts only once

    def steps(self):
        yield "create", lambda: self._create(self._name)
        yield "prepare", self._require_prepared
        yield "edit", self._edit
        yield "command", self._run
        yield "conversation", self._converse
        yield "agent", self._start_agent
        yield "answer", self._answer_agent
        yield "checkpoint", self._checkpoint
        yield "rewind", self._rewind
        yield "create", lambda: self._create(self._other)
        yield "edit", self._edit_other
        yield "land", lambda: self._land(self._other, "landed")
        yield "empty", lambda: self._empty(self._other)
        yield "update", self._update
        yield "forward", self._forward
        yield "move", self._move
        yield "prepare", self._require_prepared
        yield "delete", self._delete
        yield "restore", self._restore
        yield ("delete", self._delete) if self._number % 2 else ("land", lambda: self._land(self._name, "untracked"))
        yield "empty", lambda: self._empty(self._name)

    @property
    def _task(self):
        return self._desk.tasks.find(self._name)

    def _path(self, name=None):
        return Path(self._desk.workspaces.find(name or self._name).path)

    def _own(self, text, *folders):
        return {f"{folder}/{self._owner}": text for folder in folders}

    def _work(self):
        """What a rewind, an update, a move and a restore must each leave as it was."""
        path = self._path()
        files = {str(file.relative_to(path)): file.read_text() for file in path.glob(f"work/*/{self._owner}")}
        return files, git(path, "--no-optional-locks", "status", "--porcelain"), git(path, "log", "-1", "--format=%s")

    def _require_work(self, step):
        assert (found := self._work()) == self._saved, f"{step} left {found}, and not {self._saved}"

    def _create(self, name):
        with suppress(NameTaken):
            self._desk.tasks.create(self._desk.projects.find("app").id, name, host=self._home, base="main")

    def _require_prepared(self):
        workspace = self._desk.activation.activate(self._task.workspace_id)
        assert workspace.setup is SetupState.DONE, workspace
        locks = "".join(file.read_text() for file in sorted(self._path().glob("locks/*")))
        installed = (self._path() / "build/installed").read_text()
        assert installed == locks, f"prepare installed {installed!r}, and not {locks!r}"
        return None if self._desk.processes.matching("prepare", workspace_id=workspace.id) else "prepared ahead"

    def _edit(self):
        path = self._path()
        git(path, "rm", "--quiet", "--ignore-unmatch", f"work/untracked/{self._owner}")
        commit(path, self._own("old", "work/staged", "work/changed") | self._own(self._name, "work/committed"), "Edit")
        write(path, self._own(self._name, "work/staged", "work/changed", "work/untracked"))
        git(path, "add", "work/staged")
        self._saved = self._work()

    def _edit_other(self):
        """Now and then it changes what `prepare` installs, which outdates the spares."""
        folders = ["work/landed", "locks"] if self._number % 3 == 0 else ["work/landed"]
        commit(self._path(self._other), self._own(self._other, *folders))

    def _run(self):
        self._desk.refresh([self._home])
        process = self._desk.processes.start(self._task.workspace_id, ["cat", f"work/changed/{self._owner}"])
        assert self._desk.processes.wait(process.id).exit_code == 0
        assert self._desk.processes.read(process.id).data == self._name.encode()

    def _converse(self):
        unsubscribe = self._desk.subscribe(lambda event: None, with_current=True)
        conversation = self._desk.conversations.create(self._task.id, "talk")
        self._desk.conversations.append_many(conversation.id, [("user", f"line {line}") for line in range(10)])
        assert self._desk.conversations.search("line", conversation_id=conversation.id)
        self._desk.conversations.delete(conversation.id)
        unsubscribe()

    def _start_agent(self):
        self._desk.agents.start(self._task.id, _AGENT, process_id=self._agent_id)
        attention = self._desk.attention.wait(self._task.id).attention
        assert (attention.state, attention.process_id) == (AttentionState.WAITING, self._agent_id), attention

    def _answer_agent(self):
        desk = self._desk
        with suppress(ProcessFailed):  # it got the answer in an earlier try, and has ended
            desk.terminals.send(self._agent_id, "yes", request_id="answer")
        assert desk.processes.wait(self._agent_id).exit_code == 0
        assert "Chose yes" in desk.terminals.screen(self._agent_id).text
        desk.attention.mark_seen(self._task.id)

    def _checkpoint(self):
        taken = self._desk.checkpoints.take(self._task.workspace_id, "edited")
        assert taken.head == git(self._path(), "rev-parse", "HEAD") and not taken.warning, taken
        assert self._desk.checkpoints.find(self._task.workspace_id, "edited").id == taken.id

    def _rewind(self):
        commit(self._path(), self._own("spoilt", "work/staged", "work/untracked", "work/added"), "Spoil")
        write(self._path(), self._own("spoilt", "work/changed", "work/stray"))
        self._desk.checkpoints.rewind(self._task.workspace_id, "edited")
        self._require_work("rewind")

    def _land(self, name, folder):
        landed = self._desk.landing.land(name, on=self._home, commit=True)
        assert landed.checked and landed.deleted, landed
        main = Path(self._desk.projects.find("app").repository_on(self._home).path)
        git(main, "merge-base", "--is-ancestor", landed.head, "main")
        file = main / "work" / folder / self._owner
        assert file.exists() and file.read_text() == name, "land left the main checkout behind"

    def _update(self):
        self._desk.updating.update(self._task.workspace_id)
        self._saved[0].update(self._own(self._other, "work/landed"))
        self._require_work("update")
        self._require_prepared()

    def _forward(self):
        """The server runs on, for the move to stop."""
        desk, workspace_id, refusals = self._desk, self._task.workspace_id, []
        desk.processes.start(workspace_id, [sys.executable, "-IS", "-c", _SERVER], process_id=self._server_id)
        assert next(output.data for output in desk.processes.follow(self._server_id) if output.data).startswith(b"up")
        request, answer = self._name.encode() * 20_000, b""
        with desk.forwarding.open(workspace_id, on_refusal=refusals.append) as forward:
            (port,) = forward.ports()
            with socket.create_connection(("127.0.0.1", port.local_port), PATIENCE_S) as client:
                try:
                    client.sendall(request)
                    client.shutdown(socket.SHUT_WR)
                    with client.makefile("rb") as reply:
                        answer = reply.read()
                except OSError:
                    raise until(lambda: refusals)[0] from None
        assert answer == request.upper(), "forward changed what it carried"

    def _move(self):
        moved = self._desk.moving.move(self._task.id, self._away, stop_processes=True)
        assert moved.workspace.host == self._task.host == self._away, moved
        self._require_work("move")
        assert self._desk.checkpoints.find(moved.workspace.id, "edited")
        self._wait_for_deletes()
        self._desk.trash.empty(item for item in self._desk.trash.list() if item.name == self._name)
        self._wait_for_deletes()

    def _delete(self):
        if self._desk.tasks.matching(self._name):
            write(self._path(), {".env": self._name})
        user.delete(self._desk, self._name, True)
        self._wait_for_deletes()

    def _restore(self):
        user.restore(self._desk, self._name)
        self._require_work("restore")
        assert (self._path() / ".env").read_text() == self._name

    def _empty(self, name):
        self._wait_for_deletes()
        user.empty_trash(self._desk, name)
        self._wait_for_deletes()

    def _wait_for_deletes(self):
        user.wait_for_deletes(self._desk)
        if self._desk.resources.pending():
            raise HostUnreachable("A delete is still pending.")
