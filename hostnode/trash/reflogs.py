"""A reflog as an entry saves it, which is in the form of git's reflog files, and the way back into a repository."""

import os
import re
from pathlib import Path

from stead.hostnode.git.checkout import has_reftable
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.reflog import read_reflog
from stead.hostnode.objects.plumbing import plumb

_OIDS = re.compile(rb"^([0-9a-f]+) ([0-9a-f]+) ", re.MULTILINE)
_LINE = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) (.*?) ?<(.*?)> ([0-9]+ [-+][0-9]+)\t?(.*)", re.MULTILINE)


def saved_reflog(git_dir: Path, ref: str) -> bytes:
    """Where there is a file, that costs no process, and has the old ids that git does not tell."""
    if not has_reftable(git_dir):
        return file.read_bytes() if (file := git_dir / "logs" / ref).is_file() else b""
    lines = (
        f"{old or '0' * len(new)} {new} {identity} {time_s} {zone}\t{message}\n"
        for old, new, identity, time_s, zone, message in read_reflog(git_dir, ref)
    )
    return os.fsencode("".join(lines))


def oids_in(reflog: bytes) -> set[str]:
    return {oid.decode() for pair in _OIDS.findall(reflog) for oid in pair if oid.strip(b"0")}


def create_with_reflog(common_dir: Path, ref: str, tip: str, reflog: bytes) -> None:
    """Git refuses if the ref exists."""
    current = ""
    if has_reftable(common_dir) and not _can_write(common_dir):
        current = _replay(common_dir, ref, reflog)
    elif reflog:
        write_reflog(common_dir, ref, reflog)
    plumb(common_dir, "update-ref", "-m", "stead: restored", ref, tip, current, locks=Locks.on(common_dir, ref))


def write_reflog(git_dir: Path, ref: str, reflog: bytes) -> None:
    """Replaces it, where git allows that, and leaves the ref alone."""
    if not has_reftable(git_dir):
        if not (file := git_dir / "logs" / ref).is_dir():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(reflog)
    elif _can_write(git_dir):
        plumb(git_dir, "reflog", "drop", ref, ok_codes=None, locks=Locks.on(git_dir, ref))
        for old, new, name, address, date, message in _LINE.findall(os.fsdecode(reflog)):
            _as(git_dir, name, address, date, "reflog", "write", "--", ref, old, new, message, ref=ref)


def _replay(git_dir: Path, ref: str, reflog: bytes) -> str:
    """A git that cannot write a reflog still logs each move of a ref. Returns where the ref ends."""
    current = ""
    for _, new, name, address, date, message in _LINE.findall(os.fsdecode(reflog)):
        move = ("update-ref", "--create-reflog", *(("-m", message) if message else ()), ref, new, current)
        if new.strip("0") and _as(git_dir, name, address, date, *move, ref=ref):
            current = new
    return current


def _can_write(git_dir: Path) -> bool:
    return b"reflog write" in plumb(git_dir, "reflog", "-h", ok_codes=None).stdout


def _as(git_dir: Path, name: str, address: str, date: str, *args: str, ref: str) -> bool:
    """Git refuses a line whose commit was already gone at the delete."""
    env = {"GIT_COMMITTER_NAME": name or "unknown", "GIT_COMMITTER_EMAIL": address, "GIT_COMMITTER_DATE": f"@{date}"}
    return plumb(git_dir, *args, env=env, ok_codes=None, locks=Locks.on(git_dir, ref)).code == 0
