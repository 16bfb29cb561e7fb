"""Which branch a task lands on, and which commit its work is put on."""

from collections.abc import Callable

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import known_default_branch, upstream_of
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, short_name
from stead.hostnode.git.sent_copies import sent_copy
from stead.hostnode.landing.holders import checkouts_using
from stead.hostnode.landing.ledger import Ledger
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import BranchClash, InvalidInput, UnknownRef
from stead.messages.hints import pasteable, quoted
from stead.messages.landing import LandingRecord, Target
from stead.messages.quantities import counted
from stead.messages.updating import TaskBranch


def choose_target(catalog: Catalog, repository_id: str, task: TaskBranch, ledger: Ledger, into: str | None) -> Target:
    """Among the branches of that repository, which has the task's commits."""
    repository = catalog.repository(repository_id)
    reader, notes = catalog.reader(repository.common_dir), list[str]()

    def landed_as(branch: str) -> LandingRecord | None:
        return next(ledger.standing(repository_id, branch=branch), None)

    ref = _named(reader, into) if into is not None else _base(task, repository, reader, landed_as, notes)
    ref = reader.target(ref) or ref
    branch = _follower(task, repository, reader, ref) if ref.startswith(REMOTES) else short_name(ref)
    if (tip := reader.resolve(BRANCHES + branch)) is None:
        if task.has_base or reader.resolve(sent_copy(BRANCHES + branch)):
            raise UnknownRef(
                f"Its base {branch} is only on another machine. Name a branch to land on, or that host with --on.",
                hint=_into_hint(task),
            )
        raise UnknownRef(f"Its base {branch} is gone. Name the branch to land on.", hint=_into_hint(task))
    if task.branch == branch or _is_default(reader, task.branch):
        raise InvalidInput(
            f"{task.path} is on {task.branch} itself, so it has no branch of its own to land.",
            hint=f"stead show {task.id[:8]}",
        )
    upstream = ref if ref.startswith(REMOTES) else upstream_of(branch, reader.settings())
    theirs = reader.resolve(upstream) if upstream else None
    if not (upstream and theirs and (behind := reader.ahead_behind(theirs, tip)[0])):
        return Target(branch, tip, tip, notes)
    name, shared = short_name(upstream), merge_base(reader, task.head, theirs)
    if ref == upstream and reader.holds(theirs, tip):
        shared = theirs
    if shared is None or reader.holds(tip, shared):
        return Target(branch, tip, tip, [*notes, f"{branch} is {counted(behind, 'commit')} behind {name}."])
    if not reader.holds(shared, tip):
        raise BranchClash(
            f"{branch} and {name} have diverged, and the task builds on commits that only {name} has. "
            f"Bring them into {branch} first.",
            hint=f"git -C {quoted(repository.path)} {pasteable('rebase', name, branch)}",
        )
    taken = counted(reader.ahead_behind(shared, tip)[0], "commit")
    return Target(branch, tip, shared, [*notes, f"{branch} also moved up {taken} of {name}."])


def _is_default(reader: RefReader, branch: str | None) -> bool:
    default = known_default_branch(reader)
    return default is not None and branch == default.name


def _named(reader: RefReader, into: str) -> str:
    names = (BRANCHES + into, REMOTES + into, *([into] if into.startswith((BRANCHES, REMOTES)) else []))
    if found := next(filter(reader.resolve, names), None):
        return found
    raise UnknownRef(f"There is no branch {into[:200]!r} to land on.")


def _base(
    task: TaskBranch,
    repository: Checkout,
    reader: RefReader,
    landed_as: Callable[[str], LandingRecord | None],
    notes: list[str],
) -> str:
    base = task.base
    # A worktree on a branch that was there before may have that branch, or its remote's copy, as its base.
    is_own = task.branch and base in (BRANCHES + task.branch, upstream_of(task.branch, reader.settings()))
    if base is None or (is_own and base.endswith(f"/{task.branch}")):
        default = known_default_branch(reader)
        if default is None:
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
        landed = landed_as(branch)
        if not (landed and reader.resolve(base) in (None, landed.head)):
            break
        notes.append(f"Its base {branch} had landed on {landed.target}.")
        base = BRANCHES + landed.target
    return base


def _follower(task: TaskBranch, repository: Checkout, reader: RefReader, remote_ref: str) -> str:
    """The local branch for a remote's. Tasks' own branches may follow it too, so one of its name comes first."""
    settings, branches = reader.settings(), reader.branches()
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
        hint=f"git -C {quoted(repository.path)} {pasteable('branch --track', bare_name, remote)}",
    )


def _into_hint(task: TaskBranch) -> str:
    return f"stead land {task.id[:8]} --into BRANCH"
