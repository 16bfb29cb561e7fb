"""The files in the admin folder that a write-back replaces: an operation's state, and a sparse checkout's rules."""

from collections.abc import Mapping
from pathlib import Path

from stead.hostnode.checkpoints.capture import SparseRules
from stead.hostnode.checkpoints.operation import state_files
from stead.hostnode.checkpoints.trees import FILE
from stead.hostnode.git.command import ask_git
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.rewinding.swapping import Swap

_PATTERNS, _SETTINGS = "info/sparse-checkout", "config.worktree"


def draft_admin_files(
    contents: Contents, swap: Swap, operation: Mapping[str, bytes], had: SparseRules | None, wanted: SparseRules | None
) -> None:
    admin_dir = Path(swap.root)
    old, new = state_files(admin_dir) or {}, dict(operation)
    if had != wanted:
        old |= {name: read_if_there(admin_dir / name) for name in (_PATTERNS, _SETTINGS) if (admin_dir / name).exists()}
        new |= {_PATTERNS: wanted.patterns} if wanted else {}
        (draft := Path(swap.side, _SETTINGS)).write_bytes(old.get(_SETTINGS, b""))
        before, after = (rules.settings if rules else {} for rules in (had, wanted))
        for key in {*before, *after}:
            change = ("--replace-all", key, after[key]) if key in after else ("--unset-all", key)
            ask_git(admin_dir, "config", "--file", draft, *change)
        new |= {_SETTINGS: settings} if (settings := draft.read_bytes()) else {}
    ids = {name: contents.objects.id_of("blob", content) for name, content in old.items()}
    for name in old.keys() - new:
        swap.remove(name, ids[name])
    for name, content in new.items():
        if old.get(name) != content:
            swap.write(name, ids.get(name), FILE, content)
