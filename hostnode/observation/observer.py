"""Keeps the git state of every tracked checkout current, and tells a listener when it changes."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from stead.actors.keys import KeyType
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.machine.settings import WatcherName
from stead.hostnode.observation.checkout_job import CheckoutJob
from stead.hostnode.observation.context import Context, ObserverListener
from stead.hostnode.observation.findings import Feed
from stead.hostnode.observation.poller import Poller
from stead.hostnode.observation.positions import Subject
from stead.hostnode.observation.repository_job import RepositoryJob
from stead.hostnode.observation.scheduler import Scheduler
from stead.hostnode.observation.watches import Watches
from stead.messages.workspace import GitState

_FRESH_REST_S = 0.3  # leaves the processor to the create that is finishing
_RECHECK_WATCHED_S = 3600.0  # a write through a hard link elsewhere, for one, raises no event
_RECENT_S = 600.0
_RECENT_WEIGHT = 10
_POLL = KeyType("poll")


class Observer:
    """Tracking and untracking never wait for a look or for the listener."""

    def __init__(
        self, state_dir: Path, listener: ObserverListener, watcher: WatcherName, *, watch_budget: int | None = None
    ) -> None:
        self._scheduler = Scheduler()
        self._watches = Watches(watcher, watch_budget, state_dir / "markers")
        self._context = Context(listener, self._scheduler, self._watches, state_dir / "index-copies")
        self._lock = threading.RLock()
        self._repositories: dict[str, RepositoryJob] = {}
        self._checkouts: dict[str, CheckoutJob] = {}
        # Given a repository and its checkout whose files or state may have changed, or that is no longer tracked.
        self.change_listeners = self._context.change_listeners  # they must not wait
        self.pollers = [  # for the owner to run
            Poller(_POLL("refs"), self._poll_repositories, share=0.002, shortest_rest_s=3.0, longest_rest_s=30.0),
            Poller(_POLL("files"), self._poll_one_checkout, share=0.004, shortest_rest_s=1.0, longest_rest_s=300.0),
        ]

    def start(self) -> None:
        shutil.rmtree(self._context.copies_dir, ignore_errors=True)
        self._watches.start()
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.stop()
        self._watches.stop()
        shutil.rmtree(self._context.copies_dir, ignore_errors=True)

    def track_repository(self, repository_id: str, common_dir: Path) -> None:
        """If it has moved, its checkouts must be tracked again."""
        self._repository(repository_id, common_dir)

    def untrack_repository(self, repository_id: str) -> None:
        with self._lock:
            if repository := self._repositories.pop(repository_id, None):
                repository.untrack()
                for workspace_id in list(repository.members):
                    self.untrack(workspace_id)

    def track(self, workspace_id: str, repository_id: str, checkout: Checkout, base: str | None) -> None:
        self._track(workspace_id, repository_id, Subject(checkout, base), None)

    def track_fresh(self, workspace_id: str, repository_id: str, checkout: Checkout, base: str | None) -> GitState:
        """For a worktree known to be clean: its state from refs alone. The look that confirms it follows."""
        subject = Subject(checkout, base)
        state = self._repository(repository_id, checkout.common_dir).positions.locate_new(subject)
        self._track(workspace_id, repository_id, subject, state)
        return state

    def untrack(self, workspace_id: str) -> None:
        """A report that is already on its way to the listener may still arrive."""
        with self._lock:
            if job := self._checkouts.pop(workspace_id, None):
                job.repository.dismiss(workspace_id)
                job.untrack()

    def tell_again(self, workspace_id: str) -> None:
        """For when something that no look shows has changed what the listeners make of it."""
        if job := self._checkouts.get(workspace_id):
            self._context.tell_of_change(job.repository.id, workspace_id)

    def touch(self, workspace_id: str) -> None:
        """It was used, so it is preferred for watching."""
        if job := self._checkouts.get(workspace_id):
            job.touch()

    @property
    def source(self) -> str:
        """What tells it of changes. Empty if nothing does."""
        return self._watches.source

    def unwatched_count(self) -> int:
        """How many checkouts are polled because they could not be watched."""
        return sum(job.is_polled for job in list(self._checkouts.values()))

    def refs_of(self, repository_id: str) -> dict[str, str]:
        """As of the last look, and none if it is not tracked."""
        return repository.positions.refs if (repository := self._repositories.get(repository_id)) else {}

    def closed_folders(self, workspace_id: str) -> frozenset[str]:
        """Its ignored folders and nested repositories, as of the last look."""
        return job.closed_folders if (job := self._checkouts.get(workspace_id)) else frozenset()

    def inner_repositories(self, workspace_id: str) -> frozenset[str]:
        """Its folders that have a `.git` and are not ignored. Only watches show one among tracked files."""
        return job.inner_repositories if (job := self._checkouts.get(workspace_id)) else frozenset()

    def ignored_paths(self, workspace_id: str) -> frozenset[str] | None:
        """As of the last look, and None if none has succeeded."""
        return job.ignored_paths if (job := self._checkouts.get(workspace_id)) else None

    def feed(self, workspace_id: str) -> Feed:
        """From now on its looks are told there, beginning with one that may find nothing new."""
        feed = self._context.feeds[workspace_id] = Feed()
        if job := self._checkouts.get(workspace_id):
            self._scheduler.request(job)
        return feed

    def end_feed(self, workspace_id: str) -> None:
        self._context.feeds.pop(workspace_id, None)

    def is_tracked(self, workspace_id: str) -> bool:
        return workspace_id in self._checkouts

    def put_off(self, workspace_id: str, for_s: float) -> None:
        """While Stead itself changes it, and a look would be outdated at once. A barrier still hurries it."""
        if job := self._checkouts.get(workspace_id):
            self._scheduler.put_off(job, for_s)

    def look_now(self, workspace_id: str, *, thorough: bool = False) -> None:
        """The barrier, for one workspace. `thorough` makes the same look do the work of `scan_now`."""
        if job := self._checkouts.get(workspace_id):
            repositories = list(filter(None, [self._repositories.get(job.repository.id)]))
            self._doubt_the_unseen(repositories, [job])
            self._scheduler.settle(repositories)
            job = self._checkouts.get(workspace_id, job)
            if thorough and job.is_watched:
                job.doubt_contents()
            self._scheduler.settle([job])

    def scan_now(self, workspace_ids: Iterable[str]) -> None:
        """For after a barrier, when even a write that raised no event must be known."""
        jobs = [job for job in map(self._checkouts.get, workspace_ids) if job and job.is_watched]
        for job in jobs:
            job.doubt_contents()
        self._scheduler.settle(jobs)

    def barrier(self, needs_scan: Callable[[str], bool] = lambda workspace_id: True) -> None:
        """On return, the listener has been told of every change that was made before the call.

        That leaves out the files of each polled checkout for which `needs_scan` is false.
        """
        repositories = list(self._repositories.values())
        self._doubt_the_unseen(repositories, list(self._checkouts.values()), needs_scan)
        self._scheduler.settle(repositories)
        # The listener may have found repositories at new places, and worktrees, just now.
        self._scheduler.settle(set(self._repositories.copy().values()).difference(repositories))
        self._scheduler.settle(list(self._checkouts.values()))

    def _repository(self, repository_id: str, common_dir: Path) -> RepositoryJob:
        with self._lock:
            repository = self._repositories.get(repository_id)
            if repository is None or repository.common_dir != common_dir:
                self.untrack_repository(repository_id)
                repository = self._repositories[repository_id] = RepositoryJob(self._context, repository_id, common_dir)
                self._scheduler.request(repository)
            return repository

    def _track(self, workspace_id: str, repository_id: str, subject: Subject, fresh: GitState | None) -> None:
        with self._lock:
            repository = self._repository(repository_id, subject.checkout.common_dir)
            known = repository.members.get(workspace_id)
            if known and known.subject == subject and not fresh:
                return
            self.untrack(workspace_id)
            job = CheckoutJob(self._context, workspace_id, repository, subject, rest_s=_FRESH_REST_S if fresh else 0.0)
            self._checkouts[workspace_id] = repository.members[workspace_id] = job
            if fresh:
                job.touch()
            self._scheduler.request(job)

    def _doubt_the_unseen(
        self,
        repositories: list[RepositoryJob],
        checkouts: list[CheckoutJob],
        needs_scan: Callable[[str], bool] = lambda workspace_id: True,
    ) -> None:
        self._watches.catch_up([*repositories, *checkouts])
        for repository in repositories:
            repository.check()
        for job in checkouts:
            job.check_identity()
            if not job.is_watched and (not job.is_polled or needs_scan(job.id)):
                job.doubt_files()

    def _poll_repositories(self) -> None:
        repositories = list(self._repositories.values())
        for job in list(self._checkouts.values()):
            job.check_identity()
        for repository in repositories:
            repository.check()
        self._scheduler.settle(repositories)

    def _poll_one_checkout(self) -> None:
        now = time.monotonic()

        def urgency(job: CheckoutJob) -> float:
            age_s = now - job.scanned_at
            if job.is_watched:
                return age_s - _RECHECK_WATCHED_S
            return age_s * (_RECENT_WEIGHT if now - job.used_at < _RECENT_S else 1)

        looked_at = [job for job in list(self._checkouts.values()) if job.runs_ended]
        if (job := max(looked_at, key=urgency, default=None)) and urgency(job) > 0:
            job.doubt_files()
            self._scheduler.settle([job])
