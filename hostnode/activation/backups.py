"""A file for each activated workspace, so that a lost or older registry neither repeats setup nor skips teardown."""

import logging
import os
from pathlib import Path

from stead.actors.state.home import write_atomically
from stead.messages import codec
from stead.messages.errors import BadMessage
from stead.messages.workspace import Activation

log = logging.getLogger(__name__)


class ActivationBackups:
    """The registry has the same facts, so trouble with a file holds nothing up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)

    def workspace_ids(self) -> list[str]:
        return os.listdir(self._folder)

    def read(self, workspace_id: str) -> Activation | None:
        try:
            return codec.decode((self._folder / workspace_id).read_bytes(), Activation)
        except (OSError, BadMessage):
            return None

    def write(self, workspace_id: str, activation: Activation) -> None:
        try:
            if activation.activated:
                write_atomically(self._folder / workspace_id, codec.encode(activation), durable=False)
            else:
                (self._folder / workspace_id).unlink(missing_ok=True)
        except OSError as error:
            log.warning("The activation of %s has no backup: %s", workspace_id, error)
