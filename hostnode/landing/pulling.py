"""Gives a task from another host a branch in this repository. That host chose the name, so it is not trusted."""

from functools import partial

from msgspec.structs import replace

from stead.hostnode.creation.naming import check_branch_name
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git, git
from stead.hostnode.git.commits import require_commit
from stead.hostnode.git.default_branch import known_default_branch
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import CHANGING_REFS
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS, RefReader
from stead.hostnode.git.reflog import PULLED
from stead.hostnode.landing.holders import checkouts_using, keys_to_move
from stead.hostnode.landing.ledger import Ledger, PulledTips
from stead.hostnode.landing.moving import BranchMover
from stead.hostnode.landing.post_merge import POST_MERGE_KEY, run_post_merge
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.asked_refs import is_asked_branch
from stead.messages.errors import BranchClash, BranchMoved, Busy, InvalidInput, SteadError
from stead.messages.hints import pasteable
from stead.messages.naming import numbered, slug
from stead.messages.pulling import Pulled, TakeBranch


class Puller:
    def __init__(self, catalog: Catalog, ledger: Ledger) -> None:
        self._catalog = catalog
        self._ledger = ledger
        self._mover = BranchMover(catalog, ledger)

    @handles(TakeBranch, keys=lambda verb: ())
    def _begin(self, verb: TakeBranch, call: Call) -> Then[Pulled]:
        reader = self._catalog.repository_reader(verb.repository_id)
        if (branch := verb.task.branch if verb.branch is None else verb.branch) is None:
            raise _refusal(InvalidInput, "Its HEAD is detached, so the branch needs a name.", verb, reader)
        try:
            check_branch_name(branch)
        except InvalidInput as error:
            raise _refusal(InvalidInput, error.message, verb, reader) from None
        return Then(keys_to_move(self._catalog, verb.repository_id, branch), partial(self._take, verb, branch, call))

    def _take(self, verb: TakeBranch, branch: str, call: Call) -> Pulled | Then[Pulled]:
        self._mover.recover(verb.repository_id)
        repository, task = self._catalog.repository(verb.repository_id), verb.task
        reader = self._catalog.reader(repository.common_dir)
        require_commit(repository, task.head)
        pulls = self._ledger.pulls.get(verb.owner_id) or {}
        tip, earlier = reader.resolve(BRANCHES + branch), pulls.get(branch)
        if reason := _objection(repository, reader, verb, branch, is_known=earlier is not None):
            raise _refusal(BranchClash, reason, verb, reader)
        if not (verb.branch or earlier or is_asked_branch(task.asked, branch, exists=tip is not None)):
            raise BranchClash(
                f"Its host says that it is on {branch}, which is not the branch that it was made with. Name the branch "
                "to pull it into.",
                hint=pasteable("stead pull", verb.name, **{"as": branch}),
            )
        pulled = Pulled(task.id, branch, task.head, tip, task.head, uncommitted_files=task.uncommitted_files)
        is_as_pulled = earlier is not None and tip in earlier.tips
        users_own = earlier.users_own if earlier and is_as_pulled else tip
        if tip == task.head or (tip and tip == users_own and reader.holds(tip, task.head)):
            return replace(pulled, head=tip)
        replaces = tip is not None and not reader.holds(task.head, tip)
        if replaces and users_own and (tip == users_own or not _has_all_of(repository, task.head, users_own)):
            reason = f"{branch} has commits here that the task lacks, so it was left as it is."
            raise _refusal(BranchMoved, reason, verb, reader)
        # Both tips are noted first, since a kill may leave the branch at either.
        tips = [*([tip] if tip and is_as_pulled else []), task.head]
        self._ledger.pulls.put(verb.owner_id, pulls | {branch: PulledTips(tips, users_own)})
        self._ledger.pulls.drop_oldest()
        if tip is None:
            _create(repository, branch, task.head)
            self._catalog.on_branches(verb.repository_id, reader.branches())
            return pulled
        if not self._mover.move(verb.repository_id, branch, tip, task.head, PULLED, None, call):
            raise Busy(
                f"{branch} moved during the pull, so it was left as it is.", hint=pasteable("stead pull", verb.name)
            )
        if replaces:
            return replace(pulled, replaced=True)
        hook = partial(run_post_merge, self._catalog, verb.repository_id, branch, call)
        return Then([POST_MERGE_KEY(verb.repository_id)], lambda: replace(pulled, notes=hook()))


def _objection(repository: Checkout, reader: RefReader, verb: TakeBranch, branch: str, *, is_known: bool) -> str | None:
    """Why that name is not this task's to make or move. A file system may ignore case."""
    branches, default = reader.branches(), known_default_branch(reader)
    if reader.target(BRANCHES + branch):
        return f"{branch} is another name for a branch here."
    if branch not in branches:
        folded = f"{branch.casefold()}/"
        for other in branches:
            if folded.startswith(own := f"{other.casefold()}/") or own.startswith(folded):
                return f"There can be no branch {branch} beside {other}."
        if checkouts_using(repository, reader, branch):
            return f"{branch} is checked out here, and has no commit yet."
        shadowed = (branch, *(prefix + branch for prefix in ("refs/", TAGS, REMOTES)))
        if any(map(reader.resolve, shadowed)):
            return f"{branch} means something else to git here."
    if verb.branch is not None or is_known:
        return None
    if default and branch == default.name:
        return f"The task is on {branch}, which is the default branch here."
    return None


def _has_all_of(repository: Checkout, head: str, other: str) -> bool:
    """Each commit, or one with the very same patch."""
    options = ("--cherry-pick", "--right-only", "--max-count=1")
    return not ask_git(repository.path, "rev-list", *options, f"{head}...{other}", "--").stdout


def _create(repository: Checkout, branch: str, commit: str) -> None:
    ref, common_dir = BRANCHES + branch, repository.common_dir
    words = ("update-ref", "--no-deref", "-m", PULLED, ref, commit, "")
    git(common_dir, *words, profile=CHANGING_REFS, env={"GIT_DIR": "."}, locks=Locks.on(common_dir, ref))


def _refusal(error_type: type[SteadError], reason: str, verb: TakeBranch, reader: RefReader) -> SteadError:
    taken = {name.partition("/")[0].casefold() for name in reader.branches()}
    free = next(name for name in numbered(f"{slug(verb.name)}-pulled") if name not in taken)
    return error_type(reason, hint=pasteable("stead pull", verb.name, **{"as": free}))
