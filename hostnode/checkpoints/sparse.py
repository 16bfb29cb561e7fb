"""A worktree's own rules for a sparse checkout. The index's flags mean something else under other rules."""

from functools import lru_cache
from pathlib import Path

from stead.hostnode.checkpoints.capture import SparseRules
from stead.hostnode.git.command import ask_git
from stead.hostnode.observation.rules import OwnRules

_KEYS = r"^(core\.sparsecheckout|core\.sparsecheckoutcone|index\.sparse)$"


@lru_cache(64)
def sparse_rules(admin_dir: Path, own: OwnRules) -> SparseRules | None:
    if own.sparse_patterns is None:
        return None
    question = ("config", "--file", "-", "--null", "--type=bool", "--get-regexp", _KEYS)
    found = ask_git(admin_dir, *question, stdin=own.settings, ok_codes=(0, 1)).fields if own.settings else []
    return SparseRules(own.sparse_patterns, {key: value for key, _, value in (each.partition("\n") for each in found)})
