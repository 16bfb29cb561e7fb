"""The source's half: a checkpoint of the present, and the parcel. Its cost follows the change."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.operation import state_files
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.checkpoints.submodules import states_in
from stead.hostnode.checkpoints.trees import SUBMODULE, Entry, Trees
from stead.hostnode.creation.copies import LocalOriginal
from stead.hostnode.creation.ignored import outermost_ignored
from stead.hostnode.creation.submodules import declared
from stead.hostnode.git.branch_settings import configured_upstream
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.fork_point import fork_point
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.moving import marks
from stead.hostnode.moving.converting import Converter, unconverted
from stead.hostnode.moving.parcel import Manifest, changes_in, write_manifest
from stead.hostnode.objects.lfs import pointed_at
from stead.hostnode.objects.packing import Packer
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import is_partial
from stead.hostnode.observation.scope import ROOT, ancestors_of, child_of
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.rewinding.head import Position, branch_meant
from stead.hostnode.transfers.large_files import LargeFileStores
from stead.hostnode.transfers.objects import run
from stead.messages.errors import InTheWay, NotReady, UnknownRef
from stead.messages.moving import MovedSubmodule, PackWorktree
from stead.messages.naming import slug
from stead.messages.rewinding import LeftAlone, Reason
from stead.messages.workspace import CopySource


class Packing:
    """Making one takes the checkpoint. `scratch` becomes an object folder, for the trees that only the parcel has."""

    def __init__(self, checkpoints: Checkpoints, verb: PackWorktree, scratch: Path) -> None:
        self._checkpoints, self._verb, self._id = checkpoints, verb, verb.workspace_id
        self._record = record = checkpoints.catalog.record(self._id)
        source, cause = CopySource(self._id, verb.checkpoint), "move" if verb.task_id else "copy"
        self._original = original = LocalOriginal(checkpoints, record.repository_id or "", source, cause)
        self._checkout = original.checkout
        self._reader = checkpoints.catalog.reader(self._checkout.common_dir)
        self._capture = capture = checkpoints.capture_of(self._id, original.checkpoint)
        if capture.head is None:
            raise UnknownRef(f"{record.path} has no commit, so another host has nothing to start from.", hint="")
        checkpoints.give_back(self._id, capture.commits - {self._reader.head(self._checkout)[1] or ""})
        self._contents = Contents(checkpoints, self._id)
        if verb.checkpoint is None:
            self._require_no_nested_repository()
        scratch.mkdir(mode=0o700)
        self._scratch, self._environment = scratch, checkpoints.environment(self._id, also=scratch)
        algorithm = self._reader.object_format()
        common_dir, lender = self._checkout.common_dir, self._contents.objects.folder
        self._trees = Trees(LooseObjects(scratch, common_dir, algorithm, lambda: self._environment, lender))
        self.manifest = self._describe(capture.head)
        self.commits = sorted({*capture.commits, self.manifest.tip})

    def write(self, file: Path) -> None:
        common_dir, environment = self._checkout.common_dir, self._environment
        wanted = dict.fromkeys(self._objects(Packer(common_dir, environment)))
        if is_partial(common_dir):
            held = look_up(common_dir, (line.partition(" ")[0] for line in wanted), environment)
            wanted = {line: None for line in wanted if line.partition(" ")[0] in held}
        # With one thread the same pack comes out again, so that its upload resumes.
        options, packed = ("--stdout", "--quiet", "--delta-base-offset", "--threads=1"), self._scratch / "packed"
        run(common_dir, "pack-objects", *options, lines=wanted, env=environment, output=packed)
        with open(file, "wb") as parcel, open(packed, "rb") as pack:
            write_manifest(parcel, self.manifest)
            shutil.copyfileobj(pack, parcel)

    def staged_large_files(self) -> list[str]:
        common_dir, entries = self._checkout.common_dir, self._beyond_head(self._capture.staged).values()
        unmerged = (entry for each in self._contents.special_entries(self._capture).values() for entry in each)
        blobs = {oid for mode, oid in (*entries, *((each.mode, each.oid) for each in unmerged)) if mode != SUBMODULE}
        if not (blobs and any(key.startswith("filter.lfs.") for key in self._reader.settings())):
            return []
        stores = LargeFileStores([common_dir])
        ids = pointed_at(common_dir, blobs, self._checkpoints.environment(self._id)) if stores.has_any() else set()
        return sorted(ids.difference(stores.lacking(ids)))

    def moved_submodules(self) -> list[MovedSubmodule]:
        """Those that are staged or checked out at a commit that HEAD may not name."""
        capture, trees, root = self._capture, self._contents.trees, self._checkout.path
        staged, names, moved = self._beyond_head(capture.staged), {ROOT: tuple[str, ...]()}, []
        for path, state in states_in(capture, trees, self._contents.objects).items():
            outer = max(names.keys() & {ROOT, *ancestors_of(path)}, key=len)
            name = {child_of(outer, each): name for name, each in declared(root / outer).items()}.get(path)
            if name and (inner := checkout_at(root / path)):
                names[path] = (*names[outer], name)
                named = {state.head, *([staged[path].oid] if path in staged else [])}
                if named != {(entry := trees.entry(trees.of_commit(capture.head), path)) and entry.oid}:
                    moved.append(MovedSubmodule(names[path], sorted(look_up(inner.common_dir, named))))
        return moved

    def left_behind(self) -> list[LeftAlone]:
        capture, observer = self._capture, self._checkpoints.catalog.observer
        reasons = dict.fromkeys(observer.ignored_paths(self._id) or (), Reason.IGNORED)
        submodules = states_in(capture, self._contents.trees, self._contents.objects)
        # Git takes a repository among tracked files for a plain folder, so its files travel and its history does not.
        for path in observer.inner_repositories(self._id).difference(submodules, capture.repositories):
            reasons[f"{path}/.git"] = Reason.REPOSITORY
        for path in submodules:
            if inner := checkout_at(self._checkout.path / path):
                reasons |= _only_in_submodule(path, inner)
        reasons |= {path or ".": Reason.NOT_HELD_NOW for path in (*capture.left_out, *capture.crowded)}
        return LeftAlone.grouped(reasons | dict.fromkeys(capture.repositories, Reason.REPOSITORY))

    def _require_no_nested_repository(self) -> None:
        """Git tracks one as the id of its HEAD, and the other host has nowhere to fetch that from."""
        root, outers = self._checkout.path, {ROOT}
        for path in sorted(states_in(self._capture, self._contents.trees, self._contents.objects)):
            outer = max(outers & {ROOT, *ancestors_of(path)}, key=len)
            outers.add(path)
            if (root / path / ".git").is_dir() and path not in (
                child_of(outer, each) for each in declared(root / outer).values()
            ):
                raise InTheWay(
                    f"{path} is a repository of its own and no submodule, so none of its files would travel. "
                    "Make it a submodule, or take it out of git's index and commit that, or move its .git away.",
                    hint="",
                )

    def _beyond_head(self, tree: str) -> dict[str, Entry]:
        trees = self._contents.trees
        return {path: new for path, _, new in trees.differences(trees.of_commit(self._capture.head), tree) if new}

    def _describe(self, head: str) -> Manifest:
        capture, record, reader, task_id = self._capture, self._record, self._reader, self._verb.task_id
        operation = self._contents.operation_files(capture)
        meant = branch_meant(Position(capture.branch, head), operation)
        branch, tip = meant.branch or record.own_branch or slug(self._checkout.path.name), meant.commit or head
        if task_id and not capture.branch:  # the branch is elsewhere than HEAD
            tip = reader.resolve(BRANCHES + branch) or tip
        if task_id and record.spec and record.spec.branch and reader.resolve(BRANCHES + branch):
            marks.keep_for(reader, branch, task_id)
        base = marks.absent_base(self._checkout) or record.base
        upstream = configured_upstream(branch, reader.settings())
        remote = upstream[0] if upstream and upstream[1] == BRANCHES + branch else None
        outside = self._original.outside(meant.branch, meant.commit or head)
        converting = Converter(self._checkout, self._environment, self._scratch / "converting")
        saved, converted = unconverted(self._saved(), self._trees, self._contents.objects.read, converting)
        return Manifest(saved, branch, tip, base, self._fork(tip, branch), remote, outside, converted)

    def _saved(self) -> list[Saved]:
        last = Saved(self._original.checkpoint, self._capture)
        saved = self._checkpoints.saved(self._id) if self._verb.task_id else [last]
        return saved[: [each.checkpoint.id for each in saved].index(last.checkpoint.id) + 1]

    def _fork(self, tip: str, branch: str) -> str | None:
        with suppress(NotReady):  # they share no history
            if self._record.base and (found := fork_point(self._reader, tip, branch, self._record.base)).base:
                return found.commit
        return None

    def _objects(self, packer: Packer) -> Iterator[str]:
        """With the paths by which git pairs them for deltas."""
        captures, trees = [each.capture for each in self.manifest.saved], self._trees
        if dropped := {oid for each in captures for oid in each.commits}.difference(self.commits):
            yield from packer.walk([*sorted(dropped), *(f"^{oid}" for oid in self.commits)]).objects
        yield from (oid for each in captures for oid in (each.commit, each.special_entries, each.private) if oid)
        for tree, differences in changes_in(captures, trees):
            folders = {ROOT, *(folder for path, _, _ in differences for folder in ancestors_of(path))}
            found = [(trees.folder(tree, folder), folder) for folder in sorted(folders)]
            found += [(new.oid, path) for path, _, new in differences if new and new.mode != SUBMODULE]
            yield from (f"{oid} {path}" if path.isprintable() else oid for oid, path in found if oid)


def _only_in_submodule(path: str, inner: Checkout) -> dict[str, Reason]:
    ignored = outermost_ignored(inner.path)
    unsent = ("rev-list", "--max-count=1", "--branches", "--glob=refs/stash*", "--not", "HEAD", "--remotes", "--")
    has_more = state_files(inner.admin_dir) is not None or ask_git(inner.path, *unsent).text
    return {f"{path}/{name}": Reason.IGNORED for name in ignored} | (
        {path: Reason.MORE_IN_SUBMODULE} if has_more else {}
    )
