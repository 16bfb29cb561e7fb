"""Where a checkout's own work begins, worked out afresh so that nobody else's commits count as its own."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, file_version
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.git.sent_copies import sent_copy
from stead.messages.errors import NotReady

_REMEMBERED_ANSWERS = 8192


class Line(NamedTuple):
    """A line of history that work may have forked from."""

    name: str  # a full ref name, or a commit
    tip: str  # a commit
    is_base: bool = True  # or its upstream or twin, or what stands in for it

    @property
    def short_name(self) -> str:
        return self.name.split("/", 2)[-1]


class ForkPoint(NamedTuple):
    commit: str  # HEAD itself if there is no base
    base: Line | None  # the one that it was found on; the base itself where its upstream is no nearer


def fork_point(reader: RefReader, head: str, branch: str | None, base: str | None) -> ForkPoint:
    """`head` is a commit, `branch` its short name, and `base` as on the record. Raises if they share no history."""
    return nearest_fork(reader, [head], base_lines(reader, branch, base))


def base_lines(reader: RefReader, branch: str | None, base: str | None) -> list[Line]:
    """The base, its upstream or local twin, and the default branch, which stands in for a base that is gone.

    Each comes with the copy of it that a desktop has sent. The checkout's own branch is never among them.
    """
    settings, default = reader.settings(), default_branch(reader)
    names = [base]
    if base and base.startswith(BRANCHES):
        names.append(upstream_of(base.removeprefix(BRANCHES), settings))
    elif base and base.startswith(REMOTES):
        followed, twin = reader.target(base) or base, None
        for name in _endings(followed.removeprefix(REMOTES)):
            twin = twin or (BRANCHES + name if upstream_of(name, settings) == followed else None)
        names.append(twin)
    lines = {line.name: line for name in names if name for line in _with_sent_copy(reader, name)}
    stands_in = not lines
    for name in default.refs if default and (stands_in or not default.is_guess) else ():
        for line in _with_sent_copy(reader, name):
            lines.setdefault(line.name, line._replace(is_base=stands_in))
    return without_branch(lines.values(), branch)


def without_branch(lines: Iterable[Line], branch: str | None) -> list[Line]:
    return [line for line in lines if branch is None or line.name != BRANCHES + branch]


def nearest_fork(reader: RefReader, heads: Sequence[str], lines: Sequence[Line]) -> ForkPoint:
    """`heads` are HEAD and whatever is being merged into it. A later line wins only if it leads further."""
    nearest: ForkPoint | None = None
    for line in lines:
        for head in heads:
            found = merge_base(reader, head, line.tip)
            if found and (nearest is None or leads_further(reader, found, nearest.commit)):
                nearest = ForkPoint(found, line)
    if nearest or not lines:
        return nearest or ForkPoint(heads[0], None)
    name = lines[0].short_name
    if is_shallow(reader):
        raise NotReady(
            f"This shallow clone lacks the commit where it forked from {name}.", hint="git fetch --unshallow"
        )
    raise NotReady(f"It has no history in common with {name}.")


def is_shallow(reader: RefReader) -> bool:
    return (reader.common_dir / "shallow").exists()


def merge_base(reader: RefReader, one: str, other: str) -> str | None:
    """Of two commits. None if they share no history."""
    if one == other:
        return one
    if not (known := _known_merge_base(reader.common_dir, one, other, _parentage(reader.common_dir))):
        known.append(ask_git(reader.common_dir, "merge-base", one, other, ok_codes=(0, 1)).text)
    return known[0] or None


def note_merge_base(reader: RefReader, one: str, other: str, found: str) -> None:
    """For a caller that can tell it without git."""
    _known_merge_base(reader.common_dir, one, other, _parentage(reader.common_dir))[:] = [found]


def leads_further(reader: RefReader, commit: str, than: str) -> bool:
    return commit != than and merge_base(reader, than, commit) == than


def _with_sent_copy(reader: RefReader, name: str) -> list[Line]:
    """The copy comes first if it has commits that this repository's own branch lacks."""
    own = [Line(name, tip)] if (tip := _tip(reader, name)) else []
    if not (sent := name.startswith((BRANCHES, REMOTES)) and reader.resolve(sent_copy(name))):
        return own
    copy = Line(sent_copy(name), sent)
    return [*own, copy] if tip and merge_base(reader, tip, sent) == sent else [copy, *own]


def _tip(reader: RefReader, name: str) -> str | None:
    found = name if OBJECT_ID.fullmatch(name) else reader.resolve(name)
    if found is None or name.startswith((BRANCHES, REMOTES)):
        return found
    # A tag may be an object of its own, and nothing keeps a bare commit from being collected.
    question = ("rev-parse", "--quiet", "--verify", f"{found}^{{commit}}")
    places = tuple(
        file_version(reader.common_dir / "objects" / place) for place in ("pack", f"{found[:2]}/{found[2:]}")
    )
    return _ask(reader.common_dir, question, places) or None


def _endings(name: str) -> list[str]:
    """A remote's name may hold slashes too."""
    return [name[index + 1 :] for index, letter in enumerate(name) if letter == "/"]


def _parentage(common_dir: Path) -> object:
    """Changes when commits get other parents."""
    return tuple(file_version(f"{common_dir}/{name}") for name in ("shallow", "info/grafts", "refs/replace"))


@lru_cache(_REMEMBERED_ANSWERS)
def _ask(common_dir: Path, question: tuple[str, ...], _holds_while: object) -> str:
    return ask_git(common_dir, *question, ok_codes=(0, 1)).text


@lru_cache(_REMEMBERED_ANSWERS)
def _known_merge_base(common_dir: Path, one: str, other: str, _holds_while: object) -> list[str]:
    """Empty until its caller has put the answer in."""
    return []
