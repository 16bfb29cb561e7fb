"""Where in an admin folder git notes a rebase, merge, cherry-pick, revert, am or bisection that is under way."""

import os
import re
from pathlib import Path

from stead.hostnode.machine.disk import read_if_there

# Git keeps all of these as files, also beside a reftable.
REBASE_FOLDERS = ("rebase-merge", "rebase-apply")
STATE_FOLDERS = (*REBASE_FOLDERS, "sequencer")
STATE_FILES = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG", "BISECT_LOG", "BISECT_START", "BISECT_TERMS"),
    *("BISECT_NAMES", "BISECT_ANCESTORS_OK", "BISECT_FIRST_PARENT"),
)
REBASED_BRANCH_FILES = tuple(f"{folder}/head-name" for folder in REBASE_FOLDERS)
OTHER_REBASED_BRANCHES = "rebase-merge/update-refs"

STATE_REFS = (
    *("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "MERGE_AUTOSTASH", "BISECT_HEAD", "BISECT_EXPECTED_REV"),
    "ORIG_HEAD",  # where `git am --abort` returns to
)
STATE_REF_FOLDERS = ("refs/bisect", "refs/rewritten")

_OID = re.compile(rb"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")
_STEP_OID = re.compile(rb"^[a-z]+ (?:-[cC] )?([0-9a-f]{4,})\b", re.MULTILINE)


def state_text(file: Path) -> str:
    return os.fsdecode(read_if_there(file).strip())


def ids_named_in(file_name: str, content: bytes) -> set[str]:
    """A list of steps may abbreviate them. Some may name nothing."""
    has_steps = "todo" in file_name or os.path.basename(file_name) == "done"
    return {oid.decode() for oid in (*_OID.findall(content), *(_STEP_OID.findall(content) if has_steps else ()))}
