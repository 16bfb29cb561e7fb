"""Everything besides the commit that decides what a checkout's files and index hold.

Git leaves a file as it is when only these change, so a spare made to another recipe cannot be brought up to date.
"""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path

import msgspec

from stead.hostnode.callers.acting import expand_home
from stead.hostnode.git.readers.config import Settings, content_of, user_file

_DECISIVE = re.compile(
    r"(attr|feature|filter|index|sparse)\..*"
    r"|core\.(attributesfile|autocrlf|checkroundtripencoding|eol|filemode|ignorecase|ignorestat|precomposeunicode"
    r"|protecthfs|protectntfs|safecrlf|sharedrepository|sparsecheckout|sparsecheckoutcone|splitindex|symlinks"
    r"|untrackedcache|usereplacerefs)",
    re.DOTALL,
)
_SYSTEM_ATTRIBUTES = "/etc/gitattributes"


class Recipe(msgspec.Struct, frozen=True):
    settings: dict[str, str]
    attributes: list[bytes | None]  # those from outside the tree
    sparse_patterns: bytes | None
    folder: tuple[int, int, int, int]  # what a new folder gets there: device, mode, owner and group

    @property
    def filters(self) -> set[str]:
        return {key.rpartition(".")[0] for key in self.settings if key.startswith("filter.")}


def decisive(settings: Settings) -> dict[str, str]:
    return {key: values[-1] for key, values in settings.items() if _DECISIVE.fullmatch(key)}


def read_recipe(settings: Mapping[str, str], folder: Path, admin_dir: Path, common_dir: Path) -> Recipe:
    users_attributes = expand_home(settings.get("core.attributesfile") or user_file("attributes"))
    attribute_files = (f"{common_dir}/info/attributes", os.path.join(folder, users_attributes), _SYSTEM_ATTRIBUTES)
    found = folder.stat()
    return Recipe(
        dict(settings),
        [content_of(file) for file in attribute_files],
        content_of(f"{admin_dir}/info/sparse-checkout"),
        (found.st_dev, stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid),
    )
