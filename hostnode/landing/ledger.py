"""What a host stores about landings. These are files, so that they outlast a lost registry."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from stead.actors.state.home import write_atomically
from stead.hostnode.machine.disk import list_folder
from stead.messages import codec
from stead.messages.errors import BadMessage, StoreCorrupt, StoreTooNew
from stead.messages.kinds import check_id
from stead.messages.landing import LandingRecord, LandStrategy

T = TypeVar("T")

FORMAT = 1
_KEPT_LANDINGS = 1000


class CheckRun(msgspec.Struct, frozen=True):
    process_id: str
    tree: str
    digest: str  # of the script


class Attempt(msgspec.Struct, frozen=True):
    """A task that was prepared for its target. The fields are as in a `LandingRecord`."""

    owner_id: str
    name: str
    target: str
    strategy: LandStrategy
    before: str = ""
    onto: str = ""
    head: str = ""
    start: str = ""
    branch: str | None = None
    message: str | None = None
    notes: list[str] = []
    run: CheckRun | None = None  # the last one, which may have been of another tree
    leftovers: dict[str, int] = {}  # what the runs before that left untracked, with when each file last changed
    # Those of them that appeared while somebody was at work there. One that the next run does not write is theirs.
    doubted: dict[str, int] = {}


class Move(msgspec.Struct, frozen=True):
    """Written before a branch or its files are touched, and removed once all of them agree."""

    common_dir: str
    ref: str
    old: str
    new: str
    path: str | None  # of the checkout that has the branch
    admin_dir: str | None
    landing: LandingRecord | None  # saved once the branch has moved
    began_ns: int


class _Envelope(msgspec.Struct, frozen=True):
    format: int
    content: msgspec.Raw = msgspec.Raw()


class Shelf(Generic[T]):
    """One file for each id."""

    def __init__(self, folder: Path, content_type: type[T], *, is_durable: bool = True) -> None:
        self._folder = folder
        self._type = content_type
        self._is_durable = is_durable

    def ids(self) -> list[str]:
        """Newest first."""
        times = {}
        for entry in list_folder(self._folder):
            with suppress(FileNotFoundError):
                times[entry.name] = entry.stat().st_mtime_ns
        return sorted((name for name in times if not name.startswith(".")), key=times.__getitem__, reverse=True)

    def has(self, item_id: str) -> bool:
        return (self._folder / check_id(item_id)).exists()

    def get(self, item_id: str) -> T | None:
        file = self._folder / check_id(item_id)
        try:
            envelope = codec.decode(file.read_bytes(), _Envelope)
            if envelope.format > FORMAT:
                raise StoreTooNew(f"{file} was written by a newer Stead.")
            return codec.decode(bytes(envelope.content), self._type)
        except FileNotFoundError:
            return None
        except BadMessage as error:
            if self._is_durable:
                raise StoreCorrupt(f"{file} is damaged: {error}") from None
            return None  # a power cut may leave a part

    def put(self, item_id: str, content: T) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        packed = codec.encode(_Envelope(FORMAT, msgspec.Raw(codec.encode(content))))
        write_atomically(self._folder / check_id(item_id), packed, durable=self._is_durable)

    def remove(self, item_id: str) -> None:
        (self._folder / check_id(item_id)).unlink(missing_ok=True)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.attempts = Shelf(folder / "attempts", Attempt, is_durable=False)  # by workspace
        self.moves = Shelf(folder / "moves", Move)  # by repository
        self.landings = Shelf(folder / "landed", LandingRecord)  # the last of each owner

    def drop_oldest(self) -> None:
        for owner_id in self.landings.ids()[_KEPT_LANDINGS:]:
            self.landings.remove(owner_id)

    def standing(self, repository_id: str, **wanted: object) -> Iterator[LandingRecord]:
        """The landings that were not taken back and whose fields have these values, newest first."""
        for owner_id in self.landings.ids():
            with suppress(StoreCorrupt, StoreTooNew):
                found = self.landings.get(owner_id)
                fits = found and all(getattr(found, field) == value for field, value in wanted.items())
                if found and fits and found.repository_id == repository_id and not found.is_undone:
                    yield found
