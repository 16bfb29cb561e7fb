"""The verbs of a move, and the last look at the worktree that it leaves."""

import io
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.creation.copies import Original
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import remove_what_can_go
from stead.hostnode.moving import marks
from stead.hostnode.moving.arrival import Arrival
from stead.hostnode.moving.packing import Packing
from stead.hostnode.moving.room import check_place
from stead.hostnode.moving.unpacking import Unpacked
from stead.hostnode.moving.verifying import written_since
from stead.hostnode.rewinding.contents import Contents
from stead.hostnode.runtime.definition import Call, HostContext, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY, WORKSPACE_KEY
from stead.messages.errors import InvalidInput, SteadError
from stead.messages.kinds import check_id
from stead.messages.moving import Departure, PackWorktree, PreviewArrival
from stead.messages.workspace import CopySource, CreateFromParcel, CreateWorktree, DeleteWorktree, FrozenBranch

Create = Callable[[CreateWorktree, Call, Callable[[CopySource], Original]], Then[None] | None]


class Moves:
    def __init__(
        self, host: HostContext, checkpoints: Checkpoints, create: Create, has_spare: Callable[[str], bool]
    ) -> None:
        self._streams = host.streams
        self._checkpoints, self._catalog = checkpoints, checkpoints.catalog
        self._create, self._has_spare = create, has_spare
        self._scratch = host.home / "host" / "moving"

    def clear_leftovers(self) -> None:
        remove_what_can_go(self._scratch)

    def take_leave(self, verb: DeleteWorktree) -> tuple[FrozenBranch | None, str]:
        """The branch that may go with the worktree, and a note on what was written there after the task had left."""
        assert verb.moved
        reader = self._catalog.repository_reader(verb.repository_id)
        branch, note = verb.branch, "It is left from a move that did not finish."
        own = self._catalog.record(verb.id).own_branch
        if verb.moved.checkpoint is None:  # the desktop may never have heard which branch that got
            branch = FrozenBranch(own, tip) if own and (tip := reader.resolve(BRANCHES + own)) else None
        else:
            if own and not branch and reader.resolve(BRANCHES + own):  # it stays, as another task's base
                with suppress(SteadError):  # without the mark, the task at worst gets another name on its return
                    marks.keep_for(reader, own, verb.moved.task_id)
            try:
                late = self._written_after(verb.id, verb.moved.checkpoint)
                note = late and f"Written after the task had moved, and only here: {late}."
            except (SteadError, OSError) as error:
                note = f"It is not known whether it changed after the task had moved: {error}"
        return None if branch and marks.is_kept_for(reader, branch.name, verb.moved.task_id) else branch, note

    @handles(PackWorktree, keys=lambda verb: (WORKSPACE_KEY(verb.workspace_id),))
    def _pack(self, verb: PackWorktree, call: Call) -> Departure:
        if verb.task_id:
            check_id(verb.task_id)
        file, scratch = self._streams.new_file(), self._new_folder()
        try:
            packing = Packing(self._checkpoints, verb, scratch)
            packing.write(file)
        finally:
            remove_what_can_go(scratch)
        manifest, large_files = packing.manifest, packing.staged_large_files()
        return Departure(
            manifest.saved[-1].checkpoint.id,
            manifest.branch,
            manifest.tip,
            packing.commits,
            self._streams.offer(file, call),
            self._streams.offer(bytes.fromhex("".join(large_files)), call) if large_files else None,
            packing.moved_submodules(),
            packing.left_behind(),
        )

    @handles(PreviewArrival, keys=lambda verb: (REPOSITORY_KEY(verb.repository_id),))
    def _preview(self, verb: PreviewArrival, call: Call) -> None:
        check_place(self._catalog, verb, has_spare=self._has_spare(verb.repository_id))

    @handles(CreateFromParcel, keys=lambda verb: (WORKSPACE_KEY(verb.id),))
    def _unpack(self, verb: CreateFromParcel, call: Call) -> Then[None] | None:
        if verb.spec.copy_of is None:
            raise InvalidInput("A create from a parcel must name its original.")
        if verb.task_id:
            check_id(verb.task_id)
        scratch = self._new_folder()

        @cache
        def arrival() -> Arrival:
            reader = self._catalog.repository_reader(verb.spec.repository_id)
            with ExitStack() as held:
                if isinstance(verb.parcel, bytes):
                    unpacked = Unpacked(io.BytesIO(verb.parcel), scratch, reader)
                else:
                    file = held.enter_context(self._streams.claim(verb.parcel))
                    unpacked = Unpacked(held.enter_context(open(file, "rb")), scratch, reader)
            return Arrival(self._checkpoints, verb, unpacked, call)

        def create() -> Then[None] | None:
            is_replay = (record := self._catalog.records.get(verb.id)) and record.plan is None
            following = self._create(verb, call, lambda _: arrival())
            if is_replay and verb.task_id:
                arrival().add_label(verb.id)
            return following

        return _ending_with(lambda: remove_what_can_go(scratch), create)

    def _new_folder(self) -> Path:
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        return self._scratch / uuid.uuid4().hex

    def _written_after(self, workspace_id: str, checkpoint_id: str) -> str:
        checkpoints = self._checkpoints
        then = checkpoints.capture_of(workspace_id, checkpoints.find(workspace_id, checkpoint_id))
        return written_since(Contents(checkpoints, workspace_id), then, checkpoints.current(workspace_id))


def _ending_with(clear_up: Callable[[], object], step: Callable[[], Any]) -> Then[None] | None:
    """Clears up after the last of a chain of steps, however that ends."""
    following = None
    try:
        following = step()
    finally:
        if following is None:
            clear_up()
    return following and Then(following.keys, lambda: _ending_with(clear_up, following.step))
