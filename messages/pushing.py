"""Pushing a task's branch, and opening a pull request for it. This is a verb of the workspace kind."""

import msgspec

from stead.messages.kinds import Verb
from stead.messages.updating import TaskBranch


class PullRequest(msgspec.Struct, frozen=True):
    url: str
    is_new: bool


class Pushed(msgspec.Struct, frozen=True):
    workspace_id: str
    remote: str
    branch: str
    commit: str
    was_there: bool = False  # the remote's branch was at that commit already
    replaced: str | None = None  # the tip of an earlier push, which has been rewritten since
    uncommitted_files: int = 0  # these were not pushed
    pull_request: PullRequest | None = None


class Push(Verb[Pushed], frozen=True):
    verb = "workspace.push"
    id: str
    pull_request: bool = False
    owner_id: str | None = None  # its task's, under which its pushes are remembered
    branch: str | None = None  # a name that the user chose


class PushFetched(Verb[Pushed], frozen=True):
    """Pushes a task on another host, whose commits are in this repository already. It makes no branch here."""

    verb = "workspace.push-fetched"
    repository_id: str
    owner_id: str
    task: TaskBranch
    pull_request: bool = False
    branch: str | None = None
