"""Dependency caches: ignored folders that a package manager or a build can make again."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import list_folder
from stead.hostnode.trash import installed
from stead.hostnode.trash.entry import Mark, TrashEntry
from stead.hostnode.trash.installed import is_folder, is_repository

_TAG = "CACHEDIR.TAG"
_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
_VENV_FOLDERS = {"bin", "etc", "include", "lib", "lib64", "man", "share"}
_VENV_FILES = {"pyvenv.cfg", ".gitignore", ".lock", _TAG}


def find_caches(checkout: Path, ignored: set[str]) -> Iterator[Path]:
    """`ignored` has every ignored file, relative to the checkout. A folder with any other file in it is no cache."""
    parents = {str(parent) for folder in {os.path.dirname(file) for file in ignored} for parent in _upward(folder)}
    taken: set[Path] = set()
    for folder in (checkout / parent for parent in sorted(parents)):
        if taken.isdisjoint(folder.parents) and not is_repository(folder):
            for cache in _caches_at(folder):
                contents = installed.contents_of(cache)
                if all(os.path.relpath(file, checkout) in ignored for file in contents if not is_folder(file)):
                    taken.add(cache)
                    yield cache


def expire(entry: TrashEntry, files: Path, caches: list[str]) -> None:
    """Frees what their installers put there, and notes for the restore which of them lost anything."""
    for name in caches:
        if untouched := _untouched(cache := files / name):
            entry.write(Mark.EXPIRED, sorted({name, *(entry.read(Mark.EXPIRED, list[str]) or ())}))
            _remove(untouched, cache)


def _untouched(cache: Path) -> list[Path]:
    if os.path.realpath(cache) != str(cache) or is_repository(cache):
        return []
    try:
        if cache.name == installed.NODE_MODULES:
            return installed.node_packages(cache)
        return installed.python_distributions(cache) or installed.cargo_output(cache)
    except OSError:  # what cannot be examined stays
        return []


def _remove(files: list[Path], cache: Path) -> None:
    """With the folders that this leaves empty."""
    parents = {os.path.relpath(parent, cache.parent) for parent in {file.parent for file in files}}
    folders = sorted({cache.parent / above for parent in parents for above in _upward(parent)})
    for folder in folders:
        if not os.access(folder, os.W_OK):
            with suppress(OSError):
                os.chmod(folder, 0o700)
    for file in files:
        with suppress(OSError):
            file.unlink()
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()


def _upward(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents][:-1]


def _caches_at(folder: Path) -> list[Path]:
    if (folder / "pyvenv.cfg").is_file():
        # People also make a virtual environment right in a folder that has their own scripts.
        children = {found.name: found for found in list_folder(folder)}
        if children.keys() <= _VENV_FOLDERS | _VENV_FILES:
            return [folder]
        return [folder / name for name in ("lib", "lib64") if name in children and is_folder(children[name])]
    return [folder] if folder.name == installed.NODE_MODULES or _is_tagged(folder) else []


def _is_tagged(folder: Path) -> bool:
    if not (folder / _TAG).is_file():
        return False
    with open(folder / _TAG, "rb") as tag:
        return tag.read(len(_TAG_SIGNATURE)) == _TAG_SIGNATURE
