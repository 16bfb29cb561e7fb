"""Work that `git status` does not show. It is counted alike before a delete and in the trash."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from stead.hostnode.git.command import GitResult, Lane
from stead.hostnode.git.operation_state import REBASE_FOLDERS, state_text
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS
from stead.hostnode.git.sent_copies import SENT
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.links import submodule_dirs
from stead.messages.errors import GitFailed

HOLDERS = {
    "--branches": BRANCHES,
    "--tags": TAGS,
    "--remotes": REMOTES,
    f"--glob={SENT}*": SENT,
}  # the refs that are a home for a commit
NAMES_ONLY = ("--name-only", "--no-renames", "--ignore-submodules")
_EDITS = ("diff-files", "-z", "--numstat", "--no-renames", "--ignore-submodules")
# Git looks at a file marked assume-unchanged or skip-worktree only in an index that lacks the mark.
_OVERLOOKED = re.compile(rb"\n[a-zS] (.*)")
_MODE_ENDINGS = (rb"\x81[\xa4\xed]", rb"\xa0\0")  # a search that began at their two zero bytes would be slow
_PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false")


def count_unheld(
    common_dir: Path, tips: Iterable[str], doomed_branches: Iterable[str] = (), env: Mapping[str, str] | None = None
) -> int:
    """The commits that no branch, tag or remote holds once those branches are gone."""
    # The exclusions are patterns, but no branch's name has a character that is special in one.
    holders = (*(f"--exclude={name}" for name in doomed_branches), *HOLDERS)
    return int(plumb(common_dir, "rev-list", "--count", *tips, "--not", *holders, "--", env=env).text)


def count_inner_commits(admin_dir: Path, common_dir: Path, clones: Iterable[Path], *, lands: bool = False) -> int:
    """Those that only the worktree's submodules have, or the repositories among its files.

    If its HEAD `lands`, the commits that this names for the submodules are kept.
    """
    count, modules = 0, [*submodule_dirs(admin_dir)]
    landing = _gitlinks(admin_dir) if lands and modules else []
    for module in modules:
        if landing and _in(module)("rev-parse", "HEAD", ok_codes=None).text in landing:
            landing += _gitlinks(module)
        original = common_dir / module.relative_to(admin_dir)  # the main checkout's, which it was cloned from
        held = _in(original)("rev-list", "--no-walk", "--all").text.split() if (original / "HEAD").is_file() else []
        count += _count_unpushed(module, [*held, *landing])
    for clone in clones:
        with suppress(GitFailed):  # not every folder of that name is a repository
            count += _count_unpushed(clone, [])
    return count


def may_overlook_files(admin_dir: Path, id_bytes: int) -> bool:
    """Far quicker than a listing of the index, which is all that a chance match costs."""
    # An entry has its mode, 12 bytes, its id and then its flags. The top two are assume-valid and extended.
    rest = rb"(?<=\0\0..).{%d}[\x40-\xff]" % (12 + id_bytes)
    indexes = map(read_if_there, (admin_dir / "index", *admin_dir.glob("sharedindex.*")))
    return any(re.search(mode + rest, index, re.DOTALL) for index in indexes for mode in _MODE_ENDINGS)


class WorkFiles:
    """The files of a checkout, wherever they and its admin folder lie now."""

    def __init__(self, checkout: Path, admin_dir: Path, env: Mapping[str, str] | None = None) -> None:
        self._admin_dir = admin_dir
        self._places = {"GIT_DIR": str(admin_dir), "GIT_WORK_TREE": str(checkout), **(env or {})}
        self._ask = partial(plumb, checkout, env=self._places, lane=Lane.OBSERVE)

    def names(self, command: str, *args: str) -> set[str]:
        return set(self._ask(command, "-z", *args).fields)

    def edited(self) -> set[str]:
        return _paths(self._ask(*_EDITS))

    def autostashed(self) -> set[str]:
        stashes = [state_text(self._admin_dir / folder / "autostash") for folder in REBASE_FOLDERS]
        if (self._admin_dir / "MERGE_HEAD").exists():
            stashes.append(self._ask("rev-parse", "--verify", "--quiet", "MERGE_AUTOSTASH", ok_codes=(0, 1)).text)
        comparing = ("diff-tree", "-r", *NAMES_ONLY, "--end-of-options")
        return {name for stash in stashes if stash for name in self.names(*comparing, f"{stash}^", stash)}

    def overlooked_edits(self) -> set[str]:
        overlooked = _OVERLOOKED.findall(b"\n" + self._ask("ls-files", "--stage", "-v").stdout)
        if not overlooked:
            return set()
        with tempfile.TemporaryDirectory(prefix="stead-index-") as scratch:
            on_scratch = partial(self._ask, *_PLAIN_INDEX, env=self._places | {"GIT_INDEX_FILE": f"{scratch}/index"})
            on_scratch("update-index", "--index-info", lines=map(os.fsdecode, overlooked))
            return _paths(on_scratch(*_EDITS, "--diff-filter=d"))


def _in(git_dir: Path) -> Callable[..., GitResult]:
    """Git will not start in a repository whose `core.worktree` is gone."""
    return partial(plumb, git_dir, env={"GIT_WORK_TREE": str(git_dir)})


def _gitlinks(git_dir: Path) -> list[str]:
    entries = _in(git_dir)("ls-tree", "-r", "-z", "--full-tree", "HEAD").fields
    return [entry.split()[2] for entry in entries if entry.startswith("160000 ")]


def _count_unpushed(git_dir: Path, held_elsewhere: list[str]) -> int:
    # A shallow submodule's commit is fetched by its id, and no remote branch leads to it.
    unpushed = ("--count", "--ignore-missing", "--stdin", "--all", "--not", "--remotes", "--tags", "FETCH_HEAD", "--")
    return int(_in(git_dir)("rev-list", *unpushed, lines=(f"^{commit}" for commit in held_elsewhere)).text)


def _paths(numstat: GitResult) -> set[str]:
    return {line.split("\t", 2)[2] for line in numstat.fields}
