"""What every kind of resource promises, the example of a new one included."""

import ast
import re
import runpy
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from stead import (
    BadMessage,
    Busy,
    Deleted,
    Deletion,
    DesktopHalf,
    DesktopNode,
    HostHalf,
    HostNode,
    InvalidDefinition,
    Kind,
    Locked,
    Route,
    SpecMismatch,
)
from stead import __all__ as PUBLIC_NAMES
from stead.desktopnode.runtime import manifest as desktop_manifest
from stead.hostnode.kinds import manifest as host_manifest
from stead.messages import codec
from tests.support.git import git
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs/examples/scratch_folders.py"
scratch = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
KINDS = {half.kind.name: half.kind for half in (*desktop_manifest.BUILT_IN_KINDS, scratch.ScratchOnDesktop)}


# Each case makes one resource. It returns its id, and a look at the real thing that does not ask Stead.
def make_workspace(desk, host, repo):
    task = desk.tasks.create(desk.projects.add(repo, host=host).id, "thing")
    return task.workspace_id, Path(desk.workspaces.get(task.workspace_id).path).exists


def make_branch(desk, host, repo):
    git(repo, "branch", "thing")
    desk.projects.add(repo, host=host)
    desk.refresh()
    return desk.branches.find("thing").id, lambda: bool(git(repo, "branch", "--list", "thing"))


def make_trash(desk, host, repo):
    workspace_id, _ = make_workspace(desk, host, repo)
    desk.resources.delete(workspace_id)
    desk.resources.wait_deleted(workspace_id)
    (entry,) = desk.resources.list(KINDS["trash"])
    return entry.id, Path(entry.record.location).exists


def make_process(desk, host, repo):
    workspace = desk.workspaces.register(repo, host=host)
    process = desk.processes.start(workspace.id, ["sh", "-c", "echo $$; exec sleep 600"])
    pid = int(until(lambda: desk.processes.read(process.id).data))
    return process.id, psutil.Process(pid).is_running


def make_scratch(desk, host, repo):
    desk.hosts.call(host, verb := scratch.CreateScratch(str(uuid.uuid4()), "thing"))
    return verb.id, Path(desk.resources.get(scratch.SCRATCH, verb.id).record.path).exists


CASES = {
    "workspace": make_workspace,
    "branch": make_branch,
    "trash": make_trash,
    "process": make_process,
    "scratch": make_scratch,
}


class Thing:
    def __init__(self, site, kind, repo):
        site.stop_host()
        site.host_kinds, site.desk_kinds = [scratch.ScratchOnHost], [scratch.ScratchOnDesktop]
        site.start_host()
        site.restart_desk()
        self.site, self.kind = site, KINDS[kind]
        self.id, self.exists = CASES[kind](site.desk, site.host, repo)
        self.attempts, self.refusals = 0, []

    def shown(self, desk=None):
        """A bound resource that is gone keeps its row, unlisted."""
        resource = (desk or self.site.desk).resources.get(self.kind, self.id)
        return resource if resource and (resource.listed or resource.delete_pending) else None

    def refuse_deletes(self, *errors):
        """The host answers the next attempts with these."""

        def guarded(handle):
            def handle_or_refuse(verb, call):
                self.attempts += 1
                if self.refusals:
                    raise self.refusals.pop(0)
                return handle(verb, call)

            return handle_or_refuse

        self.refusals = list(errors)
        for route in self.site.node.core._dispatcher._routes.values():
            if issubclass(route.verb, Deletion):
                route.handle = guarded(route.handle)

    def wait_gone(self):
        until(lambda: not self.shown())
        assert self.site.desk.resources.pending() == []
        until(lambda: not self.exists())


@pytest.fixture(params=CASES)
def thing(request, local_site, repo):
    return Thing(local_site, request.param, repo)


@pytest.fixture(params=CASES)
def remote_thing(request, remote_site, repo):
    return Thing(remote_site, request.param, repo)


def test_every_kind_in_either_manifest_has_a_case():
    on_host = (*host_manifest.BUILT_IN_KINDS, scratch.ScratchOnHost)
    assert set(CASES) == set(KINDS) == {each.kind.name for each in on_host}


def test_another_desktop_sees_it_keep_its_id_through_a_restart_and_then_go(remote_thing, tmp_path, closing):
    thing, site = remote_thing, remote_thing.site
    site.stop_host()
    site.start_host()
    other = closing(site.open_desk(tmp_path / "other"))
    assert thing.shown(other).record is not None and thing.exists()
    site.desk.resources.delete(thing.id)
    thing.wait_gone()
    until(lambda: not thing.shown(other))


def test_a_delete_waits_for_its_host_through_a_restart_of_the_desktop(thing):
    site = thing.site
    site.stop_host()
    site.desk.resources.delete(thing.id)
    site.restart_desk()
    assert [(each.id, each.kind) for each in site.desk.resources.pending()] == [(thing.id, thing.kind.name)]
    assert thing.exists()
    frozen = site.desk.core.tombstones.due(site.host, thing.id)
    site.start_host()
    thing.wait_gone()
    verb_type = next(verb for verb in thing.kind.verbs if verb.verb == frozen.verb)
    assert site.desk.hosts.call(site.host, codec.decode(frozen.body, verb_type)) is None, "a repeat is harmless"


def test_a_terminal_outcome_stops_attempts_until_retry_and_a_transient_one_does_not(thing):
    site = thing.site
    thing.refuse_deletes(Locked("Not now."), Busy("In a moment."))
    site.desk.resources.delete(thing.id)
    with pytest.raises(Locked):
        site.desk.resources.wait_deleted(thing.id)
    site.restart_desk()
    site.desk.sync()
    assert (thing.attempts, thing.shown().outcome.message, thing.exists()) == (1, "Not now.", True)
    site.desk.resources.retry(site.desk.resources.find_pending(thing.shown().name).id)
    thing.wait_gone()
    assert thing.attempts == 3


def test_untrack_leaves_it_on_the_host_and_sync_does_not_bring_it_back(thing):
    site = thing.site
    site.stop_host()
    site.desk.resources.delete(thing.id)
    site.desk.resources.untrack(thing.id)
    site.start_host()
    site.desk.sync()
    assert (thing.shown(), site.desk.resources.pending(), thing.exists()) == (None, [], True)


GENERIC = "actors/*.py actors/links/*.py hostnode/runtime/[!k]*.py desktopnode/runtime/core.py desktopnode/sync/*.py"


@pytest.mark.parametrize("pattern", GENERIC.split())
def test_sync_sweep_routing_retry_and_untrack_name_no_kind(pattern):
    paths = list(ROOT.glob(pattern))
    assert paths
    for path in paths:
        tree = ast.parse(path.read_text())
        prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        fields = [value for node in ast.walk(tree) if id(node) not in prose for _, value in ast.iter_fields(node)]
        code = " ".join(value for value in fields if isinstance(value, str))
        assert not re.findall("|".join([*KINDS, "worktree"]), code, re.IGNORECASE), path


class Nameless(Deletion, frozen=True):
    pass


def halves(kind):
    def routes(self):
        return [Route(verb, print, keys=lambda verb: ()) for verb in kind.verbs]

    on_host = type("OnHost", (HostHalf,), {"kind": kind, "observe": lambda self: None, "routes": routes})
    return {HostNode: on_host, DesktopNode: type("OnDesktop", (DesktopHalf,), {"kind": kind})}


@pytest.mark.parametrize("node", [HostNode, DesktopNode])
@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (Kind("branch", scratch.Scratch, [scratch.DeleteScratch]), "twice: kind 'branch'"),
        (Kind("twig", scratch.Scratch, KINDS["branch"].verbs), "twice: verb 'branch.delete'"),
        (Kind("twig", scratch.Scratch, [scratch.CreateScratch]), "no Deletion"),
        (Kind("twig", scratch.Scratch, [Nameless]), "does not set `verb`"),
    ],
)
def test_a_duplicate_or_incomplete_kind_is_refused_at_start(home, node, kind, cause):
    with pytest.raises(InvalidDefinition, match=cause):
        node.open(home, kinds=[halves(kind)[node]])
    node.open(home, kinds=[halves(scratch.SCRATCH)[node]]).close()


@pytest.mark.parametrize(
    ("node", "half", "cause"),
    [
        (DesktopNode, DesktopHalf, "does not set `kind`"),
        (HostNode, HostHalf, "does not set `kind`"),
        (HostNode, type("Blind", (scratch.ScratchOnHost,), {"observe": HostHalf.observe}), "does not define `observe`"),
        (HostNode, type("Deaf", (scratch.ScratchOnHost,), {"routes": HostHalf.routes}), "routes"),
    ],
)
def test_an_incomplete_half_is_refused_at_start(home, node, half, cause):
    with pytest.raises(InvalidDefinition, match=cause):
        node.open(home, kinds=[half])


def test_the_example_runs_and_uses_only_public_names():
    printed = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=True).stdout
    assert printed in (ROOT / "docs/new-kinds.md").read_text() and "Pending: ['notes']" in printed
    assert set(re.findall(r"\bstead\.(\w+)", EXAMPLE.read_text())) <= set(PUBLIC_NAMES)


def test_the_example_refuses_what_it_must_and_the_plain_command_can_retry_it(stead, local_site, repo):
    thing, desk = Thing(local_site, "scratch", repo), local_site.desk
    for resource_id, name, error in [(thing.id, "other", SpecMismatch), (str(uuid.uuid4()), "../out", BadMessage)]:
        with pytest.raises(error):
            desk.hosts.call("local", scratch.CreateScratch(resource_id, name))
    keep = Path(thing.shown().record.path, ".keep")
    keep.touch()
    desk.resources.delete(thing.id)
    with pytest.raises(Locked) as refusal:
        desk.resources.wait_deleted(thing.id)
    keep.unlink()
    stead(*refusal.value.hint.split()[1:])
    thing.wait_gone()
    with pytest.raises(Deleted):
        desk.hosts.call("local", scratch.CreateScratch(thing.id, "thing"))
