"""Sends the files that `copy` names to a host, as far as the user has agreed. None of their content is kept here."""

import uuid
from collections.abc import Collection

import msgspec

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.projects import Project, ProjectRepository
from stead.desktopnode.storage.agreements import Agreements
from stead.desktopnode.transfers.cloning import Cloning
from stead.messages.errors import BadMessage, InvalidInput, TooLarge
from stead.messages.hints import NOT_SENT, pasteable
from stead.messages.quantities import some_of
from stead.messages.transfers import (
    MAX_FILES_BYTES,
    CompareFiles,
    ListNamedFiles,
    NamedFile,
    ReadFilePart,
    SentFileState,
    WriteFilePart,
)


class FileForHost(msgspec.Struct, frozen=True):
    path: str
    size: int
    source_host: str
    state: SentFileState  # on the host that it is for
    agreed: bool

    @property
    def is_wanted(self) -> bool:
        """Whether sending it would change anything."""
        return self.state in (SentFileState.LACKING, SentFileState.OUTDATED)


class FileSender(Feature):
    def __init__(
        self, foundation: Foundation, project: Project, target: ProjectRepository, from_id: str | None = None
    ) -> None:
        """Lists them at once. `from_id` is the source's workspace whose settings count."""
        super().__init__(foundation)
        self._project, self._target = project, target
        self._source = source = Cloning(foundation).source_for(project, target.host)
        self._agreements = Agreements(self._core.store)
        named = self._hosts.call(source.host, ListNamedFiles(from_id or source.workspace_id))
        if sum(file.size for file in named) > MAX_FILES_BYTES:
            raise TooLarge(f"Host {source.host} lists more than {MAX_FILES_BYTES // 10**6} MB of files.", hint="")
        # A digest would let a host guess a short secret that it may not have.
        states = self._hosts.call(target.host, CompareFiles(target.workspace_id, self._veiled(named))) if named else []
        if len(states) != len(named):
            raise BadMessage(f"Host {target.host} did not answer for each file.")
        self._states = dict(zip(named, states, strict=True))

    def listing(self) -> list[FileForHost]:
        agreed = self._agreements.paths(self._source, self._target)
        return [
            FileForHost(file.path, file.size, self._source.host, state, file.path in agreed)
            for file, state in self._states.items()
        ]

    def agree(self, paths: Collection[str] | None) -> None:
        named = {file.path for file in self._states}
        if unknown := sorted(set(paths or ()) - named):
            raise InvalidInput(f"`copy` does not name {some_of(unknown)}.", hint="")
        self._agreements.add(self._source, self._target, named if paths is None else paths)

    def send_agreed(self) -> None:
        for file, listed in zip([*self._states], self.listing(), strict=True):
            if listed.agreed and listed.is_wanted:
                self._send(file)
                self._states[file] = SentFileState.SAME

    def notes(self) -> list[str]:
        lacking = [file.path for file in self.listing() if file.is_wanted]
        command = pasteable("stead project send-files", self._project.name, host=self._target.host)
        said = f"{NOT_SENT}{self._target.host}: {some_of(lacking, 3)}."
        return [f"{said} To send it: {command}"] if lacking else []

    def _veiled(self, named: list[NamedFile]) -> list[NamedFile]:
        agreed = self._agreements.paths(self._source, self._target)
        return [file if file.path in agreed else NamedFile(file.path, 0, "0" * 64) for file in named]

    def _send(self, file: NamedFile) -> None:
        source, target, offset, attempt = self._source, self._target, 0, str(uuid.uuid4())
        while True:
            data = self._hosts.call(source.host, ReadFilePart(source.workspace_id, file.path, offset))
            self._hosts.call(target.host, WriteFilePart(target.workspace_id, file, offset, data, attempt))
            offset += len(data)
            if offset >= file.size or not data:
                return
