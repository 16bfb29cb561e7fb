"""Keeps the totals and conflicts on one repository's records current. Only this job writes them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from msgspec.structs import replace

from stead.hostnode.checkpoints.service import Checkpoints, has_task
from stead.hostnode.git.fork_point import Line, base_lines, without_branch
from stead.hostnode.observation.scheduler import Job
from stead.hostnode.review.trials import Pair, Trials, Verdict
from stead.hostnode.review.work import Examiner, Work, has_no_work
from stead.hostnode.runtime.cancellation import raise_if_cancelled
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import SteadError
from stead.messages.review import BASE, Conflict, DiffTotal
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WorkspaceRecord

#: Limit: Other tasks whose changes meet those of one task, past which its conflicts are unknown.
MAX_RIVALS = 32
#: Limit: Tasks with changes in one repository, past which conflicts are unknown.
MAX_CHANGED_TASKS = 500
#: Limit: Paths that one conflict lists. The rest are counted in `more_paths`.
MAX_LISTED_PATHS = 50
_MAX_LISTED_CHARS = 1500  # of one conflict's paths, so that all of a record's fit well within its limit
_MAX_PROBLEM_CHARS = 500
_NOTHING = DiffTotal()

Answer = tuple[DiffTotal | None, tuple[Conflict, ...] | None, str]  # and why any of it is unknown
Records = dict[str, WorkspaceRecord]
Verdicts = defaultdict[str, list[tuple[str, Verdict]]]  # for each workspace, with whom


class ReviewJob(Job):
    def __init__(self, repository_id: str, catalog: Catalog, checkpoints: Checkpoints) -> None:
        super().__init__()
        self._id = repository_id
        self._catalog = catalog
        self._checkpoints = checkpoints
        self._noting = threading.Lock()
        self._doubted: set[str] = set()
        self._doubts_refs = False
        self._examining: set[str] = set()
        self.is_overdue = False  # a barrier has given up on the run that is under way
        self._examiners: dict[str, Examiner] = {}
        # Each workspace that has been examined is in one of these three.
        self._idle: set[str] = set()
        self._works: dict[str, Work] = {}
        self._failures: dict[str, str] = {}
        self._compared: dict[str, Work] = {}
        self._rivals: dict[str, set[str]] = {}
        self._trials = Trials(checkpoints)

    @property
    def is_heavy(self) -> bool:
        return True

    def work_of(self, workspace_id: str) -> Work | None:
        """As of the last run. This may be called from any thread."""
        return self._works.get(workspace_id)

    def doubt(self, workspace_id: str) -> None:
        with self._noting:
            self._doubted.add(workspace_id)

    def doubt_refs(self) -> None:
        """Whatever has failed is then tried again too."""
        self._doubts_refs = True

    def give_up(self) -> None:
        """Withdraws each answer that may be outdated. A run must follow."""
        self.is_overdue = True
        with self._noting:
            certain = self._idle - self._doubted - self._examining
        unsure = self._catalog.records.all(self._id).keys() - certain
        self._write(dict.fromkeys(unsure, (None, None, "It is still being compared.")))

    def run(self) -> None:
        with self._noting:
            doubted, self._doubted = self._doubted, set()
            have_refs_moved, self._doubts_refs = self._doubts_refs, False
            self._examining = doubted
        try:
            self._review(doubted, have_refs_moved=have_refs_moved)
        finally:
            self._examining, self.is_overdue = set(), False

    def _review(self, doubted: set[str], *, have_refs_moved: bool) -> None:
        if have_refs_moved:
            self._trials.forget_failures()
        records = self._catalog.records.all(self._id)
        known = {key: record for key, record in records.items() if record.git}
        examined = {*self._idle, *self._works, *self._failures}
        for key in examined - known.keys():
            self._forget(key)
            self._examiners.pop(key, None)
        doubted = doubted | (known.keys() - examined)
        lines_of = cache(self._lines_of)
        for key in known if have_refs_moved else doubted & known.keys():
            self._examine(key, known[key], lines_of, has_new_files=key in doubted)
        verdicts = self._judge(records)
        raise_if_cancelled()
        self._publish(known, verdicts)

    def _lines_of(self, base: str | None) -> list[Line]:
        return base_lines(self._catalog.reader(self._catalog.checkout(self._id).common_dir), None, base)

    def _forget(self, key: str) -> None:
        self._idle.discard(key)
        self._works.pop(key, None)
        self._failures.pop(key, None)

    def _examine(
        self, key: str, record: WorkspaceRecord, lines_of: Callable[[str | None], list[Line]], *, has_new_files: bool
    ) -> None:
        assert record.git
        raise_if_cancelled()
        self._forget(key)
        try:
            lines = without_branch(lines_of(record.base), record.git.branch)
            if has_no_work(record, record.git, lines):
                self._idle.add(key)
                self._examiners.pop(key, None)
            else:
                self._works[key] = self._examiner(key).examine(record, record.git, lines, has_new_files=has_new_files)
        except Exception as error:  # whatever it is, the last answer must not stand
            self._failures[key] = SteadError.wrap(error).message
            self._examiners.pop(key, None)

    def _examiner(self, key: str) -> Examiner:
        checkout = self._catalog.surveyor(self._id).tracked(key) or self._catalog.checkout(key)
        if key not in self._examiners or self._examiners[key].checkout != checkout:
            self._examiners[key] = Examiner(key, checkout, self._catalog.reader(checkout.common_dir), self._checkpoints)
        return self._examiners[key]

    def _judge(self, records: Records) -> Verdicts:
        verdicts: Verdicts = defaultdict(list)
        tasks = {key: work for key, work in self._works.items() if has_task(records[key]) and work.can_conflict}
        if problem := self._why_not_all_compared(records, len(tasks)):
            for key in tasks:
                verdicts[key].append(("", Verdict(problem=problem)))
        self._find_rivals(tasks if len(tasks) <= MAX_CHANGED_TASKS else {})
        pairs = {
            (key, f"{BASE} {number}"): Pair(work.checkout.path, work.side, base, (key,))
            for key, work in self._works.items()
            for number, base in enumerate(work.bases)
        }
        crowded = {key for key, rivals in self._rivals.items() if len(rivals) > MAX_RIVALS}
        for key, rivals in self._rivals.items():
            if key in crowded or not crowded.isdisjoint(rivals):
                problem = f"More than {MAX_RIVALS} tasks change the same files, which is too many to compare."
                verdicts[key].append(("", Verdict(problem=problem)))
            for other in () if key in crowded else rivals - crowded:
                if key < other:
                    pairs[key, other] = Pair(tasks[key].checkout.path, tasks[key].side, tasks[other].side, (key, other))
        for (key, other), verdict in self._trials.judge(pairs).items():
            verdicts[key].append((other if other in tasks else BASE, verdict))
            if other in tasks:
                verdicts[other].append((key, verdict))
        return verdicts

    def _why_not_all_compared(self, records: Records, changed_tasks: int) -> str:
        if changed_tasks > MAX_CHANGED_TASKS:
            return f"More than {MAX_CHANGED_TASKS} tasks of this repository have changes, which is too many to compare."
        for key, record in records.items():
            is_unknown = key in self._failures or (not record.git and record.status is WorkspaceStatus.READY)
            if is_unknown and has_task(record):
                return f"What the task at {record.path} has changed is not known."
        return ""

    def _find_rivals(self, tasks: dict[str, Work]) -> None:
        for key in [key for key, work in self._compared.items() if tasks.get(key) is not work]:
            del self._compared[key]
            for other in self._rivals.pop(key):
                self._rivals[other].remove(key)
        for key in tasks.keys() - self._compared.keys():
            meets = tasks[key].side.footprint.meets
            self._rivals[key] = {other for other, work in self._compared.items() if meets(work.side.footprint)}
            for other in self._rivals[key]:
                self._rivals[other].add(key)
            self._compared[key] = tasks[key]

    def _publish(self, known: Records, verdicts: Verdicts) -> None:
        news = {}
        for key, record in known.items():
            answer = self._answer(key, verdicts.get(key, ()))
            if record.git and (record.git.total, record.conflicts, record.review_problem) != answer:
                news[key] = answer
        self._write(news)

    def _write(self, news: Mapping[str, Answer]) -> None:
        records = self._catalog.records
        with self._catalog.registry.batch():
            for key, (total, conflicts, problem) in news.items():
                if (current := records.get(key)) and current.git:
                    git = replace(current.git, total=total)
                    records.update(key, durable=False, git=git, conflicts=conflicts, review_problem=problem)

    def _answer(self, key: str, verdicts: Iterable[tuple[str, Verdict]]) -> Answer:
        if key in self._idle:
            return _NOTHING, (), ""
        if key in self._failures:
            return None, None, self._failures[key][:_MAX_PROBLEM_CHARS]
        work, paths, problem = self._works[key], defaultdict[str, set[str]](set), ""
        for other, verdict in verdicts:
            paths[other].update(verdict.paths)
            problem = max(problem, verdict.problem)
        problem = work.problem or problem
        in_order = sorted(paths, key=lambda other: (other != BASE, other))
        conflicts = tuple(_listed(other, sorted(paths[other])) for other in in_order if paths[other])
        # An empty list would say that there are none.
        return work.total, conflicts or (None if problem else ()), problem[:_MAX_PROBLEM_CHARS]


def _listed(other: str, paths: list[str]) -> Conflict:
    count = min(len(paths), MAX_LISTED_PATHS)
    while sum(map(len, paths[:count])) > _MAX_LISTED_CHARS:
        count -= 1
    return Conflict(other, tuple(paths[:count]), len(paths) - count)
