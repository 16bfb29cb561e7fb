"""Telling an edit from a loss, so that a state which no checkpoint holds yet is saved before it is forgotten."""

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.submodules import files_in, staged_in
from stead.hostnode.checkpoints.trees import Trees


def drops_work(
    old: Capture, new: Capture, saved: Capture, trees: Trees, objects: LooseObjects, *, by_git: bool
) -> bool:
    """Whether `new` lacks something of `old` that `saved` lacks too. With `by_git`, git may be writing files now."""
    if old.head not in (new.head, saved.head) and not (new.head and old.head in _parents(new.head, objects)):
        return True
    if old.operation not in (None, new.operation, saved.operation) and not new.operation:
        return True
    committed, empty = trees.of_commit(old.head), objects.id_of("blob", b"")
    for path, was, now in trees.differences(old.files, new.files):
        is_undone = by_git or not now or now.oid == empty or now == trees.entry(new.staged, path)
        if is_undone and was and was not in (trees.entry(saved.files, path), trees.entry(committed, path)):
            return True
    for path, was, _ in trees.differences(old.staged, new.staged):
        holders = (saved.staged, committed, new.view, trees.of_commit(new.head))
        if was and all(was != trees.entry(tree, path) for tree in holders):
            return True
    for part in (files_in, staged_in):
        for path, was, now in trees.differences(part(old, trees), part(new, trees)):
            if was and (not now or now.oid == empty) and was != trees.entry(part(saved, trees), path):
                return True
    return False


def _parents(commit: str, objects: LooseObjects) -> list[str]:
    headers = objects.read(commit).partition(b"\n\n")[0].split(b"\n")
    return [line.removeprefix(b"parent ").decode() for line in headers if line.startswith(b"parent ")]
