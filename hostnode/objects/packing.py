"""Walking from tips to the objects that they need, and writing those as a pack."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import Lane
from stead.hostnode.objects.plumbing import GitObject, look_up, plumb

_FEW = 8
_MANY_BLOBS = 200


class Walk(NamedTuple):
    objects: list[str]  # each an id, and for most a path, by which git pairs objects for deltas
    missing: set[str]


class Packer(NamedTuple):
    common_dir: Path
    env: Mapping[str, str]  # says which object folders git reads
    timeout_s: float | None = None

    def shared_commits(self, commits: Collection[str], published: str | None) -> set[str]:
        """The newest ancestors of `commits` that `published` has."""
        if not published or set(commits) <= {published}:
            return set(commits) if published else set()
        listing = self._ask("rev-list", "--boundary", "--stdin", lines=[*commits, f"^{published}"]).split()
        shared = {oid[1:] for oid in listing if oid.startswith("-")} | set(commits).difference(listing)
        return set(self._ask("merge-base", "--independent", *shared).split()) if len(shared) > _FEW else shared

    def revisions(self, tips: Collection[GitObject], known: Collection[str]) -> list[str]:
        """For what the tips need beyond the `known` commits. Git subtracts their files only from commits unasked."""
        types = [tip.type for tip in tips]
        has_content = "tree" in types or types.count("blob") > _MANY_BLOBS
        trees = look_up(self.common_dir, (f"{oid}^{{tree}}" for oid in known), self.env) if has_content else {}
        return [*(tip.oid for tip in tips), *(f"^{oid}" for oid in (*known, *(tree.oid for tree in trees.values())))]

    def walk(self, revisions: Iterable[str]) -> Walk:
        """Bears the gaps of a partial clone, but raises if a commit is missing."""
        revisions = list(revisions)
        self._ask("rev-list", "--quiet", "--stdin", lines=revisions)
        listing = self._ask("rev-list", "--objects", "--missing=print", "--stdin", lines=revisions).split("\n")
        missing = {line[1:] for line in listing if line.startswith("?")}
        return Walk([line for line in listing if line and not line.startswith("?")], missing)

    def pack_revisions(self, revisions: Iterable[str], folder: Path) -> None:
        """Reads only the trees that differ, and looks for no deltas. It fails on any gap."""
        self._pack(folder, "--revs", "--sparse", "--window=0", "--compression=1", lines=revisions)

    def pack_objects(self, objects: Collection[str], folder: Path) -> list[str]:
        """Returns the names of the packs."""
        return self._pack(folder, lines=objects) if objects else []

    def pack_plainly(self, objects: Iterable[str], folder: Path) -> None:
        """Looks for no deltas."""
        self._pack(folder, "--window=0", "--compression=1", lines=objects)

    def _pack(self, folder: Path, *options: str, lines: Iterable[str]) -> list[str]:
        options += ("--quiet", "--non-empty", "--delta-base-offset", "--no-use-bitmap-index")
        return [
            f"pack-{name}" for name in self._ask("pack-objects", *options, folder / "pack/pack", lines=lines).split()
        ]

    def _ask(self, *args: str | Path, lines: Iterable[str] = ()) -> str:
        lane = Lane.QUICK if self.timeout_s else Lane.SLOW
        return plumb(self.common_dir, *args, lines=lines, env=self.env, timeout_s=self.timeout_s, lane=lane).text
