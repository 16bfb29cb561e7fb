"""Keeps every workspace's total and conflicts current, on threads of its own, so that the observer never waits."""

from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.observation.scheduler import Scheduler
from stead.hostnode.review.repository_job import ReviewJob
from stead.hostnode.runtime.cancellation import cancelled_after, raise_if_cancelled
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import Closed
from stead.messages.review import FileChange

_QUIET_S = 0.1  # the change itself reaches the mirror first, and the saves of one edit share a run
_PATIENCE_S = 5.0


class LiveReviews:
    def __init__(self, catalog: Catalog, checkpoints: Checkpoints) -> None:
        self._catalog = catalog
        self._checkpoints = checkpoints
        self._scheduler = Scheduler()
        self._jobs: dict[str, ReviewJob] = {}
        catalog.observer.change_listeners.append(self._note_change)
        catalog.branch_listeners.append(lambda repository_id, tips: self._note_refs(repository_id))

    def start(self) -> None:
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.stop()

    def barrier(self) -> None:
        """Call it after the observer's. What takes too long is marked as unknown, so that a listing still answers."""
        jobs = list(self._jobs.values())
        late = [job for job in jobs if job.is_overdue]
        try:
            with cancelled_after(_PATIENCE_S):
                self._scheduler.settle(set(jobs).difference(late))
        except Closed:
            raise_if_cancelled()
            late = [job for job in jobs if self._scheduler.is_busy_with(job)]
        for job in late:
            job.give_up()
            self._scheduler.request(job)

    def finish(self) -> None:
        """As the barrier, with no limit of time, and with another try at whatever has failed."""
        jobs = list(self._jobs.values())
        for job in jobs:
            job.doubt_refs()
            self._scheduler.request(job)
        self._scheduler.settle(jobs)

    def put_off(self, repository_id: str, for_s: float) -> None:
        """For a quick run of changes whose middle states nobody needs. A barrier still hurries it."""
        self._scheduler.put_off(self._job(repository_id), for_s)

    def note_removal(self, workspace_id: str) -> None:
        """Its record has gone, and with it the id of its repository."""
        if own := self._jobs.pop(workspace_id, None):
            own.is_tracked = False
        for job in list(self._jobs.values()):
            self._scheduler.request(job, _QUIET_S)

    def files_between(self, workspace_id: str, start: str, capture: Capture) -> list[FileChange] | None:
        """If they are known already."""
        job = self._jobs.get(self._catalog.record(workspace_id).repository_id or "")
        work = job.work_of(workspace_id) if job else None
        return work.changes.files if work and (work.side.start, work.capture) == (start, capture) else None

    def _note_change(self, repository_id: str, workspace_id: str) -> None:
        job = self._job(repository_id)
        job.doubt(workspace_id)
        self._scheduler.request(job, _QUIET_S)

    def _note_refs(self, repository_id: str) -> None:
        job = self._job(repository_id)
        job.doubt_refs()
        self._scheduler.request(job, _QUIET_S)

    def _job(self, repository_id: str) -> ReviewJob:
        return self._jobs.get(repository_id) or self._jobs.setdefault(
            repository_id, ReviewJob(repository_id, self._catalog, self._checkpoints)
        )
