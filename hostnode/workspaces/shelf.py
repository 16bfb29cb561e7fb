"""Small versioned files in the state folder, which outlast a lost registry."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from stead.actors.state.formats import EnvelopedFormat
from stead.actors.state.home import remove_drafts
from stead.hostnode.machine.disk import list_folder
from stead.messages.errors import StoreCorrupt
from stead.messages.kinds import check_id

T = TypeVar("T")

_FORMAT = EnvelopedFormat(1)
#: Limit: Tasks whose last landing or push a host remembers.
_KEPT = 1000


class Shelf(Generic[T]):
    """One file for each id. A folder has one shelf, which is made when the host starts."""

    def __init__(self, folder: Path, content_type: type[T], *, is_durable: bool = True) -> None:
        self._folder = folder
        self._type = content_type
        self._is_durable = is_durable
        remove_drafts(folder)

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
        try:
            return _FORMAT.read(self._folder / check_id(item_id), self._type)
        except StoreCorrupt:
            if self._is_durable:
                raise
            return None  # a power cut may leave a part

    def put(self, item_id: str, content: T) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _FORMAT.write(self._folder / check_id(item_id), content, durable=self._is_durable)

    def remove(self, item_id: str) -> None:
        (self._folder / check_id(item_id)).unlink(missing_ok=True)

    def drop_oldest(self) -> None:
        for item_id in self.ids()[_KEPT:]:
            self.remove(item_id)
