"""Git as the trash runs it: on real objects only, with no hook, and never fetching."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import GitResult, Lane, failure, git
from stead.hostnode.git.locks import Locks

_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "core.warnAmbiguousRefs=false")
# A git too old to know GIT_NO_LAZY_FETCH is left with no protocol to fetch by.
_ENVIRONMENT = {"GIT_DIR": ".", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


class GitObject(NamedTuple):
    oid: str
    type: str
    size: int


def plumb(
    git_dir: Path,
    *args: str | Path,
    lines: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
    ok_codes: Sequence[int] | None = (0,),
    lane: Lane = Lane.QUICK,
    locks: Locks | None = None,
) -> GitResult:
    stdin = os.fsencode("".join(f"{line}\n" for line in lines))
    env = _ENVIRONMENT | dict(env or {})
    return git(git_dir, *_SETTINGS, *args, stdin=stdin, env=env, ok_codes=ok_codes, lane=lane, locks=locks)


def look_up(git_dir: Path, names: Iterable[str]) -> dict[str, GitObject]:
    """The objects that these ids or refs name, as far as this machine has them."""
    asked = list(dict.fromkeys(names))
    found: dict[str, GitObject] = {}
    while asked:
        result = plumb(git_dir, "cat-file", "--batch-check", lines=asked, ok_codes=(0, 128))
        answers = [line.split(" ") for line in result.text.split("\n") if line]
        for name, answer in zip(asked, answers, strict=False):
            if len(answer) == 3:
                found[name] = GitObject(answer[0], answer[1], int(answer[2]))
        if result.code and b"promisor remote" not in result.stderr:
            raise failure(["cat-file"], result)
        # In a partial clone git stops at an object that it was promised and may not fetch.
        asked = asked[len(answers) + 1 :]
    return found


def fields(result: GitResult) -> list[str]:
    """The output of a command that was given `-z`."""
    return os.fsdecode(result.stdout).split("\0")[:-1]
