"""How two trees differ, as git lists it, and what on disk is in the way of going from one to the other."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from stead.hostnode.git.command import ask_git
from stead.hostnode.machine.disk import stat_if_there, walk


class Listed(NamedTuple):
    """What one of the trees has at a path. Both fields are zeros if it has nothing."""

    mode: str
    oid: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def is_file(self) -> bool:
        """Or a link."""
        return self.exists and not self.is_submodule

    @property
    def is_plain_file(self) -> bool:
        return self.mode.startswith("100")


class Change(NamedTuple):
    old: Listed
    new: Listed


def changes_between(root: Path, old: str, new: str, env: Mapping[str, str] | None = None) -> dict[str, Change]:
    if old == new:
        return {}
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = ask_git(root, "diff-tree", *options, old, new, env=env).fields
    rows = (row.removeprefix(":").split() for row in fields[::2])
    return {
        path: Change(Listed(old_mode, old_id), Listed(new_mode, new_id))
        for path, (old_mode, new_mode, old_id, new_id, _) in zip(fields[1::2], rows, strict=True)
    }


def in_the_way(root: Path, changes: Mapping[str, Change]) -> list[str]:
    """What is on disk where new files belong. Git itself would overwrite it if it is ignored."""
    going = {path for path, (old, new) in changes.items() if old.is_file and not new.is_file}
    folders = [path for path, (old, new) in changes.items() if new.is_submodule and not old.exists]
    files = [path for path, (old, new) in changes.items() if new.is_file and not old.is_file]
    return occupants(root, files, going, folders)


def occupants(root: Path, files: Iterable[str], going: Collection[str], folders: Iterable[str] = ()) -> list[str]:
    """What keeps these files and folders from being made, once `going` has gone."""
    look, spellings = cache(lambda path: stat_if_there(root / path)), {path.casefold(): path for path in going}

    def found_at(path: str, *, is_file: bool) -> Iterator[str]:
        for part in (*map(str, reversed(PurePosixPath(path).parents[:-1])), path):
            if (seen := look(part)) is None:
                return
            if not stat.S_ISDIR(seen.st_mode):
                yield part
                return
        for inner in walk(root / path) if is_file else ():
            if not inner.is_dir(follow_symlinks=False):
                yield os.path.relpath(inner.path, root)

    def stays(path: str) -> bool:
        """Where letter case is ignored, a file that only changes its case seems to be in its own way."""
        twin = look(spellings[path.casefold()]) if path.casefold() in spellings else None
        return path not in going and not (twin and (seen := look(path)) and os.path.samestat(twin, seen))

    found = {each for path in files for each in found_at(path, is_file=True)}
    found.update(each for path in folders for each in found_at(path, is_file=False))
    return sorted(filter(stays, found))
