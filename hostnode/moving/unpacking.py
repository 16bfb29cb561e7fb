"""Opens a parcel in a folder of its own, and checks all of it before anything else is touched."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from stead.hostnode.checkpoints.capture import Capture, IndexEntry, IndexFlag
from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.operation import operation_files
from stead.hostnode.checkpoints.staging import special_entries
from stead.hostnode.checkpoints.submodules import Submodule, states_in
from stead.hostnode.checkpoints.trees import FILE, LINK, PROGRAM, SUBMODULE, Difference, Entry, Trees
from stead.hostnode.creation.naming import check_branch_name
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.operation_state import REBASED_BRANCH_FILES, STATE_REF_FOLDERS, STATE_REFS
from stead.hostnode.git.reader import BRANCHES, RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.moving.converting import Converter, StoredFile, earlier_versions, is_unconverted, reconverted
from stead.hostnode.moving.operations import check_state_file, screen
from stead.hostnode.moving.pack_sizes import claimed_sizes
from stead.hostnode.moving.parcel import Manifest, changes_in, read_manifest
from stead.hostnode.objects.packing import Packer
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import reading, writing
from stead.hostnode.observation.scope import is_worktree_path
from stead.hostnode.rewinding.head import Position, branch_meant
from stead.hostnode.transfers.objects import take_pack
from stead.messages.checkpoint import MAX_LABEL_LENGTH
from stead.messages.errors import BadMessage, TooLarge

#: Limit: One file of a task that moves.
MAX_FILE_BYTES = 2 * 2**30  # each is held in memory while it is written
_MAX_FOLDERS = 1_000_000
_MAX_NOTE_BYTES = 64 * 2**20
_MODES = (FILE, PROGRAM, LINK, SUBMODULE)
_ALL_FLAGS = sum(IndexFlag)
_CHECKPOINT_ID = re.compile(r"[a-f][0-9a-f]{7}")
_SPARSE_SETTINGS = {"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse"}
_REF = re.compile(r"refs(/(?!\.)((?!\.\.|@\{)[^\x00-\x20\x7f~^:?*\[\\/])+(?<!\.lock))+(?<!\.)")


class _BoundedTrees(Trees):
    """A few trees that name each other many times hold more folders than could ever be walked."""

    _room = _MAX_FOLDERS

    def differences(self, old: str, new: str, prefix: str = "") -> Iterator[Difference]:
        self._room -= 1
        if self._room < 0:
            raise TooLarge(f"Its checkpoints name more than {_MAX_FOLDERS:,} changed folders.", hint="")
        return super().differences(old, new, prefix)


class Unpacked:
    """`packs` has all that `manifest` needs beyond the repository."""

    def __init__(self, parcel: BinaryIO, folder: Path, reader: RefReader) -> None:
        self._reader, self._common_dir = reader, reader.common_dir
        self._folder, self.packs = folder, folder / "pack"
        self.packs.mkdir(mode=0o700, parents=True)
        self.manifest = manifest = read_manifest(parcel)
        _check_manifest(manifest)
        _check_claimed_sizes(parcel, id_bytes=hashlib.new(reader.object_format()).digest_size)
        self._packer = Packer(self._common_dir, writing(folder, self._common_dir / "objects"))
        with open(pack := folder / "received", "wb") as file:
            shutil.copyfileobj(parcel, file)
        take_pack(self._common_dir, pack, (), into=folder)
        pack.unlink()
        self._objects = LooseObjects(folder, self._common_dir, reader.object_format(), lambda: self._packer.env)
        self._trees = _BoundedTrees(self._objects)
        try:
            self._check_objects([each.capture for each in manifest.saved])
        except RecursionError:
            raise TooLarge("The other host sent folders that are nested too deeply.", hint="") from None
        self.notes: list[str] = []
        last = manifest.saved[-1].capture
        meant = branch_meant(Position(last.branch, last.head), operation_files(last, self._trees, self._objects))
        self.is_on_branch = meant.branch is not None

    def history(self, branch: str, checkout: Checkout, conversions: dict[StoredFile, str]) -> list[Saved]:
        """As it is safe here, with the branch's name here, and with files as that checkout converts them.

        `conversions` are those that it has made already.
        """
        manifest, trees = self.manifest, self._trees
        earlier = earlier_versions(manifest.saved, {file.path for file in conversions}, trees) if conversions else set()
        files = [
            file
            for file in earlier.union(manifest.converted)
            if file not in conversions and any(is_unconverted(file, each.capture, trees) for each in manifest.saved)
        ]
        written_out = Converter(checkout, reading(self._folder), self._folder / "converting").check_out(files)
        conversions = conversions | {file: self._objects.write("blob", at.read_bytes()) for file, at in written_out}
        saved = [self._fitted(reconverted(each, conversions, trees), branch) for each in manifest.saved]
        if written := self._objects.unflushed():
            self._packer.pack_plainly(written.values(), self._folder)
        self._objects.close()
        return saved

    def _fitted(self, saved: Saved, branch: str) -> Saved:
        capture, old = saved.capture, self.manifest.branch
        if capture.branch == old:
            capture, saved = (
                replace(capture, branch=branch),
                replace(saved, checkpoint=replace(saved.checkpoint, branch=branch)),
            )
        self.notes = []
        if capture.operation:
            setting = self._reader.config("core.commentString") or self._reader.config("core.commentChar")
            comment = os.fsencode(setting if setting and setting != "auto" else "#")
            files, self.notes = screen(operation_files(capture, self._trees, self._objects), comment)
            meant = branch_meant(Position(None, capture.head), files).branch
            name = branch if meant == old else None  # the operation ends by moving that branch, so it is no other
            for path in files.keys() & REBASED_BRANCH_FILES:
                files[path] = os.fsencode(f"{BRANCHES}{name}\n" if name else "detached HEAD\n")
            if "BISECT_START" in files and not OBJECT_ID.fullmatch(start := os.fsdecode(files["BISECT_START"].strip())):
                files["BISECT_START"] = os.fsencode(f"{branch if start == old else capture.head}\n")
            entries = {path: Entry(FILE, self._objects.write("blob", content)) for path, content in files.items()}
            capture = replace(capture, operation=self._trees.edit(self._trees.empty, entries))
        return replace(saved, capture=capture)

    def _check_objects(self, captures: list[Capture]) -> None:
        """Git has checked each object and that those it names exist. This checks what the captures make of them."""
        commits = {self.manifest.tip, *(oid for each in captures for oid in (*each.commits, each.commit))}
        commits.update(filter(None, [self.manifest.fork]))
        lists = {each.special_entries for each in captures if each.special_entries}
        blobs = lists | {each.private for each in captures if each.private}
        trees = {oid for each in captures for oid in each.contents} - blobs - {self._trees.empty}
        named = {oid for each in captures for oid in each.operation_refs.values()}
        self._require({"commit": commits | named, "tree": trees, "blob": blobs}, _MAX_NOTE_BYTES)
        files, notes = set[str](), set[str]()
        for _, differences in changes_in(captures, self._trees):
            for path, _, new in differences:
                if new:
                    _check_entry(IndexEntry(path, *new))
                    files.update([new.oid] if new.mode != SUBMODULE else ())
        for operation in {each.operation for each in captures if each.operation}:
            for path, _, new in self._trees.differences(self._trees.empty, operation):
                check_state_file(path)
                notes.update([new.oid] if new else ())
        for entry in (entry for oid in lists for entry in special_entries(self._objects.read(oid))):
            _check_entry(entry)
        self._require({"blob": notes}, _MAX_NOTE_BYTES)
        self._require({"blob": files}, MAX_FILE_BYTES)
        for capture in {each.submodules: each for each in captures}.values():
            for path, state in states_in(capture, self._trees, self._objects).items():
                _check_submodule(path, state)

    def _require(self, wanted: dict[str, set[str]], most_bytes: int) -> None:
        found = look_up(self._common_dir, (oid for oids in wanted.values() for oid in oids), self._packer.env)
        for kind, oid in ((kind, oid) for kind, oids in wanted.items() for oid in oids):
            if oid not in found or found[oid].type != kind:
                raise BadMessage(f"The other host did not send the {kind} {oid}, which its checkpoints need.")
            _check_size(kind, found[oid].size, most_bytes)


def _check_claimed_sizes(pack: BinaryIO, id_bytes: int) -> None:
    """What a blob or a delta is for shows only later, so here it may be as large as a file."""
    start = pack.tell()
    for kind, size in claimed_sizes(pack, id_bytes):
        _check_size(kind, size, MAX_FILE_BYTES if kind in ("blob", "object") else _MAX_NOTE_BYTES)
    pack.seek(start)


def _check_size(kind: str, size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(f"The other host sent {size:,} bytes as one {kind}, and the limit is {most_bytes:,}.", hint="")


def _check_manifest(manifest: Manifest) -> None:
    _expect(manifest.saved and manifest.saved[-1].capture.head, "a list of checkpoints without a present")
    for branch in {manifest.branch, *(each.capture.branch for each in manifest.saved if each.capture.branch)}:
        check_branch_name(branch)
    for file in manifest.converted:
        _check_path(file.path)
    base = manifest.base
    _expect(not base or _REF.fullmatch(base) or OBJECT_ID.fullmatch(base), f"{base!r:.200} as a base")
    _expect(len(manifest.outside or "") < 1000, "an overlong name of outside code")
    for checkpoint, capture in ((each.checkpoint, each.capture) for each in manifest.saved):
        _expect(_CHECKPOINT_ID.fullmatch(checkpoint.id), f"{checkpoint.id!r:.80} as a checkpoint's id")
        _expect(len(checkpoint.label) <= MAX_LABEL_LENGTH and checkpoint.at.tzinfo, "a checkpoint that is malformed")
        _check_ids([*capture.commits, *capture.contents, capture.commit, *capture.operation_refs.values()])
        _check_ids([capture.files, capture.view, capture.staged])
        for ref in capture.operation_refs:
            is_own = ref.startswith(tuple(f"{folder}/" for folder in STATE_REF_FOLDERS)) and _REF.fullmatch(ref)
            _expect(ref in STATE_REFS or is_own, f"{ref!r:.200} as a ref of a git operation")
        for key, value in capture.sparse.settings.items() if capture.sparse else ():
            _expect(key in _SPARSE_SETTINGS and value in ("true", "false"), f"{key!r:.200} as a sparse setting")


def _check_submodule(path: str, state: Submodule) -> None:
    _check_entry(IndexEntry(path, SUBMODULE, state.head))
    _expect(state.branch is None or _REF.fullmatch(BRANCHES + state.branch), f"{state.branch!r:.200} as a branch")
    _expect(state.kept_in is None or state.kept_in.startswith("modules/"), f"{state.kept_in!r:.200} as a submodule")
    for name in (*state.absent, *state.index, *filter(None, [state.kept_in])):
        _check_path(name)
    for entry in (entry for entries in state.index.values() for entry in entries):
        _check_entry(entry)


def _check_path(path: str) -> None:
    _expect(is_worktree_path(path), f"{path!r:.200} as a path inside a worktree")


def _check_entry(entry: IndexEntry) -> None:
    _check_path(entry.path)
    is_known = entry.mode in _MODES and entry.stage in range(4) and entry.flags in range(_ALL_FLAGS + 1)
    _expect(is_known, f"a malformed entry for {entry.path!r:.200}")
    _check_ids([entry.oid])


def _check_ids(oids: Iterable[str]) -> None:
    for oid in oids:
        _expect(OBJECT_ID.fullmatch(oid), f"{oid!r:.80} as the id of a git object")


def _expect(condition: object, sent: str) -> None:
    if not condition:
        raise BadMessage(f"The other host sent {sent}, so nothing of it was used.", hint="")
