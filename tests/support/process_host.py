"""A host with workspaces and processes, driven by verbs."""

import os
import sys
from contextlib import suppress

import psutil
import pytest

from stead.hostnode.kinds.processes import Processes
from stead.hostnode.kinds.workspaces import Workspaces
from stead.messages.activation import ListScripts, Trust
from stead.messages.process import PROCESS, ProcessSpec, ReadOutput, StartProcess
from stead.messages.workspace import WORKSPACE, CreateWorktree, DeleteWorktree, Register, WorktreeSpec
from tests.support.direct_host import DirectHost, new_id
from tests.support.waiting import until


def shell(script):
    return ["sh", "-c", script]


def python(program):
    return [sys.executable, "-c", program]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def processes_under(folder):
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # a folder deeper than PATH_MAX cannot be named
            if pid != os.getpid() and (process := psutil.Process(pid)).cwd().startswith(f"{folder}/"):
                yield process


def end_processes_under(folder):
    """Keepers and commands outlive their host, and each works in a folder of its test."""
    for process in processes_under(folder):
        with suppress(psutil.Error):
            process.kill()


class ProcessHost:
    def __init__(self, home, repo):
        self.home = home
        self.repo = repo
        self.open()

    def open(self):
        self.node = DirectHost(self.home, [Workspaces, Processes])
        self.call = self.node.call
        self.repository_id = self.call(Register(str(self.repo))).id

    def restart(self):
        self.node.close()
        self.open()

    def create(self, name="work"):
        verb = CreateWorktree(new_id(), WorktreeSpec(self.repository_id, name), environment=dict(os.environ))
        self.call(verb)
        return verb.id

    def delete(self, workspace_id):
        self.call(DeleteWorktree(workspace_id, self.repository_id))

    def workspace(self, workspace_id):
        return self.node.registry.of(WORKSPACE).get(workspace_id)

    def setup_state(self, workspace_id):
        return self.workspace(workspace_id).activation.setup

    def trust(self, workspace_id):
        self.call(Trust(workspace_id, [script.digest for script in self.call(ListScripts(workspace_id))]))

    def start(self, workspace_id, command=(), *, skip_setup=False, **spec):
        spec = ProcessSpec(workspace_id, list(command), **spec)
        self.call(verb := StartProcess(new_id(), spec, dict(os.environ), skip_setup=skip_setup))
        return verb.id

    def processes(self):
        return self.node.registry.of(PROCESS).all()

    def record(self, process_id):
        return self.node.registry.of(PROCESS).get(process_id)

    def ended(self, process_id):
        until(lambda: not self.record(process_id).is_live)
        return self.record(process_id)

    def stretches(self, process_id, offset=0, pace=False):
        while True:
            yield (output := self.call(ReadOutput(process_id, offset, wait_s=5, pace=pace)))
            if output.ended:
                return
            offset = output.end

    def output(self, process_id):
        return b"".join(output.data for output in self.stretches(process_id)).decode()

    def output_with(self, process_id, text):
        until(lambda: text.encode() in self.call(ReadOutput(process_id)).data)
        return self.call(ReadOutput(process_id)).data.decode()

    def run(self, workspace_id, script, **options):
        return self.output(self.start(workspace_id, shell(script), **options))


@pytest.fixture
def host(home, repo, tmp_path):
    host = ProcessHost(home, repo)
    yield host
    host.node.close()
    end_processes_under(tmp_path)


@pytest.fixture
def work(host):
    return host.create()
