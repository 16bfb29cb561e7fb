"""An object folder that keeps some tips whole, whatever becomes of their repository's branches.

It borrows what a remote's default branch has, and owns the rest. It owns that as a pack, or where a pack would take
long, through hard links.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from stead.actors.state.formats import read_part
from stead.actors.state.home import write_atomically
from stead.hostnode.machine.disk import list_folder, remove_tree
from stead.hostnode.objects import anchors, shallow
from stead.hostnode.objects.linking import borrows_from_another, is_shared, link_objects, linked_files, shared_bytes
from stead.hostnode.objects.packing import Packer
from stead.hostnode.objects.plumbing import GitObject, look_up, plumb
from stead.messages import codec
from stead.messages.errors import GitFailed, TimedOut

_CONTENTS = "contents"
_PATIENCE_S = 0.25
_SMALL_HISTORY_BYTES = 8 * 2**20


class Contents(msgspec.Struct, frozen=True):
    tips: list[GitObject] = []
    borrowed: list[str] = []  # commits, each with all its history
    shallow: list[str] = []  # commits whose parents the repository lacked
    landmarks: list[str] = []  # commits by which another clone of the repository is known


class ObjectStore:
    """One writer at a time. `name` tells it from the repository's other stores. Every change can be cut short."""

    def __init__(self, folder: Path, common_dir: Path, name: str) -> None:
        self.folder = folder
        self._common_dir = common_dir
        self._name = name
        self._waiting = anchors.waiting_room(common_dir, name)

    @property
    def folders(self) -> list[Path]:
        return [self.folder, self._waiting]

    @property
    def environment(self) -> dict[str, str]:
        """With this, a git in the repository also reads the store."""
        return reading(*self.folders)

    def contents(self) -> Contents:
        return read_part(self.folder / _CONTENTS, Contents) or Contents()

    def keep(self, objects: Iterable[GitObject]) -> None:
        """Adds tips of any type. What earlier ones brought is not copied again."""
        before = self.contents()
        anchors.enrol(self._common_dir, self._name)
        if not (tips := self._with_tagged(set(objects)) - set(before.tips)):
            return
        (self.folder / "pack").mkdir(mode=0o700, parents=True, exist_ok=True)
        published = anchors.published_tip(self._common_dir)
        borrowed = self._pack_quickly(tips, published, _commits(before.tips)) if published else None
        if borrowed is None and self._link(may_wait=not published):
            borrowed = set()
        if borrowed is None:
            borrowed, _ = self._pack(tips, published, _commits(before.tips))
        anchors.anchor(self._common_dir, self._name, borrowed.difference(before.borrowed))
        self._record(before, tips, borrowed.union(before.borrowed))

    def tidy(self) -> None:
        """Slow. Trades links for a pack of just what is needed, and takes over what the remote has since disowned."""
        before, published = self.contents(), anchors.published_tip(self._common_dir)
        linked = linked_files(self.folder)
        is_small = sum(file.stat().st_size for file in linked) < _SMALL_HISTORY_BYTES
        # With nothing to borrow, a pack would be one more copy of the whole history, and links are shared.
        is_due = self._waiting.exists() or (linked and (published or is_small))
        if before.tips and (is_due or self.has_stale_anchors()):
            self._repack(before, published)

    def keep_only(self, commits: Collection[str]) -> None:
        """Slow. Frees what only its other tips need, and the links to files that the repository has replaced."""
        before, published = self.contents(), anchors.published_tip(self._common_dir)
        after = msgspec.structs.replace(before, tips=[tip for tip in before.tips if tip.oid in commits])
        linked = [file for folder in self.folders for file in linked_files(folder)]
        stale = [file for file in linked if not is_shared(self._common_dir, file)]
        if after == before and not stale and not (linked and published):
            return
        if published or not linked or borrows_from_another(self._common_dir):
            return self._repack(after, published)
        # With nothing to borrow, new links stand in for the default branch, and a pack holds the rest.
        old_packs = [file for file in list_folder(self.folder / "pack") if file.name.startswith("pack-")]
        _, packs = self._pack(after.tips, None, anchors.main_tips(self._common_dir))
        if self._link(may_wait=True):
            self._record(after, (), set(after.borrowed))
            remove_objects([*stale, *old_packs], but_packs=packs)

    def settle_in(self) -> None:
        """In another clone than it was filled from, its refs are missing."""
        if (borrowed := self.contents().borrowed) and not anchors.is_enrolled(self._common_dir, self._name):
            anchors.anchor(self._common_dir, self._name, look_up(self._common_dir, borrowed))
            anchors.enrol(self._common_dir, self._name)

    def _repack(self, before: Contents, published: str | None) -> None:
        linked = linked_files(self.folder)
        borrowed, packs = self._pack(before.tips, published, ())
        anchors.anchor(self._common_dir, self._name, borrowed)
        anchors.drop_anchors(self._common_dir, self._name, but=borrowed)
        self._record(before, (), borrowed)
        remove_objects([*linked, *list_folder(self.folder / "pack")], but_packs=packs)
        for folder in list_folder(self.folder):
            if len(folder.name) == 2:
                os.rmdir(folder)
        remove_tree(self._waiting)

    def stop_borrowing(self) -> None:
        """Drops its refs as soon as it can do without them. `tidy` then borrows what is left to borrow."""
        if self._link(may_wait=True):
            anchors.drop_anchors(self._common_dir, self._name)
            self._record(self.contents(), (), set())

    def has_stale_anchors(self) -> bool:
        """Whether its refs hold what the remote's default branch does not: after a forced push, or with no remote."""
        if not (borrowed := self.contents().borrowed):
            return False
        if not (published := anchors.published_tip(self._common_dir)):
            return True
        held = anchors.anchored(self._common_dir, self._name).union(borrowed)
        beyond = ("rev-list", "--max-count=1", "--ignore-missing", *held, f"^{published}")
        return bool(plumb(self._common_dir, *beyond).text)

    def is_related(self) -> bool:
        """Whether the repository, which may be another than the store was filled from, has history in common."""
        return bool(look_up(self._common_dir, self.contents().landmarks))

    def give_back(self, only: Collection[GitObject] = ()) -> bool:
        """Makes every tip, or only some, whole in the repository or in another clone of it. Else writes nothing.

        No ref holds what it writes, so that lasts only until the repository's next pruning.
        """
        contents = self.contents()
        if not (tips := only or contents.tips):
            return True
        alone, known = Packer(self._common_dir, {}), self._held_commits(contents)
        with suppress(GitFailed):
            if not alone.walk(alone.revisions(tips, known)).missing:
                return True
        cut_off = shallow.cut_off(self._common_dir, contents.shallow, self.environment)
        packer = Packer(self._common_dir, self.environment | shallow.assuming(self._common_dir, cut_off, self.folder))
        try:
            needed = packer.walk(packer.revisions(tips, known))
        except GitFailed:
            return False
        if needed.missing and not is_partial(self._common_dir):
            return False
        shallow.add(self._common_dir, cut_off.intersection(needed.objects))
        packer.pack_objects(needed.objects, self._common_dir / "objects")
        return True

    def shared_bytes(self) -> int:
        """What it only seems to take up."""
        return shared_bytes(self._common_dir, self.folder)

    def _held_commits(self, contents: Contents) -> set[str]:
        """Where a walk may stop. Only a ref vouches that a commit has all its history."""
        anchored = anchors.anchored(self._common_dir, self._name).intersection(contents.borrowed)
        return anchored.union(anchors.main_tips(self._common_dir))

    def _link(self, *, may_wait: bool) -> bool:
        """Links that reach no further than the repository's own folder, or its own objects, wait there for `tidy`."""
        if not borrows_from_another(self._common_dir) and link_objects(self._common_dir, self.folder):
            return True
        return may_wait and link_objects(self._common_dir, self._waiting)

    def _with_tagged(self, objects: set[GitObject]) -> set[GitObject]:
        peeled = (f"{each.oid}^{{}}" for each in objects if each.type == "tag")
        return objects.union(look_up(self._common_dir, peeled, self.environment).values())

    def _pack_quickly(self, tips: set[GitObject], published: str, owned: Collection[str]) -> set[str] | None:
        """Returns what it borrows, or None if it gave up."""
        packer = self._writer()._replace(timeout_s=_PATIENCE_S)
        try:
            borrowed = packer.shared_commits(_commits(tips), published)
            if own := [tip for tip in tips if tip.oid not in borrowed]:
                packer.pack_revisions(packer.revisions(own, {*borrowed, *owned}), self.folder)
        except (TimedOut, GitFailed):
            for draft in self.folder.glob("pack/tmp_*"):
                draft.unlink()
            return None
        return borrowed

    def _pack(
        self, tips: Collection[GitObject], published: str | None, owned: Collection[str]
    ) -> tuple[set[str], list[str]]:
        """Returns what it borrows, and the packs that it wrote."""
        packer = self._writer()
        cut_off = shallow.cut_off(self._common_dir, self.contents().shallow, packer.env)
        packer = packer._replace(env={**packer.env, **shallow.assuming(self._common_dir, cut_off, self.folder)})
        borrowed = packer.shared_commits(_commits(tips), published)
        return borrowed, packer.pack_objects(
            packer.walk(packer.revisions(tips, {*borrowed, *owned})).objects, self.folder
        )

    def _writer(self) -> Packer:
        """Git drafts a pack in its first object folder, which must be on the file system that the pack is for."""
        return Packer(self._common_dir, writing(self.folder, self._common_dir / "objects", self._waiting))

    def _record(self, before: Contents, tips: Iterable[GitObject], borrowed: set[str]) -> None:
        contents = Contents(
            sorted({*before.tips, *tips}),
            sorted(borrowed),
            sorted({*before.shallow, *shallow.commits(self._common_dir)}),
            sorted({*before.landmarks, *borrowed, *anchors.main_tips(self._common_dir)}),
        )
        write_atomically(self.folder / _CONTENTS, codec.encode(contents))


def is_partial(common_dir: Path) -> bool:
    """Whether a remote has promised the objects that it lacks."""
    return any(common_dir.glob("objects/pack/*.promisor"))


def remove_objects(files: Iterable[str | os.DirEntry[str]], *, but_packs: Collection[str]) -> None:
    """An index goes before its pack, as in git's own repack."""
    for file in sorted(map(Path, files), key=lambda file: file.suffix != ".idx"):
        if file.name.partition(".")[0] not in but_packs:
            file.unlink(missing_ok=True)


def _commits(objects: Iterable[GitObject]) -> set[str]:
    return {each.oid for each in objects if each.type == "commit"}


def reading(*folders: Path) -> dict[str, str]:
    listed = os.pathsep.join(_quoted(folder) for folder in folders if folder.is_dir())
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": listed} if listed else {}


def writing(folder: Path, *lenders: Path) -> dict[str, str]:
    """With this, git puts new objects into `folder`, and also reads the others."""
    return {"GIT_OBJECT_DIRECTORY": str(folder), **reading(*lenders)}


def _quoted(folder: Path) -> str:
    """Git splits a list of object folders at each colon outside quotes."""
    return '"{}"'.format(str(folder).replace("\\", "\\\\").replace('"', '\\"'))
