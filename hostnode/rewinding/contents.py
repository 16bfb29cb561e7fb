"""Reading the two captures of a write-back, and giving the repository what the wanted one needs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stead.hostnode.checkpoints.capture import Capture, IndexEntry
from stead.hostnode.checkpoints.operation import operation_files
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.checkpoints.staging import by_path, special_entries
from stead.hostnode.checkpoints.trees import SUBMODULE, Trees
from stead.hostnode.git.command import GitResult, git, nul_ended
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.objects.packing import Packer
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.observation.scope import ROOT, ancestors_of, child_of

_BATCH_BYTES = 32 * 2**20
_FEW = 8


class Contents:
    """`source_id` is the workspace that has the wanted capture."""

    def __init__(self, checkpoints: Checkpoints, source_id: str, *other_ids: str) -> None:
        self._checkpoints = checkpoints
        self._source_id = source_id
        catalog = checkpoints.catalog
        self._common_dir = catalog.repository(catalog.repository_id_of(source_id)).common_dir
        self._environment = checkpoints.environment(*dict.fromkeys((source_id, *other_ids)))
        self.objects = checkpoints.reader(source_id, self._environment)
        self.trees = Trees(self.objects)

    def blobs(self, oids: Sequence[str]) -> Iterator[bytes]:
        """In order, with few in memory at once."""
        sizes = look_up(self._common_dir, oids, self._environment) if len(oids) > _FEW else {}
        batch, batch_bytes = [], 0
        for number, oid in enumerate(oids, 1):
            batch.append(oid)
            batch_bytes += sizes[oid].size if oid in sizes else _BATCH_BYTES
            if batch_bytes >= _BATCH_BYTES or number == len(oids):
                found = self.objects.read_many(set(batch))
                yield from (found[each] if each in found else self.objects.read(each) for each in batch)
                batch, batch_bytes = [], 0

    def special_entries(self, capture: Capture) -> dict[str, list[IndexEntry]]:
        return by_path(special_entries(self.objects.read(capture.special_entries)) if capture.special_entries else ())

    def operation_files(self, capture: Capture) -> dict[str, bytes]:
        return operation_files(capture, self.trees, self.objects)

    def give_back(self, capture: Capture, *, held_commit: str | None) -> None:
        """Its commits and staged blobs. Content that was never staged stays out of the repository."""
        if commits := capture.commits - {held_commit}:
            self._checkpoints.give_back(self._source_id, commits)
        staged = [
            new for _, _, new in self.trees.differences(self.trees.of_commit(capture.head), capture.staged) if new
        ]
        unmerged = [entry for entries in self.special_entries(capture).values() for entry in entries if entry.stage]
        blobs = {oid for mode, oid in (*staged, *((each.mode, each.oid) for each in unmerged)) if mode != SUBMODULE}
        if lacking := blobs - look_up(self._common_dir, blobs).keys():
            held = look_up(self._common_dir, lacking, self._environment)  # a partial clone never had some
            Packer(self._common_dir, self._environment).pack_objects(held.keys(), self._common_dir / "objects")


def ignore_files_of(paths: Iterable[str]) -> set[str]:
    """Those that could have a rule for one of these."""
    return {child_of(folder, ".gitignore") for path in paths for folder in (ROOT, *ancestors_of(path))}


def ignored_by_rules_in(admin_dir: Path, rules: Path, paths: Collection[str]) -> list[str]:
    """By the ignore files in the folder `rules`."""
    if not paths:
        return []
    asked = nul_ended(f"./{path}" for path in paths)  # a leading colon would be magic
    question = ("check-ignore", "--no-index", "--stdin", "-z")
    found = stand_in_git(admin_dir, rules, *question, stdin=asked, env={"GIT_LITERAL_PATHSPECS": "0"}, ok_codes=(0, 1))
    return [path.removeprefix("./") for path in found.fields]


def stand_in_git(admin_dir: Path, folder: Path, *args: str, env: Mapping[str, str], **options: Any) -> GitResult:
    """With that checkout's settings, and `folder` in place of its files."""
    environment = {**env, "GIT_DIR": str(admin_dir), "GIT_WORK_TREE": str(folder)}
    return git(folder, "-c", "core.sparseCheckout=false", *args, profile=INDEX_COPYING, env=environment, **options)
