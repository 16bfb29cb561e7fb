"""A task to be pushed, and the checkout whose remotes, hooks and credentials do that."""

from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import Settings
from stead.messages.updating import TaskBranch


class Source(NamedTuple):
    task: TaskBranch
    owner_id: str
    checkout: Checkout
    reader: RefReader
    settings: Settings
    main_checkout: Path
    is_fetched: bool = False  # the task is on another host, and has no branch here
