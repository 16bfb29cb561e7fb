"""From what a user calls a base to a commit, fetched if need be."""

import re
from typing import NamedTuple

from stead.hostnode.creation.refreshing import Followed
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.default_branch import remote_names
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS, RefReader
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.observation.operations import Operation, operation_in
from stead.messages.errors import Ambiguous, GitFailed, SteadError, TimedOut, TooLarge, UnknownRef
from stead.messages.hints import pasteable, quoted
from stead.messages.workspace import ref_part

_MAX_BASE_CHARS = 1000
_ASK_TIMEOUT_S = 30
_GLANCE_TIMEOUT_S = 3
_REFRESH_TIMEOUT_S = 15  # there is a copy to fall back on
_FETCH_TIMEOUT_S = 1800
_SYMBOLIC_HEAD = re.compile(r"^ref: refs/heads/(.+)\tHEAD$", re.MULTILINE)
_SHORT_ID = re.compile(r"[0-9a-f]{7,}")


class Base(NamedTuple):
    name: str  # a full ref name, or the commit
    commit: str
    start: str  # what git is given, and writes in the new branch's reflog


class RemoteBranch(NamedTuple):
    remote: str
    branch: str

    @property
    def copy(self) -> str:
        """The ref that follows it here."""
        return f"{REMOTES}{self.remote}/{self.branch}"

    @property
    def followed(self) -> Followed:
        return Followed(self.remote, BRANCHES + self.branch, self.copy)


class Bases:
    def __init__(self, repository: Checkout, reader: RefReader, here: Checkout) -> None:
        """HEAD, and all else that each checkout has its own of, are those of `here`."""
        self._repository = repository
        self._here = here
        self._reader = reader

    def remotes(self) -> list[str]:
        return remote_names(self._reader.settings())

    def head(self) -> Base:
        branch, commit = self._reader.head(self._here)
        if commit is None:
            raise UnknownRef(
                f"{self._here.path} has no commits yet on {branch}, so a worktree has nothing to start from.",
                hint=f"git -C {quoted(self._here.path)} commit --allow-empty -m 'First commit'",
            )
        name = BRANCHES + branch if branch else commit
        return Base(name, commit, "HEAD" if self._here == self._repository else name)

    def operation(self) -> Operation | None:
        return operation_in(self._here)

    def find(self, text: str) -> Base | None:
        """Among what the repository has. As in git, a branch of one remote can go by its own name."""
        if len(text) > _MAX_BASE_CHARS:
            raise TooLarge(f"A base may have {_MAX_BASE_CHARS} characters, and this one has {len(text)}.")
        if not text or text.startswith(("-", "^")) or "\0" in text:
            raise self.unknown(text)
        if text in ("HEAD", "@"):
            return self.head()
        if base := self._ref(text):
            return base
        if commit := self._commit(text):
            return self._ref(text) or Base(commit, commit, commit)  # a fetch may have made the ref just now
        return self.remote_branch(text)

    def remote_branch(self, branch: str) -> Base | None:
        tips = {name: self._reader.resolve(f"{REMOTES}{name}/{branch}") for name in self.remotes()}
        holders = [(remote, tip) for remote, tip in tips.items() if tip]
        if not holders:
            return None
        remote, tip = holders[0]
        if len(holders) > 1 and remote != (self._reader.config("checkout.defaultremote") or "origin"):
            raise Ambiguous(
                f"Several remotes have a branch {branch}: {', '.join(name for name, _ in holders)}.",
                hint=pasteable("stead new NAME", branch=f"{remote}/{branch}"),
            )
        return Base(f"{REMOTES}{remote}/{branch}", tip, f"{REMOTES}{remote}/{branch}")

    def split_remote(self, text: str) -> RemoteBranch | None:
        """`origin/main` as the remote and its branch."""
        name = text.removeprefix("refs/").removeprefix("remotes/")
        remote = max((remote for remote in self.remotes() if name.startswith(f"{remote}/")), key=len, default=None)
        return RemoteBranch(remote, name[len(remote) + 1 :]) if remote else None

    def fetch(self, text: str) -> Base:
        """Asks the remote that the text names, or else each in turn."""
        name = ref_part(text)
        steps = text.removeprefix(name)
        if steps and self.find(name):  # such as HEAD~99, which no remote can help with
            raise self.unknown(text)
        named = self.split_remote(name)
        failures: list[SteadError] = []
        for remote, wanted in [named] if named else [(remote, name) for remote in self.remotes()]:
            try:
                fetched = self._fetch_from(remote, wanted)
            except (GitFailed, TimedOut) as failure:
                failures.append(failure)
                continue
            if base := fetched and self.find(fetched + steps):
                return base
        raise failures[0] if failures else self.unknown(text)

    def is_worth_asking_for(self, branch: str) -> bool:
        """Whether a remote may have a branch that is unknown here."""
        if self._reader.resolve(BRANCHES + branch):
            return False
        if named := self.split_remote(branch):
            return not self._reader.resolve(named.copy)
        return bool(self.remotes()) and not self.remote_branch(branch)

    def require_offered(self, named: RemoteBranch) -> RemoteBranch:
        if not self._is_offered(named, _ASK_TIMEOUT_S):
            raise UnknownRef(
                f"The remote {named.remote} has no branch {named.branch}. "
                "For a new branch of the whole name, give --base.",
                hint=pasteable("stead new NAME", branch=named.branch),
            )
        return named

    def is_offered_at_a_glance(self, wanted: RemoteBranch) -> bool:
        return self._is_offered(wanted, _GLANCE_TIMEOUT_S)

    def head_of(self, remote: str) -> RemoteBranch | None:
        """The branch that a clone of it would check out."""
        asked = ("ls-remote", "--symref", "--", remote, "HEAD")
        listing = git(self._repository.path, *asked, lane=Lane.EXTERNAL, timeout_s=_REFRESH_TIMEOUT_S)
        return RemoteBranch(remote, found[1]) if (found := _SYMBOLIC_HEAD.search(listing.text)) else None

    def copy_for_base(self, text: str) -> Followed | None:
        """The remote's branch that a base such as `origin/main`, `origin~2` or `@{upstream}` counts from."""
        name = ref_part(text)
        if "@{" in name and self.find(name):
            name = self._parse(name, "--symbolic-full-name") or ""
        base = self.find(name) if name and name not in ("HEAD", "@") else None
        return (
            self.followed(self._reader.target(base.name) or base.name)
            if base and base.name.startswith(REMOTES)
            else None
        )

    def copy_for_branch(self, branch: str) -> Followed | None:
        """The remote's branch that a local one of this name would be made from."""
        if self._reader.resolve(BRANCHES + branch):
            return None
        if (named := self.split_remote(branch)) and self._reader.resolve(named.copy):
            return self.followed(named.copy)
        return self.followed(base.name) if (base := self.remote_branch(branch)) else None

    def followed(self, copy: str) -> Followed | None:
        """By the remotes' refspecs, of which the narrowest counts, and else by its name."""
        settings, found = self._reader.settings(), []
        for remote in self.remotes():
            for refspec in settings.get(f"remote.{remote}.fetch", []):
                source, _, destination = refspec.removeprefix("+").partition(":")
                if match := re.fullmatch("(.*)".join(map(re.escape, destination.split("*"))), copy):
                    found.append(
                        (len(destination), Followed(remote, source.replace("*", "".join(match.groups())), copy))
                    )
        if found:
            return max(found, key=lambda each: each[0])[1]
        return named.followed if (named := self.split_remote(copy)) else None

    def refresh(self, wanted: Followed) -> None:
        self._fetch(wanted.remote, f"+{wanted.source}:{wanted.copy}", timeout_s=_REFRESH_TIMEOUT_S)

    def fetch_branch(self, wanted: RemoteBranch) -> None:
        if not self._reader.resolve(wanted.copy):
            self._fetch(wanted.remote, f"{BRANCHES}{wanted.branch}:{wanted.copy}")

    def unknown(self, text: str) -> UnknownRef:
        return UnknownRef(
            f"{self._repository.path} has no branch, tag or commit {text[:200]!r}, and none could be fetched.",
            hint=f"git -C {quoted(self._repository.path)} branch --all",
        )

    def _ref(self, text: str) -> Base | None:
        """In the order of gitrevisions(7)."""
        names = (text, f"refs/{text}", f"refs/tags/{text}", BRANCHES + text, REMOTES + text, f"{REMOTES}{text}/HEAD")
        refs = [(name, target) for name in names if (target := self._reader.resolve(name))]
        if not refs:
            return None
        name, target = refs[0]
        commit = target if name.startswith((BRANCHES, REMOTES)) else self._commit(target)
        return Base(name, commit, text if len(refs) == 1 else name) if commit else None

    def _fetch_from(self, remote: str, wanted: str) -> str | None:
        """Returns what it is called here."""
        if OBJECT_ID.fullmatch(wanted):
            return wanted if self._fetch(remote, wanted, required=False) or self._fetch(remote) else None
        offered = self._offered(remote, wanted, _ASK_TIMEOUT_S)
        for name in (BRANCHES + wanted, f"refs/tags/{wanted}", f"refs/{wanted}", wanted):
            if name.startswith("refs/") and name in offered:
                local = f"{REMOTES}{remote}/{name.removeprefix(BRANCHES)}" if name.startswith(BRANCHES) else name
                kept = name.startswith((BRANCHES, TAGS))
                self._fetch(remote, f"{name}:{local}" if kept else name)
                return local if kept else offered[name]
        return wanted if _SHORT_ID.fullmatch(wanted) and self._fetch(remote) else None

    def _is_offered(self, wanted: RemoteBranch, timeout_s: float) -> bool:
        return BRANCHES + wanted.branch in self._offered(wanted.remote, BRANCHES + wanted.branch, timeout_s)

    def _offered(self, remote: str, pattern: str, timeout_s: float) -> dict[str, str]:
        # A server leaves refs out of its answer for this option only, and never for the pattern.
        only = ("--heads",) if pattern.startswith(BRANCHES) else ()
        listing = git(
            self._repository.path, "ls-remote", *only, "--", remote, pattern, lane=Lane.EXTERNAL, timeout_s=timeout_s
        )
        return {name: target for target, _, name in (line.partition("\t") for line in listing.text.split("\n"))}

    def _fetch(self, remote: str, *refspecs: str, required: bool = True, timeout_s: float = _FETCH_TIMEOUT_S) -> bool:
        options = ("--quiet", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--no-prune")
        result = git(
            self._repository.path,
            *("fetch", *options, "--", remote, *refspecs),
            lane=Lane.EXTERNAL,
            timeout_s=timeout_s,
            ok_codes=(0,) if required else None,
            locks=Locks.on(self._repository.common_dir, *(each.split(":")[1] for each in refspecs if ":" in each)),
        )
        return result.code == 0

    def _commit(self, text: str) -> str | None:
        # In two steps, because `:/words` would take a suffix for more words.
        target = text if OBJECT_ID.fullmatch(text) else self._parse(text)
        return target and self._parse(f"{target}^{{commit}}")

    def _parse(self, text: str, *options: str) -> str | None:
        result = git(
            self._here.path, "rev-parse", "--verify", "--quiet", *options, "--end-of-options", text, ok_codes=None
        )
        return result.text if result.code == 0 else None
