"""Signs the commits of a task from another host, since the user's key stays on this machine."""

import os
import re
from pathlib import Path

from stead.hostnode.git.command import Lane, ask_git, git
from stead.hostnode.git.commits import author_variables, parent_options
from stead.hostnode.git.reader import RefReader
from stead.hostnode.updating.own_work import MAX_COMMITS, require_few_enough
from stead.messages.errors import GitFailed

_AUTHOR = re.compile(rb"^author (.*) <(.*)> ([0-9]+ [-+][0-9]+)$", re.MULTILINE)
_SIGNATURE = re.compile(rb"^gpgsig(-sha256)? ", re.MULTILINE)
_ENCODING = re.compile(rb"^encoding (\S+)$", re.MULTILINE)


def sign_commits(root: Path, reader: RefReader, onto: str, head: str) -> str:
    """Returns the new head. Trees, authors and messages stay, and so does a signed commit whose parents do."""
    options = ("--reverse", "--topo-order", "--parents", f"--max-count={MAX_COMMITS + 1}")
    rows = [row.split() for row in ask_git(root, "rev-list", *options, head, "--not", onto, "--").text.splitlines()]
    require_few_enough(rows, "this one")
    signed: dict[str, str] = {}
    for commit, *parents in rows:
        header, _, message = reader.raw_commit(commit).partition(b"\n\n")
        if _SIGNATURE.search(header) and signed.keys().isdisjoint(parents):
            continue
        if not (author := _AUTHOR.search(header)):
            raise GitFailed(f"The commit {commit[:12]} names no author.")
        encoding = os.fsdecode(named[1]) if (named := _ENCODING.search(header)) else "UTF-8"
        signed[commit] = git(
            root,
            *("-c", f"i18n.commitEncoding={encoding}", "commit-tree", "--gpg-sign"),
            *parent_options(signed.get(parent, parent) for parent in parents),
            f"{commit}^{{tree}}",
            lane=Lane.EXTERNAL,
            stdin=message,
            env=author_variables(*map(os.fsdecode, author.groups())),
        ).text
    return signed.get(head, head)
