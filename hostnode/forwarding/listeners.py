"""Asks Linux which TCP sockets listen, as sock_diag(7) describes. /proc/net/tcp would walk every connection."""

import os
import socket
import struct
import sys

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_DUMP = 0x301
_ERROR, _DONE = 2, 3
_LISTENING = 1 << 10

_HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
_REQUEST = struct.Struct("=BB2xI48x")  # inet_diag_req_v2: family, protocol, states
_SOCKET = struct.Struct("=4x2s2x16s44xI")  # inet_diag_msg: port, address, inode

# Those at which a connection to 127.0.0.1 or ::1 arrives.
LOOPBACK_ADDRESSES = {"0.0.0.0", "127.0.0.1", "::", "::1", "::ffff:127.0.0.1", "::ffff:0.0.0.0"}


def listening_sockets() -> dict[int, int] | None:
    """The port of each that the loopback reaches, by inode. None where the system cannot be asked this way."""
    if sys.platform != "linux":
        return None
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1.0)
            return _dump(kernel, socket.AF_INET, 4) | _dump(kernel, socket.AF_INET6, 16)
    except OSError:
        return None


def socket_inodes(pid: int) -> set[int]:
    found = set()
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return set()
    for descriptor in descriptors:
        try:
            target = os.readlink(f"/proc/{pid}/fd/{descriptor}")
        except OSError:
            continue
        if target.startswith("socket:["):
            found.add(int(target[len("socket:[") : -1]))
    return found


def _dump(kernel: socket.socket, family: int, address_bytes: int) -> dict[int, int]:
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _LISTENING)
    kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP) + request)
    found: dict[int, int] = {}
    while True:
        answer, position = kernel.recv(2**16), 0
        while position < len(answer):
            length, kind, _ = _HEADER.unpack_from(answer, position)
            if kind in (_DONE, _ERROR):
                if code := struct.unpack_from("=i", answer, position + _HEADER.size)[0]:
                    raise OSError(-code, os.strerror(-code))
                return found
            port, address, inode = _SOCKET.unpack_from(answer, position + _HEADER.size)
            if socket.inet_ntop(family, address[:address_bytes]) in LOOPBACK_ADDRESSES:
                found[inode] = int.from_bytes(port)
            position += -(-length // 4) * 4
