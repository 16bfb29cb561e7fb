"""The work inside submodules, at any depth: each one's HEAD, and what differs from that on disk and in its index.

Their commits stay in their own repositories. Paths count from the worktree's root, except in an index.
"""

import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from stead.hostnode.checkpoints import crowds
from stead.hostnode.checkpoints.capture import Capture, IndexEntry, IndexFlag
from stead.hostnode.checkpoints.files import Disk, Version, version_of
from stead.hostnode.checkpoints.limits import Room
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.staging import LISTING, unusual_entries
from stead.hostnode.checkpoints.trees import FILE, SUBMODULE, Entry, Trees
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import GitResult, Lane, git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.objects.plumbing import look_up, plumb
from stead.hostnode.observation.scope import ROOT
from stead.messages import codec

# The parts of a capture's `submodules`.
_STATES, _FILES, _STAGED = "states", "files", "staged"
_STATUS = (
    *("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z"),
    *("--untracked-files=all", "--ignore-submodules=dirty"),
)


class Submodule(msgspec.Struct, omit_defaults=True):
    """The field names are part of the stored format."""

    head: str
    branch: str | None = None
    kept_in: str | None = None  # where in the worktree's admin folder its repository is, if there
    absent: list[str] = []  # files of HEAD that were deleted, or left out
    index: dict[str, list[IndexEntry]] = {}  # where that differs from HEAD, or has a flag


@dataclass
class Inside:
    """Of one submodule and those within it."""

    states: dict[str, Submodule] = field(default_factory=dict)
    files: dict[str, Entry] = field(default_factory=dict)
    versions: dict[str, Version | None] = field(default_factory=dict)
    staged_blobs: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)
    crowded: list[str] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)  # repositories
    has_work: bool = False


@dataclass
class InsideReader:
    """For one look at one submodule."""

    outer: Checkout
    objects: LooseObjects
    disk: Disk
    room: Room
    earlier: Inside
    found: Inside = field(default_factory=Inside)

    def read(self, path: str) -> Inside:
        inner = checkout_at(self.outer.path / path)
        lines = _git(inner, *_STATUS).fields if inner else []
        headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
        empty_blob = self.objects.id_of("blob", b"")
        if not inner or len(head := headers.get("branch.oid", "")) != len(empty_blob):
            self.found.unsaved.append(path)
            return self.found
        is_kept_here = inner.admin_dir.is_relative_to(self.outer.admin_dir)
        self.found.states[path] = state = Submodule(
            head,
            None if headers["branch.head"] == "(detached)" else headers["branch.head"],
            str(inner.admin_dir.relative_to(self.outer.admin_dir)) if is_kept_here else None,
        )
        changes = [line for line in lines if not line.startswith("# ")]
        self.found.has_work |= bool(changes)
        reported = {_note_in_index(line, state, empty_blob) for line in changes if not line.startswith("? ")}
        unusual = unusual_entries(_git(inner, *LISTING).stdout)
        for entry in unusual:
            if entry.flags and not entry.stage:  # git does not report such a file
                (noted,) = state.index.get(entry.path) or [entry]
                state.index[entry.path] = [entry._replace(flags=entry.flags | noted.flags)]
        # One that has left the index may be ignored now. If not, it is among the untracked.
        tracked = {name for name in {*reported, *state.index} if state.index.get(name) != []}
        saved = {name for name in sorted(tracked) if self._save(f"{path}/{name}")}
        state.absent = [f"{path}/{name}" for name in sorted({*reported, *state.index} - saved)]
        self._save_untracked(path, [line[2:] for line in changes if line.startswith("? ")])
        self._save_staged(inner, state, reported)
        for name in {entry.path for entry in unusual if entry.mode == SUBMODULE}:
            if self.disk.status(f"{path}/{name}/.git"):
                self.read(f"{path}/{name}")
        return self.found

    def _save_untracked(self, path: str, names: list[str]) -> None:
        held = [each.removeprefix(f"{path}/") for each in self.earlier.files]
        kept, crowded = crowds.thin_out(set(names), held, self.room.limits.untracked_files)
        self.found.crowded += (path if each in (ROOT, crowds.TOP_FILES) else f"{path}/{each}" for each in crowded)
        for name in kept:
            if name.endswith("/"):
                self.found.unsaved.append(f"{path}/{name[:-1]}")
            else:
                self._save(f"{path}/{name}")

    def _save(self, path: str) -> bool:
        with suppress(PermissionError):
            if (status := self.disk.status(path)) is None or stat.S_ISDIR(status.st_mode):
                return False
            if self.room.fits(status.st_size):
                if (version := version_of(status)) and version == self.earlier.versions.get(path):
                    entry = self.earlier.files[path]
                elif content := self.disk.read(path, status):
                    entry = Entry(content.mode, self.objects.write("blob", content.data))
                else:
                    return False
                self.found.files[path], self.found.versions[path] = entry, version
                self.room.left_bytes -= status.st_size
                return True
        self.found.left_out.append(path)
        return False

    def _save_staged(self, inner: Checkout, state: Submodule, changed: set[str]) -> None:
        wanted = {
            entry.oid
            for entries in state.index.values()
            for entry in entries
            if entry.mode != SUBMODULE and entry.path in changed
        }
        held = wanted & {*self.earlier.staged_blobs, *(entry.oid for entry in self.found.files.values())}
        for blob in look_up(inner.admin_dir, wanted - held).values():
            if self.room.fits(blob.size):
                held.add(self.objects.write("blob", plumb(inner.admin_dir, "cat-file", "blob", blob.oid).stdout))
        self.found.staged_blobs |= held


def as_tree(insides: Iterable[Inside], trees: Trees, objects: LooseObjects) -> str | None:
    entries, states = dict[str, Entry](), dict[str, Submodule]()
    for inside in insides:
        states |= inside.states
        entries |= {f"{_FILES}/{path}": entry for path, entry in inside.files.items()}
        entries |= {f"{_STAGED}/{oid}": Entry(FILE, oid) for oid in inside.staged_blobs}
    if not states:
        return None
    listing = objects.write("blob", codec.encode(dict(sorted(states.items()))))
    return trees.edit(trees.empty, entries | {_STATES: Entry(FILE, listing)})


def states_in(capture: Capture, trees: Trees, objects: LooseObjects) -> dict[str, Submodule]:
    """An outer one comes before those within it."""
    listing = trees.entry(capture.submodules or trees.empty, _STATES)
    return codec.decode(objects.read(listing.oid), dict[str, Submodule]) if listing else {}


def files_in(capture: Capture, trees: Trees) -> str:
    """A tree of the files that differ from their submodule's HEAD."""
    return trees.folder(capture.submodules or trees.empty, _FILES) or trees.empty


def staged_in(capture: Capture, trees: Trees) -> str:
    """A tree of the staged blobs, by their ids."""
    return trees.folder(capture.submodules or trees.empty, _STAGED) or trees.empty


def _note_in_index(line: str, state: Submodule, empty_blob: str) -> str:
    """Returns the path. The fields are those of git-status(1) for a changed and for an unmerged entry."""
    if line.startswith("u "):
        *fields, name = line.split(" ", 10)
        stages = zip((1, 2, 3), fields[3:6], fields[7:10], strict=True)
    else:
        *fields, name = line.split(" ", 8)
        if fields[1][1] == "A":
            state.index[name] = [IndexEntry(name, int(fields[5], 8), empty_blob, flags=IndexFlag.INTENT_TO_ADD.value)]
        if fields[1][0] == "." or fields[1][1] == "A":
            return name
        stages = zip([0], [fields[4]], [fields[7]], strict=True)
    state.index[name] = [IndexEntry(name, int(mode, 8), oid, stage) for stage, mode, oid in stages if int(mode, 8)]
    return name


def _git(inner: Checkout, *args: str) -> GitResult:
    return git(inner.path, *args, profile=INDEX_COPYING, lane=Lane.OBSERVE, ok_codes=None)
