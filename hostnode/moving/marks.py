"""What a host remembers of a task's journey: whose branch one that stays is, and the base that it lacked."""

import os

from stead.hostnode.git.branch_settings import set_on_branch
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import RefReader
from stead.hostnode.machine.disk import read_if_there

_BASE = "stead-base"


def is_kept_for(reader: RefReader, branch: str, task_id: str) -> bool:
    """Such a branch stays when the task leaves, and is the task's again when it comes back."""
    return reader.config(f"branch.{branch}.steadtask") == task_id


def keep_for(reader: RefReader, branch: str, task_id: str) -> None:
    if not is_kept_for(reader, branch, task_id):
        set_on_branch(reader.common_dir, branch, "steadtask", task_id)


def note_absent_base(checkout: Checkout, base: str) -> None:
    (checkout.admin_dir / _BASE).write_bytes(os.fsencode(base))


def absent_base(checkout: Checkout) -> str | None:
    return os.fsdecode(read_if_there(checkout.admin_dir / _BASE)) or None
