"""The kinds that a host serves, in the order that they start."""

from __future__ import annotations

from stead.hostnode.branches import Branches
from stead.hostnode.definition import HostHalf
from stead.hostnode.processes.half import Processes
from stead.hostnode.trash.half import Trash
from stead.hostnode.workspaces.half import Workspaces

HALVES: tuple[type[HostHalf], ...] = (Workspaces, Branches, Trash, Processes)
