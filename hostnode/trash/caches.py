"""Dependency caches: ignored folders that a package manager or a build can make again."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import list_folder, walk

_TAG = "CACHEDIR.TAG"
_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_VENV_FOLDERS = {"bin", "etc", "include", "lib", "lib64", "man", "share"}
_VENV_FILES = {"pyvenv.cfg", ".gitignore", ".lock", _TAG}


def find_caches(checkout: Path, ignored: set[str]) -> Iterator[Path]:
    """`ignored` has every ignored file, relative to the checkout. A folder with any other file in it is no cache."""
    parents = {str(parent) for folder in {os.path.dirname(file) for file in ignored} for parent in _upward(folder)}
    taken: set[Path] = set()
    for folder in (checkout / parent for parent in sorted(parents)):
        if taken.isdisjoint(folder.parents) and not _is_repository(folder):
            for cache in _caches_at(folder):
                if all(os.path.relpath(file, checkout) in ignored for file in _contents(cache) if not _is_folder(file)):
                    taken.add(cache)
                    yield cache


def expire(cache: Path) -> None:
    """Repositories inside it stay, with the folders that lead to them."""
    if os.path.realpath(cache) != str(cache) or _is_repository(cache):
        return
    contents = list(_contents(cache))
    for folder in (cache, *filter(_is_folder, contents)):
        if not os.access(folder, os.W_OK):
            with suppress(OSError):
                os.chmod(folder, 0o700)
    for found in reversed(contents):
        with suppress(OSError):
            (os.rmdir if _is_folder(found) else os.unlink)(found)
    with suppress(OSError):
        cache.rmdir()


def _upward(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents][:-1]


def _caches_at(folder: Path) -> list[Path]:
    if (folder / "pyvenv.cfg").is_file():
        # People also make a virtual environment right in a folder that has their own scripts.
        children = {found.name: found for found in list_folder(folder)}
        if children.keys() <= _VENV_FOLDERS | _VENV_FILES:
            return [folder]
        return [folder / name for name in ("lib", "lib64") if name in children and _is_folder(children[name])]
    return [folder] if folder.name == "node_modules" or _is_tagged(folder) else []


def _is_tagged(folder: Path) -> bool:
    if not (folder / _TAG).is_file():
        return False
    with open(folder / _TAG, "rb") as tag:
        return tag.read(len(_TAG_SIGNATURE)) == _TAG_SIGNATURE


def _contents(cache: Path) -> Iterator[os.DirEntry[str]]:
    return walk(cache, skip=lambda found: _is_folder(found) and _is_repository(Path(found)))


def _is_folder(found: os.DirEntry[str]) -> bool:
    return found.is_dir(follow_symlinks=False)


def _is_repository(folder: Path) -> bool:
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return is_bare or any(os.path.lexists(folder / name) for name in (".git", ".hg", ".jj", ".svn"))
