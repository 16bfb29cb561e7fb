"""`stead-host serve`, with a trash that waits seconds where it would wait a minute."""

import sys

from stead.hostnode.cli import main
from stead.hostnode.kinds.trash import Trash
from stead.hostnode.trash.upkeep import Policy

if __name__ == "__main__":
    Trash.policy = Policy(quiet_s=5.0)  # an entry is still measured first, in a run of its own
    sys.exit(main(["serve", *sys.argv[1:]]))
