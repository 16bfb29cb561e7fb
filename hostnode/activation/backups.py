"""A file for each activated workspace, so that a lost or older registry neither repeats setup nor skips teardown."""

import logging
import os
from pathlib import Path

from stead.actors.state.formats import EnvelopedFormat
from stead.actors.state.home import remove_drafts
from stead.messages.errors import StoreCorrupt, StoreTooNew
from stead.messages.workspace import Activation

log = logging.getLogger(__name__)

_FORMAT = EnvelopedFormat(1)


class ActivationBackups:
    """The registry has the same facts, so trouble with a file holds nothing up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)
        remove_drafts(folder)

    def workspace_ids(self) -> list[str]:
        return os.listdir(self._folder)

    def read(self, workspace_id: str) -> Activation | None:
        try:
            return _FORMAT.read(self._folder / workspace_id, Activation)
        except (OSError, StoreCorrupt, StoreTooNew):
            return None

    def write(self, workspace_id: str, activation: Activation) -> None:
        try:
            if activation.activated:
                _FORMAT.write(self._folder / workspace_id, activation, durable=False)
            else:
                (self._folder / workspace_id).unlink(missing_ok=True)
        except (OSError, StoreTooNew) as error:
            log.warning("The activation of %s has no backup: %s", workspace_id, error)
