"""Local branches. Their scope is their repository's id."""

import msgspec

from stead.messages.kinds import Deletion, Kind, verbs_in

BRANCHES, REMOTES = "refs/heads/", "refs/remotes/"
SENT_COPY = "stead-desktop."  # begins the name of a host's copy of a branch that a desktop has sent
USUAL_DEFAULT_BRANCHES = ("main", "master")


class BranchRecord(msgspec.Struct, frozen=True):
    repository_id: str
    name: str
    tip: str


class DeleteBranch(Deletion, frozen=True):
    verb = "branch.delete"
    repository_id: str
    name: str
    tip: str


BRANCH = Kind("branch", BranchRecord, verbs_in(__name__))
