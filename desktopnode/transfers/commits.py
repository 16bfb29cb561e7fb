"""Carries commits from one host's repository to another's. Hosts cannot reach each other, so the desktop relays."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec.structs import replace

from stead._locking import locked
from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.hosts.connector import HostConnector
from stead.desktopnode.hosts.streams import OnProgress, upload_named
from stead.messages.errors import BadMessage, HostUnreachable, SteadError, TooLarge
from stead.messages.starting import MAX_COMMITS
from stead.messages.stream import ReleaseOffer, StreamOffer, Upload
from stead.messages.transfers import (
    MAX_LARGE_FILES,
    MAX_LISTING_BYTES,
    MAX_NESTING,
    MAX_SUBMODULES,
    Cargo,
    FindLack,
    FindLackedLargeFiles,
    Lack,
    PackCommits,
    PackLargeFiles,
    SampleHistory,
    StoreAddress,
    TakeCommits,
    TakeLargeFiles,
)

_WORTH_RESUMING_BYTES = 2**20
_DIGEST_BYTES = 32
_PAUSE_S = 0.02


class CommitSender(Feature):
    def send_commits(
        self,
        source: tuple[str, str],
        target: tuple[str, str],
        tips: Iterable[str],
        on_progress: OnProgress | None = None,
    ) -> None:
        """Each end is a host and a repository's id, and `tips` are full ids.

        Afterwards the target has those commits whole, with the LFS objects and submodules' commits that the source has
        for them. Only what it lacks travels, and no ref changes.
        """
        tips = list(dict.fromkeys(tips))
        if len(tips) > MAX_COMMITS:
            raise TooLarge(f"At most {MAX_COMMITS} commits can be named in one transfer.", hint="")
        if tips and source != target:
            with self.turn_at(*target):
                Shipment(self._hosts, source[0], target[0], on_progress).send(
                    StoreAddress(source[1]), StoreAddress(target[1]), tips
                )

    def turn_at(self, host: str, subject: str) -> AbstractContextManager[None]:
        """Of several commands with the same thing for a host, one sends it and the others then find it there."""

        def pause() -> None:
            self._hosts.reach(host)
            time.sleep(_PAUSE_S)

        name = hashlib.sha256(f"{host} {subject}".encode()).hexdigest()[:32]
        return locked(self._core.claims / name, pause)


class Shipment:
    def __init__(self, hosts: HostConnector, source: str, target: str, on_progress: OnProgress | None) -> None:
        self.notes: list[str] = []
        self._hosts = hosts
        self._source, self._target = source, target
        self._on_progress = on_progress or (lambda done, total: None)
        self._done = self._total = self._submodules = 0

    def send(self, source: StoreAddress, target: StoreAddress, tips: list[str]) -> None:
        """The commits go last, so that a repository which has them has all that they need."""
        sample = self._hosts.call(self._source, SampleHistory(source, tips))
        lack = self._hosts.call(self._target, FindLack(target, tips, sample))
        lack = replace(lack, tips=[tip for tip in lack.tips if tip in tips])
        if lack.is_new and not (target.clone_path or target.submodules):
            raise BadMessage(f"Host {self._target} asks for a whole repository where it was offered commits.")
        if not (lack.tips or lack.is_new or sample.has_more_than_git):
            return
        cargo = self._hosts.call(self._source, PackCommits(source, tips, lack))
        with self.releasing(cargo.pack, cargo.layout, cargo.large_files):
            self._carry(source, target, lack, cargo)

    @contextmanager
    def releasing(self, *offers: StreamOffer | None) -> Iterator[None]:
        """If it fails. Another try makes its own, so the source need not keep them."""
        try:
            yield
        except BaseException:
            with suppress(SteadError):
                for offer in (each for each in offers if each and each.inline is None):
                    self._hosts.send(self._source, ReleaseOffer(offer.id))
            raise

    def _carry(self, source: StoreAddress, target: StoreAddress, lack: Lack, cargo: Cargo) -> None:
        self._total += sum(offer.size for offer in (cargo.pack, cargo.layout) if offer)
        if cargo.large_files:
            self.send_large_files(source, target, cargo.large_files)
        for submodule in cargo.submodules:
            self._submodules += 1
            if self._submodules > MAX_SUBMODULES or len(source.submodules) == MAX_NESTING:
                raise TooLarge(f"The limit is {MAX_SUBMODULES} submodules, nested {MAX_NESTING} deep.", hint="")
            names = (*source.submodules, submodule.name)
            self.send(replace(source, submodules=names), replace(target, submodules=names), submodule.commits)
        if lack.tips or lack.is_new:
            if (lack.tips and not cargo.pack) or (lack.is_new and not cargo.layout):
                raise BadMessage(f"Host {self._source} did not send the commits that it was asked for.")
            layout = self.relay(cargo.layout, target) if cargo.layout else None
            self.notes += self._deliver(cargo.pack, TakeCommits(target, lack.tips, None, cargo.shallow, layout))

    def send_large_files(self, source: StoreAddress, target: StoreAddress, listing: StreamOffer) -> None:
        if listing.size > MAX_LISTING_BYTES:
            raise TooLarge(f"The limit is {MAX_LISTING_BYTES // _DIGEST_BYTES:,} LFS objects.", hint="")
        digests, page_bytes = self._hosts.read_whole(self._source, listing), MAX_LARGE_FILES * _DIGEST_BYTES
        for start in range(0, len(digests), page_bytes):
            ids = digests[start : start + page_bytes].hex(" ", -_DIGEST_BYTES).split()
            lacked = set(self._hosts.call(self._target, FindLackedLargeFiles(target, ids)))
            ids = [oid for oid in ids if oid in lacked]
            while ids:
                batch = self._hosts.call(self._source, PackLargeFiles(source, ids))
                self._total += batch.content.size
                files = list(zip(ids, batch.sizes, strict=False))
                self._hosts.call(self._target, TakeLargeFiles(target, self.relay(batch.content, target), files))
                ids = ids[len(files) :]

    def relay(
        self, offer: StreamOffer, target: StoreAddress, on_under_way: Callable[[Upload], object] | None = None
    ) -> Upload:
        """`on_under_way` is called once, if the transfer is large and has some way to go."""
        # Commands that send the same bytes at once must not take each other's upload, unless it is worth resuming.
        purpose = repr(target) if offer.size >= _WORTH_RESUMING_BYTES else str(uuid.uuid4())
        before, self._done = self._done, self._done + offer.size
        self._total = max(self._total, self._done)  # for an offer that was not counted ahead

        def on_progress(done: int, total: int) -> None:
            nonlocal on_under_way
            if on_under_way and total - done >= _WORTH_RESUMING_BYTES:
                on_under_way(upload_named(purpose, offer.size, offer.digest))
                on_under_way = None
            self._on_progress(before + done, self._total)

        with self.releasing(offer):
            return self._hosts.relay(self._source, offer, self._target, purpose, on_progress=on_progress)

    def _deliver(self, pack: StreamOffer | None, take: TakeCommits) -> list[str]:
        """Git checks a large pack while it travels. If that fails, as after a cut, it checks the whole once more."""
        checks: list[Future[list[str]]] = []

        def begin_check(upload: Upload) -> None:
            with suppress(HostUnreachable):
                checks.append(self._hosts.send(self._target, replace(take, pack=upload, is_arriving=True)))

        upload = self.relay(pack, take.store, begin_check) if pack else None
        if checks and checks[0].exception() is None:
            return checks[0].result()
        return self._hosts.call(self._target, replace(take, pack=upload))
