"""Signs the commits of a task from another host, since the user's key stays on this machine."""

import os
import re
from pathlib import Path

from stead.hostnode.git.command import Lane, ask_git, git
from stead.hostnode.git.reader import RefReader
from stead.hostnode.updating.own_work import MAX_COMMITS
from stead.messages.errors import GitFailed, TooLarge

_AUTHOR = re.compile(rb"^author (.*) <(.*)> ([0-9]+ [-+][0-9]+)$", re.MULTILINE)
_SIGNATURE = re.compile(rb"^gpgsig(-sha256)? ", re.MULTILINE)
_ENCODING = re.compile(rb"^encoding (\S+)$", re.MULTILINE)


def sign_commits(root: Path, reader: RefReader, onto: str, head: str) -> str:
    """Returns the new head. Trees, authors and messages stay, and so does a signed commit whose parents do."""
    options = ("--reverse", "--topo-order", "--parents", f"--max-count={MAX_COMMITS + 1}")
    rows = [row.split() for row in ask_git(root, "rev-list", *options, head, "--not", onto, "--").text.splitlines()]
    if len(rows) > MAX_COMMITS:
        raise TooLarge(f"A task may have {MAX_COMMITS} commits of its own, and this one has more.", hint="")
    signed: dict[str, str] = {}
    for commit, *parents in rows:
        header, _, message = reader.raw_commit(commit).partition(b"\n\n")
        if _SIGNATURE.search(header) and signed.keys().isdisjoint(parents):
            continue
        if not (author := _AUTHOR.search(header)):
            raise GitFailed(f"The commit {commit[:12]} names no author.")
        name, email, date = map(os.fsdecode, author.groups())
        encoding = os.fsdecode(named[1]) if (named := _ENCODING.search(header)) else "UTF-8"
        signed[commit] = git(
            root,
            *("-c", f"i18n.commitEncoding={encoding}", "commit-tree", "--gpg-sign"),
            *(word for parent in parents for word in ("-p", signed.get(parent, parent))),
            f"{commit}^{{tree}}",
            lane=Lane.EXTERNAL,
            stdin=message,
            env={"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"},
        ).text
    return signed.get(head, head)
