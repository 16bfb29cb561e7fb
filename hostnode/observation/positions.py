"""Where each checkout of a repository stands among its refs."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.default_branch import upstream_of
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader, branches_in
from stead.hostnode.git.readers.config import Settings, content_of, last_value
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.observation.history import Head, History
from stead.messages.errors import GitFailed, SteadError
from stead.messages.workspace import GitState

# Stead's pins, the stash and the main checkout's private refs are no safe home for a commit.
_NOT_HOLDERS = ("refs/stead/", "refs/bisect/", "refs/worktree/", "refs/rewritten/")
_STASH = "refs/stash"


class Subject(NamedTuple):
    checkout: Checkout
    base: str | None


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
            self._remote_tips = frozenset(tip for name, tip in refs.items() if name.startswith(REMOTES))
            self._holders = {tip: name for name, tip in reversed(refs.items())}
            return branches_in(refs)

    def locate(self, subjects: Iterable[Subject]) -> dict[Subject, GitState | SteadError]:
        found: dict[Subject, GitState | SteadError] = {}
        heads: dict[Subject, Head] = {}
        with self._lock:
            for subject in subjects:
                try:
                    branch, commit = self._reader.head(subject.checkout, self._refs)
                except (SteadError, OSError) as error:
                    found[subject] = SteadError.wrap(error)
                    continue
                found[subject] = GitState(branch, commit)
                if commit:
                    heads[subject] = Head(branch, commit)
            settings = self._reader.settings()
            unique = self._history.unique(heads.values(), self._refs)
            unpushed = self._history.unpushed([head.commit for head in heads.values()], self._remote_tips)
            for subject, head in heads.items():
                try:
                    distance = self._distance(head, subject.base, settings)
                    found[subject] = _state(head, distance, unpushed[head.commit], unique[head])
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
                return _state(head, (0, 0), unpushed, 0)
        with self._lock:
            self.read_refs()
            found = self.locate([subject])[subject]
        if isinstance(found, SteadError):
            raise found
        return found

    def _distance(self, head: Head, base: str | None, settings: Settings) -> tuple[int, int]:
        if base and OBJECT_ID.fullmatch(base):
            with suppress(GitFailed):  # nothing keeps a bare commit from being collected
                return self._history.ahead_behind(head.commit, base)
        for name in self._comparisons(head, base, settings):
            if name in self._refs:
                return self._history.ahead_behind(head.commit, self._refs[name])
        return 0, 0

    def _comparisons(self, head: Head, base: str | None, settings: Settings) -> Iterator[str | None]:
        yield base
        yield head.branch and upstream_of(head.branch, settings)
        yield f"{REMOTES}origin/HEAD"
        for name in (last_value(settings, "init.defaultBranch"), "main", "master"):
            yield name and BRANCHES + name
        common_dir = self._reader.common_dir
        in_main_checkout, _ = self._reader.head(Checkout(common_dir, common_dir, common_dir), self._refs)
        yield in_main_checkout and BRANCHES + in_main_checkout


def _state(head: Head, distance: tuple[int, int], unpushed: int, unique: int) -> GitState:
    ahead, behind = distance
    return GitState(head.branch, head.commit, ahead=ahead, behind=behind, unpushed=unpushed, unique_commits=unique)
