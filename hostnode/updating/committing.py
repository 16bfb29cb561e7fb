"""Commits of what is staged, and their messages."""

import os

from stead.hostnode.git.command import failure
from stead.hostnode.updating.hooks import has_hook
from stead.hostnode.updating.unmerged import unmerged_paths
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import InvalidInput, NotReady

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def merge_title(worktree: Worktree, name: str) -> str:
    return f"Merge branch '{name}' into {worktree.branch or 'HEAD'}"


def commit_staged(worktree: Worktree, message: bytes) -> str:
    """By `git commit`, of what is staged. Returns HEAD."""
    environment = {"GIT_REFLOG_ACTION": "stead commit"}
    command = ("-c", "maintenance.auto=false", "commit", "--quiet", "--file=-")
    result = worktree.git(*command, stdin=message, env=environment, ok_codes=None, locks=worktree.head_locks)
    if result.code:
        hooks = [event for event in COMMIT_HOOKS[:-1] if has_hook(worktree, event)]
        suspects = f" Its hooks are {', '.join(hooks)}." if hooks else ""
        cause = failure(["commit"], result)
        raise type(cause)(f"{cause.message}\nNothing was changed.{suspects}")
    return worktree.ask("rev-parse", "HEAD").text


def require_merged(worktree: Worktree) -> None:
    """As after a `git stash pop` that conflicted, which leaves no operation under way."""
    if unmerged_paths(worktree):
        raise NotReady(f"{worktree.path} has unmerged files. Solve their conflicts first.", hint=worktree.hint_to_go_on)


def encoded_message(message: str) -> bytes:
    if not message.strip() or "\0" in message:
        raise InvalidInput("A commit message needs some text, and cannot hold a NUL.")
    return os.fsencode(message.strip("\n") + "\n")
