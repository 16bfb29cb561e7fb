"""The checks of `stead doctor`. Each finding that is not OK says how to fix it."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from stead.actors.state.home import SETTINGS_FILE
from stead.actors.state.store import check_integrity
from stead.desktopnode.automations.presence import firing_pids
from stead.desktopnode.automations.table import AutomationTable
from stead.desktopnode.catalog.feature import Foundation
from stead.desktopnode.catalog.workspaces import WorkspaceViews
from stead.desktopnode.hosts.connector import Host, HostConnector
from stead.desktopnode.hosts.links import Links
from stead.desktopnode.preferences.reading import read_user_settings
from stead.desktopnode.resources.api import Resources
from stead.messages.errors import BadSettings, OutcomeClass, SteadError
from stead.messages.hints import pasteable
from stead.messages.housekeeping import CheckHealth, Finding
from stead.messages.protocol import Hello
from stead.messages.quantities import counted
from stead.messages.status import PRESENCES, Presence, Severity, WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.version import VERSION

_REFUSED_FIX = "Check the STEAD_NATS_ variables, or run `stead join` with a new token."
_HOST_FIXES = {
    Presence.CONFLICT: "Stop one of the two, or start it with another --name.",
    Presence.INCOMPATIBLE: "Install the same version of Stead on both machines.",
}
_WORKSPACE_FIXES = {
    WorkspaceStatus.MISSING: "Bring the folder back, or run: {rm}",
    WorkspaceStatus.BROKEN: "Run `git worktree repair` in its repository.",
    WorkspaceStatus.CREATE_FAILED: "{new}",
}


def diagnose(foundation: Foundation, resources: Resources, automations: AutomationTable) -> Iterator[Finding]:
    hosts = foundation.hosts
    yield _desktop_file(foundation.core.store.path)
    yield from _settings(foundation.core.home / SETTINGS_FILE)
    yield _broker(hosts.links)
    hosts.refresh([host.name for host in hosts.list()])
    for host in hosts.list():
        if _is_done_without(foundation, host):
            yield Finding("host", Severity.OK, "none runs on this machine, and nothing here needs one", host=host.name)
        else:
            yield from (msgspec.structs.replace(finding, host=host.name) for finding in _host(hosts, host))
    yield from _automations(automations, foundation.core.home)
    yield from _deletes(resources)
    yield from _workspaces(foundation.catalog.workspaces)


def _is_done_without(foundation: Foundation, host: Host) -> bool:
    """A desktop that starts no local host, and has nothing on one, is meant to work with remote hosts alone."""
    if host.name != LOCAL_HOST or host.presence is not Presence.UNREACHABLE or foundation.hosts.starts_local_host:
        return False
    return all(workspace.host != LOCAL_HOST for workspace in foundation.catalog.workspaces.all())


def _desktop_file(path: Path) -> Finding:
    try:
        check_integrity(path)
    except SteadError as error:
        return Finding("desktop file", Severity.ERROR, error.message, "Restore it from a backup, or move it aside.")
    return Finding("desktop file", Severity.OK, "sound")


def _settings(path: Path) -> Iterator[Finding]:
    try:
        read_user_settings(path)
    except BadSettings as error:
        yield Finding("settings", Severity.ERROR, error.message, error.hint)


def _broker(links: Links) -> Finding:
    try:
        if (access := links.access) is None:
            return Finding("broker", Severity.OK, "none is set up; only hosts on other machines need one")
        from stead.actors.links.nats.joining import try_login

        try_login(access)
    except SteadError as error:
        is_away = error.class_ is OutcomeClass.TRANSIENT
        fix = "On its machine: stead broker serve" if is_away else error.hint or _REFUSED_FIX
        return Finding("broker", Severity.ERROR, error.message, fix)
    return Finding("broker", Severity.OK, f"logged in to {', '.join(access.urls)}")


def _host(hosts: HostConnector, host: Host) -> Iterator[Finding]:
    if not host.reachable:
        start = (
            "stead-host serve" if host.name == LOCAL_HOST else f"On that machine: stead-host serve --name {host.name}"
        )
        severity = Severity.ERROR if host.name == LOCAL_HOST else PRESENCES.severity(host.presence)
        yield Finding("host", severity, f"{host.presence}: {host.problem}", _HOST_FIXES.get(host.presence, start))
        return
    try:
        version = hosts.call(host.name, Hello()).version
        findings = hosts.call(host.name, CheckHealth())
    except SteadError as error:
        yield Finding("host", Severity.ERROR, error.message, "Restart it, and read its log.")
        return
    if host.problem:
        yield Finding("host", Severity.ERROR, host.problem, "Restart it, and read its log.")
    elif version != VERSION:
        yield Finding(
            "host", Severity.WARNING, f"runs Stead {version}, and this is {VERSION}", "Upgrade the older one."
        )
    else:
        yield Finding("host", Severity.OK, f"reachable, Stead {version}")
    for finding in findings:
        is_remote = finding.fix and host.name != LOCAL_HOST
        yield msgspec.structs.replace(finding, fix=f"On {host.name}: {finding.fix}") if is_remote else finding


def _automations(automations: AutomationTable, home: Path) -> Iterator[Finding]:
    if count := sum(not each.paused for each in automations.of()):
        scheduled = counted(count, "automation")
        if pids := firing_pids(home):
            yield Finding("automations", Severity.OK, f"process {pids[0]} fires {scheduled}")
        else:
            problem = f"nothing is running to fire {scheduled}"
            yield Finding("automations", Severity.WARNING, problem, "stead automation install")


def _deletes(resources: Resources) -> Iterator[Finding]:
    for pending in resources.pending():
        if pending.has_failed and pending.outcome:
            retry, untrack = (pasteable(command, pending.name) for command in ("stead retry", "stead untrack"))
            fix = f"Mend that and run `{retry}`, or give up with `{untrack}`."
            yield Finding("delete", Severity.ERROR, f"{pending.name}: {pending.outcome.message}", fix, pending.host)


def _workspaces(workspaces: WorkspaceViews) -> Iterator[Finding]:
    for workspace in workspaces.all():
        if fix := _WORKSPACE_FIXES.get(workspace.status):
            cause = workspace.outcome.message if workspace.outcome else workspace.problem
            message = f"{workspace.name} is {workspace.status}. {cause}".strip()
            fix = fix.format(rm=pasteable("stead rm", workspace.name), new=pasteable("stead new", workspace.name))
            yield Finding("workspace", workspace.severity, message, fix, workspace.host)
