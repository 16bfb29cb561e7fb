"""Puts a project's repository on a host that lacks it."""

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.projects import Project, ProjectRepository
from stead.desktopnode.hosts.streams import OnProgress
from stead.desktopnode.transfers.commits import CommitSender, Shipment
from stead.messages.errors import HostUnreachable, NotReady
from stead.messages.hints import pasteable
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST
from stead.messages.transfers import FinishClone, PlaceClone, StoreAddress


class Cloning(Feature):
    def clone(
        self, project: Project, host: str, path: str | None, on_progress: OnProgress | None
    ) -> tuple[str, list[str]]:
        """Returns where it is, and notes on what it lacks."""
        with CommitSender(self._foundation).turn_at(host, project.id):
            place = self._hosts.call(host, PlaceClone(project.id, project.name, path))
            if place.is_finished:
                return place.path, []
            source = self.source_for(project, host)
            shipment = Shipment(self._hosts, source.host, host, on_progress)
            shipment.send(
                StoreAddress(source.workspace_id), StoreAddress(clone_path=place.path, project_id=project.id), []
            )
            notes = [*shipment.notes, *self._hosts.call(host, FinishClone(project.id, place.path))]
        if place.beside:
            notes.append(
                f"{place.beside} on {host} is the clone of another project, perhaps a deleted one. It was left as it "
                f"is, and the new clone is {place.path}."
            )
        return place.path, notes

    def is_at(self, project: Project, host: str, path: str | None) -> bool:
        """Only the host knows what a path with `~` or a link means."""
        return self._hosts.call(host, PlaceClone(project.id, project.name, path)).is_finished

    def source_for(self, project: Project, host: str) -> ProjectRepository:
        """This machine's repository if it has one, and else the first that can be reached."""
        away: HostUnreachable | None = None
        for repository in sorted(project.repositories, key=lambda each: each.host != LOCAL_HOST):
            root = self._catalog.workspaces.get(repository.workspace_id, host=repository.host)
            if repository.host != host and root and root.repository_id and root.status is not WorkspaceStatus.MISSING:
                try:
                    self._hosts.reach(repository.host)
                except HostUnreachable as error:
                    away = away or error
                else:
                    return repository
        raise away or NotReady(
            f"The project {project.name!r} has no git repository on another host than {host}.",
            hint=pasteable("stead project add PATH", name=project.name),
        )
