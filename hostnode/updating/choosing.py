"""Which commit an update brings in, where the base is both a local branch and a remote's."""

from stead.hostnode.git.default_branch import upstream_of
from stead.hostnode.git.fork_point import Line, merge_base, nearest_fork
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.git.sent_copies import SENT, sent_copy
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import NotReady, UnknownRef


def base_and_twin(worktree: Worktree) -> list[Line]:
    """As its own repository has them. A desktop's copies count only where that has nothing else."""
    lines = worktree.base_lines()
    own = [line for line in lines if line.is_base and not line.name.startswith(SENT)]
    if not (lines := with_twin(worktree.reader, worktree.settings, own or lines)):
        raise UnknownRef(
            f"{worktree.path} has no base, and its repository no default branch.",
            hint=worktree.hint("remote set-head --auto origin"),
        )
    return lines


def with_twin(reader: RefReader, settings: Settings, lines: list[Line]) -> list[Line]:
    """The first, and its twin: its upstream, or the local branch whose upstream it is."""

    def follows(local: Line, other: Line) -> bool:
        if not (local.name.startswith(BRANCHES) and other.name.startswith(REMOTES)):
            return False
        return upstream_of(local.short_name, settings) == (reader.target(other.name) or other.name)

    return [*lines[:1], *[line for line in lines[1:] if follows(lines[0], line) or follows(line, lines[0])][:1]]


def choose_onto(worktree: Worktree, lines: list[Line], *, are_sent: bool = False) -> tuple[Line, list[str]]:
    """The one that the task sits on, or the remote's if that has all of it. Also returns notes."""
    base = lines[0]
    try:
        fork = nearest_fork(worktree.reader, [worktree.head], lines)
    except NotReady:  # the base may have been rewritten from its first commit on
        return base, []
    onto = fork.base or base
    remote = next((line for line in lines if line.name.startswith(REMOTES)), onto)
    if remote is not onto:
        common = merge_base(worktree.reader, onto.tip, remote.tip)
        kept_as = sent_copy(remote.name) if are_sent else remote.name
        if remote is base and _once_had(worktree, kept_as, fork.commit):  # the local one only lags behind a rewrite
            return remote, []
        if common not in (onto.tip, remote.tip):
            return onto, [f"{remote.short_name} has diverged from {onto.short_name}, and was not brought in."]
        return (onto if common == remote.tip else remote), []
    return onto, [] if onto.name.startswith((BRANCHES, REMOTES, SENT)) else [
        "Its base is a commit or a tag, which stays put."
    ]


def _once_had(worktree: Worktree, ref: str, commit: str) -> bool:
    return worktree.ask("merge-base", "--fork-point", ref, commit, ok_codes=(0, 1)).text == commit
