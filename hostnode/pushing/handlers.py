"""What a task holds to be pushed, and where that may go."""

from msgspec.structs import replace

from stead.actors.keys import KeyType, Rank
from stead.hostnode.creation.bases import Bases, RemoteBranch
from stead.hostnode.creation.naming import check_branch_name
from stead.hostnode.git.commits import require_commit
from stead.hostnode.git.default_branch import known_default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.pushing.earlier import EarlierPushes
from stead.hostnode.pushing.forges import Forge, Proposal
from stead.hostnode.pushing.sending import Destination, push_remote, send, urls_of
from stead.hostnode.pushing.source import Source
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.updating.describing import count_uncommitted, describe_branch
from stead.hostnode.updating.hooks import require_approved
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.shelf import Shelf
from stead.messages.asked_refs import is_asked_branch
from stead.messages.errors import BranchClash, BranchMoved, InvalidInput, NotReady, SteadError
from stead.messages.hints import pasteable, quoted
from stead.messages.pushing import PullRequest, Push, Pushed, PushFetched

_PUSH_KEY = KeyType("push", Rank.RESOURCE)  # a slow remote or hook holds up nothing else in the workspace


class Pushes:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pushed = Shelf(catalog.home / "host" / "pushed", dict[str, str])  # by owner, then remote and branch

    @handles(Push, keys=lambda verb: [_PUSH_KEY(verb.id)])
    def _push_own(self, verb: Push, call: Call) -> Pushed:
        worktree = Worktree(self._catalog, verb.id)
        require_approved(worktree, "pre-push")
        task = describe_branch(worktree, with_summary=verb.pull_request)
        main = self._catalog.repository(worktree.record.repository_id or verb.id).path
        source = Source(task, verb.owner_id or verb.id, worktree.checkout, worktree.reader, worktree.settings, main)
        pushed = self._push(source, verb, call)
        return replace(pushed, uncommitted_files=count_uncommitted(self._catalog, verb.id))

    @handles(PushFetched, keys=lambda verb: [_PUSH_KEY(verb.owner_id)])
    def _push_fetched(self, verb: PushFetched, call: Call) -> Pushed:
        repository = self._catalog.repository(verb.repository_id)
        reader = self._catalog.reader(repository.common_dir)
        require_commit(repository, verb.task.head)
        source = Source(
            verb.task, verb.owner_id, repository, reader, reader.settings(), repository.path, is_fetched=True
        )
        return self._push(source, verb, call)

    def _push(self, source: Source, verb: Push | PushFetched, call: Call) -> Pushed:
        task, root = source.task, source.checkout.path
        there = f"stead run {task.id[:8]} -- git" if source.is_fetched else f"git -C {quoted(task.path)}"
        switch = f"{there} switch --create BRANCH"
        if task.branch is None:
            raise NotReady(f"HEAD is detached in {task.path}, so there is no branch to push.", hint=switch)
        check_branch_name(branch := task.branch if verb.branch is None else verb.branch)
        to = Destination(push_remote(root, source.settings, branch), branch, source.main_checkout)
        bases = _bases_on_remotes(source, to.remote)
        if to.branch in (base.branch for base in bases if _is_same_remote(source.settings, base.remote, to.remote)):
            raise InvalidInput(
                f"A push of {task.path} as {to.branch} would go straight to that base on {to.shown_remote}.",
                hint=switch if verb.branch is None else "",
            )
        earlier = EarlierPushes(self._pushed, source, to)
        is_named = not source.is_fetched or verb.branch is not None or earlier.has_any()
        exists = source.reader.resolve(f"{REMOTES}{to.remote}/{branch}") is not None
        if not (is_named or is_asked_branch(task.asked, branch, exists=exists)):
            raise BranchClash(
                f"Its host says that it is on {branch}, which is not the branch that it was made with. Name the branch "
                "to push it as.",
                hint=pasteable("stead push", task.id[:8], **{"as": branch}),
            )
        call.stage("push")
        tip = task.head if source.is_fetched else BRANCHES + task.branch
        try:
            sent = send(root, source.settings, tip, to, earlier.replaceable())
        except BranchMoved as error:
            if source.is_fetched:  # git's own way out would change this checkout, which is not the task's
                error.hint = f"git -C {quoted(root)} fetch -- {quoted(to.shown_remote)} {quoted(to.branch)}"
            raise
        if not sent.was_there:  # what was there may be somebody else's
            earlier.add()
        pull_request = None
        if verb.pull_request:
            call.stage("pull request")
            try:
                pull_request = _propose(source, to, bases)
            except SteadError as error:
                message = f"{to.branch} is pushed to {to.shown_remote}, but has no pull request. {error.message}"
                raise type(error)(message, hint=error.hint) from error
        return Pushed(task.id, to.shown_remote, to.branch, task.head, *sent, task.uncommitted_files, pull_request)


def _bases_on_remotes(source: Source, usual_remote: str) -> list[RemoteBranch]:
    """Its base comes first, if that is a branch that still exists, and then the default branch."""
    task, reader, default = source.task, source.reader, known_default_branch(source.reader)
    base = task.base if task.has_base or reader.resolve(task.base or "") else None
    names = [base, *(default.refs[::-1] if default else ())]
    found = []
    for name in (name for name in names if name and name.startswith((BRANCHES, REMOTES))):
        local = name.removeprefix(BRANCHES)
        copy = upstream_of(local, source.settings) if name.startswith(BRANCHES) else reader.target(name) or name
        followed = copy and Bases(source.checkout, reader, source.checkout).followed(copy)
        # A branch that another task made from origin/main follows that, and is no copy of it.
        if followed and (name == local or followed.source == name):
            found.append(RemoteBranch(followed.remote, followed.source.removeprefix(BRANCHES)))
        elif name != local:
            found.append(RemoteBranch(usual_remote, local))
    return found


def _is_same_remote(settings: Settings, one: str, other: str) -> bool:
    return not urls_of(settings, one).isdisjoint(urls_of(settings, other))


def _propose(source: Source, to: Destination, bases: list[RemoteBranch]) -> PullRequest:
    root = source.checkout.path
    if not bases:
        raise NotReady(
            "No branch is known to be its base.", hint=f"git -C {quoted(root)} remote set-head --auto origin"
        )
    if source.task.summary is None:
        raise NotReady(f"It has no commits that {bases[0].branch} lacks.", hint="")
    title, _, body = source.task.summary.partition("\n")
    return Forge(root, source.settings, Proposal(to.remote, to.branch, *bases[0], title, body.strip())).open()
