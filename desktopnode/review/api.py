"""`desk.review`."""

from collections.abc import Iterator, Sequence

import msgspec

from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.views import Workspace
from stead.messages import codec
from stead.messages.errors import HostUnreachable, InvalidInput, OutcomeUnknown, Unsupported
from stead.messages.lists import require_list
from stead.messages.review import (
    Compare,
    Comparison,
    ConflictPair,
    DiffTotal,
    FileChange,
    FindConflicts,
    ReadPatch,
    total_of,
)
from stead.messages.status import WorkspaceStatus
from stead.messages.subjects import LOCAL_HOST


class Diff(msgspec.Struct, frozen=True, kw_only=True):
    workspace_id: str
    host: str
    base: str | None  # the ref or commit on which the fork point was found
    start: str  # the fork point, or the tree of the checkpoint that it is since
    end: str  # the tree of the worktree as it was
    paths: tuple[str, ...]  # that it is limited to
    total: DiffTotal
    files: tuple[FileChange, ...]
    left_out: tuple[str, ...]  # what checkpoints leave out, so that its changes are lacking; a folder ends with a slash
    notes: tuple[str, ...]  # how the start may not be what was meant


class ConflictReport(msgspec.Struct, frozen=True):
    pairs: tuple[ConflictPair, ...]
    unknown: dict[str, str]  # by workspace id: why it may have conflicts that are not among the pairs


class Review(Feature):
    def diff(
        self, workspace_id: str, *, since: str | None = None, paths: Sequence[str] = (), with_base: bool = False
    ) -> Diff:
        """Lists the files that a workspace has changed since its fork point, committed or not.

        `since` is a checkpoint to compare with in its place. `paths` are files and folders, from the top folder.
        `with_base` adds what its base, such as a pull request, changes against the default branch.
        """
        if with_base and since is not None:
            raise InvalidInput("A diff begins at a checkpoint or at the default branch, not at both.", hint="")
        paths = tuple(require_list(paths, "`paths`", '["src/app.py"]'))
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        host = workspace.host
        self._refresh_bases([] if since else [workspace])
        offer = self._hosts.call(host, Compare(workspace.id, since, paths, with_base))
        found = codec.decode(self._hosts.read_whole(host, offer), Comparison)
        total = total_of(found.files, [path for path in found.left_out if not path.endswith("/")])
        return Diff(workspace_id=workspace.id, host=host, paths=paths, total=total, **msgspec.structs.asdict(found))

    def patch(self, diff: Diff, *, binary: bool = True) -> Iterator[bytes]:
        """Yields that diff's patch, as `git apply` takes it. Without `binary`, such files are only named."""
        if diff.total.files:
            offer = self._hosts.call(diff.host, ReadPatch(diff.workspace_id, diff.start, diff.end, diff.paths, binary))
            yield from self._hosts.read_stream(diff.host, offer)

    def conflicts(self, workspace_id: str | None = None) -> ConflictReport:
        """Returns each conflicting pair once, with every earlier change on disk included: all, or one workspace's."""
        views = self._catalog.workspaces
        if workspace_id:
            self._refresh_bases([named := views.meant_by(workspace_id)])
            self._hosts.call(named.host, FindConflicts())
            return _conflicts_of([views.require(named.id, named.host)], {}, is_named=True)
        problems = {}
        reachable = {connection.session.host for connection in self._hosts.reachable(None)}
        self._refresh_bases([each for each in views.all() if each.host in reachable])
        for host in reachable:
            try:
                self._hosts.call(host, FindConflicts())
            except Unsupported:
                problems[host] = f"Host {host} runs an older Stead, which finds no conflicts."
            except (HostUnreachable, OutcomeUnknown) as error:
                problems[host] = error.message
        workspaces = views.all()
        away = {each.host for each in workspaces} - reachable
        return _conflicts_of(workspaces, problems | {host: f"Host {host} is unreachable." for host in away})

    def _refresh_bases(self, workspaces: Sequence[Workspace]) -> None:
        if any(each.host != LOCAL_HOST for each in workspaces):
            from stead.desktopnode.transfers.starts import StartSender

            StartSender(self._foundation).refresh_bases(workspaces)


def _conflicts_of(
    workspaces: Sequence[Workspace], problems_of_hosts: dict[str, str], *, is_named: bool = False
) -> ConflictReport:
    pairs: dict[frozenset[str], ConflictPair] = {}
    unknown = {}
    for each in workspaces:
        for conflict in each.conflicts or ():
            pair = ConflictPair(each.id, conflict.with_, conflict.paths, conflict.more_paths)
            pairs.setdefault(frozenset((each.id, conflict.with_)), pair)
        problem = problems_of_hosts.get(each.host) or each.review_problem
        if each.conflicts is None:
            problem = problem or each.problem or "Its host has not looked at it yet."
        if problem and each.repository_id and (is_named or (each.tasks and each.status is WorkspaceStatus.READY)):
            unknown[each.id] = problem
    return ConflictReport(tuple(pairs.values()), unknown)
