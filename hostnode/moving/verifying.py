"""Compares a worktree with the checkpoint that travelled."""

from collections.abc import Iterator
from contextlib import suppress

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.submodules import files_in, states_in
from stead.hostnode.checkpoints.trees import SUBMODULE, Difference
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.rewinding.contents import Contents
from stead.messages.errors import InTheWay
from stead.messages.quantities import some_of

_NAMED_PATHS = 5


def verify(checkout: Checkout, contents: Contents, found: Capture, wanted: Capture) -> None:
    def is_right(change: Difference) -> bool:
        path, old, new = change
        if any(side and side.mode == SUBMODULE for side in (old, new)) or wanted.leaves_out(path):
            return True
        if path in found.left_out and new == contents.trees.entry(found.view, path):  # git's own checkout wrote it
            return True
        with suppress(OSError):  # this machine may ignore the file, or have a lower limit on sizes
            return bool(new and blob_id(f"{checkout.path}/{path}", like=new.oid) == new.oid)
        return False

    wrong = [each.path for each in _changed_files(contents, found, wanted) if not is_right(each)]
    if wrong := [*_changed_in_git(contents, found, wanted), *wrong]:
        raise InTheWay(
            f"The new worktree could not be made equal to the original: {some_of(wrong, _NAMED_PATHS)}.", hint=""
        )


def written_since(contents: Contents, then: Capture, now: Capture) -> str:
    """In words, and empty if nothing was."""
    parts = [*_changed_in_git(contents, now, then), *(each.path for each in _changed_files(contents, now, then))]
    parts += sorted({*now.left_out, *now.repositories}.difference(then.left_out, then.repositories))
    return some_of([*dict.fromkeys(parts)], _NAMED_PATHS)


def _changed_files(contents: Contents, found: Capture, wanted: Capture) -> Iterator[Difference]:
    trees = contents.trees
    yield from trees.differences(found.files, wanted.files)
    yield from trees.differences(files_in(found, trees), files_in(wanted, trees))


def _changed_in_git(contents: Contents, found: Capture, wanted: Capture) -> Iterator[str]:
    if found.head != wanted.head:
        yield "its commits"
    elif (found.staged, found.special_entries) != (wanted.staged, wanted.special_entries):
        yield "the index"
    here, there = (states_in(each, contents.trees, contents.objects) for each in (found, wanted))
    for path, state in there.items():
        if path not in here or (here[path].head, here[path].index) != (state.head, state.index):
            yield path
