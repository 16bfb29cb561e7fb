"""A create whose base and branch are as the desktop's machine has them: finding that there, and using it here."""

from stead.hostnode.creation.bases import Base, Bases
from stead.hostnode.creation.starting_point import StartingPoint
from stead.hostnode.git.branch_settings import Upstream, configured_upstream, set_upstream
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import remote_names
from stead.hostnode.git.fork_point import base_lines
from stead.hostnode.git.outside import OutsideCode
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.messages.errors import BranchClash
from stead.messages.hints import pasteable
from stead.messages.starting import Start
from stead.messages.workspace import CreatePlan


class SentBases(Bases):
    """The sent base stands in for HEAD."""

    def __init__(self, repository: Checkout, reader: RefReader, start: Start) -> None:
        super().__init__(repository, reader, repository)
        self._start = start

    def head(self) -> Base:
        name, commit = self._start.base, self._start.commit
        # Only branches have sent copies. A tag keeps its name if it means the same here.
        is_named = name in self._start.lines or ((own := self.find(name)) and own.commit == commit)
        return Base(name if is_named else commit, commit, commit)


def describe_start(point: StartingPoint, bases: Bases, reader: RefReader, branch: str | None) -> Start:
    """Once `point` has been through its steps."""
    existing = _existing(bases, reader, branch) if branch else None
    branch, source = existing or (branch, point.base or bases.head())
    if point.base and point.base.commit != source.commit:
        raise BranchClash(
            f"The branch {branch} already exists, and is not at {point.base.name}.",
            hint=pasteable("stead new NAME", branch=branch),
        )
    base = None if existing and not point.base else point.base or source
    plan = CreatePlan(branch or "", source.commit, None if source.name == f"{BRANCHES}{branch}" else source.start)
    return Start(
        base.name if base else source.commit,
        source.commit,
        lines_of(reader, base.name if base else None),
        branch,
        source.commit if existing else None,
        _upstream(bases, reader, source.name) if existing else None,
        OutsideCode(reader).source_of(source.name, source.commit),
        point.notes_on(plan, base),
    )


def lines_of(reader: RefReader, base: str | None) -> dict[str, str]:
    lines = base_lines(reader, None, base)
    return {name: tip for name, tip, *_ in lines if name.startswith((BRANCHES, REMOTES))}


def follow_upstream(reader: RefReader, branch: str, upstream: Upstream) -> None:
    if upstream[0] in remote_names(reader.settings()):
        set_upstream(reader.common_dir, branch, upstream)


def _existing(bases: Bases, reader: RefReader, branch: str) -> tuple[str, Base] | None:
    """Under the name that its local branch has or would get."""
    if tip := reader.resolve(BRANCHES + branch):
        return branch, Base(BRANCHES + branch, tip, branch)
    if (named := bases.split_remote(branch)) and (copy := bases.find(named.copy)):
        return named.branch, copy
    return (branch, copy) if (copy := bases.remote_branch(branch)) else None


def _upstream(bases: Bases, reader: RefReader, ref: str) -> Upstream | None:
    if ref.startswith(REMOTES):
        return (followed.remote, followed.source) if (followed := bases.followed(ref)) else None
    upstream = configured_upstream(ref.removeprefix(BRANCHES), reader.settings())
    # A URL in place of a remote's name may hold a password.
    return upstream if upstream and upstream[0] in bases.remotes() else None
