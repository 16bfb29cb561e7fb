"""Hosts and desktops as processes of their own, forked from one that has already imported Stead."""

import logging
import multiprocessing
import os
import threading
import traceback
from contextlib import chdir, suppress
from multiprocessing import forkserver
from pathlib import Path

import psutil

from stead import DesktopNode, HostNode, SteadError, load_access

PATIENCE_S = 90

_ROOT = Path(__file__).parents[2]
_PRELOADED = [
    "stead.actors.links.nats.client",
    "stead.actors.links.nats.server",
    "stead.desktopnode.automations.api",
    "stead.desktopnode.conversations.api",
    "stead.desktopnode.tasks.creation",
    "stead.desktopnode.trash.restoring",
    "stead.hostnode.daemon.node",
    "stead.hostnode.git.readers.in_process",
    "tenacity",
    "tests.faults.campaign",
    "tests.faults.workload",
]
_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload(_PRELOADED)
_starting = threading.Lock()


def start_fork_server():
    """It finds `tests` through its working folder, so call this before any thread that depends on that."""
    with chdir(_ROOT):
        forkserver.ensure_running()


class Node:
    """`call(function, ...)` runs `function(subject, ...)` in the process, where `opener` made the subject."""

    def __init__(self, log, opener, *args, prepare=None, environment=None):
        self._pipe, theirs = _forking.Pipe()
        plan = (theirs, log, os.environ | (environment or {}), prepare, opener, args)
        self._process = _forking.Process(target=_serve, args=plan, daemon=True)
        with _starting, theirs:
            self._process.start()
        self.process = psutil.Process(self._process.pid)
        try:
            self.result()
        except BaseException:
            self.kill()
            raise

    def begin(self, function, *args):
        self._pipe.send((function, args))

    def has_result(self, within_s=0):
        return self._pipe.poll(within_s)

    def result(self):
        assert self.has_result(PATIENCE_S), f"process {self.process.pid} has not answered in {PATIENCE_S} s"
        value, failure, crash = self._pipe.recv()
        assert not crash, crash
        if failure:
            raise SteadError.from_failure(failure)
        return value

    def call(self, function, *args):
        self.begin(function, *args)
        return self.result()

    def kill(self, *, with_children=False):
        with suppress(psutil.NoSuchProcess):
            if with_children:
                self.process.suspend()
                for child in self.process.children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            self.process.kill()
        with _starting:
            self._process.join()
        self._pipe.close()


def _serve(pipe, log, environment, prepare, opener, args):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(log.parent)
    logging.basicConfig(filename=log, level=logging.INFO, format="%(asctime)s %(process)d %(levelname)s %(message)s")
    if prepare:
        prepare()
    subject, *trouble = _outcome(opener, *args)
    with suppress(EOFError, OSError):
        pipe.send((None, *trouble))
        while True:
            function, args = pipe.recv()
            pipe.send(_outcome(function, subject, *args))
    os._exit(0)


def _outcome(function, *args):
    try:
        return function(*args), None, None
    except SteadError as error:
        return None, error.to_failure(), None
    except Exception:
        return None, None, traceback.format_exc()


class Host:
    """The subject of a host's process."""

    def __init__(self, home, name, url, on_stage=lambda verb, stage: None):
        access = load_access(home, "host", url=url)
        self.node = HostNode.open(home, name=name, access=access, on_stage=on_stage)
        assert not access or self.node.broker_link.wait_connected(PATIENCE_S)

    def is_busy(self):
        return self.node.core._dispatcher.is_busy()

    def stop(self):
        self.node.close()

    def records(self):
        snapshot = self.node.core.registry.changes_since(None)
        return {each.id: (each.kind, each.scope, each.body, each.outcome) for each in snapshot.records}


def open_desktop(home, url, hosts):
    desk = DesktopNode.open(home, nats_url=url, local_host=False)
    for host in hosts:
        desk.core.add_host(host)
    desk._connector.connect_all()
    return desk
