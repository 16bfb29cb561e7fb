"""Refs read by the git command, which is right for every repository."""

import os
from functools import lru_cache
from pathlib import Path

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.readers.parsing import parse_counts, parse_refs
from stead.hostnode.machine.disk import read_if_there

_REMEMBERED_ANSWERS = 2048
_STAND_IN = "ref: refs/heads/.invalid"  # what the file HEAD holds where refs are not files beside it


class CommandBackend:
    def __init__(self, common_dir: Path) -> None:
        self._common_dir = common_dir

    def refs(self, prefix: str) -> dict[str, str]:
        listing = ask_git(self._common_dir, "for-each-ref", "--format=%(objectname) %(refname)", "--", prefix)
        return parse_refs(listing.stdout)

    def resolve(self, name: str) -> str | None:
        return self._look_up(name)[0]

    def target(self, name: str) -> str | None:
        return self._look_up(name)[1]

    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]:
        counted = ask_git(self._common_dir, "rev-list", "--count", "--left-right", f"{commit}...{base}", "--")
        ahead, behind = parse_counts(counted.stdout, 2)
        return ahead, behind

    def raw_commit(self, commit: str) -> bytes:
        return ask_git(self._common_dir, "cat-file", "commit", commit).stdout

    def _look_up(self, name: str) -> tuple[str | None, str | None]:
        # Unlike rev-parse, a listing never takes the name for an expression or an abbreviation.
        question = ("for-each-ref", "--count=1", "--format=%(refname) %(objectname) %(symref)", "--", name)
        listed, _, rest = _ask_about_refs(self._common_dir, *question).partition(" ")
        tip, _, target = rest.partition(" ")
        return (tip, target or None) if listed == name else (None, None)


def head_target(admin_dir: Path) -> str:
    """The ref that HEAD names. Empty if it is detached or absent."""
    file = admin_dir / "HEAD"  # a link under `core.preferSymlinkRefs`
    if file.is_symlink() and (link := os.readlink(file)).startswith("refs/"):
        return link
    content = os.fsdecode(read_if_there(file)).rstrip()
    if content == _STAND_IN:
        return _ask_about_refs(admin_dir, "symbolic-ref", "--quiet", "--no-recurse", "HEAD")
    return content.removeprefix("ref:").lstrip() if content.startswith("ref:") else ""


def detached_head(admin_dir: Path) -> str:
    content = os.fsdecode((admin_dir / "HEAD").read_bytes()).rstrip()
    return _ask_about_refs(admin_dir, "rev-parse", "HEAD") if content == _STAND_IN else content


def _ask_about_refs(admin_dir: Path, *question: str) -> str:
    """Each write to a reftable lists a table of a new name, so an answer holds for as long as the list does."""
    tables = read_if_there(admin_dir / "reftable" / "tables.list")
    return (_answer if tables else _answer.__wrapped__)(admin_dir, question, tables)


@lru_cache(_REMEMBERED_ANSWERS)
def _answer(admin_dir: Path, question: tuple[str, ...], _tables: bytes) -> str:
    return ask_git(admin_dir, *question, ok_codes=(0, 1)).text
