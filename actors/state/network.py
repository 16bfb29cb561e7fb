"""Folders on a file system that other machines write to."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from stead.messages.errors import DiskError, OutcomeClass

LOCAL_HOME_HINT = 'export STEAD_HOME="/var/tmp/stead-$USER"'
NETWORK_FILE_SYSTEMS = ("afp", "afs", "beegfs", "ceph", "cifs", "fuse.sshfs", "gpfs", "lustre", "nfs", "smb", "webdav")

_MOUNT_TABLE = Path("/proc/self/mountinfo")
_CLAIM = "machine"


def file_system_of(folder: Path) -> str:
    """Its type as the system names it. It may be empty for a local disk."""
    with suppress(OSError):
        if sys.platform == "win32":
            return "smb" if folder.drive.startswith("\\\\") else ""  # a mapped drive resolves to its share
        device = os.stat(folder).st_dev
        if sys.platform == "linux":
            wanted = f"{os.major(device)}:{os.minor(device)}"
            for mount in os.fsdecode(_MOUNT_TABLE.read_bytes()).split("\n"):
                if mount.split(" ")[2:3] == [wanted]:
                    return mount.partition(" - ")[2].partition(" ")[0]
        elif device != os.stat("/var").st_dev:
            import psutil

            around = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
            return max(around, key=lambda each: len(each.mountpoint)).fstype if around else ""
    return ""


def claim_for_this_machine(home: Path) -> None:
    """SQLite's log is shared through memory, so two machines that opened one state folder would damage it."""
    if not (kind := file_system_of(home)).startswith(NETWORK_FILE_SYSTEMS):
        return
    import socket

    machine, claim = os.fsencode(socket.gethostname()), home / _CLAIM
    with suppress(FileExistsError), open(claim, "xb") as file:
        file.write(machine)
    if (owner := claim.read_bytes()) != machine:
        raise DiskError(
            f"The state folder {home} is on a network file system ({kind}), where only one machine can use it, and "
            f"{os.fsdecode(owner) or 'another'} does. Set STEAD_HOME to a folder of this machine's own. If Stead no "
            f"longer runs there, or this machine was renamed, remove {claim}.",
            hint=LOCAL_HOME_HINT,
            class_=OutcomeClass.TERMINAL,
        )


def unfit_home(folder: Path, lacks: str, error: OSError) -> DiskError:
    return DiskError(
        f"The file system of {folder} refuses {lacks} ({error.strerror}), as NFS and other network or shared ones "
        "may. Set STEAD_HOME to a folder on a local disk.",
        hint=LOCAL_HOME_HINT,
        class_=OutcomeClass.TERMINAL,
    )
