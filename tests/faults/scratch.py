"""Where a long run keeps its files."""

import os
import tempfile
from pathlib import Path

from tests.faults.nodes import start_fork_server
from tests.support.git import sealed_environment


def begin_sealed_run(name):
    """Returns a new folder. From now on this process sees none of the user's git settings or Stead."""
    folder = Path(tempfile.mkdtemp(prefix=f"stead-{name}-")).resolve()
    for variable in [each for each in os.environ if each.startswith(("GIT_", "STEAD_", "XDG_"))]:
        del os.environ[variable]
    os.environ.update(sealed_environment(folder / "user"))
    start_fork_server()
    return folder
