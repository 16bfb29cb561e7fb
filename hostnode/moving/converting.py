"""Line endings and filters are each host's own. So what git makes of a blob at checkout travels as that blob.

Otherwise the other host would take each converted file for an edit, and be sent what a filter such as git-crypt guards.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.history import Saved
from stead.hostnode.checkpoints.trees import FILE, PROGRAM, Trees
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git, nul_ended
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.machine.disk import remove_tree

_LFS_POINTER = b"version https://git-lfs"


class StoredFile(NamedTuple):
    """A file as git stores it."""

    path: str
    oid: str


class Converter(NamedTuple):
    checkout: Checkout  # whose rules apply
    environment: Mapping[str, str]  # with which git reads the blobs
    scratch: Path

    def check_out(self, files: Iterable[StoredFile]) -> Iterator[tuple[StoredFile, Path]]:
        """Each is there only until the next is asked for. One whose filter fails is skipped."""
        versions: dict[str, list[StoredFile]] = {}
        for file in files:
            versions.setdefault(file.path, []).append(file)
        folder = self.scratch / "files"
        for row in zip_longest(*versions.values()):  # an index holds one version of each path
            some = [file for file in row if file]
            self.scratch.mkdir(mode=0o700)
            try:
                listing = nul_ended(f"{FILE:o} {oid}\t{path}" for path, oid in some)
                self._git("update-index", "-z", "--index-info", stdin=listing)
                self._git("checkout-index", "--all", f"--prefix={folder}/")
                yield from ((file, folder / file.path) for file in some if (folder / file.path).is_file())
            finally:
                remove_tree(self.scratch)

    def _git(self, *args: str, stdin: bytes = b"") -> None:
        env = {**self.environment, "GIT_INDEX_FILE": str(self.scratch / "index")}
        whole = ("-c", "core.sparseCheckout=false", *args)
        git(self.checkout.path, *whole, profile=INDEX_COPYING, lane=Lane.SLOW, env=env, stdin=stdin, ok_codes=None)


def converted_in(capture: Capture, trees: Trees) -> dict[StoredFile, str]:
    """Its files whose bytes on disk are not git's, each with the id of those bytes."""
    return {
        StoredFile(path, view.oid): raw.oid
        for path, view, raw in trees.differences(capture.view, capture.files)
        if view and raw and view.oid != raw.oid and {view.mode, raw.mode} <= {FILE, PROGRAM}
    }


def unconverted(
    saved: list[Saved], trees: Trees, read: Callable[[str], bytes], converter: Converter
) -> tuple[list[Saved], list[StoredFile]]:
    """For the source. Also returns those of the replaced files that a checkout of the last one's HEAD does not write.

    Bytes stay unless a checkout here gives them again, since a filter may drop something, such as a notebook's output.
    So do those of a filtered file that was never committed: the other host may lack that, or what it has stored.
    """
    last, heads = trees.of_commit(saved[-1].capture.head), {trees.of_commit(each.capture.head) for each in saved}

    def is_in(tree: str, file: StoredFile) -> bool:
        return bool((entry := trees.entry(tree, file.path)) and entry.oid == file.oid)

    @cache
    def may_go(file: StoredFile, raw: str) -> bool:
        if is_in(last, file):
            return True
        if any(is_in(head, file) for head in heads):  # the LFS objects of a commit that was dropped are not sent
            return not read(file.oid).startswith(_LFS_POINTER)
        return read(raw).replace(b"\r\n", b"\n") == read(file.oid)

    candidates = [
        {file: raw for file, raw in converted_in(each.capture, trees).items() if may_go(file, raw)} for each in saved
    ]
    files = {file for some in candidates for file in some}
    given = {file: blob_id(str(at), like=file.oid) for file, at in converter.check_out(files)}
    replaced = [{file.path: file.oid for file, raw in some.items() if given.get(file) == raw} for some in candidates]
    used = {StoredFile(*file) for some in replaced for file in some.items()}
    return (
        [_with_blobs(each, blobs, trees) for each, blobs in zip(saved, replaced, strict=True)],
        sorted(file for file in used if not is_in(last, file)),
    )


def earlier_versions(saved: list[Saved], paths: Container[str], trees: Trees) -> set[StoredFile]:
    """Of these paths, in the commits that earlier checkpoints were at."""
    last = trees.of_commit(saved[-1].capture.head)
    changes = (trees.differences(last, trees.of_commit(head)) for head in {each.capture.head for each in saved})
    return {StoredFile(path, entry.oid) for some in changes for path, _, entry in some if entry and path in paths}


def reconverted(saved: Saved, conversions: Mapping[StoredFile, str], trees: Trees) -> Saved:
    """For the target, whose checkout makes `conversions`."""
    capture = saved.capture
    blobs = {
        path: raw for (path, oid), raw in conversions.items() if is_unconverted(StoredFile(path, oid), capture, trees)
    }
    return _with_blobs(saved, blobs, trees)


def is_unconverted(file: StoredFile, capture: Capture, trees: Trees) -> bool:
    entries = (trees.entry(tree, file.path) for tree in (capture.files, capture.view))
    return all(entry and entry.oid == file.oid and entry.mode in (FILE, PROGRAM) for entry in entries)


def _with_blobs(saved: Saved, blobs: Mapping[str, str], trees: Trees) -> Saved:
    files = saved.capture.files
    entries = {path: entry._replace(oid=oid) for path, oid in blobs.items() if (entry := trees.entry(files, path))}
    return replace(saved, capture=replace(saved.capture, files=trees.edit(files, entries)))
