"""Packs a sample, and unpacks it in another place.

A sample's files hold its root's path and its broker's port. Unpacking swaps each for other bytes of the same length,
and uses none of today's code. So what Stead then opens is in the released format, byte for byte.
"""

import base64
import gzip
import json
import os
import tarfile
import tempfile
import zlib
from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
ROOT_PREFIX = "/tmp/stead-sample-"
MADE_IN = Path(f"{ROOT_PREFIX}00000000")  # as long as a name from `mkdtemp`

_MADE_AGAIN_AS_NEEDED = ("reserve", "host.log", "host/bin")


def new_root():
    folder, prefix = ROOT_PREFIX.rsplit("/", 1)
    return Path(tempfile.mkdtemp(prefix=prefix, dir=folder))


def pack(version, expected):
    def without_owner(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(member.mtime)
        return None if any(map(Path(member.name).match, _MADE_AGAIN_AS_NEEDED)) else member

    SAMPLES.mkdir(exist_ok=True)
    with tarfile.open(SAMPLES / f"{version}.tar.gz", "w:gz") as tar:
        tar.add(MADE_IN, ".", filter=without_owner)
    (SAMPLES / f"{version}.json").write_text(json.dumps(expected, indent=1) + "\n")


def content_of(version):
    return gzip.decompress((SAMPLES / f"{version}.tar.gz").read_bytes()) + (SAMPLES / f"{version}.json").read_bytes()


def unpack(version, root, address):
    """Returns what the sample held when it was made."""
    expected = (SAMPLES / f"{version}.json").read_bytes()
    swaps = {bytes(MADE_IN): bytes(root), json.loads(expected)["broker"]["address"].encode(): address.encode()}

    def moved(content):
        for old, new in swaps.items():
            assert len(old) == len(new)
            content = content.replace(old, new)
        return content

    with tarfile.open(SAMPLES / f"{version}.tar.gz") as tar:
        tar.extractall(root, filter=lambda member, _: member.replace(uid=os.getuid(), gid=os.getgid()))
    for path in root.rglob("*"):
        if path.is_file() and not path.is_symlink():
            content = path.read_bytes()
            if path.suffix == ".token":
                _rewrite(path, _token_with(moved, content))
            else:
                _rewrite(path, moved(content))
    return json.loads(moved(expected))


def _rewrite(path, content):
    if content != path.read_bytes():
        before = path.stat()
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _token_with(change, token):
    """A token is a prefix, and in base64 a body with its CRC-32."""
    prefix, text = token.strip().split(b"_", 1)
    body = change(base64.urlsafe_b64decode(text + b"==")[:-4])
    return b"%s_%s\n" % (prefix, base64.urlsafe_b64encode(body + zlib.crc32(body).to_bytes(4)).rstrip(b"="))
