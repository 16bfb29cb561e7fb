"""Git for work on objects and refs: lines in, and objects out."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stead.hostnode.git.command import GitResult, failure, git
from stead.hostnode.git.profiles import PLUMBING


class GitObject(NamedTuple):
    oid: str
    type: str
    size: int


def plumb(git_dir: Path, *args: str | Path, lines: Iterable[str] = (), **options: Any) -> GitResult:
    stdin = os.fsencode("".join(f"{line}\n" for line in lines))
    return git(git_dir, *args, profile=PLUMBING, stdin=stdin, **options)


def look_up(git_dir: Path, names: Iterable[str], env: Mapping[str, str] | None = None) -> dict[str, GitObject]:
    """The objects that these ids or refs name, as far as this machine has them."""
    asked = list(dict.fromkeys(names))
    found: dict[str, GitObject] = {}
    while asked:
        result = plumb(git_dir, "cat-file", "--batch-check", lines=asked, env=env, ok_codes=(0, 128))
        answers = [line.split(" ") for line in result.text.split("\n") if line]
        for name, answer in zip(asked, answers, strict=False):
            if len(answer) == 3:
                found[name] = GitObject(answer[0], answer[1], int(answer[2]))
        if result.code and b"promisor remote" not in result.stderr:
            raise failure(["cat-file"], result)
        # In a partial clone git stops at an object that it was promised and may not fetch.
        asked = asked[len(answers) + 1 :]
    return found
