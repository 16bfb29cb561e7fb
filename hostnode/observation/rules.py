"""What decides a working tree's status from outside it: settings, and ignore and attribute files."""

import os
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.callers.acting import expand_home
from stead.hostnode.git.readers.config import Settings, content_of, is_true, last_value, user_file

# Not `branch` or `remote`: a push must not cause a look at every worktree.
_SECTIONS = ("attr.", "core.", "diff.", "extensions.", "filter.", "lfs.", "sparse.", "status.", "submodule.")
_RULE_FILES = {"core.excludesFile": "ignore", "core.attributesFile": "attributes"}


class Rules(NamedTuple):
    """While two compare equal, git judges the same files alike."""

    settings: Settings
    contents: list[bytes | None]
    names_in_tree: frozenset[str]  # of files in each working tree that bear on all of it

    @property
    def is_bare(self) -> bool:
        return is_true(self.settings, "core.bare")

    @property
    def respells_names(self) -> bool:
        return is_true(self.settings, "core.ignoreCase") or is_true(self.settings, "core.precomposeUnicode")


def read_rules(common_dir: Path, settings: Settings) -> Rules:
    named = [expand_home(last_value(settings, key) or user_file(usual)) for key, usual in _RULE_FILES.items()]
    files = [f"{common_dir}/info/exclude", f"{common_dir}/info/attributes", "/etc/gitattributes", *named]
    return Rules(
        {key: values for key, values in settings.items() if key.startswith(_SECTIONS)},
        [content_of(file) for file in files if os.path.isabs(file)],
        frozenset({".gitmodules", *(os.path.basename(file) for file in named if not os.path.isabs(file))}),
    )


class OwnRules(NamedTuple):
    """Those of one worktree."""

    settings: bytes | None
    sparse_patterns: bytes | None

    @property
    def name_other_files(self) -> bool:
        """Nothing watches such files, so the worktree must be polled."""
        text = (self.settings or b"").lower()
        return any(word in text for word in (b"excludesfile", b"attributesfile", b"[include"))


def read_own_rules(admin_dir: Path) -> OwnRules:
    return OwnRules(content_of(f"{admin_dir}/config.worktree"), content_of(f"{admin_dir}/info/sparse-checkout"))
