"""The verbs by which a desktop carries commits and clones from one host to another."""

from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from stead.actors.keys import Key, KeyType
from stead.hostnode.runtime.definition import Call, HostContext, handles
from stead.hostnode.transfers import objects
from stead.hostnode.transfers.clones import Clones
from stead.hostnode.transfers.keys import on_its_own
from stead.hostnode.transfers.large_files import LargeFileStores
from stead.hostnode.transfers.layouts import apply_layout, read_layout, tips_of
from stead.hostnode.transfers.stores import AWAITS_LAYOUT, Copies
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.locating import host_path
from stead.messages import codec
from stead.messages.errors import NotFound, TooLarge
from stead.messages.transfers import (
    MAX_LISTING_BYTES,
    Cargo,
    ClonePlace,
    FindLack,
    FindLackedLargeFiles,
    FinishClone,
    Lack,
    LargeFiles,
    Layout,
    PackCommits,
    PackLargeFiles,
    PlaceClone,
    Sample,
    SampleHistory,
    StoreAddress,
    TakeCommits,
    TakeLargeFiles,
)

_WRITING = KeyType("receiving")


def _in_turn(verb: FindLack | TakeCommits | TakeLargeFiles) -> list[Key]:
    return [_WRITING(verb.store.repository_id or verb.store.clone_path)]


class TransferHandlers:
    def __init__(self, host: HostContext, catalog: Catalog) -> None:
        self._streams = host.streams
        self._catalog = catalog
        self.clones = Clones(host.home)

    @handles(SampleHistory, keys=on_its_own)
    def _sample(self, verb: SampleHistory, call: Call) -> Sample:
        copies = self._sending(verb.store)
        has_more = copies.may_have_submodules() or LargeFileStores(copies.git_dirs).has_any()
        return replace(objects.sample_history(copies.git_dir, verb.tips, copies.env), has_more_than_git=has_more)

    @handles(FindLack, keys=_in_turn)
    def _lack(self, verb: FindLack, call: Call) -> Lack:
        git_dir = self._receiving(verb.store, verb.sample.object_format).git_dir
        if (git_dir / AWAITS_LAYOUT).exists():
            return Lack(verb.tips, is_new=True)
        return objects.find_lack(git_dir, verb.tips, verb.sample)

    @handles(PackCommits, keys=on_its_own)
    def _pack(self, verb: PackCommits, call: Call) -> Cargo:
        copies, lack, tips = self._sending(verb.store), verb.lack, verb.tips
        git_dir, env, layout = copies.git_dir, copies.env, None
        if lack.is_new:
            layout = read_layout(copies.checkouts[0], self._catalog.reader(git_dir))
            tips = [*tips, *filter(None, [layout.head])]
            lack = replace(lack, tips=[*lack.tips, *tips_of(layout)])
        pack, ends = None, []
        if lack.tips:
            ends = objects.write_pack(git_dir, lack, file := self._streams.new_file(), env)
            pack = self._streams.offer(file, call)
        large_files = LargeFileStores(copies.git_dirs)
        has_large_files = large_files.has_any()
        has_more = has_large_files or copies.may_have_submodules()
        revisions = objects.revisions(git_dir, lack.tips, lack, env) if has_more and lack.tips else []
        ids = large_files.needed_by(tips, revisions, env) if has_large_files else []
        return Cargo(
            pack,
            ends,
            self._streams.offer(codec.encode(layout), call) if layout else None,
            self._streams.offer(bytes.fromhex("".join(ids)), call) if ids else None,
            copies.submodules_at(tips, revisions),
        )

    @handles(TakeCommits, keys=_in_turn)
    def _take(self, verb: TakeCommits, call: Call) -> list[str]:
        git_dir = self._receiving(verb.store).git_dir
        with ExitStack() as claimed:
            layout = None
            if verb.layout and (git_dir / AWAITS_LAYOUT).exists():
                layout = _decode_layout(claimed.enter_context(self._streams.claim(verb.layout)))
            if verb.pack:
                claim = self._streams.claim_arriving if verb.is_arriving else self._streams.claim
                tips = [*verb.tips, *(tips_of(layout) if layout else ())]
                with claim(verb.pack) as pack:
                    objects.take_pack(git_dir, pack, tips, verb.shallow, is_new=layout is not None)
            if layout is None:
                return []
            root = verb.store.clone_path or self._catalog.record(verb.store.repository_id).path
            return apply_layout(git_dir, layout, (Path(root), self._catalog.home.resolve()))

    @handles(FindLackedLargeFiles, keys=on_its_own)
    def _lacked_large_files(self, verb: FindLackedLargeFiles, call: Call) -> list[str]:
        return LargeFileStores(self._receiving(verb.store).git_dirs).lacking(verb.ids)

    @handles(PackLargeFiles, keys=on_its_own)
    def _pack_large_files(self, verb: PackLargeFiles, call: Call) -> LargeFiles:
        file = self._streams.new_file()
        sizes = LargeFileStores(self._sending(verb.store).git_dirs).write_batch(verb.ids, file)
        return LargeFiles(self._streams.offer(file, call), sizes)

    @handles(TakeLargeFiles, keys=_in_turn)
    def _take_large_files(self, verb: TakeLargeFiles, call: Call) -> None:
        with self._streams.claim(verb.content) as batch:
            LargeFileStores(self._receiving(verb.store).git_dirs).take_batch(batch, verb.files)

    @handles(PlaceClone, keys=on_its_own)
    def _place_clone(self, verb: PlaceClone, call: Call) -> ClonePlace:
        return self.clones.place(verb.project_id, verb.name, verb.path)

    @handles(FinishClone, keys=lambda verb: [_WRITING(verb.path)])
    def _finish_clone(self, verb: FinishClone, call: Call) -> list[str]:
        if self.clones.place(verb.project_id, "", verb.path).is_finished:
            return []
        return self.clones.finish(
            verb.project_id, host_path(verb.path), self.clones.growing(verb.project_id, verb.path)
        )

    def _sending(self, store: StoreAddress) -> Copies:
        copies = Copies([self._catalog.repository(store.repository_id)])
        for name in store.submodules:
            if not (copies := copies.submodule(name)).checkouts:
                raise NotFound(f"The submodule {name[:200]!r} is no longer there.", hint="")
        return copies

    def _receiving(self, store: StoreAddress, object_format: str | None = None) -> Copies:
        if store.clone_path:
            copies = Copies(
                [self.clones.growing(store.project_id, store.clone_path, None if store.submodules else object_format)]
            )
        else:
            copies = Copies([self._catalog.repository(store.repository_id)])
        for name in store.submodules:
            copies = copies.receiving_submodule(name, object_format)
        return copies


def _decode_layout(file: Path) -> Layout:
    if (size := file.stat().st_size) > MAX_LISTING_BYTES:
        raise TooLarge(f"The list of refs has {size} bytes, and the limit is {MAX_LISTING_BYTES}.", hint="")
    return codec.decode(file.read_bytes(), Layout)
