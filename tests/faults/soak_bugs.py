"""Bugs that the soak must catch. Each is planted in every node's process, by calling it there."""

import os
import socket
import subprocess
import threading
from pathlib import Path

from stead.desktopnode.forwarding.listening import Acceptor
from stead.hostnode.activation import lifecycle
from stead.hostnode.checkpoints.folders import Folders
from stead.hostnode.landing.files import FileMove
from stead.hostnode.moving import marks
from stead.hostnode.rewinding.files import FilePlan
from stead.hostnode.updating.switching import Switch
from tests.support.git import git

_leaked = []


def never_erase_checkpoints(subject):
    Folders.erase = lambda folders, name: None


def rewind_no_added_file(subject):
    sort = FilePlan._sort
    FilePlan._sort = lambda plan, change, spared: sort(plan, change, spared) if change.new else None


def unstage_in_an_update(subject):
    run = Switch.run

    def run_and_unstage(switch, *args, **options):
        run(switch, *args, **options)
        git(switch._worktree.path, "reset", "--quiet")

    Switch.run = run_and_unstage


def land_without_files(subject):
    FileMove.write_files = lambda move: None


def leave_the_branch_of_a_move(subject):
    marks.is_kept_for = lambda reader, branch, task_id: True


def overlook_new_inputs(subject):
    lifecycle.changes = lambda *args: []


def never_free_a_forwarded_port(subject):
    Acceptor.close = lambda acceptor: None


def leak_some_of_everything(host, repository):
    """Of memory that is 1 MiB in small objects and 5 MiB in large ones."""
    home = Path(host.node.core.context.home)
    _leaked.extend(os.urandom(100) for _ in range(8000))
    _leaked.extend(os.urandom(2**14) for _ in range(320))
    for number in range(20):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        _leaked.append(socket.create_server(("127.0.0.1", 0)))
        (home / f"leaked-{number}").write_bytes(bytes(2**13))
    _leaked.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
    git(repository, "update-ref", "refs/stead/leaked", "HEAD")
    store = host.node.core.registry._store
    store.change("CREATE TABLE leaked AS SELECT zeroblob(6 << 20)")
