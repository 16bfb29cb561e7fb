"""The host half of the workspace kind."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec

from stead.actors.keys import KeyType
from stead.hostnode.checkpoints.handlers import CheckpointHandlers
from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.copies import LocalOriginal, Original
from stead.hostnode.creation.flow import Creation
from stead.hostnode.creation.refreshing import Refreshes
from stead.hostnode.deletion.flow import WorktreeDeletion
from stead.hostnode.deletion.preview import DeletePreviews
from stead.hostnode.git.locks import clear_abandoned
from stead.hostnode.housekeeping.handlers import Housekeeping
from stead.hostnode.init.handlers import Init
from stead.hostnode.moving.handlers import Moves
from stead.hostnode.pushing.handlers import Pushes
from stead.hostnode.review.handlers import Review
from stead.hostnode.rewinding.handlers import Rewinding
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route, Then, handles, routes_of
from stead.hostnode.runtime.keys import REFRESH_KEY, WORKSPACE_KEY
from stead.hostnode.spares.links import Links
from stead.hostnode.spares.pool import SparePool
from stead.hostnode.transfers.handlers import TransferHandlers
from stead.hostnode.transfers.named_files import NamedFiles
from stead.hostnode.transfers.starts import Starts
from stead.hostnode.trash.store import TrashStore
from stead.hostnode.updating.handlers import Updates
from stead.hostnode.updating.integration import Integration
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import verified
from stead.hostnode.workspaces.recording import forget_last_run
from stead.hostnode.workspaces.registration import Registrar
from stead.messages import (
    checkpoint,
    housekeeping,
    moving,
    preview,
    pushing,
    review,
    rewinding,
    settings,
    transfers,
    updating,
)
from stead.messages.errors import InvalidInput, SteadError
from stead.messages.kinds import check_id, with_verbs_of
from stead.messages.workspace import (
    WORKSPACE,
    CopySource,
    CreateCopy,
    CreateFromSent,
    CreateWorktree,
    DeleteWorktree,
    Register,
    Registered,
    Unregister,
)

log = logging.getLogger(__name__)

P = ParamSpec("P")

_PROBE_INTERVAL_S = 5.0
_REGISTER_KEY = KeyType("register")


class Workspaces(HostHalf):
    """Other kinds join in through the lists of callbacks. One that raises is logged and holds nothing up."""

    kind = with_verbs_of(
        WORKSPACE, checkpoint, housekeeping, moving, preview, pushing, review, rewinding, settings, transfers, updating
    )

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self.before_removal: list[Callable[[str, Call], None]] = []  # these three hold the workspace's key alone
        self.before_release: list[Callable[[str, Call], None]] = []
        self.after_create: list[Callable[[CreateWorktree, Call], None]] = []
        self.after_removal: list[Callable[[str], None]] = []  # its record was deleted or released
        self.catalog = Catalog(host)
        self.records = self.catalog.records
        self.observer = self.catalog.observer
        self.store = TrashStore(host)
        self.checkpoints = Checkpoints(host, self.catalog)
        self.review = Review(host, self.catalog, self.checkpoints)
        self.after_removal.append(self.review.live.note_removal)
        self._refreshes: dict[str, Refreshes] = {}
        self.previews = DeletePreviews(self.catalog)
        self._rewinding = Rewinding(host, self.checkpoints, self.previews.running_in)
        self.after_removal.append(self._rewinding.forget)
        self._moves = Moves(host, self.checkpoints, self._create_from, lambda key: self.spares.has_ready(key))
        self.integration = Integration(self.checkpoints)
        self.transfers = TransferHandlers(host, self.catalog)
        self._registrar = Registrar(self.catalog)
        links = Links(host.home / "spares", lambda key: self.records.get(key) is not None, self.store.files_of)
        self.catalog.on_found = links.follow
        self.store.after_purge = partial(_run_all, [links.sweep, self.checkpoints.sweep])
        self.store.on_restored = self.checkpoints.hand_over
        self.checkpoints.folders.restorable_among = self.store.restorable_among
        self.after_create.append(lambda verb, call: self.checkpoints.follow(verb.id))
        self.after_removal.append(self.checkpoints.after_removal)
        self.after_removal.append(lambda workspace_id: links.sweep())
        self.spares = SparePool(host, self.catalog.repository, links)
        self.usual_base: Callable[[str], str | None] = lambda repository_id: None

    def routes(self) -> Sequence[Route[Any]]:
        return routes_of(
            self,
            self._rewinding,
            self._moves,
            self.previews,
            self.review,
            CheckpointHandlers(self.catalog, self.checkpoints),
            Init(self.catalog),
            Updates(self.checkpoints, self.integration, self._refreshes_of),
            Pushes(self.catalog),
            self.transfers,
            Starts(self.catalog, self._refreshes_of, lambda repository_id: self.usual_base(repository_id)),
            NamedFiles(self.catalog),
            Housekeeping(self.catalog, self.spares, self.previews),
        )

    def start(self) -> None:
        for workspace_id, record in self.records.all().items():
            if record.repository_id == workspace_id:
                with suppress(SteadError, OSError):
                    if repository := verified(workspace_id, record):
                        clear_abandoned(repository.common_dir)
        self.store.recover()
        self.transfers.clones.forget_old()
        self._moves.clear_leftovers()
        forget_last_run(self.host.registry)
        self._rewinding.take_back_half_written()
        self.observer.start()
        self.review.live.start()
        self._rewinding.undo_interrupted()
        self.checkpoints.start()
        self.spares.start()
        self.host.periodic(REFRESH_KEY, self.catalog.survey_outdated, _PROBE_INTERVAL_S).start()
        for poller in self.observer.pollers:
            self.host.periodic(poller.key, poller.run, poller.rest_s).start()

    def observe(self) -> None:
        self.catalog.survey_outdated()
        self.observer.barrier()
        self.review.live.barrier()

    def stop(self) -> None:
        self.spares.close()
        self.review.live.stop()
        self.checkpoints.stop()
        self.observer.stop()

    def _refreshes_of(self, repository_id: str) -> Refreshes:
        return self._refreshes.setdefault(repository_id, Refreshes())

    @handles(Register, keys=lambda verb: (_REGISTER_KEY(verb.path),))
    def _register(self, verb: Register, call: Call) -> Registered:
        registered = self._registrar.register(verb)
        if registered.repository_id and verb.known_id is None:
            self.spares.note_use(registered.repository_id)
        return registered

    @handles(CreateWorktree, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _create(self, verb: CreateWorktree, call: Call) -> Then[None] | None:
        return self._create_from(verb, call, partial(LocalOriginal, self.checkpoints, verb.spec.repository_id))

    def _create_from(
        self, verb: CreateWorktree, call: Call, open_original: Callable[[CopySource], Original]
    ) -> Then[None] | None:
        check_id(verb.spec.repository_id)
        finish = partial(_run_all, self.after_create, verb, call)
        refreshes = self._refreshes_of(verb.spec.repository_id)
        return Creation(
            self.catalog, self.store, verb, call, finish, self.spares, refreshes, self.usual_base, open_original
        ).begin()

    @handles(CreateCopy, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _create_copy(self, verb: CreateCopy, call: Call) -> Then[None] | None:
        return self._create(verb, call)

    @handles(CreateFromSent, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _create_from_sent(self, verb: CreateFromSent, call: Call) -> Then[None] | None:
        return self._create(verb, call)

    @handles(DeleteWorktree, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _delete(self, verb: DeleteWorktree, call: Call) -> Then[None]:
        check_id(verb.repository_id)
        prepare = partial(_run_all, self.before_removal, verb.id, call)
        finish = partial(_run_all, self.after_removal, verb.id)
        return WorktreeDeletion(self.catalog, self.store, verb, call, finish, prepare, self._moves.take_leave).begin()

    @handles(Unregister, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _unregister(self, verb: Unregister, call: Call) -> None:
        record = self.records.get(verb.id)
        if record and record.repository_id not in (None, verb.id):
            raise InvalidInput(
                f"{record.path} is a worktree, and is listed for as long as its repository is.",
                hint=f"stead untrack {verb.id}",
            )
        members = self.records.all(verb.id)
        _run_all(self.before_release, verb.id, call)
        self.catalog.release(verb.id)
        self.spares.forget(verb.id)
        for workspace_id in members:
            _run_all(self.after_removal, workspace_id)


def _run_all(callbacks: Iterable[Callable[P, None]], *args: P.args, **kwargs: P.kwargs) -> None:
    for callback in callbacks:
        try:
            callback(*args, **kwargs)
        except Exception:
            log.exception("A step of another kind failed")
