"""What each system's streams promise."""

from typing import Protocol


class Sink(Protocol):
    """Called on the library's threads, in the order in which things happened."""

    def on_change(self, path: str, is_folder: bool) -> None:
        """For a folder, anything below it may have changed too."""

    def on_loss(self) -> None:
        """Anything may have changed, and the stream goes on."""

    def on_end(self) -> None:
        """Anything may have changed, and the stream can no longer be trusted."""


class Stream(Protocol):
    def close(self) -> None: ...


class System(Protocol):
    name: str

    def spelling_of(self, folder: str) -> str:
        """The path that events will give it."""

    def open(self, roots: list[str], sink: Sink) -> Stream:
        """On return, every later change below the roots reaches the sink. At a limit, it raises ENOSPC."""

    def close(self) -> None: ...
