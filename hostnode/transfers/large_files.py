"""LFS objects between two repositories. Each is named by its SHA-256, and is stored only if that is right."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from stead.hostnode.callers.acting import masked
from stead.hostnode.machine.disk import list_folder
from stead.hostnode.objects.lfs import MAX_POINTER_BYTES, place_in, pointed_at, storage_of
from stead.hostnode.transfers.objects import Environment, run
from stead.messages.errors import BadMessage, NotFound
from stead.messages.stream import check_size

_BATCH_BYTES = 256 * 2**20
_OBJECTS_AT_ONCE = 20_000
_READ_BYTES = 2**20


class LargeFileStores:
    """A submodule has one in each worktree. What arrives goes to the first."""

    def __init__(self, git_dirs: Sequence[Path]) -> None:
        self._git_dir = git_dirs[0]
        self._storages = [storage_of(git_dir) for git_dir in git_dirs]

    def has_any(self) -> bool:
        return any(list_folder(storage / "objects") for storage in self._storages)

    def needed_by(self, tips: Sequence[str], revisions: Sequence[str], env: Environment) -> list[str]:
        """Those that are here, of the tips' files and of all that `revisions` adds."""
        small = ["--objects", "--no-object-names", "--missing=allow-any", f"--filter=blob:limit={MAX_POINTER_BYTES}"]
        small += ["--filter=object:type=blob"]
        ids: set[str] = set()
        for options, lines in ((("--no-walk",), tips), ((), revisions)):
            with tempfile.NamedTemporaryFile("r") as listing:
                run(
                    self._git_dir,
                    "rev-list",
                    *small,
                    *options,
                    "--stdin",
                    lines=lines,
                    env=env,
                    output=Path(listing.name),
                )
                while objects := [line.strip() for line in islice(listing, _OBJECTS_AT_ONCE)]:
                    ids.update(filter(self._find, pointed_at(self._git_dir, objects, env)))
        return sorted(ids)

    def lacking(self, ids: Iterable[str]) -> list[str]:
        return [oid for oid in ids if not place_in(self._storages[0], oid).is_file()]

    def write_batch(self, ids: Sequence[str], file: Path) -> list[int]:
        """Returns the sizes of those that it wrote, which are the first."""
        sizes: list[int] = []
        with open(file, "wb") as batch:
            for oid in ids:
                if (source := self._find(oid)) is None:
                    raise NotFound(f"The LFS object {oid} is no longer in {self._git_dir}.", hint="git lfs fetch")
                before = batch.tell()
                if before + check_size(source.stat().st_size) > _BATCH_BYTES and sizes:
                    break
                with open(source, "rb") as content:
                    shutil.copyfileobj(content, batch, _READ_BYTES)
                sizes.append(batch.tell() - before)
        return sizes

    def take_batch(self, file: Path, files: Iterable[tuple[str, int]]) -> None:
        (scratch := self._storages[0] / "tmp").mkdir(parents=True, exist_ok=True)
        with open(file, "rb") as batch, tempfile.TemporaryDirectory(dir=scratch) as folder:
            for oid, size in files:
                digest = hashlib.sha256()
                with open(arriving := Path(folder, oid), "wb") as content:
                    while data := batch.read(min(_READ_BYTES, size - content.tell())):
                        digest.update(data)
                        content.write(data)
                    content.flush()
                    os.fsync(content.fileno())
                if digest.hexdigest() != oid:
                    raise BadMessage(f"The LFS object {oid} arrived with other content.", hint="git lfs fsck")
                arriving.chmod(masked(0o666))
                (place := place_in(self._storages[0], oid)).parent.mkdir(parents=True, exist_ok=True)
                arriving.replace(place)

    def _find(self, oid: str) -> Path | None:
        return next(filter(Path.is_file, (place_in(storage, oid) for storage in self._storages)), None)
