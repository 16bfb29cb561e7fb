"""Where a checkout's own work begins, worked out afresh so that nobody else's commits count as its own."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, file_version
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.messages.errors import NotReady

_REMEMBERED_ANSWERS = 8192


class Line(NamedTuple):
    """A line of history that work may have forked from."""

    name: str  # a full ref name, or a commit
    tip: str  # a commit


class ForkPoint(NamedTuple):
    commit: str  # HEAD itself if there is no base
    base: Line | None  # the one that it was found on; the base itself where its upstream is no nearer


def fork_point(reader: RefReader, head: str, branch: str | None, base: str | None) -> ForkPoint:
    """`head` is a commit, `branch` its short name, and `base` as on the record. Raises if they share no history."""
    return nearest_fork(reader, [head], base_lines(reader, branch, base))


def base_lines(reader: RefReader, branch: str | None, base: str | None) -> list[Line]:
    """The base, its upstream or local twin, and the default branch, which stands in for a base that is gone.

    The checkout's own branch is never among them.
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
    names += default.refs if default and not default.is_guess else ()
    names += default.refs if default and not any(name and _tip(reader, name) for name in names) else ()
    own = branch and BRANCHES + branch
    return [Line(name, tip) for name in dict.fromkeys(names) if name and name != own and (tip := _tip(reader, name))]


def nearest_fork(reader: RefReader, heads: Sequence[str], lines: Sequence[Line]) -> ForkPoint:
    """`heads` are HEAD and whatever is being merged into it. A later line wins only if it leads further."""
    nearest: ForkPoint | None = None
    for line in lines:
        for head in heads:
            found = merge_base(reader, head, line.tip)
            if found and (nearest is None or _leads_further(reader, found, nearest.commit)):
                nearest = ForkPoint(found, line)
    if nearest or not lines:
        return nearest or ForkPoint(heads[0], None)
    name = lines[0].name.removeprefix(BRANCHES).removeprefix(REMOTES)
    if (reader.common_dir / "shallow").exists():
        raise NotReady(
            f"This shallow clone lacks the commit where it forked from {name}.", hint="git fetch --unshallow"
        )
    raise NotReady(f"It has no history in common with {name}.")


def merge_base(reader: RefReader, one: str, other: str) -> str | None:
    """Of two commits. None if they share no history."""
    if one == other:
        return one
    return _ask(reader.common_dir, ("merge-base", one, other), _parentage(reader.common_dir)) or None


def _leads_further(reader: RefReader, commit: str, than: str) -> bool:
    return commit != than and merge_base(reader, than, commit) == than


def _tip(reader: RefReader, name: str) -> str | None:
    found = name if OBJECT_ID.fullmatch(name) else reader.resolve(name)
    if found is None or name.startswith((BRANCHES, REMOTES)):
        return found
    # A tag may be an object of its own, and nothing keeps a bare commit from being collected.
    question = ("rev-parse", "--quiet", "--verify", f"{found}^{{commit}}")
    return _ask(reader.common_dir, question, file_version(reader.common_dir / "objects" / "pack")) or None


def _endings(name: str) -> list[str]:
    """A remote's name may hold slashes too."""
    return [name[index + 1 :] for index, letter in enumerate(name) if letter == "/"]


def _parentage(common_dir: Path) -> object:
    """Changes when commits get other parents."""
    return tuple(file_version(f"{common_dir}/{name}") for name in ("shallow", "info/grafts", "refs/replace"))


@lru_cache(_REMEMBERED_ANSWERS)
def _ask(common_dir: Path, question: tuple[str, ...], _holds_while: object) -> str:
    return ask_git(common_dir, *question, ok_codes=(0, 1)).text
