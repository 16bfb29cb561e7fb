"""The model's half of a move. Work is never committed and every repository has the same commit, so no stream opens."""

import hashlib

from stead.hostnode.runtime.definition import handles
from stead.hostnode.runtime.keys import WORKSPACE_KEY
from stead.messages import codec
from stead.messages.errors import NotFound, NotReady
from stead.messages.moving import Departure, PackWorktree
from stead.messages.status import WorkspaceStatus as Status
from stead.messages.transfers import FindLack, Lack, Sample, SampleHistory
from stead.messages.workspace import CreateFromParcel

COMMIT = "c0" * 20


def write_parcel_into(worktree, creation):
    if isinstance(creation, CreateFromParcel) and not worktree.finished:
        worktree.set_aside, worktree.work = worktree.work, set(codec.decode(creation.parcel, list[str]))


def written_after_leaving(worktree, deletion):
    """What the note in the trash names."""
    checkpoint = deletion.moved and deletion.moved.checkpoint
    return worktree.work - worktree.checkpoints[checkpoint] if checkpoint else set()


class ModelMoves:
    VERBS = (PackWorktree, SampleHistory, FindLack, CreateFromParcel)

    def __init__(self, workspaces, create):
        self._workspaces, self._create = workspaces, create

    @handles(PackWorktree, lambda verb: [WORKSPACE_KEY(verb.workspace_id)])
    def _pack(self, verb, call):
        host, record = self._workspaces.host, self._record(verb.workspace_id)
        repository = self._workspaces.repository(record.repository_id, NotReady)
        worktree = repository.stamped(verb.workspace_id)
        if record.plan or record.status is Status.DELETING or worktree is None:
            raise NotReady(f"{record.path} cannot be copied.")
        parcel = codec.encode(sorted(worktree.work))
        checkpoint = hashlib.sha256(parcel).hexdigest()[:8]
        worktree.checkpoints[checkpoint] = frozenset(worktree.work)
        host.clock.crash_point("packed")
        return Departure(checkpoint, "branch", COMMIT, [COMMIT], host.streams.offer(parcel, call), None, [], [])

    @handles(SampleHistory, lambda verb: [])
    def _sample(self, verb, call):
        self._record(verb.store.repository_id)
        return Sample("sha1", verb.tips)

    @handles(FindLack, lambda verb: [])
    def _find_lack(self, verb, call):
        self._record(verb.store.repository_id)
        return Lack([])

    @handles(CreateFromParcel, lambda verb: [WORKSPACE_KEY(verb.id)])
    def _unpack(self, verb, call):
        return self._create(verb, call)

    def _record(self, resource_id):
        if record := self._workspaces.records.get(resource_id):
            return record
        raise NotFound(f"There is no workspace {resource_id}.")
