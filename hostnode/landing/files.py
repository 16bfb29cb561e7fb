"""Takes a checkout's files from one commit to another, and back from wherever that had got to.

Git works on a draft of the index here, so the real one says until the end what the files were.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import GitResult, Lane, failure, git, nul_ended
from stead.hostnode.git.profiles import ORDINARY, Profile
from stead.hostnode.git.readers.parsing import parse_status
from stead.hostnode.git.tree_changes import Change, changes_between, in_the_way
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.observation.scope import ancestors_of
from stead.messages.errors import InTheWay
from stead.messages.hints import quoted
from stead.messages.quantities import some_of

_DRAFT = "stead-next-index"
_TAKING_BACK = Profile(("core.splitIndex=false",), is_cancellable=False, runs_hooks=False)


class FileMove:
    """The caller holds the checkout's index lock. Each git inherits `guard`."""

    def __init__(self, checkout: Checkout, old: str, new: str, guard: Sequence[int]) -> None:
        self._root = checkout.path
        self._index, self._draft = checkout.admin_dir / "index", checkout.admin_dir / _DRAFT
        self._old, self._new = old, new
        self._guard = guard

    def write_files(self) -> None:
        """Only where they are as the old commit has them. Anything else in the way raises before a file is written."""
        self._refuse(in_the_way(self._root, self._changes))
        self._copy_index()
        held = (path for path, change in self._changes.items() if change.old.exists)
        if not all(os.path.lexists(self._root / path) for path in held):  # git would overlook that one was deleted
            self._refuse(self._edited())
        arguments = ("read-tree", "-m", "-u", "--no-recurse-submodules", self._old, self._new)
        if (result := self._on_draft(*arguments, ok_codes=None)).code and b"not uptodate" in result.stderr:
            self._refuse(self._edited())
            self._on_draft("update-index", "-q", "--refresh", ok_codes=None)  # it was only touched
            result = self._on_draft(*arguments, ok_codes=None)
        if result.code:
            if b"would be overwritten" in result.stderr:
                self._refuse(self._edited())
            raise failure(arguments, result)

    def adopt_index(self) -> None:
        with suppress(FileNotFoundError):  # a kill came after this
            self._draft.replace(self._index)

    def is_under_way(self) -> bool:
        return self._draft.exists()

    def draft_again(self) -> None:
        """For files that are written, beside an index that somebody may have used since."""
        self._copy_index()
        self._on_draft("read-tree", "-m", "-i", self._old, self._new, profile=_TAKING_BACK, ok_codes=None)

    def drop_draft(self) -> None:
        self._draft.unlink(missing_ok=True)

    def take_back(self, began_ns: int) -> None:
        """A file that holds anything but what was being written is somebody's edit, and stays."""
        self._draft.with_name(f"{_DRAFT}.lock").unlink(missing_ok=True)
        if not self.is_under_way():
            return
        states = {path: stat_if_there(self._root / path) for path in self._changes}
        touched = [
            path
            for path, found in states.items()
            if found and found.st_ctime_ns >= began_ns and not stat.S_ISDIR(found.st_mode)
        ]
        for path in self._written_among(touched):
            (self._root / path).unlink(missing_ok=True)
        for path, change in self._changes.items():
            if not change.old.exists or (change.new.is_submodule and not change.old.is_submodule):
                self._remove_empty_folders(path, began_ns)
        self._copy_index()
        if missing := [path for path in self._checked_out_paths() if self._was_removed(path, began_ns)]:
            self._on_draft("checkout-index", "-u", "-z", "--stdin", stdin=nul_ended(missing), profile=_TAKING_BACK)
            self.adopt_index()
        self.drop_draft()

    @cached_property
    def _changes(self) -> dict[str, Change]:
        return changes_between(self._root, self._old, self._new)

    def _edited(self) -> Iterator[str]:
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
        folders = {folder for path in self._changes for folder in ancestors_of(path)}
        for path in parse_status(self._on_draft("status", *options).stdout).tracked:
            if path in self._changes or path in folders or not self._changes.keys().isdisjoint(ancestors_of(path)):
                yield path

    def _refuse(self, paths: Iterable[str]) -> None:
        if found := sorted(set(paths)):
            self.drop_draft()  # so there is nothing to take back
            raise InTheWay(
                f"These files in {self._root} hold work that is not committed, and would be overwritten: "
                f"{some_of(found)}. Commit them or move them away.",
                hint=f"git -C {quoted(self._root)} status --ignored",
            )

    def _written_among(self, paths: list[str]) -> Iterator[str]:
        scratch = self._draft.with_name(f"{_DRAFT}-scratch")
        for leftover in (scratch, scratch.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        hashing = ("update-index", "--add", "--info-only", "-z", "--stdin")
        self._on_draft(*hashing, stdin=nul_ended(paths), profile=_TAKING_BACK, index=scratch, ok_codes=None)
        listed = self._on_draft("ls-files", "-z", "--stage", profile=_TAKING_BACK, index=scratch).fields
        scratch.unlink(missing_ok=True)
        ids = {path: entry.split(" ")[1] for entry, _, path in (each.partition("\t") for each in listed)}
        return (path for path in paths if ids.get(path) == self._changes[path].new.oid or self._was_cut_short(path))

    def _was_cut_short(self, path: str) -> bool:
        change, file = self._changes[path], self._root / path
        if not change.new.is_plain_file or file.is_symlink() or not file.is_file():
            return False
        showing = ("cat-file", "--filters", f"--path={path}", change.new.oid)
        return git(self._root, *showing, profile=_TAKING_BACK, ok_codes=None).stdout.startswith(file.read_bytes())

    def _remove_empty_folders(self, path: str, began_ns: int) -> None:
        for folder in (self._root / each for each in reversed([*ancestors_of(path), path])):
            with suppress(OSError):
                if folder.lstat().st_ctime_ns >= began_ns:
                    folder.rmdir()

    def _checked_out_paths(self) -> Iterator[str]:
        """Of those that change. A sparse checkout leaves some out."""
        entries = self._on_draft("ls-files", "-z", "-t", profile=_TAKING_BACK).fields
        return (entry[2:] for entry in entries if entry[0] == "H" and entry[2:] in self._changes)

    def _was_removed(self, path: str, began_ns: int) -> bool:
        """By the move, which then changed the nearest folder that is left."""
        if os.path.lexists(self._root / path):
            return False
        found = next(filter(None, map(stat_if_there, (self._root / path).parents)))
        return stat.S_ISDIR(found.st_mode) and found.st_ctime_ns >= began_ns

    def _copy_index(self) -> None:
        """With its time, by which git knows the files that it must read again."""
        shutil.copy2(self._index, self._draft)

    def _on_draft(
        self,
        *arguments: str,
        stdin: bytes = b"",
        profile: Profile = ORDINARY,
        index: Path | None = None,
        ok_codes: Sequence[int] | None = (0,),
    ) -> GitResult:
        env = {"GIT_INDEX_FILE": str(index or self._draft)}
        return git(
            self._root,
            *arguments,
            stdin=stdin,
            profile=profile,
            env=env,
            ok_codes=ok_codes,
            lane=Lane.SLOW,
            pass_fds=self._guard,
        )
