"""A checkout whose commits are about to change, and git as its user would run it there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from stead.hostnode.callers.acting import expand_home
from stead.hostnode.creation.hooks import is_put_off
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import GitResult, Lane, ask_git, git, nul_ended
from stead.hostnode.git.fork_point import Line, base_lines
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import Profile
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.config import Settings, is_true, last_value
from stead.hostnode.git.readers.parsing import parse_config
from stead.hostnode.observation.operations import operation_in
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import NotReady
from stead.messages.hints import quoted
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import WorkspaceKind


class Worktree:
    """`branch` and `head` are as they were found. It refuses one in which a rebase or the like is under way.

    With `may_be_stopped` it takes a rebase or merge, which is then its `operation`.
    """

    def __init__(self, catalog: Catalog, workspace_id: str, *, may_be_stopped: bool = False) -> None:
        self.id = workspace_id
        self.record = catalog.record(workspace_id)
        self.checkout: Checkout = catalog.checkout(workspace_id)
        self.path = self.checkout.path
        self.reader = catalog.reader(self.checkout.common_dir)
        self.guard: Sequence[int] = ()
        if self.checkout.is_bare:
            raise NotReady(f"{self.path} is a bare repository, which has no files.")
        if self.record.status is not WorkspaceStatus.READY:
            raise NotReady(f"The {self.record.kind} at {self.path} is not ready: it is {self.record.status}.")
        operation = operation_in(self.checkout)
        self.operation = operation.name if operation else None
        if self.operation not in (None, "rebase", "merge"):
            raise NotReady(
                f"A git {self.operation} is under way in {self.path}. Finish or abort it first.",
                hint=self.hint("status"),
            )
        if self.operation and not may_be_stopped:
            raise NotReady(
                f"A git {self.operation} is under way in {self.path}. Solve its conflicts, and finish it first.",
                hint=self.hint_to_go_on,
            )
        self.branch, head = self.reader.head(self.checkout)
        if head is None:
            raise NotReady(f"{self.path} has no commits yet.", hint=self.hint("status"))
        self.head = head

    @property
    def ref(self) -> str:
        return BRANCHES + self.branch if self.branch else "HEAD"

    @property
    def head_locks(self) -> Locks:
        return Locks.on_head(self.checkout, *([self.ref] if self.branch else []))

    @property
    def awaits_approval(self) -> bool:
        """It holds outside code, which even the user's own hooks might run."""
        return is_put_off(self.checkout)

    @cached_property
    def settings(self) -> Settings:
        """Its own, which may differ from the repository's by `config.worktree` or an include for one branch."""
        shared = self.reader.settings()
        if not any(key.startswith(("includeif.", "extensions.worktreeconfig")) for key in shared):
            return shared
        settings: Settings = {}
        for entry in parse_config(self.ask("config", "--list", "--show-origin", "-z").stdout):
            settings.setdefault(entry.key, []).append(entry.value)
        return settings

    def base_lines(self) -> list[Line]:
        return base_lines(self.reader, self.branch, self.record.base)

    def setting(self, key: str) -> str | None:
        return last_value(self.settings, key)

    def is_on(self, key: str) -> bool:
        return is_true(self.settings, key)

    def attribute(self, name: str, paths: Collection[str]) -> dict[str, str]:
        fields = self.git("check-attr", "-z", "--stdin", name, stdin=nul_ended(paths)).fields if paths else []
        return dict(zip(fields[::3], fields[2::3], strict=True))

    @property
    def hooks_folder(self) -> Path:
        configured = self.setting("core.hooksPath")
        return self.path / expand_home(configured) if configured else self.checkout.common_dir / "hooks"

    @contextmanager
    def guarded_by(self, guard: Sequence[int]) -> Iterator[None]:
        """Each git meanwhile inherits it."""
        self.guard = guard
        try:
            yield
        finally:
            self.guard = ()

    def hint(self, words: str) -> str:
        return f"git -C {quoted(self.path)} {words}"

    @property
    def hint_to_go_on(self) -> str:
        """From a conflict that was solved."""
        is_updatable = self.record.kind is WorkspaceKind.WORKTREE
        return f"stead update {self.id[:8]} --resolve" if is_updatable else self.hint("status")

    def ask(self, *args: str, env: Mapping[str, str] | None = None, ok_codes: Sequence[int] = (0,)) -> GitResult:
        return ask_git(self.path, *args, env=env, ok_codes=ok_codes)

    def git(
        self,
        *args: str | Path,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok_codes: Sequence[int] | None = (0,),
        locks: Locks | None = None,
    ) -> GitResult:
        """For a command that may wait for a hook, a filter, a signature or a network.

        No hook runs in code that awaits approval, so `require_approved` must come first for those that may refuse.
        """
        return git(
            self.path,
            *args,
            profile=Profile(runs_hooks=not self.awaits_approval),
            lane=Lane.EXTERNAL,
            stdin=stdin,
            env=env,
            ok_codes=ok_codes,
            locks=locks,
            pass_fds=self.guard,
        )
