"""What a task has pushed before, which is all that a later push of it may replace."""

import msgspec

from stead.actors.state.home import write_atomically
from stead.hostnode.git.default_branch import copy_of
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.reflog import read_reflog
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.pushing.sending import Destination
from stead.hostnode.updating.worktree import Worktree
from stead.messages import codec
from stead.messages.errors import BadMessage, StoreCorrupt, StoreTooNew

_FILE = "stead-pushed"  # in the admin folder, so that it passes through the trash
_VERSION = 1


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned):
    tips: dict[str, str]


class EarlierPushes:
    def __init__(self, worktree: Worktree, to: Destination) -> None:
        self._worktree = worktree
        self._to = to
        self._key = f"{to.shown_remote} {to.branch}"
        self._file = worktree.checkout.admin_dir / _FILE
        self._tips = self._read()

    def replaceable(self) -> str | None:
        """None where HEAD holds all of the last push."""
        worktree, tip = self._worktree, self._pushed_by_hand() or self._tips.get(self._key)
        if tip is None or tip == worktree.head:
            return None
        is_known = worktree.ask("cat-file", "-e", tip, ok_codes=(0, 1)).code == 0
        return None if is_known and merge_base(worktree.reader, tip, worktree.head) == tip else tip

    def add(self) -> None:
        tips = self._tips | {self._key: self._worktree.head}
        write_atomically(self._file, codec.encode(_Stored(_VERSION, tips)))

    def _pushed_by_hand(self) -> str | None:
        """Git notes each push in the reflog of its copy of the remote's branch. A fetch there proves nothing."""
        worktree = self._worktree
        common_dir, copy = worktree.checkout.common_dir, copy_of(self._to.remote, worktree.ref, worktree.settings)
        entries = read_reflog(common_dir, copy) if copy else []
        pushed = next((entry.new for entry in reversed(entries) if entry.message == "update by push"), None)
        return (
            pushed if pushed and any(entry.new == pushed for entry in read_reflog(common_dir, worktree.ref)) else None
        )

    def _read(self) -> dict[str, str]:
        if not (content := read_if_there(self._file)):
            return {}
        try:
            if codec.decode(content, _Versioned).version > _VERSION:
                raise StoreTooNew(f"{self._file} was written by a newer Stead.")
            return codec.decode(content, _Stored).tips
        except BadMessage as error:
            raise StoreCorrupt(f"{self._file} is damaged: {error}") from error
