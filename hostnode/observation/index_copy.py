"""A refreshed copy of a checkout's index, for scanning it again and again.

Git rereads every file that is as new as the index until someone rewrites the index. After a checkout that is most of
them, and observing may not rewrite the user's.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, ask_git, git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.reader import file_version
from stead.messages.errors import SteadError

_WORTHWHILE_BYTES = 64 << 10
REFRESH = ("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")


def touched_paths(folder: Path, checkout: Checkout) -> set[str] | None:
    """The tracked paths whose size, times or inode are not the index's, found without reading any file.

    None where a whole scan costs no more, or where git cannot tell.
    """
    index = checkout.admin_dir / "index"
    with suppress(OSError, SteadError):
        if index.stat().st_size >= _WORTHWHILE_BYTES:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder) as copy:
                shutil.copyfile(index, copy.name)
                os.utime(copy.name, (later := time.time() + 2, later))  # so that git rereads no file for its age
                environment = {"GIT_INDEX_FILE": copy.name}
                listed = ask_git(checkout.path, "diff-files", "--name-only", "-z", env=environment, lane=Lane.OBSERVE)
            return set(listed.fields)
    return None


class IndexCopy:
    def __init__(self, folder: Path, checkout: Checkout) -> None:
        self._checkout = checkout
        self._file = folder / os.urandom(8).hex()
        self._was_tried = False
        self.environment: dict[str, str] = {}  # makes git use the copy, if there is one

    def prepare(self) -> None:
        """Does without a copy where it would not help or cannot be made."""
        with suppress(OSError, SteadError):
            original = os.stat(self._checkout.admin_dir / "index")
            # Git compares whole seconds, so a copy written in the same second would be no better.
            if self._was_tried or int(original.st_mtime) >= int(time.time()):
                return
            self._was_tried = True
            if original.st_size < _WORTHWHILE_BYTES and not any(self._checkout.admin_dir.glob("sharedindex.*")):
                return
            self._make()

    def renew(self) -> None:
        """After git has read a large file only to find it unchanged, which it need then not do again."""
        self.discard()
        self._was_tried = True
        with suppress(OSError, SteadError):
            self._make()

    def discard(self) -> None:
        if self.environment:
            with suppress(OSError):
                self._file.unlink()
        self._was_tried, self.environment = False, {}

    def drop_if_lost(self) -> None:
        """Git would take a missing index for an empty one."""
        if self.environment and not self._file.exists():
            self.discard()

    def _make(self) -> None:
        try:
            self._copy_and_refresh()
        finally:
            if not self.environment:
                self._file.unlink(missing_ok=True)

    def _copy_and_refresh(self) -> None:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._checkout.admin_dir / "index", "rb") as original, open(self._file, "wb") as copy:
            shutil.copyfileobj(original, copy)
            written_ns = os.fstat(original.fileno()).st_mtime_ns
        os.utime(self._file, ns=(written_ns, written_ns))  # this is how git knows which entries not to trust
        copied, environment = file_version(self._file), {"GIT_INDEX_FILE": str(self._file)}
        git(self._checkout.path, *REFRESH, profile=INDEX_COPYING, env=environment, lane=Lane.OBSERVE)
        if file_version(self._file) != copied:
            self.environment = environment
