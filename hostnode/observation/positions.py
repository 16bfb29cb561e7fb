"""Where each checkout of a repository stands among its refs."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import DefaultBranch, default_branch, remote_names, upstream_of
from stead.hostnode.git.reader import BRANCHES, RefReader, branches_in
from stead.hostnode.git.readers.config import Settings, content_of
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.git.sent_copies import SENT, is_pushed, sent_copy
from stead.hostnode.observation.history import Head, History
from stead.hostnode.observation.operations import Operation, operation_in
from stead.messages.errors import GitFailed, SteadError
from stead.messages.workspace import GitState

# Stead's own refs, the stash and the main checkout's private refs are no safe home for a commit.
_NOT_HOLDERS = ("refs/stead/", "refs/bisect/", "refs/worktree/", "refs/rewritten/")
_STASH = "refs/stash"


class Subject(NamedTuple):
    checkout: Checkout
    base: str | None


class _Stand(NamedTuple):
    head: Head
    work: Head  # what a rebase or a bisection has moved HEAD away from, and otherwise HEAD
    operation: str | None = None

    @property
    def heads(self) -> list[Head]:
        return [self.work] if self.work.commit == self.head.commit else [self.work, self.head]


class Positions:
    """Thread-safe. The states that it gives say nothing yet about the working tree."""

    def __init__(self, reader: RefReader) -> None:
        self._reader = reader
        self._lock = threading.RLock()
        self._history = History(reader)
        self._parentage: object = None
        self._refs: dict[str, str] = {}
        self._remote_tips: frozenset[str] = frozenset()
        self._holders: dict[str, str] = {}  # a tip to one of its refs

    @property
    def refs(self) -> dict[str, str]:
        return self._refs

    def read_refs(self) -> dict[str, str]:
        """Takes the view of the refs that `locate` uses, and returns the local branches."""
        with self._lock:
            listed = self._reader.refs().items()
            refs = {name: tip for name, tip in listed if name != _STASH and not name.startswith(_NOT_HOLDERS)}
            parentage = (
                [content_of(f"{self._reader.common_dir}/{name}") for name in ("shallow", "info/grafts")],
                {name: tip for name, tip in refs.items() if name.startswith("refs/replace/")},
            )
            if parentage != self._parentage:
                self._parentage, self._history = parentage, History(self._reader)
            self._refs = refs
            remotes = remote_names(self._reader.settings()) if any(name.startswith(SENT) for name in refs) else ()
            self._remote_tips = frozenset(tip for name, tip in refs.items() if is_pushed(name, remotes))
            self._holders = {tip: name for name, tip in reversed(refs.items())}
            return branches_in(refs)

    def locate(self, subjects: Iterable[Subject]) -> dict[Subject, GitState | SteadError]:
        found: dict[Subject, GitState | SteadError] = {}
        stands: dict[Subject, _Stand] = {}
        with self._lock:
            for subject in subjects:
                try:
                    branch, commit = self._reader.head(subject.checkout, self._refs)
                    operation = operation_in(subject.checkout)
                except (SteadError, OSError) as error:
                    found[subject] = SteadError.wrap(error)
                    continue
                found[subject] = GitState(branch, commit, operation=operation.name if operation else None)
                if commit:
                    stands[subject] = self._stand(Head(branch, commit), operation)
            settings, find_default = self._reader.settings(), cache(partial(default_branch, self._reader))
            unique = self._history.unique([head for each in stands.values() for head in each.heads], self._refs)
            unpushed = self._history.unpushed([each.work.commit for each in stands.values()], self._remote_tips)
            for subject, stand in stands.items():
                try:
                    distance = self._distance(
                        stand.work, subject.base, _usual_bases(stand.work, settings, find_default)
                    )
                    held_alone = sum(unique[head] for head in stand.heads)
                    found[subject] = _state(stand, distance, unpushed[stand.work.commit], held_alone)
                except SteadError as error:
                    found[subject] = error
        return found

    def locate_new(self, subject: Subject) -> GitState:
        """A new worktree nearly always stands at the tip of another ref. Then this takes no lock and lists no refs."""
        branch, commit = self._reader.head(subject.checkout)
        if commit and subject.base:
            head, unpushed = Head(branch, commit), self._history.recall_unpushed(commit)
            holder = self._holders.get(commit) if subject.base == commit else subject.base
            is_holder = holder in self._refs and holder != head.ref
            if unpushed is not None and holder and is_holder and self._reader.resolve(holder) == commit:
                return _state(_Stand(head, head), (0, 0), unpushed, 0)
        with self._lock:
            self.read_refs()
            found = self.locate([subject])[subject]
        if isinstance(found, SteadError):
            raise found
        return found

    def _stand(self, head: Head, operation: Operation | None) -> _Stand:
        if operation is None:
            return _Stand(head, head)
        tip = self._refs.get(BRANCHES + operation.branch) if operation.branch else operation.commit
        return _Stand(head, Head(operation.branch, tip) if tip and not head.branch else head, operation.name)

    def _distance(self, head: Head, base: str | None, others: Iterable[str | None]) -> tuple[int, int]:
        if base and OBJECT_ID.fullmatch(base):
            with suppress(GitFailed):  # nothing keeps a bare commit from being collected
                return self._history.ahead_behind(head.commit, base)
        for name in chain([base], others):
            if name and (tip := self._tip_as_base(name)):
                return self._history.ahead_behind(head.commit, tip)
        return 0, 0

    def _tip_as_base(self, name: str) -> str | None:
        """That of the copy which a desktop has sent, unless this repository's own ref has all of it."""
        own, sent = self._refs.get(name), self._refs.get(sent_copy(name))
        return sent if sent and not (own and self._history.ahead_behind(sent, own)[0] == 0) else own


def _usual_bases(
    head: Head, settings: Settings, find_default: Callable[[], DefaultBranch | None]
) -> Iterator[str | None]:
    yield head.branch and upstream_of(head.branch, settings)
    if default := find_default():
        yield default.remote or default.local


def _state(stand: _Stand, distance: tuple[int, int], unpushed: int, unique: int) -> GitState:
    ahead, behind = distance
    return GitState(
        stand.work.branch,
        stand.head.commit,
        ahead=ahead,
        behind=behind,
        unpushed=unpushed,
        unique_commits=unique,
        operation=stand.operation,
    )
