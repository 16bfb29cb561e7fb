"""Which commits are a task's own, and so move with it to a new base."""

import os
import re
from collections.abc import Sequence, Sized
from typing import NamedTuple

from stead.hostnode.git.commits import author_variables
from stead.hostnode.git.fork_point import Line, is_shallow, merge_base, nearest_fork
from stead.hostnode.git.former_tips import Inherited, inherited, never_landed
from stead.hostnode.git.merging_aside import adds_nothing
from stead.hostnode.git.sent_copies import sent_copy
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import NotReady, TooLarge

MAX_COMMITS = 5000
_LAYOUT = ("%H", "%P", "%T", "%an", "%ae", "%ad", "%B")
_AMENDMENTS = (b"fixup! ", b"squash! ", b"amend! ")
_TRAILER = re.compile(rb"[A-Za-z-]+-[Bb]y: ")


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    tree: str
    author: dict[str, str]  # as git's variables
    message: bytes  # in the encoding that new commits get

    @property
    def subject(self) -> str:
        return self.message.decode(errors="replace").strip().partition("\n")[0]


class OwnWork(NamedTuple):
    commits: list[Commit]  # parents first, with merges
    fork: str  # the newest commit below HEAD that is somebody else's
    others: int  # how many commits of other people's HEAD has, and the new base lacks


def own_work(worktree: Worktree, onto: str, lines: Sequence[Line]) -> OwnWork:
    """`lines` are what it may have forked from. What they once held is not its own either."""
    beyond = commits_between(worktree, worktree.head, [onto])
    others = [tip for tip in dict.fromkeys(line.tip for line in lines) if tip != onto] if beyond else []
    if onto not in (line.tip for line in lines):
        lines = [*lines, Line(onto, onto)]
    parents = {commit.id: commit.parents for commit in reversed(beyond)}
    theirs = inherited(worktree.reader, worktree.checkout, worktree.record, worktree.branch, lines, parents)
    if theirs.doubt:
        tip = _where_its_diff_begins(worktree, lines, theirs)
        if tip != _where_its_diff_begins(worktree, lines, Inherited()):
            raise _undecided(worktree, tip, onto, theirs.doubt)
        theirs = Inherited()  # it has merged its base since, and so has kept them
    others += theirs.tips
    is_all_own = not others or _is_apart_from(worktree, beyond, others)
    commits = beyond if is_all_own else commits_between(worktree, worktree.head, [onto, *others])
    own = {commit.id for commit in commits}
    below = {parent for commit in commits for parent in commit.parents} - own if commits else {worktree.head}
    if any(not commit.parents for commit in commits) and not merge_base(worktree.reader, worktree.head, onto):
        is_cut = is_shallow(worktree.reader)
        raise NotReady(
            f"{worktree.path} has no history in common with its base{' in this shallow clone' * is_cut}.",
            hint=worktree.hint("fetch --unshallow" if is_cut else "log"),
        )
    require_few_enough(commits, str(worktree.path))
    fork = below.pop() if len(below) == 1 else _where_its_diff_begins(worktree, lines, theirs)
    return OwnWork(commits, fork, len(beyond) - len(commits))


def require_nothing_from_lost_base(worktree: Worktree, onto: str) -> None:
    """Its base is gone from the desktop, and this host's copy would pass that base's commits off as dropped."""
    reader, base = worktree.reader, worktree.record.base
    if base and (copy := reader.resolve(sent_copy(base))):
        tip = merge_base(reader, worktree.head, copy)
        if tip and not adds_nothing(reader, tip, onto):
            raise _undecided(worktree, tip, onto, never_landed(base))


def require_few_enough(commits: Sized, whose: str) -> None:
    if len(commits) > MAX_COMMITS:
        raise TooLarge(f"A task may have {MAX_COMMITS} commits of its own, and {whose} has more.", hint="")


def summary_of(commits: Sequence[Commit]) -> bytes:
    """One message for them all: the first one's, and then each later one's as an item of a list."""
    first, *later = [commit.message.strip() for commit in commits if len(commit.parents) < 2] or [b"Merge"]
    # Trailers count only in a message's last paragraph.
    trailers = dict.fromkeys(line for each in (first, *later) for line in each.split(b"\n")[1:] if _TRAILER.match(line))
    if not later:
        return first + b"\n"

    def without_trailers(message: bytes) -> bytes:
        return b"\n".join(line for line in message.split(b"\n") if line not in trailers).strip()

    kept = [each for each in later if not each.startswith(_AMENDMENTS)]
    items = [b"- " + without_trailers(each).replace(b"\n", b"\n  ") for each in kept]
    return b"\n\n".join(filter(None, (without_trailers(first), b"\n".join(items), b"\n".join(trailers)))) + b"\n"


def commits_between(worktree: Worktree, tip: str, excluded: Sequence[str]) -> list[Commit]:
    """Parents first, and one more than a task may have at the most."""
    listing = worktree.ask(
        *("rev-list", "--reverse", "--topo-order", "--no-commit-header", f"--max-count={MAX_COMMITS + 1}"),
        *("--date=raw", f"--encoding={worktree.setting('i18n.commitEncoding') or 'UTF-8'}"),
        *("--format=" + "".join(f"{field}%x00" for field in _LAYOUT), tip, "--not", *excluded, "--"),
    ).stdout.split(b"\0")
    commits = []
    for start in range(0, len(listing) - 1, len(_LAYOUT)):
        *words, message = listing[start : start + len(_LAYOUT)]
        commit, parents, tree, name, email, date = map(os.fsdecode, words)
        author = author_variables(name, email, date)
        commits.append(Commit(commit.strip(), tuple(parents.split()), tree, author, message))
    return commits


def _is_apart_from(worktree: Worktree, commits: Sequence[Commit], tips: Sequence[str]) -> bool:
    """True only if none of `tips` has any of them. The merge bases are nearly always known already."""
    ids = {commit.id for commit in commits}
    is_straight = len(commits) <= MAX_COMMITS and all(len(commit.parents) == 1 for commit in commits)
    return is_straight and all(merge_base(worktree.reader, worktree.head, tip) not in ids for tip in tips)


def _where_its_diff_begins(worktree: Worktree, lines: Sequence[Line], theirs: Inherited) -> str:
    try:
        nearest = nearest_fork(worktree.reader, [worktree.head], lines).commit
    except NotReady:  # the base was rewritten from its first commit on
        return theirs.tips[0] if theirs.tips else worktree.head
    return theirs.newest_beyond(worktree.reader, nearest) or nearest


def _undecided(worktree: Worktree, tip: str, onto: str, doubt: str) -> NotReady:
    """A rebase with --no-ff copies each commit, and the copies are the task's own."""
    return NotReady(
        f"Nothing was changed. The commits up to {tip[:10]} came from its base, and {doubt}. "
        "Choose what becomes of them, and then try again.\n"
        f"  To keep them as its own: {worktree.hint(f'rebase --autostash --no-ff {onto[:12]}')}\n"
        f"  To leave them behind:    {worktree.hint(f'rebase --autostash --onto {onto[:12]} {tip[:12]}')}",
        hint=worktree.hint(f"log {onto[:12]}..{tip[:12]}"),
    )
