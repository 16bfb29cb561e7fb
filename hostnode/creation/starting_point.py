"""Where one create starts: found, made current, and with a note on each way in which it may not be what was meant."""

import time
from contextlib import suppress
from functools import partial

from stead.hostnode.creation.bases import Base, Bases, RemoteBranch
from stead.hostnode.creation.refreshing import Followed, Refreshes
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.default_branch import default_branch, upstream_of
from stead.hostnode.git.reader import BRANCHES, RefReader, short_name
from stead.hostnode.git.reflog import read_reflog
from stead.messages.errors import BranchClash, GitFailed, SteadError, TimedOut, UnknownRef
from stead.messages.hints import quoted
from stead.messages.quantities import counted, duration
from stead.messages.workspace import CreateFromSent, CreatePlan, CreateWorktree, ref_part

_COMPARE_HINT = "stead branch ls"


class StartingPoint:
    """Its steps come in the order in which they are written. Each that may wait for a remote has a test before it."""

    def __init__(self, verb: CreateWorktree, repository: Checkout, reader: RefReader, bases: Bases) -> None:
        self.base: Base | None = None
        self._verb = verb
        self._repository = repository
        self._reader = reader
        self._bases = bases
        self._branch = verb.spec.branch and verb.spec.branch.removeprefix(BRANCHES)
        self._text = verb.spec.base
        self._asked_s = time.monotonic()
        self._wants_default = verb.spec.from_default_branch and self._text is None
        self._pushed: RemoteBranch | None = None
        self._notes: list[str] = []
        is_open = not isinstance(verb, CreateFromSent)
        for_branch = bases.copy_for_branch(self._branch) if self._branch and is_open else None
        for_base = bases.copy_for_base(self._text) if self._text and is_open else None
        self._followed = [each for each in dict.fromkeys((for_branch, for_base)) if each]

    @property
    def needs_refresh(self) -> bool:
        return self._verb.fetch and bool(self._followed or (self._wants_default and self._bases.remotes()))

    def refresh(self, refreshes: Refreshes) -> None:
        for wanted in self._followed:
            if failure := self._refresh(refreshes, wanted):
                self._note_old_copy(wanted.copy, failure)
        if self._wants_default:
            self._refresh_default(refreshes)

    def find(self) -> None:
        if self._wants_default and self._text is None and (default := default_branch(self._reader)):
            self._text = default.remote or default.local
            if default.is_guess:
                self._notes.append(f"Nothing names a default branch, so the main checkout's {default.name} stood in.")
        if not self._verb.fetch:
            for wanted in self._followed:
                self._note_old_copy(wanted.copy, None)
        self.base = None if self._text is None else self._bases.find(self._text)
        if not self._verb.fetch and (lacking := self._lacking()):
            raise UnknownRef(
                f"{self._repository.path} has no branch, tag or commit {lacking[:200]!r}, and fetching is off.",
                hint=f"git -C {quoted(self._repository.path)} fetch",
            )

    @property
    def needs_asking(self) -> bool:
        """A base asks for a new branch."""
        is_open = self._verb.fetch and self._text is None
        return bool(is_open and self._branch and self._bases.is_worth_asking_for(self._branch))

    def ask(self) -> None:
        """A name such as `origin/topic` must be there. Any other may be new, so a silent remote is passed over."""
        assert self._branch
        if named := self._bases.split_remote(self._branch):
            self._pushed = self._bases.require_offered(named)
            return
        likeliest = RemoteBranch(self._bases.remotes()[0], self._branch)
        try:
            self._pushed = likeliest if self._bases.is_offered_at_a_glance(likeliest) else None
        except (GitFailed, TimedOut) as failure:
            self._notes.append(
                f"The remote {likeliest.remote} could not be asked whether it has a branch {self._branch}, "
                f"so this is a new one. {_first_line(failure)}"
            )

    def fall_back_on(self, usual_base: str | None) -> bool:
        """Whether the project's usual base applies, as it does to a new branch. The steps then begin again."""
        if usual_base is None or self._text is not None or self._pushed:
            return False
        if self._branch and (self._reader.resolve(BRANCHES + self._branch) or self._followed):
            return False
        self._text, self._wants_default = usual_base, False
        self._followed = [each for each in [self._bases.copy_for_base(usual_base)] if each]
        return True

    @property
    def needs_fetch(self) -> bool:
        return bool(self._pushed or (self._text and not self.base))

    def fetch(self) -> None:
        """What the repository lacks altogether, however long that takes."""
        if self._pushed:
            self._bases.fetch_branch(self._pushed)
        if self._text:
            try:
                self.base = self._bases.find(self._text) or self._bases.fetch(self._text)
            except UnknownRef:
                if (name := ref_part(self._text).removeprefix(BRANCHES)) in self._verb.callers_tips:
                    raise UnknownRef(_only_the_caller_has(name), hint=_COMPARE_HINT) from None
                raise

    def notes_on(self, plan: CreatePlan, base: Base | None) -> list[str]:
        """Refuses a new branch that would only share its name with the one that the caller has."""
        notes = list(self._notes)
        for name, tip in self._verb.callers_tips.items():
            if name == self._branch and plan.start and not plan.track and plan.commit != tip and not self.base:
                raise BranchClash(
                    f"{_only_the_caller_has(name)} For an unrelated branch of that name, give --base.",
                    hint=_COMPARE_HINT,
                )
            here = plan.commit if name == self._branch else (found := self._bases.find(name)) and found.commit
            if here and here != tip:
                notes.append(f"The host's {name} was at {here[:8]}, and yours at {tip[:8]}{self._gap(here, tip)}.")
        is_from_detached_head = base and base.name == base.commit and ref_part(self._text or "HEAD") in ("HEAD", "@")
        if is_from_detached_head and (operation := self._bases.operation()):
            notes.append(f"HEAD was where an unfinished {operation.name} had stopped, and this started from there.")
        local = base.name if base else None if plan.start else BRANCHES + plan.branch
        return [*notes, *self._lag_of(local.removeprefix(BRANCHES))] if local and local.startswith(BRANCHES) else notes

    def _lacking(self) -> str | None:
        if self._text is not None:
            return None if self.base else self._text
        names_a_remote = self._branch and self._bases.split_remote(self._branch)
        return (
            self._branch if self._branch and names_a_remote and self._bases.is_worth_asking_for(self._branch) else None
        )

    def _refresh(self, refreshes: Refreshes, wanted: Followed) -> GitFailed | TimedOut | None:
        return refreshes.refresh(wanted, self._asked_s, partial(self._bases.refresh, wanted))

    def _refresh_default(self, refreshes: Refreshes) -> None:
        """The remote is asked for its own HEAD only if nothing here names a branch that it still has."""
        default, remote = default_branch(self._reader), self._bases.remotes()[0]
        failure: GitFailed | TimedOut | None = None
        if default and not default.is_guess:
            known = self._bases.followed(default.remote) if default.remote else None
            wanted = known or RemoteBranch(remote, default.name).followed
            if (failure := self._refresh(refreshes, wanted)) is None:
                self._text = wanted.copy
                return
        if not isinstance(failure, TimedOut):
            try:
                if (head := self._bases.head_of(remote)) and not (failure := self._refresh(refreshes, head.followed)):
                    self._text = head.copy
                    return
            except (GitFailed, TimedOut) as error:
                failure = failure or error
        if default and failure:
            self._note_old_copy(default.remote or BRANCHES + default.name, failure)

    def _note_old_copy(self, ref: str, failure: SteadError | None) -> None:
        entries = read_reflog(self._repository.common_dir, ref)
        if entries:
            age = f"was last updated {duration(time.time() - entries[-1].time_s)} earlier"
        else:  # a clone writes no reflog for the branches that it brings
            asked = ("rev-list", "--no-walk", "--timestamp", "--end-of-options", ref, "--")
            made_s = int(ask_git(self._repository.path, *asked).text.split()[0])
            age = f"had no commit from the last {duration(time.time() - made_s)}"
        what = "could not be fetched" if failure else "was not fetched"
        why = f" {_first_line(failure)}" if failure else ""
        self._notes.append(f"{short_name(ref)} {what}, and the copy that was used {age}.{why}")

    def _lag_of(self, branch: str) -> list[str]:
        upstream = upstream_of(branch, self._reader.settings())
        tip, upstream_tip = self._reader.resolve(BRANCHES + branch), upstream and self._reader.resolve(upstream)
        if upstream and tip and upstream_tip and (behind := self._reader.ahead_behind(tip, upstream_tip)[1]):
            return [f"{branch} was {counted(behind, 'commit')} behind its upstream, {short_name(upstream)}."]
        return []

    def _gap(self, here: str, callers: str) -> str:
        with suppress(GitFailed):  # this repository has never seen the caller's commit
            ahead, behind = self._reader.ahead_behind(here, callers)
            if not behind:
                return f", {counted(ahead, 'commit')} earlier"
        return ", with commits that this worktree lacks"


def _only_the_caller_has(branch: str) -> str:
    return (
        f"Your machine has a branch {branch}, but the host lacks it and could not fetch it. "
        "Push it to a remote that both use, and try again."
    )


def _first_line(failure: SteadError) -> str:
    return failure.message.partition("\n")[0]
