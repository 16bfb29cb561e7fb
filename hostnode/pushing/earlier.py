"""What a task has pushed before, which is all that a later push of it may replace."""

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import copy_of
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.reflog import PULLED, PUSHED, read_reflog
from stead.hostnode.pushing.sending import Destination
from stead.hostnode.pushing.source import Source
from stead.hostnode.workspaces.shelf import Shelf


class EarlierPushes:
    """They are kept where they were made, so that no other host can name a commit to be replaced."""

    def __init__(self, shelf: Shelf[dict[str, str]], source: Source, to: Destination) -> None:
        self._shelf = shelf
        self._source = source
        self._to = to
        self._key = f"{to.shown_remote} {to.branch}"
        self._tips = shelf.get(source.owner_id) or {}

    def has_any(self) -> bool:
        return self._key in self._tips

    def replaceable(self) -> str | None:
        """None where HEAD holds all of the last push."""
        source, head = self._source, self._source.task.head
        tip = self._pushed_by_hand() or self._tips.get(self._key)
        if tip is None or tip == head:
            return None
        is_known = ask_git(source.checkout.path, "cat-file", "-e", tip, ok_codes=(0, 1)).code == 0
        return None if is_known and merge_base(source.reader, tip, head) == tip else tip

    def add(self) -> None:
        self._shelf.put(self._source.owner_id, self._tips | {self._key: self._source.task.head})
        self._shelf.drop_oldest()

    def _pushed_by_hand(self) -> str | None:
        """Git notes each push in the reflog of its copy of the remote's branch. A fetch there proves nothing."""
        source, ref = self._source, BRANCHES + self._to.branch
        common_dir, copy = source.checkout.common_dir, copy_of(self._to.remote, ref, source.settings)
        entries = read_reflog(common_dir, copy) if copy else []
        pushed = next((entry.new for entry in reversed(entries) if entry.message == PUSHED), None)
        held = read_reflog(common_dir, ref) if pushed else []
        # If the task is on another host, a branch of its name here is its own only where a pull put it.
        own = {entry.new for entry in held if not source.is_fetched or entry.message == PULLED}
        return pushed if pushed in own else None
