"""What a task holds to be pushed, and where that may go."""

from stead.actors.keys import KeyType, Rank
from stead.hostnode.creation.bases import Bases, RemoteBranch
from stead.hostnode.git.default_branch import default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES
from stead.hostnode.pushing.earlier import EarlierPushes
from stead.hostnode.pushing.forges import Forge, Proposal
from stead.hostnode.pushing.sending import Destination, push_remote, send
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.updating.hooks import require_approved
from stead.hostnode.updating.own_work import own_work, summary_of
from stead.hostnode.updating.parking import require_none_parked
from stead.hostnode.updating.worktree import Worktree
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import InvalidInput, NotReady, SteadError
from stead.messages.pushing import PullRequest, Push, Pushed

_PUSH_KEY = KeyType("push", Rank.RESOURCE)  # a slow remote or hook holds up nothing else in the workspace


class Pushes:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    @handles(Push, keys=lambda verb: [_PUSH_KEY(verb.id)])
    def _push(self, verb: Push, call: Call) -> Pushed:
        worktree = Worktree(self._catalog, verb.id)
        if worktree.branch is None:
            raise NotReady(
                f"HEAD is detached in {worktree.path}, so there is no branch to push.",
                hint=worktree.hint("switch --create BRANCH"),
            )
        to = Destination(push_remote(worktree.path, worktree.settings, worktree.branch), worktree.branch)
        bases = _bases_on_remotes(worktree, to.remote)
        if to.branch in (base.branch for base in bases if _is_same_remote(worktree, base.remote, to.remote)):
            raise InvalidInput(
                f"{worktree.path} is on {to.branch}, and a push would go straight to that base on {to.shown_remote}.",
                hint=worktree.hint("switch --create BRANCH"),
            )
        require_none_parked(worktree)
        require_approved(worktree, "pre-push")
        call.stage("push")
        earlier = EarlierPushes(worktree, to)
        sent = send(worktree.path, worktree.settings, worktree.ref, to, earlier.replaceable())
        if not sent.was_there:  # what was there may be somebody else's
            earlier.add()
        pull_request = None
        if verb.pull_request:
            call.stage("pull request")
            try:
                pull_request = _propose(worktree, to, bases)
            except SteadError as error:
                message = f"{to.branch} is pushed to {to.shown_remote}, but has no pull request. {error.message}"
                raise type(error)(message, hint=error.hint) from error
        return Pushed(
            verb.id, to.shown_remote, to.branch, worktree.head, *sent, self._uncommitted(verb.id), pull_request
        )

    def _uncommitted(self, workspace_id: str) -> int:
        self._catalog.observer.look_now(workspace_id)
        state = self._catalog.record(workspace_id).git
        return state.changed_files + state.untracked_files if state else 0


def _bases_on_remotes(worktree: Worktree, usual_remote: str) -> list[RemoteBranch]:
    """Its base comes first, if that is a branch that still exists, and then the default branch."""
    reader, default = worktree.reader, default_branch(worktree.reader)
    names = [worktree.record.base, *(default.refs[::-1] if default and not default.is_guess else ())]
    found = []
    for name in (name for name in names if name and name.startswith((BRANCHES, REMOTES)) and reader.resolve(name)):
        local = name.removeprefix(BRANCHES)
        copy = upstream_of(local, worktree.settings) if name.startswith(BRANCHES) else reader.target(name) or name
        followed = copy and Bases(worktree.checkout, reader, worktree.checkout).followed(copy)
        # A branch that another task made from origin/main follows that, and is no copy of it.
        if followed and (name == local or followed.source == name):
            found.append(RemoteBranch(followed.remote, followed.source.removeprefix(BRANCHES)))
        elif name != local:
            found.append(RemoteBranch(usual_remote, local))
    return found


def _is_same_remote(worktree: Worktree, one: str, other: str) -> bool:
    def urls(remote: str) -> set[str]:
        return {
            remote,
            *(url for key in ("url", "pushurl") for url in worktree.settings.get(f"remote.{remote}.{key}", [])),
        }

    return not urls(one).isdisjoint(urls(other))


def _propose(worktree: Worktree, to: Destination, bases: list[RemoteBranch]) -> PullRequest:
    lines = worktree.base_lines()
    if not (bases and lines):
        raise NotReady("No branch is known to be its base.", hint=worktree.hint("remote set-head --auto origin"))
    if not (commits := own_work(worktree, lines[0].tip, lines).commits):
        raise NotReady(f"It has no commits that {bases[0].branch} lacks.", hint="")
    title, _, body = summary_of(commits).decode(errors="replace").partition("\n")
    proposal = Proposal(to.remote, to.branch, *bases[0], title, body.strip())
    return Forge(worktree.path, worktree.settings, proposal).open()
