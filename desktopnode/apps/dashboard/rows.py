"""The rows that pages list. A row only names its thing, and reads the latest value each time it is drawn."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from rich.text import Text

from stead import (
    Host,
    Overview,
    PendingDelete,
    Presence,
    Project,
    Severity,
    Task,
    TrashItem,
    Workspace,
)
from stead.desktopnode.apps.dashboard import cells, details
from stead.desktopnode.apps.dashboard.text import line, mark
from stead.desktopnode.apps.shared import wording

Key = tuple[str, str]  # a host and an id
Cells = Mapping[str, Text]  # by column


class Row(msgspec.Struct, frozen=True):
    """What a row does not stand for is None."""

    def task(self, overview: Overview) -> Task | None:
        return None

    def workspace(self, overview: Overview) -> Workspace | None:
        return None

    def project(self, overview: Overview) -> Project | None:
        return None

    def pending(self, overview: Overview) -> PendingDelete | None:
        return None

    def severity(self, overview: Overview) -> Severity:
        return Severity.OK

    def draw(self, overview: Overview) -> Cells | Text:
        """Text alone spans every column."""
        return Text()

    def describe(self, overview: Overview) -> Text:
        return Text()

    def needs_person(self, overview: Overview) -> bool:
        return False

    def identity(self) -> object:
        """What the cursor stays on."""
        return self


class CallingHeading(Row, frozen=True):
    def draw(self, overview: Overview) -> Text:
        return line(("◆ Needs you", "bold yellow"))

    def describe(self, overview: Overview) -> Text:
        return line("These are waiting, or have finished or failed. Tab goes to the next.")


class ProjectHeading(Row, frozen=True):
    project_id: str | None

    def project(self, overview: Overview) -> Project | None:
        return overview.projects.get(self.project_id or "")

    def severity(self, overview: Overview) -> Severity:
        return overview.project_severity(self.project_id)

    def draw(self, overview: Overview) -> Text:
        project = self.project(overview)
        return line(mark(self.severity(overview)), (project.name if project else "No project", "bold"))

    def describe(self, overview: Overview) -> Text:
        return details.of_project(self.project(overview))


class HostHeading(Row, frozen=True):
    name: str

    def severity(self, overview: Overview) -> Severity:
        return overview.host_severity(self.name)

    def draw(self, overview: Overview) -> Text:
        host = overview.hosts.get(self.name)
        return line(mark(self.severity(overview)), (self.name, "bold"), f"  {presence(host)}" if host else "")

    def describe(self, overview: Overview) -> Text:
        host = overview.hosts.get(self.name)
        return line(wording.absence(host) or f"Host {host.name}: {presence(host)}.") if host else Text()


class WorkRow(Row, frozen=True):
    """A task with its workspace, or either one alone."""

    task_id: str | None
    key: Key | None

    def task(self, overview: Overview) -> Task | None:
        return overview.tasks.get(self.task_id or "")

    def workspace(self, overview: Overview) -> Workspace | None:
        if (task := self.task(overview)) and (task.host, task.workspace_id) == self.key:
            return overview.workspace_of(task)
        return overview.workspaces.get(self.key) if self.key else None

    def pending(self, overview: Overview) -> PendingDelete | None:
        return overview.pending.get(self.key) if self.key else None

    def severity(self, overview: Overview) -> Severity:
        if task := self.task(overview):
            return overview.task_severity(task)
        workspace = self.workspace(overview)
        return workspace.severity if workspace else Severity.OK

    def draw(self, overview: Overview) -> Cells:
        task, workspace, severity = self.task(overview), self.workspace(overview), self.severity(overview)
        if workspace is None:
            name = line(" ", mark(severity), task.name if task else "")
            return {"NAME": name, "STATUS": line(("no workspace", "dim"))}
        return cells.of_work(task, workspace, severity, overview)

    def describe(self, overview: Overview) -> Text:
        workspace = self.workspace(overview)
        names = cells.rival_names(workspace, overview) if workspace else {}
        return details.of_work(self.task(overview), workspace, overview.hosts, names)

    def needs_person(self, overview: Overview) -> bool:
        return needed_since(self.workspace(overview)) is not None

    def identity(self) -> object:
        """A task stays itself when it gets a workspace, or moves to another."""
        return self.task_id or self.key


class PendingRow(Row, frozen=True):
    key: Key

    def identity(self) -> object:
        return "deleted", self.key  # the same once it is in the trash

    def pending(self, overview: Overview) -> PendingDelete | None:
        return overview.pending.get(self.key)

    def severity(self, overview: Overview) -> Severity:
        return Severity.ERROR if (pending := self.pending(overview)) and pending.has_failed else Severity.BUSY

    def draw(self, overview: Overview) -> Cells:
        if (pending := self.pending(overview)) is None:
            return {}
        return {
            "NAME": line(mark(self.severity(overview)), pending.name),
            "KIND": line(pending.kind),
            "HOST": line(pending.host),
            "DELETED": line(wording.age(pending.since)),
            "STATE": line(details.hold_up(pending, overview.hosts).partition("\n")[0]),
        }

    def describe(self, overview: Overview) -> Text:
        pending = self.pending(overview)
        return details.of_pending(pending, overview.hosts) if pending else Text()


class TrashRow(Row, frozen=True):
    item: TrashItem

    def identity(self) -> object:
        return "deleted", (self.item.host, self.item.id)

    def pending(self, overview: Overview) -> PendingDelete | None:
        return overview.pending.get((self.item.host, self.item.id))

    def severity(self, overview: Overview) -> Severity:
        if self.item.problem or self.item.outcome:
            return Severity.WARNING
        return Severity.BUSY if self.item.pending or self.item.emptying else Severity.OK

    def draw(self, overview: Overview) -> Cells:
        item = self.item
        measured = "" if item.bytes is None or not item.is_on_host else wording.size(item.bytes)
        return {
            "NAME": line(mark(self.severity(overview)), item.name),
            "KIND": line(item.holds),
            "PROJECT": line(item.project or ""),
            "HOST": line(item.host),
            "DELETED": line(wording.age(item.deleted_at)),
            "STATE": line("pending" if item.pending else "emptying" if item.emptying else measured),
        }

    def describe(self, overview: Overview) -> Text:
        return details.of_trash(self.item)


def presence(host: Host) -> str:
    if host.reachable:
        return "reachable"
    if host.presence is Presence.UNKNOWN:
        return "starts when first needed" if host.name == "local" and not host.observed_at else "connecting"
    return f"{host.presence}, last seen {wording.age(host.observed_at)}"


def needed_since(workspace: Workspace | None) -> datetime | None:
    """What an absent host last said may long be over, and nobody could answer it."""
    if workspace is None or workspace.delete_pending or not workspace.reachable:
        return None
    return workspace.attention.since if workspace.attention and workspace.attention.needs_person else None
