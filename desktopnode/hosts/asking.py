"""Who asks a host what a change would stop."""

import os
import socket

from stead.messages.preview import Asker


def asker() -> Asker:
    return Asker(socket.gethostname(), os.getpid())
