"""One workspace's folder of checkpoints.

`about` has the format, `history` lists them, `commits/` keeps the user's commits whole, and `objects/` has all that
the captures hold beyond those.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from stead.actors.state.formats import Format
from stead.actors.state.home import flush_folder
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.trees import Trees
from stead.hostnode.machine.disk import disk_bytes, list_folder, read_if_there, share
from stead.hostnode.objects.packing import Packer
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import ObjectStore, reading, remove_objects, writing
from stead.messages.errors import StoreCorrupt
from stead.messages.hints import pasteable

FORMAT = Format(1)
FEW_OBJECTS = 64
_FEW_BYTES = 4 << 20


class About(msgspec.Struct, frozen=True):
    format: int
    name: str  # under which the repository knows it. It stays when a restore gives the workspace a new id
    repository_id: str
    common_dir: str  # as last seen


def read_about(folder: Path) -> About | None:
    if not (content := read_if_there(folder / "about")):
        return None
    try:
        return FORMAT.decode(content, About, folder / "about")
    except StoreCorrupt as error:
        message = f"{error.message}. It holds no checkpoint, and is made again once removed."
        raise StoreCorrupt(message, hint=pasteable("rm", folder / "about")) from error


def commits_in(folder: Path, about: About, common_dir: Path) -> ObjectStore:
    return ObjectStore(folder / "commits", common_dir, about.name)


def bytes_in(folder: Path, about: About | None) -> int:
    """Without what it shares with the repository through hard links."""
    return max(
        0, disk_bytes(folder) - (commits_in(folder, about, Path(about.common_dir)).shared_bytes() if about else 0)
    )


class Storage:
    def __init__(self, folder: Path, repository_id: str, common_dir: Path, algorithm: str) -> None:
        self.folder = folder
        self.common_dir = common_dir
        self.algorithm = algorithm
        earlier = read_about(folder)
        self._about = About(
            FORMAT.version, earlier.name if earlier else f"checkpoints-{folder.name}", repository_id, str(common_dir)
        )
        for part in (folder.parent, folder, folder / "objects/pack", folder / "commits/pack"):
            part.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._about != earlier:
            FORMAT.write(folder / "about", self._about)
        self.commits = commits_in(folder, self._about, common_dir)
        self.commits.settle_in()
        self.objects = LooseObjects(folder / "objects", common_dir, algorithm, lambda: reading(*self.object_folders))
        self.trees = Trees(self.objects)
        self._kept = {tip.oid for tip in self.commits.contents().tips}
        self.commits_wanted: set[str] = set()  # since packing began

    @property
    def object_folders(self) -> list[Path]:
        return [self.objects.folder, *self.commits.folders]

    @property
    def writing_environment(self) -> dict[str, str]:
        return writing(self.objects.folder, self.common_dir / "objects", *self.commits.folders)

    def used_bytes(self) -> int:
        return bytes_in(self.folder, self._about)

    def keep_commits(self, commits: Iterable[str]) -> None:
        self.commits_wanted.update(commits := set(commits))
        if new := commits - self._kept:
            found = look_up(self.common_dir, new, self.commits.environment)
            self.commits.keep(found.values())
            self._kept.update(found)

    def take_in(self, packs: Path, commits: set[str]) -> None:
        """Links packs that git has flushed. Commits that the repository lacks must be whole in `commits/` alone."""
        has_own_commits = bool(commits - look_up(self.common_dir, commits).keys())
        for folder in (self.objects.folder, self.commits.folder)[: 1 + has_own_commits]:
            for file in sorted(packs.glob("pack-*"), key=lambda file: file.suffix == ".idx"):
                share(file, folder / "pack" / file.name)
            flush_folder(folder / "pack")
        self.keep_commits(commits)

    def keep_only_commits(self, commits: set[str]) -> None:
        """For after `pack`, which copies what the captures still need from the others."""
        self.commits.keep_only(commits)
        self._kept &= commits

    def keep_blobs(self, oids: Collection[str]) -> None:
        """Copies them, except those that a partial clone lacks. Git copies what would be much to hold in memory."""
        found = look_up(self.common_dir, self.objects.adopt(oids), self.writing_environment)
        if len(found) > FEW_OBJECTS or sum(each.size for each in found.values()) > _FEW_BYTES:
            self._pack_plainly(found)
            self.objects.written_bytes += sum(each.size for each in found.values())
            self.objects.written_count += len(found)
        else:
            for oid, content in self.objects.read_many(set(found)).items():
                self.objects.write("blob", content, oid)

    def flush(self) -> None:
        """Makes all that was written durable. For many objects, one pack is far quicker than a flush of each."""
        if len(files := self.objects.unflushed()) > FEW_OBJECTS:
            self._pack_plainly(files.values())
            remove_objects(files, but_packs=())
        self.objects.flush()

    def release_replaced_links(self) -> None:
        self.commits.keep_only(self._kept)

    def begin_packing(self) -> None:
        self.commits_wanted.clear()
        self.objects.begin_packing()

    def files_of_objects(self) -> list[str]:
        folders = (each for each in list_folder(self.objects.folder) if len(each.name) == 2 or each.name == "pack")
        return [file.path for folder in folders for file in list_folder(folder.path)]

    def pack(self, captures: Collection[Capture]) -> list[str]:
        """Writes all that the captures hold beyond their commits as packs, and returns the names. It needs no lock."""
        packer = Packer(self.common_dir, self.writing_environment)
        wanted = dict.fromkeys(oid for each in captures for oid in each.contents)
        known = {f"^{each.head}^{{tree}}" for each in captures if each.head}
        objects = packer.walk([*wanted, *known]).objects
        return packer.pack_objects([*{each.commit for each in captures}, *objects], self.objects.folder)

    def remove(self, files: Iterable[str], *, but_packs: Collection[str]) -> None:
        """Spares what was wanted again since packing began."""
        flush_folder(self.objects.folder / "pack")
        remove_objects(set(files) - self.objects.end_packing(), but_packs=but_packs)
        self.objects.remove_empty_folders()

    def _pack_plainly(self, oids: Iterable[str]) -> None:
        Packer(self.common_dir, self.writing_environment).pack_plainly(oids, self.objects.folder)
        flush_folder(self.objects.folder / "pack")
