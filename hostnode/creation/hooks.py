"""Git's hooks, run as `git worktree add` runs them."""

import os
from collections.abc import Sequence
from pathlib import Path

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.reader import RefReader
from stead.hostnode.runtime.acting import expand_home
from stead.messages.errors import GitFailed

# `git hook run` would set GIT_DIR, and look for a relative core.hooksPath in the new worktree. Adding does neither.
_RUNNER = "alias.stead-hook=!unset GIT_DIR GIT_WORK_TREE GIT_CONFIG_PARAMETERS GIT_CEILING_DIRECTORIES;"


def find_hook(repository: Checkout, reader: RefReader, name: str) -> Path | None:
    configured = reader.config("core.hookspath")
    folder = repository.path / expand_home(configured) if configured else repository.common_dir / "hooks"
    return folder / name if os.access(folder / name, os.X_OK) else None


def run_post_checkout(hook: Path, checkout: Checkout, commit: str, guard: Sequence[int]) -> None:
    arguments = ("-c", _RUNNER, "stead-hook", hook, "0" * len(commit), commit, "1")
    result = git(checkout.path, *arguments, lane=Lane.EXTERNAL, ok_codes=None, pass_fds=guard)
    if result.code != 0:
        words = (result.stdout + result.stderr).decode(errors="replace").strip()
        raise GitFailed(f"The hook {hook} failed with exit code {result.code}{': ' if words else '.'}{words}")
