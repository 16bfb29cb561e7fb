"""What in a dependency cache is provably as its installer left it. Whatever has no such proof is the user's.

A package counts whole or not at all, since an installer would take a part of one for the whole and never mend it.
Each list is in an order in which it can be removed, with the proof last, so that an interrupted expiry can go on.
"""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from stead.actors.state.paths import is_within
from stead.hostnode.machine.disk import list_folder, stat_if_there, walk

NODE_MODULES = "node_modules"

# What npm, pnpm and the two lines of Yarn write once their packages are in place.
_INSTALL_RECEIPTS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_LONGEST_PAUSE_IN_UNPACKING_NS = 250_000_000
_CARGO_FOLDERS = ("build", "deps", "incremental", ".fingerprint")
_CARGO_OUTPUT = re.compile(r".+-([0-9a-f]{16}|(?=[a-z]*\d)[0-9a-z]{13})(\..+)?")  # named with a hash


def node_packages(cache: Path) -> list[Path]:
    """No checksums lie there, so this goes by times: unpacked in one go, and untouched since the last install."""
    receipts = [cache / name for name in _INSTALL_RECEIPTS if (cache / name).is_file()]
    if not receipts:
        return []
    installed_at_ns = min(receipt.stat().st_mtime_ns for receipt in receipts)
    untouched: list[Path] = []
    for package in _packages_in(cache):
        with suppress(OSError):
            contents = [*walk(package, skip=lambda found: found.name == NODE_MODULES and is_folder(found))]
            files = {Path(found): found.stat(follow_symlinks=False) for found in contents if not is_folder(found)}
            written_at_ns = sorted(status.st_mtime_ns for status in files.values())
            if (
                all(status.st_ctime_ns < installed_at_ns for status in files.values())
                and all(later - earlier <= _LONGEST_PAUSE_IN_UNPACKING_NS for earlier, later in pairwise(written_at_ns))
                and not any(map(is_repository, (package, *map(Path, filter(is_folder, contents)))))
            ):
                untouched += sorted(files, key=lambda file: file == package / "package.json")
    if not untouched:
        return []
    going = set(map(str, untouched))
    going |= {os.path.dirname(file) for file in going}
    links = [Path(found) for found in contents_of(cache) if found.is_symlink() and os.path.realpath(found) in going]
    return [*(link for link in links if link.lstat().st_ctime_ns < installed_at_ns), *untouched, *receipts]


def python_distributions(cache: Path) -> list[Path]:
    """Each has a RECORD, with the checksum of every file that it installed."""
    untouched: list[Path] = []
    for found in contents_of(cache):
        if found.name.endswith(".dist-info") and Path(found).parent.name == "site-packages":
            with suppress(OSError, ValueError, csv.Error):
                untouched += _as_recorded(Path(found) / "RECORD", cache)
    return untouched


def cargo_output(cache: Path) -> list[Path]:
    """Only what Cargo named for itself. The tag says nothing of a file that someone has put beside that."""
    profiles = [Path(found).parent for found in contents_of(cache) if found.name == ".fingerprint"]
    made = [
        found
        for profile in profiles
        for name in _CARGO_FOLDERS
        if not (profile / name).is_symlink()
        for found in list_folder(profile / name)
        if _CARGO_OUTPUT.fullmatch(found.name)
    ]
    built_at_ns = max((_last_written_at_ns(profile / ".fingerprint") for profile in profiles), default=0)
    files = (file for found in made for file in (contents_of(Path(found)) if is_folder(found) else [found]))
    return [
        Path(file)
        for file in files
        if not is_folder(file) and file.stat(follow_symlinks=False).st_mtime_ns <= built_at_ns
    ]


def is_folder(found: os.DirEntry[str]) -> bool:
    return found.is_dir(follow_symlinks=False)


def is_repository(folder: Path) -> bool:
    is_bare = os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")
    return is_bare or any(os.path.lexists(folder / name) for name in (".git", ".hg", ".jj", ".svn"))


def contents_of(cache: Path) -> Iterator[os.DirEntry[str]]:
    """Without the repositories in it."""
    return walk(cache, skip=lambda found: is_folder(found) and is_repository(Path(found)))


def _last_written_at_ns(folder: Path) -> int:
    return max((found.stat(follow_symlinks=False).st_mtime_ns for found in walk(folder)), default=0)


def _packages_in(cache: Path) -> Iterator[Path]:
    for folder in map(Path, filter(is_folder, contents_of(cache))):
        holder = folder.parent.parent if folder.parent.name.startswith("@") else folder.parent
        if holder.name == NODE_MODULES and os.path.isfile(folder / "package.json"):
            yield folder


def _as_recorded(record: Path, cache: Path) -> list[Path]:
    """Nothing, if any file differs. Bytecode has no checksum, and goes with its source."""
    files = []
    for name, checksum, _ in csv.reader(record.read_text("utf-8").splitlines()):
        file = Path(os.path.normpath(record.parent.parent / name))
        if checksum and is_within(file, cache) and stat_if_there(file):
            if os.path.realpath(file) != str(file) or not file.is_file() or not _has_checksum(file, checksum):
                return []
            files.append(file)
    sources = {file for file in files if file.suffix == ".py"}
    bytecode = [
        Path(found)
        for folder in {source.parent / "__pycache__" for source in sources}
        if not folder.is_symlink()
        for found in list_folder(folder)
        if found.name.endswith(".pyc") and folder.with_name(f"{found.name.partition('.')[0]}.py") in sources
    ]
    return [*bytecode, *files, record]


def _has_checksum(file: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition("=")
    with open(file, "rb") as content:
        digest = hashlib.file_digest(content, algorithm).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") == expected
