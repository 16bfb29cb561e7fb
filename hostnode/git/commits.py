"""Checks a commit that another host named, and words the parts of a new one for `git commit-tree`."""

from collections.abc import Iterable

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.messages.errors import UnknownRef


def require_commit(repository: Checkout, commit: str) -> str:
    """`commit` is another host's word, and may be anything. Returns its tree."""
    if OBJECT_ID.fullmatch(commit):
        found = ask_git(repository.path, "rev-parse", f"{commit}^{{commit}}", f"{commit}^{{tree}}", ok_codes=None)
        if found.code == 0 and found.text.startswith(f"{commit}\n"):
            return found.text.partition("\n")[2]
    raise UnknownRef(f"The task's host named {commit[:80]!r} as its commit, and that is none.", hint="")


def parent_options(parents: Iterable[str]) -> list[str]:
    return [word for parent in parents for word in ("-p", parent)]


def author_variables(name: str, email: str, raw_date: str) -> dict[str, str]:
    return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{raw_date}"}
