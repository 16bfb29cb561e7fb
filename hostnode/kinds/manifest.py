"""The kinds that a host serves, in the order that they start."""

from stead.hostnode.kinds.branches import Branches
from stead.hostnode.kinds.processes import Processes
from stead.hostnode.kinds.trash import Trash
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.runtime.definition import HostHalf

BUILT_IN_KINDS: tuple[type[HostHalf], ...] = (Workspaces, Branches, Trash, Processes)
