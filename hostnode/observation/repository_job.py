"""Observing what a repository's checkouts share: refs, rules, and the list of worktrees."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

from stead.hostnode.git.checkout import STAMP_FILE, keeps_refs_elsewhere
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.machine.inotify import sees_every_change
from stead.hostnode.observation.checkout_job import CheckoutJob
from stead.hostnode.observation.context import Context
from stead.hostnode.observation.folders import matters_in_repository, repository_folders
from stead.hostnode.observation.identity import identity_of
from stead.hostnode.observation.operations import OPERATION_FILES
from stead.hostnode.observation.positions import Positions
from stead.hostnode.observation.rules import Rules, read_rules
from stead.hostnode.observation.scheduler import Job
from stead.hostnode.observation.scope import ROOT, child_of, outermost
from stead.hostnode.observation.watches import OutOfWatches, WatchSet
from stead.messages.errors import SteadError
from stead.messages.workspace import GitState

_QUIET_S = 0.02  # a git command writes several files
_LAYOUT_FILES = {"gitdir", "commondir", "locked", STAMP_FILE}
_FOOTING_FILES = {"index", "config.worktree", "info/sparse-checkout"}
_SHARED_FILES = {"packed-refs", "config", "shallow", "info/grafts", "info/exclude", "info/attributes"}


class RepositoryJob(Job):
    used_at = displaces_before = math.inf  # no worktree is watched unless its repository is

    def __init__(self, context: Context, repository_id: str, common_dir: Path) -> None:
        super().__init__()
        self.id = repository_id
        self.common_dir = common_dir
        self.members: dict[str, CheckoutJob] = {}  # by id; other threads iterate over copies
        self._context = context
        self.reader = RefReader(common_dir)
        self.positions = Positions(self.reader)
        self._held: WatchSet | None = None
        self._watches_needed = 1
        self._identity = identity_of(str(common_dir))
        self._noting = threading.Lock()
        self._doubted_folders = {ROOT}
        self._doubts_layout = self._doubts_refs = True
        self._locating = threading.RLock()
        self._ruling: tuple[Settings, Rules] | None = None
        self._branches: dict[str, str] | None = None
        self._reported: tuple[dict[str, str], dict[str, str]] | None = None
        self._has_failed = False

    @property
    def is_watched(self) -> bool:
        held = self._held
        return held is not None and held.is_live and not self._has_failed

    def on_event(self, label: str, name: str, is_folder: bool) -> None:
        path = child_of(label, name) if name else label
        admin_dir, inner = _split(path)
        if name.endswith(".lock") and label != "worktrees":
            return
        if (is_folder or not name) and matters_in_repository(path):
            with self._noting:
                self._doubted_folders.add(path)
            self.doubt_refs()
            if not inner or path == "worktrees":
                self.doubt_layout()
        elif inner in _LAYOUT_FILES:
            self.doubt_layout()
        elif inner in _FOOTING_FILES:
            self._doubt_members(admin_dir)
        elif (
            inner == "HEAD"
            or path in _SHARED_FILES
            or inner.startswith(("refs/", "reftable/"))
            or inner in OPERATION_FILES
        ):
            self.doubt_refs()

    def on_events_lost(self) -> None:
        with self._noting:
            self._doubted_folders = {ROOT}
        self._doubts_refs = True
        self.doubt_layout()

    def doubt_layout(self) -> None:
        self._doubts_layout = True
        self._context.scheduler.request(self, _QUIET_S)

    def doubt_refs(self) -> None:
        self._doubts_refs = True
        self._context.scheduler.request(self, _QUIET_S)

    def check(self) -> None:
        """Doubts whatever may have changed without an event."""
        identity = identity_of(str(self.common_dir))
        if identity != self._identity or not self.is_watched:
            self._identity = identity
            self.on_events_lost()
            return
        try:
            if self._read_rules() != self._ruling:
                self.doubt_refs()
        except (SteadError, OSError):
            self.on_events_lost()

    def untrack(self) -> None:
        self.is_tracked = False
        self._context.scheduler.request(self, _QUIET_S)

    def dismiss(self, workspace_id: str) -> None:
        del self.members[workspace_id]

    def rules(self) -> Rules:
        if self._ruling is None:
            self._update_rules()
        assert self._ruling is not None
        return self._ruling[1]

    def locate_unless(self, is_current: Callable[[], bool]) -> None:
        if not is_current():
            with self._locating:
                if not is_current():
                    self._locate()

    def run(self) -> None:
        if not self.is_tracked:
            self._stop_watching()
            return
        try:
            self._rewatch()
            if self._doubts_layout:
                self._doubts_layout = False
                self._context.listener.on_layout_changed(self.id)
            if self._doubts_refs:
                self._doubts_refs = False
                self._locate()
                self._report_branches()
        except BaseException:
            self._has_failed = True
            raise

    def _rewatch(self) -> None:
        with self._noting:
            scope, self._doubted_folders = outermost(self._doubted_folders), set()
        watches = self._context.watches
        held = self._held
        if held is None and ROOT in scope and self._watches_needed <= watches.reach(self) and self._is_local():
            held = WatchSet(self)
        walk = (found for start in scope for found in repository_folders(self.common_dir, start))
        try:
            added = watches.cover(held, scope, walk) if held and scope else []
        except OutOfWatches:
            self._held = held
            self._stop_watching()
            self._watches_needed = watches.reach(self) + 1
            held, added = None, [ROOT]
        self._held = held
        if added:
            self._doubts_refs = True
        if any(label == "worktrees" or not _split(label)[1] for label in added):
            self._doubts_layout = True
        # An index may have been written while its folder was not watched.
        for admin_dir in {None} if ROOT in scope else {_split(label)[0] for label in (*scope, *added)}:
            self._doubt_members(admin_dir, only_if_changed=True)

    def _locate(self) -> None:
        with self._locating:
            members = list(self.members.values())
            try:
                self._update_rules()
                self._branches = self.positions.read_refs()
                found = self.positions.locate(member.subject for member in members)
                self._has_failed = False
            except (SteadError, OSError) as error:
                found = dict.fromkeys((member.subject for member in members), SteadError.wrap(error))
                self._doubts_layout |= not self._has_failed
                self._has_failed = True
            for member in members:
                if _differs(member.position, found[member.subject]):
                    member.move_to(found[member.subject])

    def _report_branches(self) -> None:
        """Also when only other refs have moved, as in a push."""
        refs, branches = self.positions.refs, self._branches
        if branches is not None and (refs, branches) != self._reported and self.is_tracked:
            self._context.listener.on_branches(self.id, dict(branches))
            self._reported = refs, branches

    def _read_rules(self) -> tuple[Settings, Rules]:
        settings = self.reader.settings()
        return settings, read_rules(self.common_dir, settings)

    def _update_rules(self) -> None:
        with self._locating:
            before, self._ruling = self._ruling, self._read_rules()
            if before and before[1] != self._ruling[1]:
                for member in list(self.members.values()):
                    member.doubt_footing()

    def _doubt_members(self, admin_dir: str | None, *, only_if_changed: bool = False) -> None:
        for member in list(self.members.values()):
            if admin_dir in (None, member.admin_label) and (not only_if_changed or member.has_new_footing()):
                member.doubt_footing()

    def _is_local(self) -> bool:
        try:
            return sees_every_change(self.common_dir) and not keeps_refs_elsewhere(self.common_dir)
        except OSError:
            return False

    def _stop_watching(self) -> None:
        if self._held:
            self._context.watches.close(self._held)
        self._held = None


def _split(path: str) -> tuple[str, str]:
    """A path in the common folder, as an admin folder and the rest."""
    if not path.startswith("worktrees/"):
        return ROOT, path
    name, _, inner = path.removeprefix("worktrees/").partition("/")
    return f"worktrees/{name}", inner


def _differs(old: GitState | SteadError | None, new: GitState | SteadError) -> bool:
    return old.message != new.message if isinstance(old, SteadError) and isinstance(new, SteadError) else old != new
