"""The state of a git operation that is under way, as a capture holds it."""

import os
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.trees import FILE, Entry, Trees
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.operation_state import STATE_FILES, STATE_FOLDERS, STATE_REF_FOLDERS, STATE_REFS, ids_named_in
from stead.hostnode.machine.disk import read_if_there, walk
from stead.hostnode.objects.plumbing import look_up, plumb

_SIGNS = {*STATE_FOLDERS, *STATE_FILES, "CHERRY_PICK_HEAD", "REVERT_HEAD"}


class OperationState(NamedTuple):
    tree: str | None = None
    refs: dict[str, str] = {}
    commits: list[str] = []


def state_files(admin_dir: Path) -> dict[str, bytes] | None:
    """None if nothing is under way."""
    if not (present := _SIGNS.intersection(os.listdir(admin_dir))):
        return None
    files = [admin_dir / name for name in present.intersection(STATE_FILES)]
    for name in present.intersection(STATE_FOLDERS):
        files += (Path(found) for found in walk(admin_dir / name) if found.is_file(follow_symlinks=False))
    return {str(file.relative_to(admin_dir)): read_if_there(file) for file in files if file.suffix != ".lock"}


def read_operation(checkout: Checkout, files: dict[str, bytes], trees: Trees, objects: LooseObjects) -> OperationState:
    listing = plumb(checkout.admin_dir, "for-each-ref", "--format=%(refname)", *STATE_REF_FOLDERS).text
    ref_names = [*STATE_REFS, *filter(None, listing.split("\n"))]
    named = {oid for name, content in files.items() for oid in ids_named_in(name, content)}
    found = look_up(checkout.admin_dir, [*ref_names, *named])
    entries = {name: Entry(FILE, objects.write("blob", content)) for name, content in files.items()}
    return OperationState(
        trees.edit(trees.empty, entries),
        {name: found[name].oid for name in ref_names if name in found},
        sorted({each.oid for each in found.values() if each.type == "commit"}),
    )


def operation_files(capture: Capture, trees: Trees, objects: LooseObjects) -> dict[str, bytes]:
    """The `state_files` that it holds."""
    listed = trees.differences(trees.empty, capture.operation or trees.empty)
    return {path: objects.read(entry.oid) for path, _, entry in listed if entry}
