"""Adds scratch folders to Stead as a new kind of resource. Run it to see one deleted while its host is away."""

import os
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

import stead

FOLDER_NAME = re.compile(r"(.+)\.([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


class Scratch(msgspec.Struct, frozen=True):
    name: str
    path: str


class CreateScratch(stead.Mutation[None], frozen=True):
    verb = "scratch.create"
    name: Annotated[str, msgspec.Meta(pattern=r"\A\w[\w-]{0,39}\Z")]  # the host checks it, since it becomes a path


class DeleteScratch(stead.Deletion, frozen=True):
    verb = "scratch.delete"


SCRATCH = stead.Kind("scratch", Scratch, [CreateScratch, DeleteScratch])


class ScratchOnDesktop(stead.DesktopHalf):
    kind = SCRATCH


class ScratchOnHost(stead.HostHalf):
    """Each folder is called NAME.ID, so the disk alone tells what there is."""

    kind = SCRATCH

    def __init__(self, host: stead.HostContext) -> None:
        super().__init__(host)
        self.root = host.home / "scratch"
        self.root.mkdir(exist_ok=True)
        self.records = host.registry.of(SCRATCH)
        self.looking = threading.Lock()  # a look that began before a create must not report that folder gone

    def routes(self) -> Sequence[stead.Route[Any]]:
        return [
            stead.Route(CreateScratch, self.create, keys=lambda verb: [verb.id]),
            stead.Route(DeleteScratch, self.delete, keys=lambda verb: [verb.id]),
        ]

    def observe(self) -> None:
        with self.looking:
            self.records.replace_all(self.on_disk())

    def on_disk(self) -> dict[str, Scratch]:
        """Raises if the folder cannot be read: unknown is not absent."""
        matches = filter(None, map(FOLDER_NAME.fullmatch, os.listdir(self.root)))
        return {match[2]: Scratch(match[1], str(self.root / match[0])) for match in matches}

    def create(self, verb: CreateScratch, call: stead.Call) -> None:
        scratch = Scratch(verb.name, str(self.root / f"{verb.name}.{verb.id}"))
        with self.looking:
            if self.on_disk().get(verb.id, scratch) != scratch:
                raise stead.SpecMismatch(f"{verb.id} was made under another name.")
            self.records.put(verb.id, scratch)  # refuses an id that was deleted
            Path(scratch.path).mkdir(exist_ok=True)

    def delete(self, verb: DeleteScratch, call: stead.Call) -> None:
        if scratch := self.on_disk().get(verb.id):
            if Path(scratch.path, ".keep").exists():
                raise stead.Locked(f"{scratch.path} has a .keep file.", hint=f"stead retry {verb.id[:8]}")
            shutil.rmtree(scratch.path)
        self.records.remove(verb.id)


def main(home: str) -> None:
    with stead.DesktopNode.open(home, kinds=[ScratchOnDesktop], local_host=False, connect=False) as desk:
        with stead.HostNode.open(home, kinds=[ScratchOnHost]):
            desk.resources.create("local", SCRATCH, CreateScratch(str(uuid.uuid4()), "notes"), Scratch("notes", ""))
        (notes,) = desk.resources.list(SCRATCH)
        print("With the host away, the mirror shows:", notes.name)
        desk.resources.delete(notes.id)
        print("Pending:", [pending.name for pending in desk.resources.pending()])
    with (
        stead.HostNode.open(home, kinds=[ScratchOnHost]),
        stead.DesktopNode.open(home, kinds=[ScratchOnDesktop], local_host=False) as desk,
    ):
        desk.sync()
        print("Once the host is back:", desk.resources.list(SCRATCH), os.listdir(Path(home, "scratch")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
