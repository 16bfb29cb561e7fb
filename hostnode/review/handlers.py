"""A workspace's diff, read on request."""

from collections.abc import Sequence
from posixpath import normpath

from stead.actors.keys import KeyType
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.crowds import TOP_FILES
from stead.hostnode.checkpoints.service import Checkpoints, has_task
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.fork_point import base_lines, merge_base
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.observation.scope import ROOT, within
from stead.hostnode.review.forks import Fork, find_fork, fork_from_default, heads_of
from stead.hostnode.review.live import LiveReviews
from stead.hostnode.review.trees import FETCHING, Differ
from stead.hostnode.runtime.definition import Call, HostContext, Then, handles
from stead.hostnode.runtime.keys import REFRESH_KEY
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages import codec
from stead.messages.errors import InvalidInput, NotReady, SteadError
from stead.messages.review import Compare, Comparison, FileChange, FindConflicts, ReadPatch
from stead.messages.stream import StreamOffer

_DIFF_KEY = KeyType("diff")  # not the workspace's own, which a script or a landing may hold for long
_CONFLICTS_KEY = KeyType("conflicts")()


class Review:
    def __init__(self, host: HostContext, catalog: Catalog, checkpoints: Checkpoints) -> None:
        self.live = LiveReviews(catalog, checkpoints)
        self._host = host
        self._catalog = catalog
        self._checkpoints = checkpoints

    @handles(FindConflicts, keys=lambda verb: (REFRESH_KEY,))
    def _find_conflicts(self, verb: FindConflicts, call: Call) -> Then[None]:
        self._catalog.survey_outdated()
        self._catalog.observer.barrier(needs_scan=self._could_conflict)
        return Then((_CONFLICTS_KEY,), self.live.finish)

    @handles(Compare, keys=lambda verb: (_DIFF_KEY(verb.workspace_id),))
    def _compare(self, verb: Compare, call: Call) -> StreamOffer:
        workspace_id, checkout = verb.workspace_id, self._checkout(verb.workspace_id)
        paths = _inside(checkout, verb.paths)
        captures = [now := self._checkpoints.current(workspace_id)]
        if verb.with_base:
            reader = self._catalog.reader(checkout.common_dir)
            fork = fork_from_default(reader, now.branch, heads_of(checkout, now.head))
        elif verb.since is None:
            fork = self._fork(workspace_id, checkout, now)
        else:
            captures.append(
                self._checkpoints.capture_of(workspace_id, self._checkpoints.find(workspace_id, verb.since))
            )
            fork = Fork(captures[-1].view, None)
        files = None if paths else self.live.files_between(workspace_id, fork.start, now)
        if files is None:
            files = self._differ(workspace_id, checkout).changes(fork.start, now.view, paths).files
        comparison = _comparison(fork, captures, files, paths)
        return self._host.streams.offer(codec.encode(comparison), call)

    @handles(ReadPatch, keys=lambda verb: (_DIFF_KEY(verb.workspace_id),))
    def _read_patch(self, verb: ReadPatch, call: Call) -> StreamOffer:
        if not (OBJECT_ID.fullmatch(verb.start) and OBJECT_ID.fullmatch(verb.end)):
            raise InvalidInput("A patch lies between two full object ids.")
        checkout, file = self._checkout(verb.workspace_id), self._host.streams.new_file()
        try:
            paths = _inside(checkout, verb.paths)
            self._differ(verb.workspace_id, checkout).write_patch(file, verb.start, verb.end, paths, binary=verb.binary)
            return self._host.streams.offer(file, call)
        finally:
            file.unlink(missing_ok=True)

    def _could_conflict(self, workspace_id: str) -> bool:
        """One without a task is compared only with its base, so its files matter only if that has commits it lacks."""
        try:
            if has_task(record := self._catalog.record(workspace_id)):
                return True
            checkout = self._catalog.checkout(workspace_id)
            reader = self._catalog.reader(checkout.common_dir)
            branch, head = reader.head(checkout)
            lines = base_lines(reader, branch, record.base)
            return head is None or any(merge_base(reader, head, line.tip) != line.tip for line in lines)
        except (SteadError, OSError):
            return True

    def _checkout(self, workspace_id: str) -> Checkout:
        if (checkout := self._catalog.checkout(workspace_id)).is_bare:
            raise NotReady(f"{checkout.path} is a bare repository, which has no files to compare.", hint="stead ls")
        return checkout

    def _differ(self, workspace_id: str, checkout: Checkout) -> Differ:
        return Differ(checkout.path, self._checkpoints.environment(workspace_id), FETCHING)

    def _fork(self, workspace_id: str, checkout: Checkout, capture: Capture) -> Fork:
        record, reader = self._catalog.record(workspace_id), self._catalog.reader(checkout.common_dir)
        lines = base_lines(reader, record.git.branch if record.git else capture.branch, record.base)
        return find_fork(reader, checkout, record, heads_of(checkout, capture.head), lines)


def _comparison(fork: Fork, captures: list[Capture], files: Sequence[FileChange], paths: Sequence[str]) -> Comparison:
    def is_wanted(path: str) -> bool:
        return not paths or within(frozenset(paths))(path) or any(map(within(frozenset([path])), paths))

    left_out = {path for each in captures for path in each.left_out if is_wanted(path)}
    named = (path for each in captures for path in (*each.crowded, *each.repositories, *each.changed_submodules))
    folders = {ROOT if path == TOP_FILES else path for path in named}
    left_out.update(f"{folder or '.'}/" for folder in folders if is_wanted(folder))
    base, notes = fork.base.name if fork.base else None, (fork.note,) if fork.note else ()
    return Comparison(fork.start, captures[0].view, base, tuple(files), tuple(sorted(left_out)), notes)


def _inside(checkout: Checkout, paths: Sequence[str]) -> list[str]:
    """From the top folder. None at all stand for everything."""
    found = [normpath(f"{path}/".removeprefix(f"{checkout.path}/")) for path in paths]
    for path, given in zip(found, paths, strict=True):
        if "\0" in path or path.partition("/")[0] in ("", ".."):
            raise InvalidInput(f"{given[:200]!r} is not a path inside {checkout.path}.", hint="")
    return [] if "." in found else found
