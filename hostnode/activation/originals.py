"""What a copy is made from, so that it neither runs nor changes anything of the checkout that it came from."""

import os
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from stead.actors.state.paths import is_within
from stead.hostnode.creation.ignored import dependency_folder_of, ignored_among, is_environment
from stead.hostnode.machine.copies import Link, Original

# Where installers and build systems write down the path of the code that they serve.
_HOLDS_A_PATH = re.compile(
    r"(^|/)(\.bin/[^/]+|CMakeCache\.txt|build\.ninja|config\.status|[^/]+\.egg-link"
    r"|site-packages/([^/]+\.pth|__editable__[^/]+))$"
)
_MAX_READ_BYTES = 2**20
#: Limit: Files that `copy` takes through a link to a folder outside the checkout, and their size.
_MAX_LINKED_FILES, _MAX_LINKED_BYTES = 10_000, 100 * 10**6


class Unfit(Exception):
    """Its text is the reason why a file cannot be copied."""


def tied_folders(source: Path, paths: Collection[str]) -> list[str]:
    """Among these files' folders, those that work only where they are. At the root, the file alone counts."""
    folders = {
        str(above) for folder in {os.path.dirname(path) for path in paths} for above in Path(folder, "x").parents
    }
    tied = {folder for folder in {*folders, *paths} - {"."} if is_environment(source / folder)}
    mention = re.compile(re.escape(os.fsencode(source)) + rb"(?![\w.-])")
    for path in filter(_HOLDS_A_PATH.search, paths):
        if (file := source / path).is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                if mention.search(opened.read(_MAX_READ_BYTES)):
                    tied.add(dependency_folder_of(path, source) or os.path.dirname(path) or path)
    return sorted(folder for folder in tied if tied.isdisjoint(map(str, Path(folder).parents)))


def originals_of(path: str, source: Path, target: Path, copied: Collection[str]) -> dict[str, Original]:
    """A link stays one if the worktree has its own of what it leads to. Otherwise the copy gets the content."""
    file = f"{source}/{path}"
    if not os.path.islink(file):
        return {path: file}
    real = os.path.realpath(file)
    if is_within(real, source) and not _is_lacking(os.path.relpath(real, source), path, source, target, copied):
        return {path: Link(os.path.relpath(real, os.path.dirname(file)))}
    if not os.path.exists(real):
        raise Unfit("it is a link that leads nowhere")
    if os.path.isdir(real):
        return _files_behind(path, real)
    return {path: real if os.path.isfile(real) and not _is_installed_program(real) else Link(real)}


def _is_lacking(inside: str, link: str, source: Path, target: Path, copied: Collection[str]) -> bool:
    """Whether the link leads to something ignored that the worktree does not get. An installer's links all stay."""
    if inside in copied or os.path.lexists(target / inside) or dependency_folder_of(link, source):
        return False
    is_unreached = os.path.exists(source / inside) and not any(is_within(path, inside) for path in copied)
    return is_unreached and bool(ignored_among(source, [inside]))


def _is_installed_program(file: str) -> bool:
    """It finds its other parts by its own path."""
    return os.path.basename(os.path.dirname(file)) == "bin" and os.access(file, os.X_OK)


def _files_behind(path: str, folder: str) -> dict[str, Original]:
    walked = (
        os.path.join(parent, name)
        for parent, folders, files in os.walk(folder, followlinks=True)
        for name in (*folders, *files)
    )
    entries = list(islice(walked, _MAX_LINKED_FILES + 1))
    files = list(filter(os.path.isfile, entries))
    if len(entries) > _MAX_LINKED_FILES or sum(map(os.path.getsize, files)) > _MAX_LINKED_BYTES:
        raise Unfit("it links to a folder of more than 100 MB or 10,000 files, which setup can link to instead")
    below = (os.path.relpath(file, folder) for file in files)
    return {f"{path}/{name}": f"{folder}/{name}" for name in below if ".git" not in name.split("/")}
