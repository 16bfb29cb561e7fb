"""From a store's name to its git folders, and the commits that a repository's submodules are at."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.callers.acting import masked
from stead.hostnode.creation.submodules import declared, module_folders
from stead.hostnode.git.checkout import Checkout, checkout_at, linked_admin_dirs
from stead.hostnode.git.command import git
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import reading
from stead.hostnode.transfers.objects import run
from stead.messages.errors import BadMessage, TooLarge
from stead.messages.starting import MAX_COMMITS
from stead.messages.transfers import MAX_SUBMODULES, Submodule

AWAITS_LAYOUT = "stead-awaits-layout"  # a file in a git folder that a transfer has begun

_SEARCHED_TIPS = 16
_SEARCHED_COMMITS = 2000
_GITLINK = re.compile(r":\d+ 160000 \w+ (\w+) \w+")


class Copies(NamedTuple):
    """Each worktree has its own copy of a submodule, and a commit may be in any. The main checkout's is first."""

    checkouts: list[Checkout]

    @property
    def git_dirs(self) -> list[Path]:
        return list(dict.fromkeys(checkout.common_dir for checkout in self.checkouts))

    @property
    def git_dir(self) -> Path:
        return self.checkouts[0].common_dir

    @property
    def env(self) -> dict[str, str]:
        return reading(*(git_dir / "objects" for git_dir in self.git_dirs[1:]))

    def may_have_submodules(self) -> bool:
        return any((each.path / ".gitmodules").is_file() for each in self.checkouts) or any(
            (admin_dir / "modules").is_dir() for admin_dir in self._admin_dirs()
        )

    def submodule(self, name: str) -> "Copies":
        folders = [folder for admin_dir in self._admin_dirs() for folder in module_folders(admin_dir, name)]
        whole = (folder for folder in folders if (folder / "HEAD").is_file() and not (folder / AWAITS_LAYOUT).exists())
        stored = [Checkout(folder, folder, folder) for folder in whole]
        return Copies([*filter(None, (_checked_out(each, name) for each in self.checkouts)), *stored])

    def receiving_submodule(self, name: str, object_format: str | None) -> "Copies":
        """The main checkout's copy alone. With a format it is begun if there is none."""
        main = self.checkouts[0]
        if checkout := _checked_out(main, name):
            return Copies([checkout])
        if not (folders := module_folders(main.admin_dir, name)):
            raise BadMessage(f"{name[:200]!r} is not a safe name for a submodule.", hint="")
        folder = next((folder for folder in folders if (folder / "HEAD").is_file()), folders[0])
        if not (folder / "HEAD").is_file():
            if object_format is None or os.path.lexists(folder):
                raise BadMessage(f"{folder} cannot hold the submodule {name[:200]!r}.", hint="")
            begin(folder, object_format)
        return Copies([Checkout(folder, folder, folder)])

    def submodules_at(self, tips: Sequence[str], revisions: Sequence[str]) -> list[Submodule]:
        """With the commits that the tips and the newest of `revisions` name, as far as they are here."""
        if not self.may_have_submodules():
            return []
        tips = tips[:_SEARCHED_TIPS]
        files = look_up(self.git_dir, (f"{tip}:.gitmodules" for tip in tips), self.env).values()
        blobs = dict.fromkeys(file.oid for file in files)
        names = {path: name for oid in blobs for name, path in declared(self.git_dir, oid, self.env).items()}
        if len(names) > MAX_SUBMODULES:
            raise TooLarge(f"{self.git_dir} has more than {MAX_SUBMODULES} submodules, which is the limit.", hint="")
        named: dict[str, dict[str, None]] = {}
        for path, commit in self._gitlinks(tips, revisions, [*names]) if names else ():
            if path in names:
                named.setdefault(names[path], {})[commit] = None
        found = []
        for name, commits in named.items():
            copies = self.submodule(name)
            if copies.checkouts and (here := look_up(copies.git_dir, commits, copies.env)):
                found.append(Submodule(name, [*here][: MAX_COMMITS // len(named)]))
        return found

    def _gitlinks(self, tips: Sequence[str], revisions: Sequence[str], paths: list[str]) -> Iterator[tuple[str, str]]:
        env = self.env | {"GIT_LITERAL_PATHSPECS": "1"}
        paths = [path for path in paths if path and not path.startswith("/") and ".." not in path.split("/")]
        for tip in tips:
            for entry in run(self.git_dir, "ls-tree", "-z", tip, "--", *paths, env=env, ok_codes=None).fields:
                if entry.startswith("160000 "):
                    facts, _, path = entry.partition("\t")
                    yield path, facts.split()[2]
        commits = run(self.git_dir, "rev-list", f"-{_SEARCHED_COMMITS}", "--stdin", lines=revisions, env=env).stdout
        asked = ("diff-tree", "--stdin", "-z", "-r", "-m", "--root", "--no-commit-id", "--ignore-submodules=none")
        changes = run(self.git_dir, *asked, "--", *paths, stdin=commits, env=env).fields
        for change, path in zip(changes[::2], changes[1::2], strict=True):
            if link := _GITLINK.fullmatch(change):
                yield path, link[1]

    def _admin_dirs(self) -> list[Path]:
        return [each for git_dir in self.git_dirs for each in (git_dir, *linked_admin_dirs(git_dir))]


def begin(git_dir: Path, object_format: str) -> None:
    """It appears whole or not at all."""
    git_dir.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".stead-", dir=git_dir.parent) as folder:
        git(Path(folder), "init", "--quiet", f"--object-format={object_format}", ".")
        Path(folder, ".git", AWAITS_LAYOUT).touch(masked(0o666))
        Path(folder, ".git").rename(git_dir)


def _checked_out(outer: Checkout, name: str) -> Checkout | None:
    if outer.is_bare or not (outer.path / ".gitmodules").is_file() or not (path := declared(outer.path).get(name)):
        return None
    found = checkout_at(outer.path / path)
    # A bare one would be among the project's files, with a stranger's settings.
    return found if found and not found.is_bare and outer.path in found.path.parents else None
