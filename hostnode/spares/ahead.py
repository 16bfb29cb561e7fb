"""Decides when the prepare script runs ahead in a spare, and when such a spare may serve."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.callers.acting import current_caller
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.machine.disk import list_folder, remove_tree
from stead.hostnode.spares.demand import Demand
from stead.hostnode.spares.preparation import Job, Preparation, Preparer, changes, copied_input
from stead.hostnode.spares.preparing import obstacle_to, run_in
from stead.hostnode.spares.setbacks import LOG_FILE, Setback, read_setback, write_setback
from stead.hostnode.spares.spare import Spare
from stead.messages.errors import SteadError
from stead.messages.hints import pasteable
from stead.messages.housekeeping import Finding
from stead.messages.status import Severity

log = logging.getLogger(__name__)

_RETRY_AFTER_S = 3600  # and only at a create: the cause may have been a network that was down


def has_somebody_to_prepare_for() -> bool:
    """After a restart, and until the first create, the host's latest caller stands in."""
    return current_caller().environment is not None


class Ahead:
    """Without a `preparer`, as on a host that runs no scripts, no spare is prepared."""

    def __init__(self, root: Path, find_repository: Callable[[str], Checkout]) -> None:
        self.preparer: Preparer | None = None
        self._root = root
        self._find_repository = find_repository
        self._running: set[str] = set()
        self._disturbed: set[str] = set()

    def is_own(self, repository_id: str, base: str, commit: str) -> bool:
        return self.preparer is None or self.preparer.is_own(repository_id, base, commit)

    def begin(self, repository_id: str, spare: Spare, demand: Demand) -> Job | None:
        """The job, if this fresh spare is to be prepared."""
        commit = spare.description.commit
        if job := self._due_job(repository_id, spare, demand, commit):
            spare.description = replace(spare.description, preparation=Preparation.begin(job, spare.tree, commit))
        return job

    def run(self, repository_id: str, spare: Spare, job: Job, limit_s: float) -> bool:
        assert self.preparer
        folder, surroundings = self._root / repository_id, _surroundings(spare)
        self._running.add(repository_id)
        try:
            trouble = run_in(spare, job, folder / LOG_FILE, limit_s, self.preparer.settings_file)
            if not trouble and _surroundings(spare) != surroundings:
                if repository_id not in self._disturbed:  # a tool may write its settings when it is first used
                    self._disturbed.add(repository_id)
                    return False
                trouble = "changed a program or a settings file outside the worktree"
            self._disturbed.discard(repository_id)
            write_setback(folder, Setback(trouble, spare.description.preparation) if trouble else None)
        finally:
            self._running.discard(repository_id)
        return not trouble

    def serves(self, repository_id: str, spare: Spare, commit: str) -> bool:
        """For a spare that was brought to the commit: whether it holds what a fresh run for this caller would give."""
        if (preparation := spare.description.preparation) is None:
            return True
        try:
            job = self._job(repository_id, spare.tree)
            if not (job and self._holds(repository_id, preparation, job, commit)):
                return False
            if commit != preparation.commit:
                # Python tells stale bytecode by size and the second alone.
                for output in preparation.outputs:
                    if Path(output).name == "__pycache__":
                        remove_tree(spare.tree / output)
            return not copied_input(job, preparation.outputs)
        except (SteadError, OSError) as error:
            log.info("The spare %s cannot serve: %s", spare.folder, error)
            return False

    def setup_script(self, repository_id: str, spare: Spare) -> str:
        return self.preparer.setup_script(repository_id, spare.tree) if self.preparer else ""

    def is_outdated(self, repository_id: str, spare: Spare, demand: Demand, commit: str) -> bool:
        """Whether a spare built now, at that commit, would spare the next create more than this one does."""
        if self.preparer is None or not self.is_own(repository_id, demand.base, commit):
            return False
        built_from, common_dir = spare.description.commit, self._find_repository(repository_id).common_dir
        if built_from != commit and changes(common_dir, built_from, commit, [self.preparer.settings_file]):
            return True
        if (preparation := spare.description.preparation) is None:
            return self._due_job(repository_id, spare, demand, commit) is not None
        if demand.caller is None:  # it was made for a caller of an earlier run, who may well be the next
            return False
        job = self._job(repository_id, spare.tree)
        if spare.seal is None:  # its script is running, and may itself be what changes its surroundings
            return job is None or job.digest != preparation.script_digest
        if not (job and self._holds(repository_id, preparation, job, commit)):
            return True
        return bool(copied_input(job, preparation.outputs))

    def findings(self) -> Iterator[Finding]:
        for folder in map(Path, list_folder(self._root)):
            with suppress(SteadError, OSError):  # its repository may be gone
                if finding := self._finding(folder):
                    yield finding

    def _finding(self, folder: Path) -> Finding | None:
        setback, log_file = read_setback(folder), folder / LOG_FILE
        if not setback and folder.name not in self._running:
            return None
        repository = self._find_repository(folder.name).path
        if folder.name in self._running or not setback:
            return Finding("prepare", Severity.OK, f"it is running in a spare of {repository}; its log is {log_file}")
        if not setback.failed:
            return Finding("prepare", Severity.OK, f"it runs in each new worktree of {repository}: {setback.cause}")
        message = f"In a spare of {repository} it {setback.cause}, so new tasks wait for it. Its log is {log_file}"
        return Finding("prepare", Severity.WARNING, message, pasteable("tail -n 40", log_file))

    def _job(self, repository_id: str, tree: Path) -> Job | None:
        return self.preparer.job(repository_id, tree) if self.preparer else None

    def _holds(self, repository_id: str, preparation: Preparation, job: Job | None, commit: str) -> bool:
        with suppress(SteadError):  # its commit may have been pruned
            return preparation.is_for(job) and preparation.holds_at(
                commit, self._find_repository(repository_id).common_dir
            )
        return False

    def _due_job(self, repository_id: str, spare: Spare, demand: Demand, commit: str) -> Job | None:
        if not has_somebody_to_prepare_for():
            return None
        folder = self._root / repository_id
        if (job := self._job(repository_id, spare.tree)) is None:
            write_setback(folder, None)
            return None
        if obstacle := obstacle_to(job, spare):
            write_setback(folder, Setback(obstacle))
            return None
        setback = read_setback(folder)
        if setback and setback.failed and demand.last_create_at < setback.at + _RETRY_AFTER_S:
            assert self.preparer
            same_place = self.preparer.job(repository_id, spare.tree, Path(setback.failed.tree))
            if demand.caller is None or self._holds(repository_id, setback.failed, same_place, commit):
                return None
        return job


def _surroundings(spare: Spare) -> str | None:
    return spare.description.preparation.surroundings if spare.description.preparation else None
