"""Which branch a task lands on, and which commit its work is put on."""

from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import default_branch, upstream_of
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, short_name
from stead.hostnode.landing.holders import checkouts_using
from stead.hostnode.landing.ledger import Ledger
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import BranchClash, InvalidInput, UnknownRef
from stead.messages.hints import pasteable, quoted
from stead.messages.quantities import counted


class Target(NamedTuple):
    branch: str
    tip: str
    onto: str  # the tip, or a later commit of its upstream that the task builds on
    notes: list[str]


def choose_target(task: Worktree, repository: Checkout, ledger: Ledger, into: str | None) -> Target:
    reader, notes = task.reader, list[str]()
    ref = _named(reader, into) if into is not None else _base(task, repository, ledger, notes)
    ref = reader.target(ref) or ref
    branch = _follower(task, ref) if ref.startswith(REMOTES) else short_name(ref)
    if (tip := reader.resolve(BRANCHES + branch)) is None:
        raise UnknownRef(f"Its base {branch} is gone. Name the branch to land on.", hint=_into_hint(task))
    if task.branch == branch or _is_default(reader, task.branch):
        raise InvalidInput(
            f"{task.path} is on {task.branch} itself, so it has no branch of its own to land.", hint=task.hint("status")
        )
    upstream = ref if ref.startswith(REMOTES) else upstream_of(branch, reader.settings())
    theirs = reader.resolve(upstream) if upstream else None
    if not (upstream and theirs and (behind := reader.ahead_behind(theirs, tip)[0])):
        return Target(branch, tip, tip, notes)
    name, shared = short_name(upstream), merge_base(reader, task.head, theirs)
    if ref == upstream and holds(reader, theirs, tip):
        shared = theirs
    if shared is None or holds(reader, tip, shared):
        return Target(branch, tip, tip, [*notes, f"{branch} is {counted(behind, 'commit')} behind {name}."])
    if not holds(reader, shared, tip):
        raise BranchClash(
            f"{branch} and {name} have diverged, and the task builds on commits that only {name} has. "
            f"Bring them into {branch} first.",
            hint=f"git -C {quoted(repository.path)} {pasteable('rebase', name, branch)}",
        )
    taken = counted(reader.ahead_behind(shared, tip)[0], "commit")
    return Target(branch, tip, shared, [*notes, f"{branch} also moved up {taken} of {name}."])


def holds(reader: RefReader, tip: str, commit: str) -> bool:
    return not reader.ahead_behind(commit, tip)[0]


def _is_default(reader: RefReader, branch: str | None) -> bool:
    default = default_branch(reader)
    return default is not None and not default.is_guess and branch == default.name


def _named(reader: RefReader, into: str) -> str:
    names = (BRANCHES + into, REMOTES + into, *([into] if into.startswith((BRANCHES, REMOTES)) else []))
    if found := next(filter(reader.resolve, names), None):
        return found
    raise UnknownRef(f"There is no branch {into[:200]!r} to land on.")


def _base(task: Worktree, repository: Checkout, ledger: Ledger, notes: list[str]) -> str:
    base, reader = task.record.base, task.reader
    # A worktree on a branch that was there before may have that branch, or its remote's copy, as its base.
    is_own = bool(base and task.branch) and base in (task.ref, upstream_of(task.branch or "", reader.settings()))
    if base is None or (is_own and base.endswith(f"/{task.branch}")):
        default = default_branch(reader)
        if default is None or default.is_guess:
            raise InvalidInput(f"{task.path} has no base. Name the branch to land on.", hint=_into_hint(task))
        return default.refs[0]
    if not base.startswith((BRANCHES, REMOTES)):
        raise InvalidInput(
            f"Its base {base.removeprefix('refs/tags/')} is no branch. Name the branch to land on.",
            hint=_into_hint(task),
        )
    seen = set()
    while base.startswith(BRANCHES) and base not in seen:
        seen.add(base)
        branch = short_name(base)
        if _is_default(reader, branch) or checkouts_using(repository, reader, branch):
            break
        landed = next(ledger.standing(task.record.repository_id or "", branch=branch), None)
        if not (landed and reader.resolve(base) in (None, landed.head)):
            break
        notes.append(f"Its base {branch} had landed on {landed.target}.")
        base = BRANCHES + landed.target
    return base


def _follower(task: Worktree, remote_ref: str) -> str:
    """The local branch for a remote's. Tasks' own branches may follow it too, so one of its name comes first."""
    settings, branches = task.reader.settings(), task.reader.branches()
    namesakes = [name for name in branches if remote_ref.endswith(f"/{name}") and name != task.branch]
    followers = [name for name in branches if upstream_of(name, settings) == remote_ref and name != task.branch]
    bare_name = short_name(remote_ref).partition("/")[2]
    loose = [name for name in namesakes if name == bare_name and upstream_of(name, settings) is None]
    if len(found := [name for name in followers if name in namesakes] or loose or followers) == 1:
        return found[0]
    remote = short_name(remote_ref)
    if found:
        raise InvalidInput(f"Several branches follow {remote}: {', '.join(found)}. Name one.", hint=_into_hint(task))
    raise UnknownRef(
        f"No local branch follows {remote}, so there is none to land on.",
        hint=task.hint(pasteable("branch --track", bare_name, remote)),
    )


def _into_hint(task: Worktree) -> str:
    return f"stead land {task.id[:8]} --into BRANCH"
