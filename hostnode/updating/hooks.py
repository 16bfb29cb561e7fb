"""The hooks of a rebase or a merge, run in the task's worktree with the arguments that githooks(5) gives them."""

import os
from collections.abc import Mapping
from pathlib import Path

from stead.hostnode.git.command import GitResult
from stead.hostnode.git.merging_aside import merge_drivers
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import GitFailed, NeedsTrust

_INPUT_FILE = "stead-hook-input"
_NO_SUCH_OPTION = 129
# Before 2.40, `git hook run` passes no input on. An alias does, and runs in the same place with the same variables.
_RUNNER = ("-c", "alias.stead-hook=!:; exec", "stead-hook")


def has_hook(worktree: Worktree, event: str) -> bool:
    in_settings = any(key.startswith("hook.") and event in values for key, values in worktree.settings.items())
    return in_settings or os.access(worktree.hooks_folder / event, os.X_OK)


def require_approved(worktree: Worktree, *events: str) -> None:
    """A hook that may refuse cannot be skipped, and must not run outside code before that is approved."""
    if worktree.awaits_approval and (event := next((each for each in events if has_hook(worktree, each)), None)):
        raise _unapproved(worktree, f"The {event} hook would")


def require_drivers_approved(worktree: Worktree) -> None:
    """Outside code chooses a driver by its attributes, and may be the very script that the driver starts."""
    if worktree.awaits_approval and merge_drivers(worktree.settings):
        raise _unapproved(worktree, "A merge driver might")


def _unapproved(worktree: Worktree, what: str) -> NeedsTrust:
    return NeedsTrust(
        f"{what} run in {worktree.path}, whose code is from outside and not approved yet.",
        hint=f"stead trust {worktree.id[:8]}",
    )


def ask_hook(worktree: Worktree, event: str, *args: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Raises if it refuses."""
    require_approved(worktree, event)
    if has_hook(worktree, event) and (result := _run(worktree, event, args, env)).code:
        raise GitFailed(f"The {event} hook refused{_words(result)}")


def tell_hook(worktree: Worktree, event: str, *args: str, stdin: bytes = b"") -> list[str]:
    """Returns a note if it failed. As in git, that takes nothing back."""
    if worktree.awaits_approval or not has_hook(worktree, event):
        return []
    result = _run_with_input(worktree, event, args, stdin) if stdin else _run(worktree, event, args, None)
    return [f"The {event} hook failed{_words(result)}"] if result.code else []


def message_after_hooks(
    worktree: Worktree, message: bytes, source: str, env: Mapping[str, str], *, verifies: bool
) -> bytes:
    """A rebase lets hooks prepare each message, and only a merge has them verify it too."""
    file = worktree.checkout.admin_dir / "COMMIT_EDITMSG"
    file.write_bytes(message)
    ask_hook(worktree, "prepare-commit-msg", file, source, env=env)
    if verifies:
        ask_hook(worktree, "commit-msg", file, env=env)
    if (edited := file.read_bytes()) == message:
        return message
    if not (tidied := worktree.git("stripspace", stdin=edited).stdout):
        raise GitFailed("A hook left the commit message empty.")
    return tidied


def _run(worktree: Worktree, event: str, args: tuple[str | Path, ...], env: Mapping[str, str] | None) -> GitResult:
    environment = {"GIT_EDITOR": ":", **(env or {})}  # tells a hook that no editor will follow
    return worktree.git("hook", "run", "--ignore-missing", event, "--", *args, env=environment, ok_codes=None)


def _run_with_input(worktree: Worktree, event: str, args: tuple[str, ...], stdin: bytes) -> GitResult:
    file, script = worktree.checkout.admin_dir / _INPUT_FILE, worktree.hooks_folder / event
    file.write_bytes(stdin)
    try:
        result = worktree.git(
            "hook", "run", "--ignore-missing", f"--to-stdin={file}", event, "--", *args, ok_codes=None
        )
    finally:
        file.unlink(missing_ok=True)
    if result.code != _NO_SUCH_OPTION or b"to-stdin" not in result.stderr:
        return result
    if not os.access(script, os.X_OK):
        return GitResult(0, b"", b"")
    return worktree.git(*_RUNNER, script, *args, stdin=stdin, ok_codes=None)


def _words(result: GitResult) -> str:
    return f": {result.last_words}" if result.last_words else f", with exit code {result.code}."
