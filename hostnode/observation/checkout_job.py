"""Observing one checkout. Only this job reports its state, so reports come in order."""

import math
import os
import threading
import time
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from stead.hostnode.git.reader import RefReader, file_version
from stead.hostnode.observation.changes import Totals
from stead.hostnode.observation.context import Context
from stead.hostnode.observation.findings import Findings
from stead.hostnode.observation.folders import DOT_GIT
from stead.hostnode.observation.identity import identity_of
from stead.hostnode.observation.index_copy import touched_paths
from stead.hostnode.observation.positions import Subject
from stead.hostnode.observation.rules import Rules, read_own_rules
from stead.hostnode.observation.scheduler import Job
from stead.hostnode.observation.scope import ROOT
from stead.hostnode.observation.working_tree import Doubts, Footing, WorkingTree
from stead.messages.errors import GitFailed, SteadError, TimedOut
from stead.messages.workspace import GitState

_SAVE_QUIET_S = 0.001  # the events of one save come closer together than this
_STORM_QUIET_S = 0.05
_GIT_QUIET_S = 0.02
_LATER_S = 0.5
_STORM_PATHS = 32
_LONGEST_SWITCH_S = 10.0  # an older lock on the index is left over, or held for an editor
_SAFE_FROM_ACTIVITY_S = 60.0  # so that busy worktrees do not take each other's watches in turns
_ATTEMPTS = 2  # git fails if a file vanishes while it is being read


class Repository(Protocol):
    """What a checkout needs of its repository's job."""

    id: str
    reader: RefReader
    runs_ended: int

    @property
    def is_watched(self) -> bool: ...
    def rules(self) -> Rules: ...
    def doubt_layout(self) -> None: ...
    def locate_unless(self, is_current: Callable[[], bool]) -> None: ...
    def dismiss(self, workspace_id: str) -> None: ...


class CheckoutJob(Job):
    def __init__(
        self, context: Context, workspace_id: str, repository: Repository, subject: Subject, *, rest_s: float
    ) -> None:
        super().__init__(rest_s=rest_s)
        self.id = workspace_id
        self.repository = repository
        self.subject = subject
        self.admin_label = f"worktrees/{subject.checkout.admin_dir.name}" if subject.checkout.is_linked else ROOT
        self.position: GitState | SteadError | None = None
        self.used_at = self.displaces_before = -math.inf
        self.scanned_at = time.monotonic()
        self._context = context
        self._tree = WorkingTree(subject.checkout, context.watches, self, context.copies_dir)
        self._lock = threading.Lock()
        self._doubts = Doubts(folders={ROOT})
        self._expects_whole_scan = False
        self._root = str(subject.checkout.path)
        self._index_lock = f"{subject.checkout.admin_dir}/index.lock"
        self._identity = self._read_identity()
        self._is_bare = subject.checkout.is_bare
        self._head: tuple[str | None, str | None] = (None, None)
        self._footing: Footing | None = None
        self._rule_names: frozenset[str] = frozenset()
        self._has_failed = False
        self._reported: tuple[GitState | None, str] | None = None

    @property
    def closed_folders(self) -> frozenset[str]:
        return self._tree.closed_folders

    @property
    def inner_repositories(self) -> frozenset[str]:
        return self._tree.inner_repositories

    @property
    def ignored_paths(self) -> frozenset[str] | None:
        return self._tree.ignored_paths if self._footing else None

    @property
    def is_heavy(self) -> bool:
        return self.is_tracked and (self._expects_whole_scan or self._doubts.cover_everything)

    @property
    def is_premature(self) -> bool:
        """Halfway through a switch, git would be asked to compare each file written so far with the old commit."""
        try:
            return self._is_storm and 0 <= time.time() - os.stat(self._index_lock).st_mtime < _LONGEST_SWITCH_S
        except OSError:
            return False

    @property
    def _is_storm(self) -> bool:
        return len(self._doubts) > _STORM_PATHS or self._doubts.cover_everything

    @property
    def is_watched(self) -> bool:
        """Whether every change to it raises an event."""
        return (self._is_bare or self._tree.is_watched) and self.repository.is_watched and not self._has_failed

    @property
    def is_polled(self) -> bool:
        """Not one that awaits its first look, or that cannot be looked at."""
        return bool(self.runs_ended and self.repository.runs_ended) and not self._has_failed and not self.is_watched

    def on_event(self, label: str, name: str, is_folder: bool) -> None:
        if not self.is_tracked:
            return
        if label == ROOT and name in ("", DOT_GIT):
            self.repository.doubt_layout()
        with self._lock:
            self._doubts.note_event(label, name, is_folder)
            if name in self._rule_names:
                self._doubts.note_everything()
            is_storm = self._is_storm
        self._context.scheduler.request(self, _STORM_QUIET_S if is_storm else _SAVE_QUIET_S)

    def on_events_lost(self) -> None:
        with self._lock:
            self._doubts.note_everything()
        self._context.scheduler.request(self, _STORM_QUIET_S)

    def doubt_files(self) -> None:
        with self._lock:
            (self._doubts.folders if self._tree.is_watched else self._doubts.paths).add(ROOT)
        self._context.scheduler.request(self)

    def doubt_contents(self) -> None:
        """A write through a hard link or a memory map raises no event."""
        touched = touched_paths(self._context.copies_dir, self.subject.checkout)
        with self._lock:
            self._doubts.paths |= {ROOT} if touched is None else touched
        self._context.scheduler.request(self)

    def doubt_footing(self) -> None:
        """Its index, HEAD or rules may have changed. If they have not, this starts no process."""
        self._expects_whole_scan = True
        self._context.scheduler.request(self, _GIT_QUIET_S)

    def has_new_footing(self) -> bool:
        """True as well while a look is under way, since that may have read the old one."""
        footing = self._footing
        return footing is None or self.runs_started != self.runs_ended or footing != self._read_footing(footing.rules)

    def move_to(self, position: GitState | SteadError) -> None:
        self.position = position
        self._expects_whole_scan |= not self._stands_at(position)
        self._context.scheduler.request(self)

    def check_identity(self) -> None:
        """No event tells of a renamed ancestor or a new mount."""
        if (identity := self._read_identity()) != self._identity:
            self._identity = identity
            self.repository.doubt_layout()
            self.on_events_lost()

    def touch(self) -> None:
        self.used_at = self.displaces_before = time.monotonic()
        if self.runs_started and not self._is_bare and not self._tree.is_watched and self._tree.could_be_watched:
            self.doubt_files()

    def untrack(self) -> None:
        self.is_tracked = False
        self._context.tell_of_change(self.repository.id, self.id)
        self._context.scheduler.request(self, _LATER_S)

    def run(self) -> None:
        if not self.is_tracked:
            self._tree.release()
            return
        for _ in range(_ATTEMPTS):
            try:
                self._look()
                self._has_failed = False
                return
            except Exception as error:
                problem = SteadError.wrap(error).message
                self._footing = None
                with self._lock:
                    self._doubts.note_everything()
                if isinstance(error, TimedOut):
                    break
        self.scanned_at = time.monotonic()
        if not self._has_failed:
            self._has_failed = True
            self.repository.doubt_layout()
            self._context.scheduler.request(self, _LATER_S)
        self._report(None, problem)

    def _look(self) -> None:
        self._expects_whole_scan = False
        checkout, rules = self.subject.checkout, self.repository.rules()
        self._is_bare = checkout.is_bare or (rules.is_bare and not checkout.is_linked)
        self._rule_names = rules.names_in_tree
        footing = self._read_footing(rules)
        if footing != self._footing or self._doubts.cover_everything or not self._stands_at(self.position):
            if not checkout.is_in_place():
                raise GitFailed(f"{checkout.path} is no longer this checkout.")
            self._head = self.repository.reader.head(checkout)
            footing = footing._replace(commit=self._head[1])
        is_whole = footing != self._footing or self._doubts.cover_everything
        if is_whole:
            self.scanned_at = time.monotonic()
        began_watching = is_whole and not self._is_bare and self._tree.start_watching(footing)
        with self._lock:
            doubts, self._doubts = self._doubts, Doubts()
        if began_watching:
            doubts.folders.add(ROOT)
        if self._is_bare:
            self._report_totals(Totals())
        else:
            before = self._reported and self._reported[0]
            touched = self._tree.update(doubts, footing, self._report_totals, self._report_delay)
            if (feed := self._context.feeds.get(self.id)) and self.is_tracked:
                now = self._reported and self._reported[0]
                is_recount = bool(before and now and before != now and before.operation == now.operation)
                findings = Findings(checkout, self._head[0], footing, *self._tree.paths())
                feed.publish(findings, touched, is_recount=is_recount)
            if touched:
                self._context.tell_of_change(self.repository.id, self.id)
        self._footing = footing

    def _read_footing(self, rules: Rules) -> Footing:
        admin_dir = self.subject.checkout.admin_dir
        return Footing(self._head[1], file_version(f"{admin_dir}/index"), rules, read_own_rules(admin_dir))

    def _stands_at(self, position: GitState | SteadError | None) -> bool:
        branch, commit = self._head
        if not isinstance(position, GitState) or position.head != commit:
            return False
        return position.branch == branch or (branch is None and position.operation is not None)

    def _report_totals(self, totals: Totals) -> None:
        self.repository.locate_unless(lambda: self._stands_at(self.position))
        position = self.position
        if isinstance(position, SteadError):
            raise GitFailed(position.message)
        if position:
            state = replace(position, dirty=any(totals), **totals._asdict())
            self._note_use(state)
            self._report(state, "")

    def _report_delay(self, large_file: str) -> None:
        self._report(None, f"git is still reading a large file, such as {large_file!r}.")
        self.is_excused = True

    def _note_use(self, state: GitState) -> None:
        before = self._reported and self._reported[0]
        if before and any(getattr(before, name) != getattr(state, name) for name in ("head", *Totals._fields)):
            self.used_at = time.monotonic()
            self.displaces_before = max(self.displaces_before, self.used_at - _SAFE_FROM_ACTIVITY_S)

    def _report(self, state: GitState | None, problem: str) -> None:
        self.is_excused = False
        if problem and (feed := self._context.feeds.get(self.id)) and self.is_tracked:
            feed.fail(problem)
        if (state, problem) != self._reported:
            with self._context.reporting:
                if self.is_tracked and self._context.scheduler.is_open:
                    self._context.listener.on_git_state(self.id, state, problem)
            self._reported = state, problem
            self._context.tell_of_change(self.repository.id, self.id)

    def _read_identity(self) -> object:
        return identity_of(self._root), identity_of(f"{self._root}/{DOT_GIT}")
