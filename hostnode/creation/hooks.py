"""Git's hooks, run as `git worktree add` runs them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.callers.acting import expand_home
from stead.hostnode.creation.ignored import copy_keeping_ignored, dependency_folder_of, list_ignored, model_checkout
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.reader import RefReader

# `git hook run` would set GIT_DIR, and look for a relative core.hooksPath in the new worktree. Adding does neither.
_RUNNER = "alias.stead-hook=!unset GIT_DIR GIT_WORK_TREE GIT_CONFIG_PARAMETERS GIT_CEILING_DIRECTORIES;"
_PUT_OFF_FILE = "stead-hooks-put-off"
_NONE_LISTED = 1
_NO_SUCH_COMMAND = 129  # before 2.54, git has no such hooks either


class Hook(NamedTuple):
    name: str
    command: tuple[str | Path, ...]


def find_hooks(repository: Checkout, reader: RefReader, event: str) -> list[Hook]:
    """In git's order: those that settings define, and then the file."""
    configured = reader.config("core.hookspath")
    folder = repository.path / expand_home(configured) if configured else repository.common_dir / "hooks"
    file = [Hook(str(folder / event), (folder / event,))] if os.access(folder / event, os.X_OK) else []
    return [*_in_settings(repository, reader, event), *file]


def copy_ignored_hooks(repository: Checkout, reader: RefReader, checkout: Checkout) -> None:
    """Git looks for a relative hooks folder in each checkout, and silently runs none if a tool has yet to write it."""
    folder = os.path.normpath(expand_home(reader.config("core.hookspath") or "."))
    if os.path.isabs(folder) or folder.split("/")[0] in (".", "..", ".git"):
        return
    source = model_checkout(repository, reader)
    if source and source != checkout.path and not dependency_folder_of(f"{folder}/", source):
        files = list_ignored(source, f":(literal){folder}")
        copy_keeping_ignored({path: str(source / path) for path in files}, source, checkout.path)


def put_off_post_checkout(checkout: Checkout) -> None:
    """Even the user's own hook runs what the checkout says, as when it installs dependencies."""
    (checkout.admin_dir / _PUT_OFF_FILE).touch()


def is_put_off(checkout: Checkout) -> bool:
    return (checkout.admin_dir / _PUT_OFF_FILE).exists()


def catch_up(repository: Checkout, reader: RefReader, checkout: Checkout) -> list[str]:
    """Does for the hooks what its create put off. Returns a note on each that failed."""
    (checkout.admin_dir / _PUT_OFF_FILE).unlink()
    copy_ignored_hooks(repository, reader, checkout)
    commit = reader.head(checkout)[1]
    return run_post_checkout(find_hooks(repository, reader, "post-checkout"), checkout, commit, ()) if commit else []


def run_post_checkout(hooks: Sequence[Hook], checkout: Checkout, commit: str, guard: Sequence[int]) -> list[str]:
    """Returns a note on each that failed. As in git, that stops no other, and the worktree stays."""
    failures = []
    for hook in hooks:
        arguments = ("-c", _RUNNER, "stead-hook", *hook.command, "0" * len(commit), commit, "1")
        result = git(checkout.path, *arguments, lane=Lane.EXTERNAL, ok_codes=None, pass_fds=guard)
        if result.code != 0:
            words = result.last_words
            failures.append(f"The hook {hook.name} failed with exit code {result.code}{': ' if words else '.'}{words}")
    return failures


def _in_settings(repository: Checkout, reader: RefReader, event: str) -> Iterator[Hook]:
    if not any(key.startswith("hook.") and event in values for key, values in reader.settings().items()):
        return
    listing = git(repository.path, "hook", "list", event, ok_codes=(0, _NONE_LISTED, _NO_SUCH_COMMAND))
    # The line of a disabled hook, or of the file, is no hook's name.
    for name in listing.text.split("\n"):
        if script := reader.config(f"hook.{name}.command"):
            yield Hook(name, ("/bin/sh", "-c", f'{script} "$@"', script))
