"""Whether a host has a place for a task, asked before the task's processes are stopped."""

import os
import shutil
from functools import partial

from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.naming import default_folder
from stead.hostnode.creation.planning import Planner
from stead.hostnode.objects.store import is_partial
from stead.hostnode.transfers.objects import run
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import DiskFull, PathTaken
from stead.messages.moving import PreviewArrival
from stead.messages.quantities import size
from stead.messages.workspace import WorktreeSpec


def check_place(catalog: Catalog, verb: PreviewArrival, *, has_spare: bool) -> None:
    spec = WorktreeSpec(verb.repository_id, "task", parent_folder=verb.parent_folder)
    repository = catalog.repository(spec.repository_id)
    reader = catalog.reader(repository.common_dir)
    planner = Planner(repository, reader, Bases(repository, reader, repository), [])
    path = planner.place(spec, partial(default_folder, catalog, spec.repository_id, repository.path)).path
    folder = next(each for each in path.parents if each.exists())
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PathTaken(f"{folder} cannot hold worktrees: it may not be written to.", hint="stead project ls")
    # A sparse checkout writes only some files, and a partial clone would fetch them all to tell their sizes.
    if not (has_spare or is_partial(repository.common_dir) or reader.config("core.sparseCheckout")):
        sizes = run(repository.common_dir, "ls-tree", "-r", "--format=%(objectsize)", verb.commit).text.split()
        needed, free = sum(int(each) for each in sizes if each.isdecimal()), shutil.disk_usage(folder).free
        if needed > free:
            raise DiskFull(f"Its files take {size(needed)}, and {folder} has {size(free)} free.")
