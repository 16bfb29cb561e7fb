"""Which id an admin folder has a right to."""

import uuid
from pathlib import Path

from stead.hostnode.git.checkout import Stamp, has_stamp, is_same_file, read_stamp, write_stamp
from stead.hostnode.runtime.registry import Registry
from stead.hostnode.workspaces.locating import verified
from stead.messages.workspace import WORKSPACE, Origin


def rightful_stamp(registry: Registry, admin_dir: Path) -> Stamp | None:
    """None if it has no stamp, one with a dead id, or a copy of one whose original is still in place."""
    stamp = read_stamp(admin_dir)
    if stamp is None or registry.is_dead(stamp.id):
        return None
    record = registry.of(WORKSPACE).get(stamp.id)
    holder = record and verified(stamp.id, record)
    if holder and not is_same_file(holder.admin_dir, admin_dir):
        return None
    if stamp.place != str(holder.admin_dir if holder else admin_dir):
        if not holder and stamp.place and _is_original(Path(stamp.place), admin_dir, stamp.id):
            return None
        write_stamp(holder.admin_dir if holder else admin_dir, stamp)
    return stamp


def stamp_anew(admin_dir: Path, origin: Origin) -> Stamp:
    stamp = Stamp(str(uuid.uuid4()), origin)
    write_stamp(admin_dir, stamp)
    return stamp


def _is_original(place: Path, admin_dir: Path, resource_id: str) -> bool:
    # A link left at the old place after a move leads to the same folder.
    return has_stamp(place, resource_id) and not place.samefile(admin_dir)
