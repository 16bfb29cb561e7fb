"""One spare on disk.

    work/tree/    the files
    work/admin/   an admin folder that leads to the repository, which does not list it
    ready         written last, with what the spare is

Filters never run in a spare, since what they write may depend on the place and the time. Their files are checked out
when it is taken.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from stead.actors.state.formats import Format
from stead.hostnode.callers.acting import make_folders
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import GitResult, Lane, git, settings_environment
from stead.hostnode.git.profiles import SPARE_CHECKOUT
from stead.hostnode.git.readers.config import ConfigCache, Settings, is_true
from stead.hostnode.machine.disk import BLOCK_BYTES, walk
from stead.hostnode.spares.preparation import Preparation
from stead.hostnode.spares.recipe import Recipe, decisive, read_recipe
from stead.hostnode.spares.seal import Seal, changed_since
from stead.messages.errors import GitFailed

TREE = "work/tree"
ATTRIBUTE_FILES = ":(glob)**/.gitattributes"
_FILTERED = ":(exclude,attr:!filter)"
_FORMAT = Format(1)  # a spare in a newer one is built again, since it holds nobody's work


class Description(msgspec.Struct, frozen=True):
    commit: str
    recipe: Recipe
    boot_time: float
    size_bytes: int = 0
    uses_filters: bool = False
    preparation: Preparation | None = None
    format: int = _FORMAT.version


class Spare:
    def __init__(self, folder: Path, description: Description) -> None:
        self.folder = folder
        self.tree = folder / TREE
        self.admin_dir = folder / "work" / "admin"
        self.description = description
        self.seal: Seal | None = None
        self._built_ns = 0

    @classmethod
    def begin(cls, folder: Path, repository: Checkout, settings: Settings, commit: str) -> Spare:
        """An empty one, set up as `git worktree add` would in the repository's own checkout."""
        tree, admin_dir = folder / TREE, folder / "work" / "admin"
        (admin_dir / "info").mkdir(parents=True)
        make_folders(tree)  # its mode tells the recipe which umask the files get
        (admin_dir / "commondir").write_bytes(os.fsencode(repository.common_dir) + b"\n")
        (admin_dir / "HEAD").write_text(f"{commit}\n")  # git requires one, but under a reftable does not read it
        # Conditional settings that reach the spare's place alone must show in its recipe too.
        in_effect = decisive(ConfigCache(admin_dir).read() | settings)
        if (patterns := repository.admin_dir / "info" / "sparse-checkout").is_file() and is_true(
            settings, "core.sparsecheckout"
        ):
            shutil.copyfile(patterns, admin_dir / "info" / "sparse-checkout")
        recipe = read_recipe(in_effect, tree, admin_dir, repository.common_dir)
        return cls(folder, Description(commit, recipe, _boot_time()))

    @classmethod
    def load(cls, folder: Path) -> Spare:
        return cls(folder, _FORMAT.decode((ready := folder / "ready").read_bytes(), Description, ready))

    def fill(self) -> None:
        self.git("read-tree", "--reset", "-u", self.description.commit, lane=Lane.BACKGROUND)
        self.description = msgspec.structs.replace(self.description, uses_filters=self._mentions_filters())

    @property
    def is_prepared(self) -> bool:
        return self.description.preparation is not None

    @property
    def begun_ns(self) -> int:
        """None of its files is older."""
        return (self.admin_dir / "commondir").stat().st_mtime_ns

    def measure(self) -> int:
        size_bytes = sum(found.stat(follow_symlinks=False).st_blocks for found in walk(self.folder)) * BLOCK_BYTES
        self.description = msgspec.structs.replace(self.description, size_bytes=size_bytes)
        return size_bytes

    def filtered_files(self) -> list[str]:
        """A filter applies to neither a link nor a submodule."""
        entries = self.git("ls-files", "--stage", "-z", "--", _FILTERED).fields
        return [entry.partition("\t")[2] for entry in entries if entry.startswith("100")]

    def refresh_index(self, lane: Lane) -> None:
        if self.description.recipe.sparse_patterns is None:  # git 2.39 can damage an index that is sparse and split
            self.git("update-index", "-q", "--refresh", lane=lane, ok_codes=(0, 1))

    def verify(self, watches_in_use: int) -> None:
        """Seals it first and checks it then, so that no change can fall between the two."""
        self.seal = Seal(self.folder / "work", watches_in_use)
        others = () if self.is_prepared else ("--others", "--directory")
        if changes := self.git("ls-files", "--modified", *others, lane=Lane.BACKGROUND).text:
            raise GitFailed(f"A fresh checkout is not clean: {changes[:200]}")

    def announce(self) -> None:
        _FORMAT.write(self.folder / "ready", self.description, durable=False)
        self._built_ns = (self.folder / "ready").stat().st_mtime_ns

    def withdraw(self) -> None:
        (self.folder / "ready").unlink(missing_ok=True)

    def close(self) -> None:
        if self.seal:
            self.seal.close()

    def reseal(self, watches_in_use: int) -> bool:
        """Returns whether one that an earlier run built is untouched."""
        self.seal = Seal(self.folder / "work", watches_in_use)
        # A power cut may have emptied files that were not yet synced.
        same_boot = self.description.boot_time == _boot_time()
        return same_boot and not changed_since(self.folder / "work", (self.folder / "ready").stat().st_mtime_ns)

    def is_intact(self) -> bool:
        return self.seal is not None and not self.seal.is_broken(self._built_ns)

    def git(self, *args: str, lane: Lane = Lane.QUICK, ok_codes: tuple[int, ...] = (0,)) -> GitResult:
        recipe = self.description.recipe
        settings = {**recipe.settings, **_disabled(recipe.filters)}
        env = {"GIT_DIR": str(self.admin_dir), "GIT_WORK_TREE": str(self.tree), **settings_environment(settings)}
        return git(self.tree, *args, profile=SPARE_CHECKOUT, lane=lane, env=env, ok_codes=ok_codes)

    def _mentions_filters(self) -> bool:
        recipe = self.description.recipe
        if not recipe.filters:
            return False
        if any(b"filter" in (content or b"") for content in recipe.attributes):
            return True
        search = ("grep", "--quiet", "--fixed-strings", "filter", self.description.commit, "--", ATTRIBUTE_FILES)
        return self.git(*search, lane=Lane.BACKGROUND, ok_codes=(0, 1)).code == 0


def _boot_time() -> float:
    import psutil

    return psutil.boot_time()


def _disabled(filters: Iterable[str]) -> Mapping[str, str]:
    nothing = {"smudge": "", "clean": "", "process": "", "required": "false"}
    return {f"{name}.{key}": value for name in filters for key, value in nothing.items()}
